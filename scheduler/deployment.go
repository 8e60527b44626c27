package scheduler

import (
	"slices"

	"drover/internal/model"
	"drover/internal/state"
)

// A pass starts a deployment, acts on its status, and keeps its deadline. The state
// counts its allocations, and from the counts promotes it, completes it or fails it.

// readDeployment finds the deployment of the job's version, or on the first look at a version makes one.
func (p *pass) readDeployment() {
	if p.deployment = p.snap.DeploymentOf(p.job); p.deployment != nil {
		deadline := p.deployment.Deadline()
		p.overdue = deadline != 0 && p.due(deadline)
		return
	}
	record := p.snap.RecordOf(p.job)
	seen := record != nil && record.Job.Version == p.job.Version && record.PlanIndex > record.Job.ModifyIndex
	if seen || p.job.Type != model.Service || p.job.Stop || p.job.IsPattern() {
		return
	}
	var groups []model.DeploymentGroup
	for _, g := range p.job.Groups {
		if u := g.Update; u.MaxParallel > 0 && g.Count > 0 {
			groups = append(groups, model.DeploymentGroup{
				Name: g.Name, Desired: g.Count, AutoPromote: u.AutoPromote, AutoRevert: u.AutoRevert, ProgressDeadline: u.ProgressDeadline,
			})
			p.due(p.now.Add(u.ProgressDeadline))
		}
	}
	if len(groups) > 0 {
		p.deploys = true
		p.deployment = &model.Deployment{ID: p.newID(), Groups: groups, Status: model.DeploymentRunning, CreateTime: p.now}
	}
}

// checkProgress spares a deployment whose deadline came together with a healthy allocation, for the next pass to decide.
func (p *pass) checkProgress() {
	healed := func(e *state.Edit) bool {
		return e.Health == model.Healthy && p.snap.Alloc(e.ID).Health != model.Healthy
	}
	if p.overdue && slices.ContainsFunc(p.edits, healed) {
		p.overdue, p.more = false, true
	}
}

// planDeployment adds the deployment's part to a plan, and reports whether that changes anything.
func (p *pass) planDeployment(plan *state.Plan) bool {
	if p.deployment == nil {
		return false
	}
	for _, e := range plan.Evals {
		e.Deployment = p.deployment.ID
	}
	if plan.Overdue = p.overdue; p.deploys {
		plan.Deployment = p.deployment
	}
	return p.deploys || p.overdue
}

// part returns the group's part of the deployment, or nil.
func (g *groupPass) part() *model.DeploymentGroup { return g.deployment.Group(g.name) }

// deploying reports whether a deployment judges what the group places or updates now.
func (g *groupPass) deploying() bool { return g.deployment.Active() && g.part() != nil }

// halted reports whether the deployment forbids the update to go on. What is lost or fails is still replaced.
func (g *groupPass) halted() bool {
	return g.part() != nil && (g.overdue || g.deployment.Status == model.DeploymentPaused || g.deployment.Status == model.DeploymentFailed)
}

// movedOn reports whether a change to a deployment gives the scheduler work, or an earlier deadline.
func movedOn(c state.Change[model.Deployment]) bool {
	was, now := c.Old, c.New
	if was == nil || now == nil {
		return false
	}
	sooner := now.Deadline() != 0 && (was.Deadline() == 0 || now.Deadline() < was.Deadline())
	return sooner || was.OnTrial() != now.OnTrial() || now.Status == model.DeploymentFailed
}
