// Package restart applies a task's restart policy. It reads no clock and does no I/O.
package restart

import (
	"fmt"
	"math/rand/v2"
	"time"

	"drover/internal/model"
)

// Window counts a task's failures in the present interval of its policy. It is stored.
type Window struct {
	Start    model.Time
	Failures int
}

// Verdict is what becomes of a task whose run has ended badly.
type Verdict struct {
	Restart bool
	Wait    time.Duration
	Reason  string // why not
}

// jitter is the most that is added to a delay, so that tasks that failed together do not return together.
const jitter = 0.25

// Decide counts a failure at now, and returns the verdict and the window to keep.
func Decide(policy model.Restart, w Window, now model.Time, seed uint64) (Verdict, Window) {
	if now > w.Start.Add(policy.Interval) {
		w = Window{Start: now}
	}
	w.Failures++
	switch {
	case w.Failures <= policy.Attempts:
		extra := jitter * rand.New(rand.NewPCG(seed, 0)).Float64() * float64(policy.Delay)
		return Verdict{Restart: true, Wait: max(policy.Delay, policy.Delay+time.Duration(extra))}, w
	case !policy.Fail:
		return Verdict{Restart: true, Wait: time.Duration(w.Start.Add(policy.Interval) - now)}, w
	case policy.Attempts == 0:
		return Verdict{Reason: "Policy allows no restarts"}, w
	}
	return Verdict{Reason: fmt.Sprintf(`Exceeded allowed attempts %d in interval %v and mode is "fail"`, policy.Attempts, policy.Interval)}, w
}
