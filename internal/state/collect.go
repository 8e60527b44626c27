package state

import (
	"iter"
	"slices"
	"time"

	"drover/internal/model"
)

// collectSize bounds the rows that one Collect names, so that other writes pass between.
const collectSize = 2048

// Retention is how long finished things are kept. The zero value keeps nothing.
type Retention struct {
	Job       time.Duration
	Eval      time.Duration // and allocation, and deployment
	BatchEval time.Duration // the same, of batch and sysbatch jobs
	Node      time.Duration // and operation
	Audit     time.Duration // 0 keeps these for ever, since no one may erase their tracks
}

func (r Retention) forEval(t model.JobType) time.Duration {
	if t.Finishes() {
		return r.BatchEval
	}
	return r.Eval
}

// Collect deletes garbage. It passes over what has come back to life since it was named.
type Collect struct {
	Jobs          []model.JobKey // each with its allocations and evaluations
	Allocs        []model.ID
	Evals         []model.ID
	Nodes         []model.ID
	JoinTokens    []model.ID
	Credentials   []model.ID
	Tokens        []model.ID
	OneTimeTokens []model.ID
	Audit         []uint64
	Deployments   []model.ID `codec:",omitempty"`
	Operations    []model.ID `codec:",omitempty"`
}

// Garbage yields the commands that delete what has been kept long enough.
func (s *Snapshot) Garbage(now model.Time, keep Retention) iter.Seq[*Collect] {
	return func(yield func(*Collect) bool) {
		c, size, more := new(Collect), 0, true
		added := func(rows int) {
			if size += rows; size >= collectSize {
				more = more && yield(c)
				c, size = new(Collect), 0
			}
		}
		past := func(since model.Time, kept time.Duration) bool { return kept == 0 || since.Add(kept) <= now }

		for r := range s.jobs.all() {
			if past(r.StatusTime, keep.Job) && s.jobIsGarbage(r) {
				c.Jobs = append(c.Jobs, r.Job.JobKey)
				added(1 + wanted(r.Job))
			}
		}
		for a := range s.AllAllocs() {
			if s.allocIsGarbage(a) && past(a.ModifyTime, keep.forEval(a.Job.Type)) {
				c.Allocs = append(c.Allocs, a.ID)
				added(1)
			}
		}
		for e := range s.evals.byJob.all() {
			if !e.Status.Open() && past(e.ModifyTime, keep.forEval(e.Type)) {
				c.Evals = append(c.Evals, e.ID)
				added(1)
			}
		}
		for d := range s.deploymentIDs.all() {
			if past(d.ModifyTime, keep.Eval) && s.deploymentIsGarbage(d) {
				c.Deployments = append(c.Deployments, d.ID)
				added(1)
			}
		}
		for n := range s.nodes.all() {
			if past(n.StatusTime, keep.Node) && s.nodeIsGarbage(n) {
				c.Nodes = append(c.Nodes, n.ID)
				added(1)
			}
		}
		for op := range s.operationIDs.all() {
			if !op.Status.Active() && past(op.ModifyTime, keep.Node) {
				c.Operations = append(c.Operations, op.ID)
				added(1)
			}
		}
		for t := range s.joinTokens.all() {
			if t.Expires <= now {
				c.JoinTokens = append(c.JoinTokens, t.ID)
				added(1)
			}
		}
		for credential := range s.credentials.all() {
			if credential.Expires <= now {
				c.Credentials = append(c.Credentials, credential.ID)
				added(1)
			}
		}
		for t := range s.tokens.all() {
			if t.Expired(now) {
				c.Tokens = append(c.Tokens, t.Accessor)
				added(1)
			}
		}
		for t := range s.oneTimeTokens.all() {
			if t.Expires <= now {
				c.OneTimeTokens = append(c.OneTimeTokens, oneTimeID(t.SecretHash))
				added(1)
			}
		}
		for record := range s.audit.all() {
			if keep.Audit == 0 || !past(record.Time, keep.Audit) {
				break
			}
			c.Audit = append(c.Audit, record.Index)
			added(1)
		}
		if size > 0 {
			added(collectSize)
		}
	}
}

