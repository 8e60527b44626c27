package runner

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"drover/client/localstate"
	"drover/client/restart"
	"drover/drivers"
	"drover/internal/model"
)

// task is guarded by its allocation's lock.
type task struct {
	*localstate.Task
	alloc *Alloc

	starting bool
	run      drivers.Run // nil unless it is running
	killed   bool        // run has been told to stop
	timer    *time.Timer // for RestartAt
	meter    meter
	// killOnRelease is what Close asked for, in case a start was under way.
	killOnRelease bool
}

func (t *task) spec() *model.Task { return t.alloc.record.Group().Task(t.State.Name) }

func (t *task) stateDir() string {
	return filepath.Join(t.alloc.runDir(), t.State.Name+"."+t.spec().Driver)
}

func (t *task) event(kind model.EventType, message string) *model.TaskEvent {
	const maxMessage = 1 << 10 // a driver's error may quote the job
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	t.alloc.log.Debug("task event", "task", t.State.Name, "type", kind, "message", message)
	events := append(t.State.Events, model.TaskEvent{Type: kind, Time: model.Now(), Message: message})
	t.State.Events = events[max(len(events)-model.MaxTaskEvents, 0):]
	return &t.State.Events[len(t.State.Events)-1]
}

// attach brings the record up to date with the driver, which it may lag.
func (t *task) attach() {
	var run drivers.Run
	err := drivers.ErrNoRun
	if driver := t.alloc.host.Drivers[t.spec().Driver]; driver != nil {
		run, err = driver.Attach(t.stateDir())
	}
	switch {
	case errors.Is(err, drivers.ErrNoRun):
		if t.State.Phase == model.TaskRunning {
			t.event(model.EventTerminated, "The task was gone when the client returned, as after a reboot").ExitCode = -1
			t.restartAfter(0)
		}
	case err != nil:
		t.fail(model.EventDriverFailure, err.Error())
	case run.StartedAt() != t.State.StartedAt:
		t.began(run)
	case t.State.Phase == model.TaskRunning:
		t.watch(run)
	default:
		run.Detach() // its exit is on record
	}
}

// advance starts or stops the task if that is due.
func (t *task) advance(stopping bool) {
	switch {
	case t.State.Phase == model.TaskDead || t.starting:
	case t.run != nil:
		if (stopping || t.Restarting) && !t.killed {
			t.blameSibling()
			timeout := t.kill()
			t.event(model.EventKilling, fmt.Sprintf("Sent interrupt. Waiting %v before force killing", timeout))
		}
	case stopping:
		t.blameSibling()
		t.event(model.EventKilled, "Task stopped while it was waiting to start")
		t.die(model.Now())
	case !t.alloc.admitted:
	case t.RestartAt > model.Now():
		t.stopTimer()
		t.timer = time.AfterFunc(time.Until(t.RestartAt.Std()), func() { t.alloc.change(func() {}) })
	default:
		t.start()
	}
}

func (t *task) blameSibling() {
	if failed := t.alloc.failedTask(); failed != nil && !t.State.Failed {
		t.event(model.EventSiblingFailed, fmt.Sprintf("Task's sibling %q failed", failed.State.Name))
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

func (t *task) began(run drivers.Run) {
	t.State.Phase, t.State.StartedAt, t.State.FinishedAt = model.TaskRunning, run.StartedAt(), 0
	t.Restarting = false
	if t.Window.Start == 0 {
		t.Window.Start = run.StartedAt()
	}
	t.event(model.EventStarted, "Task started by client").Time = run.StartedAt()
	t.watch(run)
}

func (t *task) watch(run drivers.Run) {
	t.run, t.killed, t.meter = run, false, meter{at: run.StartedAt()}
	t.alloc.busy.Go(func() {
		exit := run.Wait()
		t.alloc.change(func() { t.exited(exit) })
	})
}

func (t *task) exited(exit drivers.Exit) {
	message := fmt.Sprintf("Exit Code: %d", exit.Code)
	if exit.Signal != 0 {
		message += fmt.Sprintf(", Signal: %d", exit.Signal)
	}
	if exit.Err != nil {
		message += fmt.Sprintf(", Exit Message: %q", exit.Err)
	}
	event := t.event(model.EventTerminated, message)
	event.Time, event.ExitCode, event.Signal = exit.Time, exit.Code, exit.Signal
	t.run = nil

	switch {
	case t.alloc.stopping():
		t.event(model.EventKilled, "Task successfully killed")
		t.die(exit.Time)
	case t.Restarting:
		t.restartAfter(0)
	case exit.Success() && t.alloc.record.Job.Type.Finishes():
		t.die(exit.Time)
	default:
		t.applyPolicy()
	}
}

func (t *task) applyPolicy() {
	var verdict restart.Verdict
	verdict, t.Window = restart.Decide(t.spec().Restart, t.Window, model.Now(), rand.Uint64())
	if verdict.Restart {
		t.restartAfter(verdict.Wait)
	} else {
		t.fail(model.EventNotRestarting, verdict.Reason)
	}
}

func (t *task) restartAfter(wait time.Duration) {
	now := model.Now()
	t.event(model.EventRestarting, fmt.Sprintf("Task restarting in %v", wait.Round(time.Millisecond)))
	t.State.Phase, t.State.LastRestart, t.RestartAt, t.Restarting = model.TaskPending, now, now.Add(wait), false
	t.State.Restarts++
}

func (t *task) fail(kind model.EventType, message string) {
	t.alloc.log.Warn("task failed", "task", t.State.Name, "reason", message)
	t.event(kind, message).FailsTask = true
	t.State.Failed = true
	t.die(model.Now())
}

func (t *task) die(at model.Time) {
	t.State.Phase, t.State.FinishedAt = model.TaskDead, at
	t.stopTimer()
}

func (t *task) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

func (t *task) release(kill bool) {
	t.killOnRelease = kill
	t.stopTimer()
	switch {
	case t.run == nil:
	case kill:
		t.kill()
	default:
		t.run.Detach()
	}
}
