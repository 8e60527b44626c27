package state

import (
	"fmt"
	"slices"
	"strings"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Steer is part of each command by which a user acts on a deployment.
type Steer struct{ Deployment, Eval model.ID }

func (c Steer) find(db *db, verb string) (*model.Deployment, error) {
	d := db.Deployment(c.Deployment)
	if d == nil {
		return nil, refusal.NotFound.Errorf("deployment not found")
	}
	if !d.Active() {
		return nil, refusal.Invalid.Errorf("can't %s terminal deployment: its status is %s", verb, d.Status)
	}
	return d, nil
}

// begin returns the deployment to change. It asks for a look at the job, and voids the plans made without knowing of this.
func (c Steer) begin(db *db) *model.Deployment {
	d := db.editDeployment(c.Deployment)
	record := db.editJob(d.Job, d.JobIndex)
	record.PlanIndex = db.Index
	e := NewEval(c.Eval, record.Job, model.TriggerDeployment, 0)
	e.Deployment = d.ID
	db.putEval(nil, e)
	return d
}

// PromoteDeployment lets groups whose canaries are all healthy go on with their update.
type PromoteDeployment struct {
	Steer
	Groups []string // none: all
}

func (c *PromoteDeployment) apply(db *db) error {
	d, err := c.find(db, "promote")
	if err != nil {
		return err
	}
	for _, name := range c.Groups {
		if d.Group(name) == nil {
			return refusal.Invalid.Errorf("the deployment has no task group %.128q", name)
		}
	}
	var unproven []string
	found := false
	for _, g := range d.Groups {
		if g.OnTrial() && (len(c.Groups) == 0 || slices.Contains(c.Groups, g.Name)) {
			if found = true; !g.Satisfied() {
				unproven = append(unproven, fmt.Sprintf("Task group %q has %d/%d healthy allocations", g.Name, g.HealthyCanaries, g.DesiredCanaries))
			}
		}
	}
	switch {
	case !found:
		return refusal.Invalid.Errorf("no canaries to promote")
	case len(unproven) > 0:
		return refusal.Invalid.Errorf("%s", strings.Join(unproven, "; "))
	}
	db.promote(c.begin(db), c.Groups)
	return nil
}

// FailDeployment gives a deployment up.
type FailDeployment struct{ Steer }

func (c *FailDeployment) apply(db *db) error {
	if _, err := c.find(db, "fail"); err != nil {
		return err
	}
	db.failDeployment(c.begin(db), failedByHand)
	return nil
}

// PauseDeployment halts a deployment and its deadline, or lets them go on.
type PauseDeployment struct {
	Steer
	Pause bool
}

func (c *PauseDeployment) apply(db *db) error {
	verb, status := "resume", model.DeploymentRunning
	if c.Pause {
		verb, status = "pause", model.DeploymentPaused
	}
	if _, err := c.find(db, verb); err != nil {
		return err
	}
	c.begin(db).Status = status
	return nil
}

// SetAllocHealth gives a user's verdicts on a deployment's allocations. One that is unhealthy fails it.
type SetAllocHealth struct {
	Steer
	Healthy, Unhealthy []model.ID
}

func (c *SetAllocHealth) apply(db *db) error {
	if _, err := c.find(db, "set the health of allocations for a"); err != nil {
		return err
	}
	for _, id := range slices.Concat(c.Healthy, c.Unhealthy) {
		if a := db.Alloc(id); a == nil || a.Deployment != c.Deployment {
			return refusal.Invalid.Errorf("allocation %s is not part of deployment %s", id, c.Deployment)
		}
	}
	d := c.begin(db)
	give := func(ids []model.ID, verdict model.Health) {
		for _, id := range ids {
			was := db.Alloc(id)
			now := *was
			now.Health = verdict
			db.putAlloc(was, &now)
		}
	}
	give(c.Healthy, model.Healthy)
	give(c.Unhealthy, model.Unhealthy)
	if len(c.Unhealthy) > 0 {
		db.countInDeployments(db.changes.Allocs) // now, since the counts stand still once it has failed
		db.failDeployment(d, failedUnhealthy)
	}
	return nil
}
