package command

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
)

// underWay reports whether a deployment, which may be nil, has yet to end.
func underWay(d *api.Deployment) bool {
	return d != nil && (d.Status == api.DeploymentStatusRunning || d.Status == api.DeploymentStatusPaused)
}

// awaitsPromotion reports whether only a promotion can take a deployment further.
func awaitsPromotion(d *api.Deployment) (waits bool) {
	for _, g := range d.TaskGroups {
		needed := g.DesiredTotal
		if g.DesiredCanaries > 0 && !g.Promoted {
			needed, waits = g.DesiredCanaries, true
		}
		if g.HealthyAllocs < needed {
			return false
		}
	}
	return waits
}

// deploymentProgress sums up a deployment that is under way, and says what it needs of the user.
func (c *call) deploymentProgress(d *api.Deployment) string {
	var desired, placed, healthy int
	for _, g := range d.TaskGroups {
		desired, placed, healthy = desired+g.DesiredTotal, placed+g.PlacedAllocs, healthy+g.HealthyAllocs
	}
	line := fmt.Sprintf("Deployment %q: %d desired, %d placed, %d healthy", c.id(d.ID), desired, placed, healthy)
	switch {
	case d.Status == api.DeploymentStatusPaused:
		line += fmt.Sprintf("; paused until `%s`", suggest("deployment resume", d.Namespace, c.id(d.ID)))
	case awaitsPromotion(d):
		line += fmt.Sprintf("; the canaries wait for `%s`", suggest("deployment promote", d.Namespace, c.id(d.ID)))
	}
	return line
}

func (c *call) deploymentFailure(d *api.Deployment) error {
	return failure("deployment %q of job %q did not succeed: %s", c.id(d.ID), d.JobID, d.StatusDescription)
}

// monitorDeployment follows a deployment until it ends or is far enough, and fails if it ends without success.
func (c *call) monitorDeployment(id string, farEnough func(*api.Deployment) bool) error {
	c.step("Monitoring deployment %q", c.id(id))
	var last string
	for q := c.query(); ; {
		d, meta, err := c.api.Deployments().Info(id, q)
		if err != nil {
			return err
		}
		if !underWay(d) {
			c.out.Line("")
			if c.printDeployment(d); d.Status != api.DeploymentStatusSuccessful {
				return c.deploymentFailure(d)
			}
			return nil
		}
		if line := c.deploymentProgress(d); line != last {
			c.detail("%s", line)
			last = line
		}
		if farEnough(d) {
			return nil
		}
		q.WaitIndex = meta.LastIndex
	}
}
