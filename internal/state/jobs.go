package state

import (
	"bytes"
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:tag codec
//msgp:pointer
//msgp:unmarshal ignore regex:.*
//msgp:replace model.Trigger with:string
//msgp:ignore StopJob

// RegisterJob stores a job, as a new version if it differs from the current one,
// and asks for it to be scheduled.
type RegisterJob struct {
	Job          *model.Job
	Eval         model.ID
	EvalPriority int `codec:",omitempty"` // 0: the job's
	// Enforce refuses the job unless the current version has EnforceIndex as its
	// ModifyIndex, or with 0 unless there is none.
	Enforce      bool   `codec:",omitempty"`
	EnforceIndex uint64 `codec:",omitempty"`

	Submission *Submission   `codec:",omitempty"`
	Trigger    model.Trigger `codec:",omitempty"` // empty: TriggerRegister
}

// Submission is the file that a version of a job came from.
type Submission struct {
	Version       uint64
	Source        string
	Format        string
	VariableFlags map[string]string `codec:",allownil"`
	Variables     string
}

func (c *RegisterJob) apply(db *db) error {
	was := db.Job(c.Job.JobKey)
	if err := c.Check(&db.Snapshot); err != nil {
		return err
	}
	var record *JobRecord
	if was == nil {
		c.Job.CreateIndex, c.Job.Version = db.Index, 0
		record = &JobRecord{Job: c.Job}
		db.putJob(nil, record)
		db.stampVersion(record, nil)
		if c.Job.IsPattern() { // those of a purged job of its name are its own
			for child := range db.Children(c.Job.JobKey) {
				record.Children.add(child.Status, 1)
			}
		}
	} else {
		record = db.editJob(was.Job.JobKey, was.Job.CreateIndex)
		if !db.SameVersion(was.Job, c.Job) {
			db.addVersion(record, c.Job)
		}
	}
	if c.Submission != nil {
		record.setSubmission(*c.Submission)
	}
	db.evaluate(c.Eval, record.Job, cmp.Or(c.Trigger, model.TriggerRegister), c.EvalPriority)
	return nil
}

// Check says why the job would be refused in that state.
func (c *RegisterJob) Check(s *Snapshot) error {
	const prefix = "Enforcing job modify index" // Nomad's clients look for these words
	was := s.Job(c.Job.JobKey)
	switch {
	case s.Namespace(c.Job.Namespace) == nil:
		return refusal.Invalid.Errorf("the namespace of job %q has been deleted", c.Job.ID)
	case s.Pool(s.Successor(c.Job.Pool)) == nil:
		return refusal.Invalid.Errorf("the node pool of job %q has been deleted", c.Job.ID)
	case was != nil && was.Job.Type != c.Job.Type:
		return refusal.Invalid.Errorf("cannot update job from type %q to %q: stop it with -purge first", was.Job.Type, c.Job.Type)
	case was != nil && manner(was.Job) != manner(c.Job):
		return refusal.Invalid.Errorf("cannot update %s job to %s one: stop it with -purge first", manner(was.Job), manner(c.Job))
	}
	if err := c.checkLimits(s, was); err != nil {
		return err
	}
	switch {
	case !c.Enforce:
		return nil
	case was == nil && c.EnforceIndex != 0:
		return refusal.Conflict.Errorf("%s %d: job does not exist", prefix, c.EnforceIndex)
	case was != nil && c.EnforceIndex == 0:
		return refusal.Conflict.Errorf("%s 0: job already exists", prefix)
	case was != nil && was.Job.ModifyIndex != c.EnforceIndex:
		return refusal.Conflict.Errorf("%s %d: job exists with conflicting job modify index: %d", prefix, c.EnforceIndex, was.Job.ModifyIndex)
	}
	return nil
}

// manner says how a job comes to run, which no version may change.
func manner(job *model.Job) string {
	switch {
	case job.Launch != nil:
		return "a launched"
	case job.Parameterized != nil && job.Periodic != nil:
		return "a parameterized periodic"
	case job.Parameterized != nil:
		return "a parameterized"
	case job.Periodic != nil:
		return "a periodic"
	}
	return "a plain"
}

func (c *RegisterJob) checkLimits(s *Snapshot, was *JobRecord) error {
	if err := s.CheckLimits(c.Job); err != nil {
		return err
	}
	// Until the scheduler has seen them, all its new allocations may have to wait.
	more := namespace.Tally{Jobs: 1, WaitingAllocs: wanted(c.Job)}
	if was != nil {
		more = more.Plus(-1, namespace.Tally{Jobs: 1, WaitingAllocs: wanted(was.Job)})
	}
	return s.checkCaps(c.Job.Namespace, more)
}

func wanted(job *model.Job) (count int) {
	for _, g := range job.Groups {
		count += g.Count * model.OneIf(!job.Stop && !job.IsPattern())
	}
	return count
}

// SameVersion reports whether submitting next would leave current as it is.
func (s *Snapshot) SameVersion(current, next *model.Job) bool {
	return current.Stop == next.Stop && s.Successor(current.Pool) == s.Successor(next.Pool) &&
		current.Confined == next.Confined && bytes.Equal(current.Source, next.Source)
}

// evaluate asks for a job to be scheduled, unless it has nothing of its own to run.
func (db *db) evaluate(id model.ID, job *model.Job, trigger model.Trigger, priority int) {
	if !job.IsPattern() {
		db.putEval(nil, NewEval(id, job, trigger, priority))
	}
}

// NewEval returns a pending evaluation of job, at the job's priority if priority is 0.
func NewEval(id model.ID, job *model.Job, trigger model.Trigger, priority int) *model.Evaluation {
	return &model.Evaluation{
		ID: id, Job: job.JobKey, JobIndex: job.CreateIndex, JobModifyIndex: job.ModifyIndex,
		Type: job.Type, Priority: cmp.Or(priority, job.Priority), Trigger: trigger, Status: model.EvalPending,
	}
}

// StopJob stops a job, and with Purge forgets it too.
type StopJob struct {
	Job          model.JobKey
	Purge        bool
	Eval         model.ID
	EvalPriority int // 0: the job's

	NoShutdownDelay bool `codec:",omitempty"`
}

func (c *StopJob) apply(db *db) error {
	was := db.Job(c.Job)
	if was == nil {
		return errNoJob
	}
	if c.Purge {
		c.purge(db, was)
		return nil
	}
	record := db.editJob(c.Job, was.Job.CreateIndex)
	if !was.Job.Stop {
		stopped := *was.Job
		stopped.Stop = true
		db.addVersion(record, &stopped)
	}
	if c.NoShutdownDelay {
		c.stopAllocs(db, record.Job)
	}
	db.evaluate(c.Eval, record.Job, model.TriggerDeregister, c.EvalPriority)
	return nil
}

func (c *StopJob) stopAllocs(db *db, job *model.Job) {
	for _, a := range slices.Collect(db.JobAllocs(job)) {
		if hurry := c.NoShutdownDelay && !a.Status.Terminal(); hurry || a.Live() || a.Unsettled() {
			now := *a
			now.Hurried = now.Hurried || hurry
			db.stop(&now, model.StopNotNeeded)
			db.putAlloc(a, &now)
		}
	}
}

// purge stops the allocations itself, because no job is left to schedule.
func (c *StopJob) purge(db *db, record *JobRecord) {
	db.putJob(record, nil)
	c.stopAllocs(db, record.Job)
	for _, e := range slices.Collect(db.JobEvals(record.Job)) {
		if e.Status.Open() {
			now := *e
			now.Status = model.EvalCanceled
			db.putEval(e, &now)
		}
	}
	if record.Job.IsPattern() {
		return
	}
	done := NewEval(c.Eval, record.Job, model.TriggerDeregister, c.EvalPriority)
	done.Status = model.EvalComplete
	db.putEval(nil, done)
}
