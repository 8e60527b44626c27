package runner

import (
	"slices"

	"drover/internal/model"
)

// The order of an allocation's tasks is worked out afresh from their states at
// every event, so there is nothing of it to store or to restore.

// stage is how far the tasks have come, together.
type stage struct {
	prepared bool // prestart tasks have completed, or started if they are sidecars
	launched bool // main tasks have started
	over     bool // all but poststop tasks are dead
	stopping bool // all but poststop tasks are to end

	// The causes of stopping, besides the servers' word.
	failed     *task
	leaderDead bool
	workDone   bool // only sidecars and poststop tasks are left

	// firstToStop is the lowest stopRank that has a run.
	firstToStop int
}

func (a *Alloc) stage() stage {
	s := stage{prepared: true, launched: true, over: true, workDone: true, firstToStop: stopsLast}
	for _, t := range a.tasks {
		spec, dead := t.spec(), t.State.Phase == model.TaskDead
		if t.State.Failed && s.failed == nil {
			s.failed = t
		}
		if t.run != nil {
			s.firstToStop = min(s.firstToStop, stopRank(spec))
		}
		switch spec.Hook {
		case model.Poststop:
			continue
		case model.Prestart:
			s.prepared = s.prepared && (dead || spec.Sidecar && !t.awaitsTurn())
		case "":
			s.launched = s.launched && !t.awaitsTurn()
		}
		s.over = s.over && dead
		s.workDone = s.workDone && (dead || spec.Sidecar)
		s.leaderDead = s.leaderDead || dead && spec.Leader
	}
	s.stopping = a.record.Stop || s.failed != nil || s.leaderDead || s.workDone
	return s
}

func (a *Alloc) stopping() bool { return a.stage().stopping }

func (a *Alloc) begun() bool {
	return slices.ContainsFunc(a.tasks, func(t *task) bool { return t.State.StartedAt != 0 })
}

// ready reports whether all the tasks that should last are running.
func (a *Alloc) ready() bool {
	return !slices.ContainsFunc(a.tasks, func(t *task) bool { return lasts(t.spec()) && t.State.Phase != model.TaskRunning })
}

// lasts tells main tasks and sidecars from the tasks that run once.
func lasts(spec *model.Task) bool {
	return spec.Hook == "" || spec.Sidecar && spec.Hook != model.Poststop
}

// finishes reports whether the task is done once it exits with success.
func (t *task) finishes() bool {
	spec := t.spec()
	return !lasts(spec) || spec.Hook == "" && t.alloc.record.Job.Type.Finishes()
}

// awaitsTurn is false for a task that is merely restarting, which waits for no other.
func (t *task) awaitsTurn() bool { return t.State.StartedAt == 0 || t.Rerun }

func (t *task) mayStart(s stage) bool {
	switch hook := t.spec().Hook; {
	case hook == model.Poststop:
		return s.over
	case hook == model.Prestart || !t.awaitsTurn():
		return true
	case hook == model.Poststart:
		return s.launched
	}
	return s.prepared
}

// unwanted reports whether the task is to end, or never to start.
func (t *task) unwanted(s stage) bool {
	if t.spec().Hook != model.Poststop {
		return s.stopping
	}
	nothingToCleanUp := s.over && s.failed == nil && !t.alloc.begun()
	return t.State.Failed || t.alloc.record.Ended || nothingToCleanUp
}

// The order in which tasks are stopped.
const (
	stopsFirst = iota
	stopsNext
	stopsLast
)

// stopRank lets sidecars, such as log shippers and proxies, outlast what they serve.
func stopRank(spec *model.Task) int {
	switch {
	case spec.Leader:
		return stopsFirst
	case spec.Sidecar:
		return stopsLast
	}
	return stopsNext
}
