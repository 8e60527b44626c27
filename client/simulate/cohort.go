package simulate

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"drover/internal/model"
)

// The task meta that says how long a simulated task takes, and how it then exits.
const (
	runForKey   = "simulate_run_for"
	exitCodeKey = "simulate_exit_code"
)

// cohort is the state of the allocations of one group that reached a node
// together. They behave alike, so it is encoded and kept once for them all.
type cohort struct {
	tasks   []task
	started model.Time

	status model.AllocStatus
	ready  bool
	packed model.PackedTasks
}

type task struct {
	name     string
	finishes model.Time // 0: never
	exitCode int
	problem  string // why it cannot start
}

func newCohort(tasks []taskOutline, now model.Time) *cohort {
	c := &cohort{started: now, tasks: make([]task, len(tasks))}
	for i, t := range tasks {
		c.tasks[i].name = t.Name
		if text, set := t.Meta[runForKey]; set {
			runFor, err := time.ParseDuration(text)
			if c.tasks[i].finishes = now.Add(max(runFor, 0)); err != nil {
				c.tasks[i].problem = "meta." + runForKey + ": " + err.Error()
			}
		}
		if text, set := t.Meta[exitCodeKey]; set {
			code, err := strconv.ParseUint(text, 10, 8)
			if c.tasks[i].exitCode, c.tasks[i].finishes = int(code), cmp.Or(c.tasks[i].finishes, now); err != nil {
				c.tasks[i].problem = "meta." + exitCodeKey + ": " + err.Error()
			}
		}
	}
	c.settle(now, 0)
	return c
}

func (c *cohort) stoppedAt(now model.Time) *cohort {
	stopped := &cohort{tasks: c.tasks, started: c.started}
	stopped.settle(now, now)
	return stopped
}

// nextFinish returns when a task next ends by itself, or 0.
func (c *cohort) nextFinish(now model.Time) (next model.Time) {
	for _, t := range c.tasks {
		if t.finishes > now && (next == 0 || t.finishes < next) {
			next = t.finishes
		}
	}
	return next
}

// failsAt returns when a task first fails, which ends the others, or 0.
func (c *cohort) failsAt() (first model.Time) {
	for _, t := range c.tasks {
		if t.problem != "" {
			return c.started
		}
		if t.exitCode != 0 {
			first = min(cmp.Or(first, t.finishes), t.finishes)
		}
	}
	return first
}

// settle works out how things stand at now, given when the cohort was stopped, if it was.
func (c *cohort) settle(now, stopped model.Time) {
	failsAt := c.failsAt()
	failed := failsAt != 0 && failsAt <= now
	if failed {
		now, stopped = failsAt, failsAt
	}
	states := make([]model.TaskState, len(c.tasks))
	running := 0
	for i, t := range c.tasks {
		if states[i] = t.state(c.started, now, stopped); states[i].Phase == model.TaskRunning {
			running++
		}
	}
	c.packed, c.ready = model.PackTasks(states), running == len(states)
	switch {
	case failed:
		c.status = model.AllocFailed
	case running > 0:
		c.status = model.AllocRunning
	default:
		c.status = model.AllocComplete
	}
}

func (t task) state(started, now, stopped model.Time) model.TaskState {
	state := model.TaskState{Name: t.name, Phase: model.TaskRunning, StartedAt: started, Events: []model.TaskEvent{
		{Type: model.EventReceived, Time: started, Message: "Task received by client"},
		{Type: model.EventStarted, Time: started, Message: "Task started by a simulated client"},
	}}
	switch {
	case t.problem != "":
		state.Phase, state.Failed, state.FinishedAt = model.TaskDead, true, started
		state.Events[1] = model.TaskEvent{Type: model.EventSetupFailure, Time: started, Message: t.problem, FailsTask: true}
	case t.finishes != 0 && t.finishes <= now:
		state.Phase, state.Failed, state.FinishedAt = model.TaskDead, t.exitCode != 0, t.finishes
		state.Events = append(state.Events, model.TaskEvent{
			Type: model.EventTerminated, Time: t.finishes, Message: fmt.Sprint("Exit Code: ", t.exitCode), ExitCode: t.exitCode, FailsTask: state.Failed,
		})
	case stopped != 0:
		state.Phase, state.FinishedAt = model.TaskDead, stopped
		state.Events = append(state.Events, model.TaskEvent{Type: model.EventKilled, Time: stopped, Message: "Task successfully killed"})
	}
	return state
}

func (c *cohort) update(id model.ID) model.AllocUpdate {
	return model.AllocUpdate{ID: id, Status: c.status, Ready: c.ready, Tasks: c.packed}
}
