package scheduler

import (
	"fmt"
	"testing"

	"drover/internal/state"
)

func TestALoneAllocationIsOfferedTheSameSeats(t *testing.T) {
	shortCuts := 0
	for seed := range uint64(10) {
		w := mixedWorld(t, seed, 30)
		for i := range 120 {
			_, opts := parseLine(fmt.Sprintf("cpu=%d memory=%d %s %s", 500*(1+w.rng.IntN(3)), pick(w, 100, 1000), pick(w, "", "", "port=80"),
				pick(w, "", "pool=all", `constraint="meta.rack = r1"`, `affinity="50 meta.rack = r1"`, "spread=meta.rack")))
			job := w.job(fmt.Sprint("job", i), opts)
			c := w.sched.fleet.newClaimant(job, job.Groups[0])
			lone, whole := newRanking(c, census{}, true), newRanking(c, census{}, false)
			if len(lone.candidates) < len(whole.candidates) {
				shortCuts++
			}
			for offered := 0; ; offered++ {
				got, want := lone.best(nil), whole.best(nil)
				if got != want {
					t.Fatalf("seed %d, job %d: seat %d differs", seed, i, offered)
				} else if got == nil {
					break
				}
				lone.shun(got)
				whole.shun(want)
			}
			w.must(&state.RegisterJob{Job: job, Eval: w.newID()})
			w.settle()
		}
	}
	if shortCuts < 100 {
		t.Errorf("only %d of the rankings left classes out", shortCuts)
	}
}
