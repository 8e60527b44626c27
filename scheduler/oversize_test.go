package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// vastWorld has a node that any job fits, and fails the test at a plan with too many evaluations.
func vastWorld(t *testing.T) *world {
	w := newWorld(t, 1, Alone.Slice)
	w.onCommit = func(commit state.Commit) {
		for _, entry := range commit.Entries {
			if len(entry.Evals) > 3*evalsPerPlan {
				t.Errorf("one entry wrote %d evaluations", len(entry.Evals))
			}
		}
	}
	info := newNodeInfo()
	info.Total = model.Resources{CPU: 1e8, MemoryMB: 1e8, DiskMB: 1e8}
	w.addNode(w.snap().PoolNamed("default").ID, info)
	return w
}

func TestAJobsEvaluationsAreWrittenInSlices(t *testing.T) {
	const many = 4 * evalsPerPlan
	w := vastWorld(t)
	job := w.job("j", options{"count": {fmt.Sprint(many)}})
	job.Groups[0].Update, job.Groups[0].Reschedule = model.Rollout{}, model.Reschedule{Unlimited: true, Delay: time.Hour, MaxDelay: time.Hour}
	expectOpen := func(want int, when string) {
		t.Helper()
		if w.settle(); w.snap().Job(job.JobKey).OpenEvals != want {
			t.Errorf("%d evaluations are open %s, want %d", w.snap().Job(job.JobKey).OpenEvals, when, want)
		}
	}
	w.must(&state.RegisterJob{Job: job, Eval: w.newID()})
	for range many {
		w.must(&state.EvaluateJob{Job: job.JobKey, Eval: w.newID()})
	}
	expectOpen(0, "after many requests")
	for _, a := range w.allocs() {
		w.now = w.now.Add(time.Millisecond)
		w.report(a, model.AllocFailed)
	}
	expectOpen(many, "after each allocation failed at its own time")
	w.must(&state.StopJob{Job: job.JobKey, Eval: w.newID()})
	expectOpen(0, "after the stop")
}

func TestAGangThatIsTooLargeForTheLogIsTriedOnce(t *testing.T) {
	w := vastWorld(t)
	job := w.job("j", options{"gang": {"1"}, "count": {"400000"}, "cpu": {"1"}, "memory": {"1"}})
	job.Groups[0].Resources.DiskMB = 1
	job.Groups[0].Update = model.Rollout{MaxParallel: 1, MinHealthyTime: time.Second, HealthyDeadline: time.Hour}
	w.must(&state.RegisterJob{Job: job, Eval: w.newID()})
	passes := w.settle()
	var why string
	for e := range w.snap().JobEvals(w.snap().Job(job.JobKey).Job) {
		why = e.Shortfalls[0].Barred
	}
	if len(w.allocs()) > 0 || !strings.Contains(why, "the limit is 15 MiB") {
		t.Errorf("%d allocations were placed, and the rest wait because %q", len(w.allocs()), why)
	}
	if _, waiting := w.sched.Backlog(); passes != 1 || waiting > 0 || len(w.alarms) > 0 {
		t.Errorf("after %d passes, %d jobs wait for room and %d for a time", passes, waiting, len(w.alarms))
	}
}
