package state

import (
	"errors"
	"fmt"

	"drover/internal/model"
	"drover/namespace"
)

// ErrStalePlan refuses a plan that the state has moved out from under.
var ErrStalePlan = errors.New("the plan is stale")

// Plan is what one pass of the scheduler decided for one job. It applies whole or not at all.
type Plan struct {
	Job model.JobKey
	// The plan holds only for this version, and only as the next after this plan.
	JobModifyIndex uint64
	PlanIndex      uint64

	Eval   model.ID // the evaluation that the placements belong to
	Evals  []*model.Evaluation
	Edits  []Edit
	Groups []GroupPlan

	Deployment *model.Deployment `codec:",omitempty"` // a new one, with its ID and Groups
	Overdue    bool              `codec:",omitempty"` // the deployment has missed its progress deadline
}

// GroupPlan is a plan's new allocations of one group.
type GroupPlan struct {
	Name   string
	Queued int // how many more the group lacks
	Place  []Placement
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
	Ports    []uint16
	Health   model.Health
	Attempts []model.Attempt
	Previous *model.ID // the allocation it replaces
	Canary   bool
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
	for i := range record.Groups {
		record.Groups[i].Queued = 0
	}
	for _, g := range p.Groups {
		record.group(g.Name).Queued += g.Queued
		job := g.version(db, job)
		group, judge := job.Group(g.Name), db.judgeOf(job, g.Name)
		for i := range g.Place {
			p.place(db, job, group, judge, &g.Place[i])
		}
	}
	for _, e := range p.Evals {
		db.putEval(db.Eval(e.ID), e)
	}
	if p.Overdue {
		db.failDeployment(db.editDeployment(db.DeploymentOf(job).ID), failedOverdue)
	}
	return nil
}

// check tries the plan's claims on the running totals, and takes them back.
func (p *Plan) check(db *db, job *model.Job) error {
	type held struct {
		node  model.ID
		claim model.Claim
	}
	var released, claimed []held
	defer func() {
		for _, h := range claimed {
			db.release(h.node, h.claim)
		}
		for _, h := range released {
			db.claim(h.node, h.claim)
		}
	}()

	for i := range p.Edits {
		e := &p.Edits[i]
		a := db.Alloc(e.ID)
		switch {
		case a == nil:
			return fmt.Errorf("allocation %s is gone", e.ID)
		case e.Silent != 0 && (a.Status.Terminal() || db.nodeReady(a.Node)):
			return fmt.Errorf("node %s has answered", a.Node)
		case a.Done() && e.Stop == model.StopMigrated:
			return fmt.Errorf("allocation %s has finished", e.ID)
		case a.Live() && (e.Stop != model.NotStopped || e.Silent == model.AllocLost):
			db.release(a.Node, a.Claim())
			released = append(released, held{a.Node, a.Claim()})
		}
	}
	var node *model.Node
	pools := db.Chain(db.Namespace(job.Namespace)).NodePools()
	for _, g := range p.Groups {
		job := g.version(db, job)
		if job == nil {
			return fmt.Errorf("allocation %s is gone", g.Like)
		}
		if len(g.Place) > 0 {
			if err := db.CheckLimits(job); err != nil {
				return err
			}
		}
		group := job.Group(g.Name)
		for i := range g.Place {
			place := &g.Place[i]
			if node == nil || node.ID != place.Node {
				node = db.Node(place.Node)
			}
			claim := model.Claim{Resources: group.Resources, Ports: place.Ports}
			if err := db.checkRoom(node, pools, claim); err != nil {
				return fmt.Errorf("node %s %w", place.Node, err)
			}
			db.claim(node.ID, claim)
			claimed = append(claimed, held{node.ID, claim})
		}
	}
	return nil
}

func (db *db) checkRoom(node *model.Node, pools namespace.Bounds, claim model.Claim) error {
	if node == nil || !node.Schedulable() {
		return errors.New("takes no new work")
	}
	if len(pools) > 0 && pools.Objector(db.Pool(node.Pool).Name) != "" {
		return errors.New("is in a pool that the namespace may not use")
	}
	usage := db.usage[node.ID]
	if usage == nil {
		usage = new(model.Usage)
	}
	if !usage.Admits(node.Info, claim) {
		return errors.New("has no room")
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

func (p *Plan) place(db *db, job *model.Job, group *model.Group, judge model.ID, place *Placement) {
	a := &model.Allocation{
		ID: place.ID, Node: place.Node, Eval: p.Eval, Job: job, Group: group, Index: place.Index, Ports: place.Ports,
		Health: place.Health, Attempts: place.Attempts, CreateIndex: db.Index, CreateTime: db.Time,
		Deployment: judge, Canary: place.Canary,
	}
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
