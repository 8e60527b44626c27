package restart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
)

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		policy   model.Restart
		failures []time.Duration // after the first start
		want     string
	}{
		{model.Restart{Attempts: 0, Interval: 100, Fail: true}, []time.Duration{1}, "fail"},
		{model.Restart{Attempts: 2, Interval: 100, Fail: true}, []time.Duration{1, 2, 3}, "0s 0s fail"},
		{model.Restart{Attempts: 1, Interval: 100, Fail: true}, []time.Duration{1, 150, 251, 252}, "0s 0s 0s fail"},
		{model.Restart{Attempts: 1, Interval: 100}, []time.Duration{1, 30, 101, 111}, "0s 70ns 0s 90ns"},
	} {
		const start = model.Time(1e9)
		window := Window{Start: start}
		var got []string
		for _, at := range c.failures {
			var verdict Verdict
			if verdict, window = Decide(c.policy, window, start.Add(at), 1); verdict.Restart {
				got = append(got, fmt.Sprint(verdict.Wait))
			} else {
				got = append(got, "fail")
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v with failures at %v: %v, want %s", c.policy, c.failures, got, c.want)
		}
	}
}

func TestJitter(t *testing.T) {
	policy := model.Restart{Attempts: 1, Delay: 4 * time.Second}
	waits := map[time.Duration]bool{}
	for seed := range uint64(100) {
		verdict, _ := Decide(policy, Window{}, 1, seed)
		if again, _ := Decide(policy, Window{}, 1, seed); verdict != again || verdict.Wait < 4*time.Second || verdict.Wait > 5*time.Second {
			t.Errorf("seed %d gives %+v and then %+v", seed, verdict, again)
		}
		waits[verdict.Wait] = true
	}
	if len(waits) < 90 {
		t.Errorf("100 seeds give only %d waits", len(waits))
	}
}
