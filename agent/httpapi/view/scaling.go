package view

import (
	"encoding/json"
	"fmt"

	"github.com/google/uuid"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
)

// ScalingPolicyID is the ID of a group's scaling block. It lasts as long as the job.
func ScalingPolicyID(job *model.Job, group string) model.ID {
	return model.ID(uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%d/%s/%s", job.CreateIndex, job.ID, group)))
}

// ScalingPolicyStub renders a group's scaling block for a list.
func (v *View) ScalingPolicyStub(job *model.Job, g *model.Group) *api.ScalingPolicyListStub {
	return &api.ScalingPolicyListStub{
		ID: ScalingPolicyID(job, g.Name).String(), Enabled: g.Scaling.Enabled && !job.Stop, Type: api.ScalingPolicyTypeHorizontal,
		Target:      map[string]string{"Namespace": v.NamespaceName(job.Namespace), "Job": job.ID, "Group": g.Name},
		CreateIndex: job.CreateIndex, ModifyIndex: job.ModifyIndex,
	}
}

// ScalingPolicy renders a group's scaling block. That of a stopped job is not enabled.
func (v *View) ScalingPolicy(version *model.Job, group string) (*api.ScalingPolicy, error) {
	job, err := v.Job(version)
	if err != nil {
		return nil, err
	}
	policy := *job.LookupTaskGroup(group).Scaling
	policy.Enabled, policy.CreateIndex, policy.ModifyIndex = new(*policy.Enabled && !version.Stop), version.CreateIndex, version.ModifyIndex
	return &policy, nil
}

// identifyPolicies fills in what the servers know of a job's scaling blocks.
func (v *View) identifyPolicies(version *model.Job, job *api.Job) {
	for i, g := range version.Groups {
		if g.Scaling != nil {
			stub, p := v.ScalingPolicyStub(version, g), job.TaskGroups[i].Scaling
			p.ID, p.Namespace, p.Target = stub.ID, *job.Namespace, stub.Target
		}
	}
}

// Scale compares what each group of a job asks for with what it has.
func (v *View) Scale(record *state.JobRecord) (*api.JobScaleStatusResponse, error) {
	job := record.Job
	groups := make(map[string]api.TaskGroupScaleStatus, len(job.Groups))
	for _, g := range job.Groups {
		groups[g.Name] = api.TaskGroupScaleStatus{Desired: g.Count}
	}
	for a := range v.state.JobAllocs(job) {
		group, current := groups[a.Group.Name]
		if !current || !a.Live() {
			continue
		}
		group.Placed++
		if a.Status == model.AllocRunning {
			group.Running++
		}
		switch a.Health {
		case model.Healthy:
			group.Healthy++
		case model.Unhealthy:
			group.Unhealthy++
		}
		groups[a.Group.Name] = group
	}
	for _, e := range record.Scalings {
		if group, current := groups[e.Group]; current {
			event, err := scalingEvent(e)
			if err != nil {
				return nil, err
			}
			group.Events = append(group.Events, event)
			groups[e.Group] = group
		}
	}
	return &api.JobScaleStatusResponse{
		JobID: job.ID, Namespace: v.NamespaceName(job.Namespace), JobStopped: job.Stop, TaskGroups: groups,
		JobCreateIndex: job.CreateIndex, JobModifyIndex: record.StatusIndex,
	}, nil
}

func scalingEvent(e state.ScalingEvent) (out api.ScalingEvent, err error) {
	out = api.ScalingEvent{PreviousCount: int64(e.Previous), Error: e.Error, Message: e.Message, Time: uint64(e.Time), CreateIndex: e.Index}
	if e.Count != nil {
		out.Count = new(int64(*e.Count))
	}
	if !e.Eval.IsZero() {
		out.EvalID = new(e.Eval.String())
	}
	if len(e.Meta) > 0 {
		err = json.Unmarshal(e.Meta, &out.Meta)
	}
	return out, err
}
