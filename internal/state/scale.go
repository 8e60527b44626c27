package state

import (
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

// How many scaling events are kept.
const (
	keptGroupEvents = 20
	keptJobEvents   = 200
)

const triggerScaling model.Trigger = "job-scaling"

// ScalingEvent is a change of a group's count, or an autoscaler's note on why there was none.
type ScalingEvent struct {
	Group    string
	Count    *int
	Previous int
	Message  string
	Error    bool
	Meta     []byte // a JSON object
	Eval     model.ID
	Time     model.Time
	Index    uint64
}

// ScaleJob records a scaling event, with the version that has its count if it has one.
type ScaleJob struct {
	Job   model.JobKey
	Event ScalingEvent
	Next  *RegisterJob
}

func (c *ScaleJob) apply(db *db) error {
	was, event := db.Job(c.Job), c.Event
	if was == nil {
		return errNoJob
	}
	group := was.Job.Group(event.Group)
	if group == nil {
		return refusal.Invalid.Errorf("job %q has no group %.64q", c.Job.ID, event.Group)
	}
	if c.Next != nil {
		c.Next.Trigger = triggerScaling
		if err := c.Next.apply(db); err != nil {
			return err
		}
		if db.Eval(c.Next.Eval) != nil {
			event.Eval = c.Next.Eval
		}
	}
	event.Previous, event.Time, event.Index = group.Count, db.Time, db.Index
	record, ofGroup := db.editJob(c.Job, was.Job.CreateIndex), 0
	events := slices.DeleteFunc(append([]ScalingEvent{event}, record.Scalings...), func(e ScalingEvent) bool {
		ofGroup += model.OneIf(e.Group == event.Group)
		return e.Group == event.Group && ofGroup > keptGroupEvents
	})
	record.Scalings = events[:min(len(events), keptJobEvents)]
	return nil
}

// EvaluateJob asks for a job to be scheduled again.
type EvaluateJob struct {
	Job  model.JobKey
	Eval model.ID
	// Reschedule replaces its failed allocations now, whatever its reschedule block says.
	Reschedule bool
}

func (c *EvaluateJob) apply(db *db) error {
	record := db.Job(c.Job)
	if record == nil {
		return errNoJob
	}
	if record.Job.IsPattern() {
		return refusal.Invalid.Errorf("can't evaluate job %q, which only launches other jobs", c.Job.ID)
	}
	if c.Reschedule {
		for _, was := range slices.Collect(db.JobAllocs(record.Job)) {
			if was.Status == model.AllocFailed && was.Stop == model.NotStopped {
				now := *was
				db.stop(&now, model.StopByUser)
				db.putAlloc(was, &now)
			}
		}
	}
	db.putEval(nil, NewEval(c.Eval, record.Job, model.TriggerRegister, 0))
	return nil
}
