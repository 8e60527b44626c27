package state

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"drover/internal/model"
	"drover/namespace"
)

// Why deployments end, in the words that Nomad's tools look for.
const (
	succeeded       = "Deployment completed successfully"
	cancelledByStop = "Cancelled because job is stopped"
	superseded      = "Cancelled due to newer version of job"
	failedByHand    = "Deployment marked as failed"
	failedUnhealthy = "Failed due to unhealthy allocations"
	failedOverdue   = "Failed due to progress deadline"
)

// settleDeployments brings deployments in step with what the entry did to jobs and allocations.
func (db *db) settleDeployments() {
	if slices.ContainsFunc(db.changes.Namespaces, func(c Change[namespace.Namespace]) bool { return c.New == nil }) {
		for _, d := range slices.Collect(db.deploymentIDs.all()) {
			if db.Namespace(d.Job.Namespace) == nil {
				db.putDeployment(d, nil)
			}
		}
	}
	for _, c := range db.changes.Jobs {
		if c.Old != nil && (c.New == nil || c.New.Job != c.Old.Job) {
			db.cancelDeployment(c.Old.Job, c.New == nil || c.New.Job.Stop)
		}
	}
	db.countInDeployments(db.changes.Allocs)
	for _, c := range db.changes.Deployments {
		if c.New.Active() {
			db.advanceDeployment(c.Old, c.New)
		}
	}
}

func (db *db) cancelDeployment(version *model.Job, stopped bool) {
	if was := db.DeploymentOf(version); was.Active() {
		d := db.editDeployment(was.ID)
		if d.Status, d.Outcome = model.DeploymentCancelled, superseded; stopped {
			d.Outcome = cancelledByStop
		}
	}
}

// standing is what an allocation counts for in its deployment.
type standing struct{ placed, healthy, healthyCanary, unhealthy int }

func standingIn(deployment model.ID, a *model.Allocation) standing {
	if a == nil || a.Deployment != deployment {
		return standing{}
	}
	// One that is being replaced has left its slot to another.
	healthy := a.Health == model.Healthy && a.Live() && a.Next.IsZero()
	return standing{1, model.OneIf(healthy), model.OneIf(healthy && a.Canary), model.OneIf(a.Health == model.Unhealthy)}
}

// countInDeployments keeps the running totals. An allocation leaves a deployment only once that has ended.
func (db *db) countInDeployments(changes []Change[model.Allocation]) {
	var d *model.Deployment // the last one edited, which a plan's allocations all share
	for _, c := range changes {
		a := c.New
		if a == nil || a.Deployment.IsZero() {
			continue
		}
		before, after := standingIn(a.Deployment, c.Old), standingIn(a.Deployment, a)
		if before == after {
			continue
		}
		if d == nil || d.ID != a.Deployment {
			if !db.Deployment(a.Deployment).Active() {
				continue
			}
			d = db.editDeployment(a.Deployment)
		}
		g := d.Group(a.Group.Name)
		g.Placed += after.placed - before.placed
		g.Healthy += after.healthy - before.healthy
		g.HealthyCanaries += after.healthyCanary - before.healthyCanary
		g.Unhealthy += after.unhealthy - before.unhealthy
		if c.Old == nil && a.Canary {
			g.Canaries = append(g.Canaries, a.ID)
		}
	}
}

// advanceDeployment draws the conclusions from a change to an active deployment. was may be nil.
func (db *db) advanceDeployment(was, d *model.Deployment) {
	anyGroup := func(test func(model.DeploymentGroup) bool) bool { return slices.ContainsFunc(d.Groups, test) }
	unproven := func(g model.DeploymentGroup) bool { return g.OnTrial() && !g.Satisfied() }
	if d.Status == model.DeploymentRunning && d.OnTrial() && d.PromotesItself() && !anyGroup(unproven) {
		counted := len(db.changes.Allocs)
		db.promote(d, nil)
		db.countInDeployments(db.changes.Allocs[counted:])
	}
	for i := range d.Groups {
		g, before := &d.Groups[i], was.Group(d.Groups[i].Name)
		if g.ProgressDeadline == 0 || g.Placed == 0 {
			continue
		}
		if g.ProgressBy == 0 || g.Healthy > before.Healthy || was.Status != d.Status || before.Satisfied() && !g.Satisfied() {
			g.ProgressBy = db.Time.Add(g.ProgressDeadline)
		}
	}
	switch {
	case d.Status == model.DeploymentPaused:
	case anyGroup(func(g model.DeploymentGroup) bool { return g.ProgressDeadline == 0 && g.Unhealthy > 0 }):
		db.failDeployment(d, failedUnhealthy)
	case !anyGroup(func(g model.DeploymentGroup) bool { return g.OnTrial() || !g.Satisfied() }):
		d.Status, d.Outcome = model.DeploymentSuccessful, succeeded
		if record := db.editJob(d.Job, d.JobIndex); !slices.Contains(record.Stable, d.JobVersion) {
			record.Stable = append(slices.Clip(record.Stable), d.JobVersion)
		}
	}
}

// promote ends the trial of the named groups, or with none of all, in this entry's copy of a deployment.
func (db *db) promote(d *model.Deployment, groups []string) {
	for i := range d.Groups {
		g := &d.Groups[i]
		if !g.OnTrial() || len(groups) > 0 && !slices.Contains(groups, g.Name) {
			continue
		}
		g.Promoted = true
		for _, id := range g.Canaries {
			if was := db.Alloc(id); was != nil && was.Live() {
				now := *was
				now.Canary = false
				db.putAlloc(was, &now)
			}
		}
	}
	db.editJob(d.Job, d.JobIndex).PlanIndex = db.Index // a plan in flight may place another canary
}

// failDeployment ends this entry's copy of a deployment, and reverts the job if a group at fault asks for that.
func (db *db) failDeployment(d *model.Deployment, why string) {
	d.Status, d.Outcome = model.DeploymentFailed, why
	record := db.editJob(d.Job, d.JobIndex)
	record.PlanIndex = db.Index // a plan in flight may go on with the update
	if slices.ContainsFunc(d.Groups, func(g model.DeploymentGroup) bool { return g.AutoRevert && (why != failedOverdue || !g.Satisfied()) }) {
		d.Outcome += " - " + db.revert(d, record)
	}
}

// revert makes the latest stable version the job's next, and says what came of that. The
// copy has the stable one's source, so its own failure reverts nothing: there is no loop.
func (db *db) revert(d *model.Deployment, record *JobRecord) string {
	i := slices.IndexFunc(record.History, func(v *model.Job) bool { return !v.Stop && slices.Contains(record.Stable, v.Version) })
	if i < 0 {
		return "no stable job version to auto revert to"
	}
	stable := record.History[i]
	if bytes.Equal(stable.Source, record.Job.Source) {
		return fmt.Sprintf("not rolling back to stable job version %d as current job has same specification", stable.Version)
	}
	next := new(*stable)
	next.Confined = stable.Confined || record.Job.Confined // or a version made to fail would run what its author may not
	if err := (&RegisterJob{Job: next}).Check(&db.Snapshot); err != nil {
		return fmt.Sprintf("cannot roll back to job version %d: %v", stable.Version, err)
	}
	d.RevertedTo = new(stable.Version)
	db.addVersion(record, next)
	// Applying makes no random ID, and a deployment reverts once at most.
	db.putEval(nil, NewEval(model.ID(uuid.NewSHA1(uuid.UUID(d.ID), []byte("revert"))), next, model.TriggerDeployment, 0))
	return fmt.Sprintf("rolling back to job version %d", stable.Version)
}
