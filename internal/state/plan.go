package state

import (
	"errors"
	"fmt"

	"drover/internal/model"
	"drover/namespace"
)

// ErrStalePlan refuses a plan that the state has moved out from under.
var ErrStalePlan = errors.New("the plan is stale")

//go:generate go tool msgp -io=false -tests=false
//msgp:tag codec
//msgp:pointer
//msgp:unmarshal ignore regex:.*
//msgp:tuple Placement Edit

// Plan is what one pass of the scheduler decided for one job. It applies whole or not at all.
type Plan struct {
	Job model.JobKey
	// The plan holds only for this version, and only as the next after this plan.
	JobModifyIndex uint64
	PlanIndex      uint64

	Eval   model.ID            // the evaluation that the placements belong to
	Evals  []*model.Evaluation `codec:",allownil"`
	Edits  []Edit              `codec:",allownil"`
	Groups []GroupPlan         `codec:",allownil"`

	Deployment *model.Deployment `codec:",omitempty"` // a new one, with its ID and Groups
	Overdue    bool              `codec:",omitempty"` // the deployment has missed its progress deadline

	// Evictions stop other jobs' allocations. Evals has one for each of those jobs, which requeues it.
	Evictions []Eviction `codec:",omitempty"`
}

// Eviction stops an allocation to make room.
type Eviction struct {
	ID  model.ID
	Why model.Eviction
}

// GroupPlan is a plan's new allocations of one group.
type GroupPlan struct {
	Name   string
	Queued int         // how many more the group lacks
	Place  []Placement `codec:",allownil"`
	// Like is an allocation whose earlier version the new ones take, since the current one is on trial.
	Like *model.ID `codec:",omitempty"`
}

// version returns the version of job that the placements run, or nil if it is gone.
func (g *GroupPlan) version(db *db, job *model.Job) *model.Job {
	if g.Like == nil {
		return job
	}
	if a := db.Alloc(*g.Like); a != nil {
		return a.Job
	}
	return nil
}

// Placement is a new allocation.
type Placement struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID       model.ID
	Node     model.ID
	Index    int
	Ports    []uint16 `codec:",allownil"`
	Health   model.Health
	Attempts []model.Attempt `codec:",allownil"`
	Previous *model.ID       // the allocation it replaces
	Canary   bool
	Hardware *model.Hardware
}

// Edit sets what the servers want of an existing allocation.
type Edit struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID       model.ID
	Stop     model.StopReason
	Health   model.Health
	GaveUp   bool
	Followup model.ID
	// Silent is AllocUnknown or AllocLost to give it that status, as its node is silent.
	Silent      model.AllocStatus
	Reconnected bool // it stays, back from AllocUnknown or from a cancelled drain
	Adopt       bool // it takes the job's current version without a restart
}

func (p *Plan) apply(db *db) error {
	was := db.Job(p.Job)
	if was == nil || was.Job.ModifyIndex != p.JobModifyIndex || was.PlanIndex != p.PlanIndex {
		return fmt.Errorf("%w: the job has changed", ErrStalePlan)
	}
	job := was.Job
	if err := p.check(db, job); err != nil {
		return fmt.Errorf("%w: %w", ErrStalePlan, err)
	}

	record := db.editJob(p.Job, job.CreateIndex)
	record.PlanIndex = db.Index
	if p.Deployment != nil {
		db.startDeployment(p.Deployment, job)
	}
	for i := range p.Edits {
		p.Edits[i].apply(db, job)
	}
	for i := range p.Evictions {
		p.Evictions[i].apply(db)
	}
	gang := p.gang(db, job)
	for i := range record.Groups {
		record.Groups[i].Queued = 0
	}
	for _, g := range p.Groups {
		record.group(g.Name).Queued += g.Queued
		job := g.version(db, job)
		group, judge := job.Group(g.Name), db.judgeOf(job, g.Name)
		for i := range g.Place {
			a := &model.Allocation{Eval: p.Eval, Job: job, Group: group, Deployment: judge, Gang: gang.member(job, group, g.Place[i].Index)}
			g.Place[i].apply(db, a)
		}
	}
	for _, e := range p.Evals {
		// A victim's job may have been purged meanwhile, and nothing would answer its evaluation.
		if owner := db.Job(e.Job); owner != nil && owner.Job.CreateIndex == e.JobIndex {
			db.putEval(db.Eval(e.ID), e)
		}
	}
	if p.Overdue {
		db.failDeployment(db.editDeployment(db.DeploymentOf(job).ID), failedOverdue)
	}
	return nil
}

func (e *Edit) apply(db *db, job *model.Job) {
	was := db.Alloc(e.ID)
	now := *was
	now.Health, now.GaveUp, now.Followup = e.Health, e.GaveUp, e.Followup
	if e.Silent != 0 {
		now.Status = e.Silent
	}
	if e.Silent == model.AllocUnknown {
		now.UnknownAt = db.Time
	} else if e.Reconnected {
		now.UnknownAt, now.Next = 0, model.ID{}
	}
	if e.Adopt {
		now.Job, now.Group = job, job.Group(was.Group.Name)
		now.Deployment = db.judgeOf(job, was.Group.Name)
	}
	db.stop(&now, e.Stop)
	db.putAlloc(was, &now)
}

func (e *Eviction) apply(db *db) {
	if was := db.Alloc(e.ID); was != nil && was.Live() {
		now := *was
		now.Eviction = new(e.Why) // or it would keep the whole plan's evictions in memory
		db.stop(&now, model.StopEvicted)
		db.putAlloc(was, &now)
	}
}

// apply fills in the rest of a, and stores it.
func (place *Placement) apply(db *db, a *model.Allocation) {
	a.ID, a.Node, a.Index, a.Ports, a.Hardware = place.ID, place.Node, place.Index, place.Ports, place.Hardware
	a.Health, a.Attempts, a.Canary, a.CreateIndex, a.CreateTime = place.Health, place.Attempts, place.Canary, db.Index, db.Time
	a.Pool = db.poolOf(a)
	a.Shadow = place.Previous != nil && db.shadowed(place, namespace.EntryOf(a)) != nil
	if place.Previous != nil {
		a.Previous = *place.Previous
		if was := db.Alloc(a.Previous); was != nil {
			now := *was
			now.Next = a.ID
			db.putAlloc(was, &now)
		}
	}
	db.putAlloc(nil, a)
}
