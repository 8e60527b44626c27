package server

import (
	"sync"
	"time"

	"github.com/tidwall/btree"

	"drover/internal/model"
	"drover/internal/state"
)

const (
	// A timer does not follow a clock that is set, or a machine that sleeps.
	longestLaunchWait = time.Minute
	launchRetry       = time.Second
)

// timetable collects the periodic jobs whose next launch must be worked out again.
// Applying the log only notes them, so no cron is read on the commit path.
type timetable struct {
	mu      sync.Mutex
	changed map[model.JobKey]bool
	wake    chan struct{}
}

func newTimetable(snap *state.Snapshot) *timetable {
	t := &timetable{changed: map[model.JobKey]bool{}, wake: make(chan struct{}, 1)}
	for record := range snap.Jobs(model.JobKey{}) {
		if record.Job.OnSchedule() {
			t.note(record.Job.JobKey)
		}
	}
	return t
}

func (t *timetable) observe(commit state.Commit) {
	for _, entry := range commit.Entries {
		for _, c := range entry.Jobs {
			if job := c.Row().Job; job.Periodic != nil &&
				(c.Old == nil || c.New == nil || c.Old.Job != job || c.Old.LaunchedTo != c.New.LaunchedTo) {
				t.note(job.JobKey)
			}
		}
	}
}

func (t *timetable) note(key model.JobKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed[key] = true
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *timetable) take() map[model.JobKey]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.changed
	t.changed = map[model.JobKey]bool{}
	return taken
}

// launchQueue is each periodic job's next launch, soonest first.
type launchQueue struct {
	byJob map[model.JobKey]state.LaunchPeriodic
	order *btree.BTreeG[state.LaunchPeriodic]
}

func newLaunchQueue() launchQueue {
	return launchQueue{map[model.JobKey]state.LaunchPeriodic{}, btree.NewBTreeG(func(a, b state.LaunchPeriodic) bool {
		return a.Due < b.Due || a.Due == b.Due && a.Eval.Less(b.Eval)
	})}
}

// plan replaces a job's next launch. record is nil for a job that is gone.
func (q launchQueue) plan(key model.JobKey, record *state.JobRecord) {
	q.order.Delete(q.byJob[key])
	delete(q.byJob, key)
	if record == nil || !record.Job.OnSchedule() {
		return
	}
	if due := record.Job.Periodic.Next(record.LaunchedTo); due != 0 {
		q.byJob[key] = state.LaunchPeriodic{Job: key, From: record.LaunchedTo, Due: due, Eval: model.NewID()}
		q.order.Set(q.byJob[key])
	}
}

// launchPeriodically sends each launch when it is due. The entry changes the job, which plans its next.
func (t *term) launchPeriodically() {
	queue := newLaunchQueue()
	for t.ctx.Err() == nil {
		for key := range t.launches.take() {
			queue.plan(key, t.State().Snapshot().Job(key))
		}
		wait := longestLaunchWait
		if next, ok := queue.order.Min(); ok {
			wait = min(wait, time.Duration(next.Due-model.Now()))
			if wait <= 0 {
				queue.plan(next.Job, nil)
				t.launch(next)
				continue
			}
		}
		select {
		case <-t.launches.wake:
		case <-time.After(wait):
		case <-t.ctx.Done():
		}
	}
}

func (t *term) launch(command state.LaunchPeriodic) {
	command.Through = max(command.Due, model.Now())
	t.commits.submit(command.Job.Namespace, &command, func(_ uint64, err error) {
		if err == nil || t.ctx.Err() != nil {
			return
		}
		t.log.Debug("planning a periodic launch again", "job", command.Job.ID, "cause", err)
		time.AfterFunc(launchRetry, func() { t.launches.note(command.Job) })
	})
}
