package runner

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"drover/drivers"
	"drover/internal/model"
)

// up reports whether the task runs and is meant to go on, and so offers its services.
func (t *task) up(s stage) bool { return t.run != nil && !t.Restarting && !t.unwanted(s) }

// up reports whether any main task is.
func (a *Alloc) up(s stage) bool {
	return slices.ContainsFunc(a.tasks, func(t *task) bool { return t.spec().Hook == "" && t.up(s) })
}

// stop takes a run that is no longer up a step toward its end: the report without
// its services, the delay for callers to notice, its turn, and then the signal.
func (t *task) stop(s stage) {
	if t.killAt == 0 {
		delay := t.spec().ShutdownDelay
		if s.stopping || t.alloc.withdrawn {
			delay += t.alloc.record.Group().ShutdownDelay
		}
		t.blame(s)
		if t.killAt = model.Now().Add(delay); delay > 0 && !t.alloc.hurried {
			t.event(model.EventShutdownDelay, fmt.Sprintf("Waiting for shutdown_delay of %v before killing the task.", delay))
		}
	}
	inTurn := !s.stopping || stopRank(t.spec()) <= s.firstToStop
	if !t.killed && inTurn && (t.alloc.hurried || t.reached(t.killAt)) {
		t.event(model.EventKilling, fmt.Sprintf("Sent interrupt. Waiting %v before force killing", t.kill()))
	}
}

// blame says which other task is why this one ends, if any is.
func (t *task) blame(s stage) {
	switch {
	case t.State.Failed:
	case s.failed != nil:
		t.event(model.EventSiblingFailed, fmt.Sprintf("Task's sibling %q failed", s.failed.State.Name))
	case t.alloc.record.Stop:
	case s.leaderDead:
		t.event(model.EventLeaderDead, "Leader Task in Group dead")
	case s.workDone:
		t.event(model.EventMainDead, "Main tasks in the group died")
	}
}

// kill returns how long the run has to exit.
func (t *task) kill() time.Duration {
	spec := t.spec()
	var signal syscall.Signal
	if spec.KillSignal != "" {
		var err error
		if signal, err = drivers.ParseSignal(spec.KillSignal); err != nil {
			t.alloc.log.Warn("stopping the task with the default signal", "task", spec.Name, "error", err)
		}
	}
	timeout := min(spec.KillTimeout, t.alloc.host.MaxKillTimeout)
	t.killed = true
	t.run.Stop(signal, timeout)
	return timeout
}
