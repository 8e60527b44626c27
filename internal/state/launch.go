package state

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Limits on one dispatch.
const (
	maxPayloadBytes  = 16 << 10
	maxDispatchMeta  = 64 << 10
	maxCopiedMeta    = 4 << 20 // each task has a copy
	metaOverhead     = 48      // what an entry is taken to cost beyond its text
	maxIdempotentKey = 255
)

const triggerPeriodic model.Trigger = "periodic-job"

var errNoJob = refusal.NotFound.Errorf("job not found")

// LaunchPeriodic makes the launch of a periodic job that was due, or records why
// it could not. The child and the job's new LaunchedTo are one entry, so however
// often a leader or its successor sends it, it takes effect once.
type LaunchPeriodic struct {
	Job     model.JobKey
	From    model.Time // the job's LaunchedTo, which nothing may have changed since
	Due     model.Time
	Through model.Time // it stands for all that were due by then
	Eval    model.ID
}

func (c *LaunchPeriodic) apply(db *db) error {
	was := db.Job(c.Job)
	if was == nil || !was.Job.OnSchedule() || was.LaunchedTo != c.From {
		return refusal.Conflict.Errorf("job %q has changed since its launch was due", c.Job.ID)
	}
	record := db.editJob(c.Job, was.Job.CreateIndex)
	record.LaunchedTo, record.Skipped = c.Through, ""
	launch := &RegisterJob{Job: was.Job.PeriodicChild(periodicID(c.Job.ID, c.Due)), Eval: c.Eval, Trigger: triggerPeriodic}
	launch.Job.Priority = db.Priority(c.Job.Namespace, launch.Job.Priority)
	var err error
	if was.Job.Periodic.ProhibitOverlap && was.Children.Pending+was.Children.Running > 0 {
		err = refusal.Conflict.Errorf("an earlier launch has not ended, and prohibit_overlap is set")
	} else if db.Job(launch.Job.JobKey) == nil { // or it was forced in the same second
		err = launch.apply(db)
	}
	if err != nil {
		record.Skipped = fmt.Sprintf("the launch at %s was skipped: %v", c.Due.Std().Format(time.RFC3339), err)
	}
	return nil
}

func periodicID(parent string, at model.Time) string {
	return fmt.Sprintf("%s/periodic-%d", parent, at.Std().Unix())
}

// ForcePeriodic launches a periodic job now, whatever its schedule and prohibit_overlap say.
type ForcePeriodic struct {
	Job      model.JobKey
	Confined bool // the caller is
	Eval     model.ID
}

func (c *ForcePeriodic) apply(db *db) error {
	record := db.Job(c.Job)
	switch {
	case record == nil:
		return errNoJob
	case record.Job.Periodic == nil:
		return refusal.Invalid.Errorf("can't force launch non-periodic job %q", c.Job.ID)
	case record.Job.Parameterized != nil:
		return refusal.Invalid.Errorf("job %q is parameterized: dispatch it, and force the dispatched job", c.Job.ID)
	case record.Job.Stop:
		return refusal.Conflict.Errorf("job %q is stopped", c.Job.ID)
	}
	child := record.Job.PeriodicChild(periodicID(c.Job.ID, db.Time))
	if db.Job(child.JobKey) != nil {
		return refusal.Conflict.Errorf("job %q has been launched in this second already: try again", c.Job.ID)
	}
	child.Confined = child.Confined || c.Confined
	child.Priority = db.Priority(child.Namespace, child.Priority)
	return (&RegisterJob{Job: child, Eval: c.Eval, Trigger: triggerPeriodic}).apply(db)
}

// DispatchJob launches a child of a parameterized job, unless one has its IdempotencyToken.
type DispatchJob struct {
	Job      model.JobKey
	Child    string // its ID
	Launch   model.Launch
	Priority int  // 0: the job's
	Confined bool // the caller is
	Eval     model.ID
}

func (c *DispatchJob) apply(db *db) error {
	if db.Dispatched(c.Job, c.Launch.IdempotencyToken) != nil {
		return nil
	}
	launch, err := c.registration(&db.Snapshot)
	if err != nil {
		return err
	}
	return launch.apply(db)
}

// Check says why the dispatch would be refused in that state.
func (c *DispatchJob) Check(s *Snapshot) error {
	launch, err := c.registration(s)
	if err != nil {
		return err
	}
	return launch.Check(s)
}

