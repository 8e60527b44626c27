package simulate

import (
	"slices"
	"time"

	"drover/internal/model"
)

// runForKey is the task meta that says how long a simulated task takes.
const runForKey = "simulate_run_for"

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
	problem  string     // why it cannot start
}

func newCohort(group *model.Group, now model.Time) *cohort {
	c := &cohort{started: now, tasks: make([]task, len(group.Tasks))}
	for i, t := range group.Tasks {
		c.tasks[i].name = t.Name
		if text, set := t.Meta[runForKey]; set {
			runFor, err := time.ParseDuration(text)
			if c.tasks[i].finishes = now.Add(max(runFor, 0)); err != nil {
				c.tasks[i].problem = "meta." + runForKey + ": " + err.Error()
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

// settle works out how things stand at now, given when the cohort was stopped, if it was.
func (c *cohort) settle(now, stopped model.Time) {
	failed := slices.ContainsFunc(c.tasks, func(t task) bool { return t.problem != "" })
	if failed {
		stopped = c.started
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
		state.Phase, state.FinishedAt = model.TaskDead, t.finishes
		state.Events = append(state.Events, model.TaskEvent{Type: model.EventTerminated, Time: t.finishes, Message: "Exit Code: 0"})
	case stopped != 0:
		state.Phase, state.FinishedAt = model.TaskDead, stopped
		state.Events = append(state.Events, model.TaskEvent{Type: model.EventKilled, Time: stopped, Message: "Task successfully killed"})
	}
	return state
}

func (c *cohort) update(id model.ID) model.AllocUpdate {
	return model.AllocUpdate{ID: id, Status: c.status, Ready: c.ready, Tasks: c.packed}
}