// A service that is dead without having been stopped may be scaled up or run again. A tag keeps any job.
func (s *Snapshot) jobIsGarbage(r *JobRecord) bool {
	return r.Status == JobDead && r.OpenEvals == 0 && len(r.Tags) == 0 && (r.Job.Stop || r.Job.Type.Finishes()) && allEnded(s.JobAllocs(r.Job))
}

// A machine's node stays, since purging it is how an operator has the machine replaced.
func (s *Snapshot) nodeIsGarbage(n *model.Node) bool {
	return n.Status == model.NodeDown && s.MachineOf(n.ID) == nil && allEnded(s.NodeAllocs(n.ID))
}

func allEnded(allocs iter.Seq[*model.Allocation]) bool {
	for a := range allocs {
		if !a.Status.Terminal() {
			return false
		}
	}
	return true
}

// An allocation that finished, or was given up, is all that keeps the scheduler
// from running it again, so it stays for as long as its version is current.
func (s *Snapshot) allocIsGarbage(a *model.Allocation) bool {
	if !a.Status.Terminal() || a.Unsettled() {
		return false
	}
	if a.Stop != model.NotStopped || a.Job.Type.PerNode() && s.Node(a.Node) == nil && s.Credential(a.Node) == nil {
		return true
	}
	record := s.RecordOf(a.Job)
	return record == nil || record.Job.Version != a.Job.Version
}

// The current version's deployment stays, since one that failed is what halts the update.
func (s *Snapshot) deploymentIsGarbage(d *model.Deployment) bool {
	record := s.Job(d.Job)
	return record == nil || record.Job.ModifyIndex != d.JobModifyIndex
}

func (c *Collect) apply(db *db) error {
	for _, key := range c.Jobs {
		if r := db.Job(key); r != nil && db.jobIsGarbage(r) {
			db.deleteJob(r)
		}
	}
	for _, id := range c.Allocs {
		if a := db.Alloc(id); a != nil && db.allocIsGarbage(a) {
			db.putAlloc(a, nil)
		}
	}
	for _, id := range c.Evals {
		if e := db.Eval(id); e != nil && !e.Status.Open() {
			db.putEval(e, nil)
		}
	}
	for _, id := range c.Deployments {
		if d := db.Deployment(id); d != nil && db.deploymentIsGarbage(d) {
			db.putDeployment(d, nil)
		}
	}
	// A node's credential outlives it, so that a machine back from repair rejoins by itself.
	for _, id := range c.Nodes {
		if n := db.Node(id); n != nil && db.nodeIsGarbage(n) {
			db.putNode(n, nil)
		}
	}
	for _, id := range c.Operations {
		if op := db.Operation(id); op != nil {
			db.putOperation(op, nil)
		}
	}
	for _, id := range c.JoinTokens {
		db.putJoinToken(id, nil)
	}
	for _, id := range c.Credentials {
		if credential := db.Credential(id); credential != nil && credential.Expires <= db.Time {
			db.putCredential(credential, nil)
		}
	}
	for _, id := range c.Tokens {
		if t := db.TokenByAccessor(id); t != nil && t.Expired(db.Time) {
			db.putToken(t, nil)
		}
	}
	for _, id := range c.OneTimeTokens {
		db.oneTimeTokens.set(id, nil)
	}
	for _, index := range c.Audit {
		db.audit.set(index, nil)
	}
	return nil
}

func (db *db) deleteJob(r *JobRecord) {
	db.putJob(r, nil)
	for _, a := range slices.Collect(db.JobAllocs(r.Job)) {
		db.putAlloc(a, nil)
	}
	for _, e := range slices.Collect(db.JobEvals(r.Job)) {
		db.putEval(e, nil)
	}
	for _, d := range slices.Collect(db.JobDeployments(r.Job)) {
		db.putDeployment(d, nil)
	}
}
