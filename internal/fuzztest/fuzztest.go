// Package fuzztest holds what fuzz targets demand of every parser, beyond the
// fuzzer's own demands that it neither panic nor take ten seconds.
package fuzztest

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"
)

// UnderRace is whether the tests were built with the race detector.
var UnderRace = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

// Stretched returns a bound on a wait, made longer under the race detector, which slows programs down.
func Stretched(wait time.Duration) time.Duration {
	if UnderRace {
		return 4 * wait
	}
	return wait
}

// Within fails t if more than so many MiB are allocated from now until it ends. Under the
// race detector, which makes programs allocate more, it checks nothing.
func Within(t testing.TB, mib uint64) {
	if UnderRace {
		return
	}
	before := allocated()
	t.Cleanup(func() {
		if spent := (allocated() - before) >> 20; spent > mib {
			t.Errorf("%d MiB were allocated, and the bound is %d", spent, mib)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
