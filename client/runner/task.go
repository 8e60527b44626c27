package runner

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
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

	support  *support // nil before its first start in this process, and once it is dead
	starting bool
	resuming bool        // its support is being restored
	slow     bool        // its start has told of progress
	run      drivers.Run // nil unless it is running
	killAt   model.Time  // set once run has left the catalogue
	killed   bool        // run has been told to stop
	timer    *time.Timer // for RestartAt or killAt
	meter    meter
}

func (t *task) spec() *model.Task { return t.alloc.record.Group().Task(t.State.Name) }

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
		run, err = driver.Attach(t.alloc.stateDir(t.spec()))
	}
	switch {
	case errors.Is(err, drivers.ErrNoRun):
		if t.State.Phase == model.TaskRunning {
			t.event(model.EventTerminated, "The task was gone when the client returned, as after a reboot").ExitCode = -1
			t.Rerun = true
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
func (t *task) advance(s stage) {
	unwanted := t.unwanted(s)
	switch {
	case t.State.Phase == model.TaskDead:
	case t.starting:
		if unwanted {
			t.support.end()
		}
	case t.run != nil:
		if unwanted || t.Restarting {
			t.stop(s)
		}
	case unwanted:
		t.blame(s)
		t.event(model.EventKilled, "Task stopped while it was waiting to start")
		t.die(model.Now())
	case t.alloc.admitted && t.mayStart(s) && t.reached(t.RestartAt):
		t.start()
	}
}

// reached reports whether a time has come. If not, the allocation advances when it does.
func (t *task) reached(at model.Time) bool {
	if at <= model.Now() {
		return true
	}
	t.stopTimer()
	t.timer = time.AfterFunc(time.Until(at.Std()), func() { t.alloc.change(func() {}) })
	return false
}

func (t *task) began(run drivers.Run) {
	t.State.Phase, t.State.StartedAt, t.State.FinishedAt = model.TaskRunning, run.StartedAt(), 0
	t.Restarting, t.Unhealthy, t.Rerun = false, false, false
	if t.Window.Start == 0 {
		t.Window.Start = run.StartedAt()
	}
	t.event(model.EventStarted, "Task started by client").Time = run.StartedAt()
	t.watch(run)
}

func (t *task) watch(run drivers.Run) {
	t.run, t.killAt, t.killed, t.meter = run, 0, false, meter{at: run.StartedAt()}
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
	if exit.OOM {
		message += `, Exit Message: "OOM Killed"`
	} else if exit.Err != nil {
		message += fmt.Sprintf(", Exit Message: %q", exit.Err)
	}
	event := t.event(model.EventTerminated, message)
	event.Time, event.ExitCode, event.Signal, event.OOM = exit.Time, exit.Code, exit.Signal, exit.OOM
	t.run = nil

	switch {
	case t.unwanted(t.alloc.stage()):
		t.event(model.EventKilled, "Task successfully killed")
		t.die(exit.Time)
	case t.Restarting && !t.Unhealthy:
		t.restartAfter(0)
	case exit.Success() && !t.Unhealthy && t.finishes():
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
	t.Unhealthy = false
	t.State.Restarts++
}

func (t *task) fail(kind model.EventType, message string) {
	t.condemn(kind, message)
	t.die(model.Now())
}

// condemn fails the task, which the next advance stops.
func (t *task) condemn(kind model.EventType, message string) {
	t.alloc.log.Warn("task failed", "task", t.State.Name, "reason", message)
	t.event(kind, message).FailsTask = true
	t.State.Failed = true
}

func (t *task) die(at model.Time) {
	t.State.Phase, t.State.FinishedAt = model.TaskDead, at
	t.stopTimer()
	t.endSupport()
}

func (t *task) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

func (t *task) release() {
	t.stopTimer()
	t.endSupport()
	switch {
	case t.run == nil:
	case t.alloc.killed:
		t.kill()
	default:
		t.run.Detach()
	}
}