func (c *DispatchJob) registration(s *Snapshot) (*RegisterJob, error) {
	record := s.Job(c.Job)
	switch {
	case record == nil:
		return nil, errNoJob
	case record.Job.Parameterized == nil:
		return nil, refusal.Invalid.Errorf("job %q is not a parameterized job", c.Job.ID)
	case record.Job.Stop:
		return nil, refusal.Conflict.Errorf("job %q is stopped", c.Job.ID)
	case len(c.Launch.IdempotencyToken) > maxIdempotentKey:
		return nil, refusal.Invalid.Errorf("an idempotency token has at most %d bytes", maxIdempotentKey)
	}
	if err := cmp.Or(checkPayload(record.Job.Parameterized, c.Launch.Payload), checkMeta(record.Job, c.Launch.Meta)); err != nil {
		return nil, err
	}
	child := record.Job.DispatchedChild(c.Child, c.Launch)
	child.Priority, child.Confined = s.Priority(child.Namespace, cmp.Or(c.Priority, child.Priority)), child.Confined || c.Confined
	return &RegisterJob{Job: child, Eval: c.Eval, Enforce: true}, nil
}

func checkPayload(p *model.Parameterized, payload []byte) error {
	switch {
	case p.Payload == "required" && len(payload) == 0:
		return refusal.Invalid.Errorf("payload is not provided but required by parameterized job")
	case p.Payload == "forbidden" && len(payload) > 0:
		return refusal.Invalid.Errorf("payload provided but forbidden by parameterized job")
	case len(payload) > maxPayloadBytes:
		return refusal.Invalid.Errorf("payload exceeds maximum size: %d > %d bytes", len(payload), maxPayloadBytes)
	}
	return nil
}

func checkMeta(job *model.Job, meta map[string]string) error {
	p, size, copies := job.Parameterized, 0, 0
	for key, value := range meta {
		size += len(key) + len(value) + metaOverhead
	}
	for _, g := range job.Groups {
		copies += 1 + len(g.Tasks)
	}
	optional := 0
	for _, key := range p.MetaOptional {
		optional += len(key) + metaOverhead
	}
	if size > maxDispatchMeta || (size+optional)*copies > maxCopiedMeta {
		return refusal.Invalid.Errorf("the meta of a dispatch takes at most %d KiB, and %d MiB over all tasks", maxDispatchMeta>>10, maxCopiedMeta>>20)
	}
	var unpermitted []string
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		if !slices.Contains(p.MetaRequired, key) && !slices.Contains(p.MetaOptional, key) {
			unpermitted = append(unpermitted, key)
		} else if strings.ContainsRune(meta[key], 0) {
			return refusal.Invalid.Errorf("meta %q cannot hold a NUL", key)
		}
	}
	if unpermitted != nil {
		return refusal.Invalid.Errorf("dispatch request included unpermitted metadata keys: %.64q", unpermitted)
	}
	given := func(key string) bool { _, ok := meta[key]; return ok }
	if missing := slices.DeleteFunc(slices.Clone(p.MetaRequired), given); len(missing) > 0 {
		return refusal.Invalid.Errorf("dispatch did not provide required meta keys: %q", missing)
	}
	return nil
}

// Dispatched finds the child of a job that has an idempotency token.
func (s *Snapshot) Dispatched(parent model.JobKey, token string) *JobRecord {
	return s.dispatched.get(dispatchKey(parent, token))
}

func dispatchKey(parent model.JobKey, token string) childKey {
	return childKey{parent.Namespace, fmt.Sprintf("%q%s", parent.ID, token)}
}

// Children lists the jobs that a job has launched, by ID.
func (s *Snapshot) Children(parent model.JobKey) iter.Seq[*JobRecord] {
	first := model.JobKey{Namespace: parent.Namespace, ID: parent.ID + "/"}
	below := func(k model.JobKey) bool { return k.Namespace == first.Namespace && strings.HasPrefix(k.ID, first.ID) }
	return func(yield func(*JobRecord) bool) {
		for r := range s.jobs.from(first, below) {
			if r.Job.Launch != nil && r.Job.Launch.Parent == parent.ID && !yield(r) {
				return
			}
		}
	}
}

// ChildCounts counts a job's children by status. Dead outlasts the children.
type ChildCounts struct{ Pending, Running, Dead int }

func (c *ChildCounts) add(status JobStatus, n int) {
	switch status {
	case JobPending:
		c.Pending += n
	case JobRunning:
		c.Running += n
	case JobDead:
		c.Dead += n
	}
}

// settleParents counts in each parent what the entry did to its children.
func (db *db) settleParents() {
	for _, c := range db.changes.Jobs {
		child := c.Row().Job
		if child.Launch == nil {
			continue
		}
		was, now := JobStatus(""), JobDead
		if c.Old != nil {
			was = c.Old.status()
		}
		if c.New != nil {
			now = c.New.status()
		}
		key := model.JobKey{Namespace: child.Namespace, ID: child.Launch.Parent}
		if parent := db.Job(key); was != now && parent != nil && parent.Job.IsPattern() {
			counts := &db.editJob(key, parent.Job.CreateIndex).Children
			counts.add(was, -1)
			counts.add(now, 1)
		}
	}
}
