package view

import (
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// Deployment renders a deployment.
func (v *View) Deployment(d *model.Deployment) *api.Deployment {
	out := &api.Deployment{
		ID: d.ID.String(), Namespace: v.NamespaceName(d.Job.Namespace), JobID: d.Job.ID, JobVersion: d.JobVersion,
		JobModifyIndex: d.JobModifyIndex, JobSpecModifyIndex: d.JobModifyIndex, JobCreateIndex: d.JobIndex,
		Status: string(d.Status), StatusDescription: d.Description(), TaskGroups: make(map[string]*api.DeploymentState, len(d.Groups)),
		CreateIndex: d.CreateIndex, ModifyIndex: d.ModifyIndex, CreateTime: int64(d.CreateTime), ModifyTime: int64(d.ModifyTime),
	}
	for _, g := range d.Groups {
		group := &api.DeploymentState{
			AutoRevert: g.AutoRevert, ProgressDeadline: g.ProgressDeadline, RequireProgressBy: g.ProgressBy.Std(), Promoted: g.Promoted,
			DesiredCanaries: g.DesiredCanaries, DesiredTotal: g.Desired, PlacedAllocs: g.Placed, HealthyAllocs: g.Healthy, UnhealthyAllocs: g.Unhealthy,
		}
		for _, id := range g.Canaries {
			group.PlacedCanaries = append(group.PlacedCanaries, id.String())
		}
		out.TaskGroups[g.Name] = group
	}
	return out
}
