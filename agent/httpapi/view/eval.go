package view

import (
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// Eval renders an evaluation.
func (v *View) Eval(e *model.Evaluation) *api.Evaluation {
	out := &api.Evaluation{
		ID: e.ID.String(), Priority: e.Priority, Type: string(e.Type), TriggeredBy: string(e.Trigger),
		Namespace: v.NamespaceName(e.Job.Namespace), JobID: e.Job.ID, JobModifyIndex: e.JobModifyIndex,
		Status: string(e.Status), WaitUntil: e.WaitUntil.Std(), PreviousEval: e.Previous.String(), BlockedEval: e.Blocked.String(),
		DeploymentID:   e.Deployment.String(),
		FailedTGAllocs: Failures(e.Shortfalls), QueuedAllocations: make(map[string]int, len(e.Shortfalls)),
		CreateIndex: e.CreateIndex, ModifyIndex: e.ModifyIndex, CreateTime: int64(e.CreateTime), ModifyTime: int64(e.ModifyTime),
	}
	for _, s := range e.Shortfalls {
		out.QueuedAllocations[s.Group] = s.Missing
	}
	switch {
	case e.Status == model.EvalBlocked:
		out.StatusDescription = "created to place remaining allocations"
	case e.WaitUntil != 0:
		out.StatusDescription = "created for delayed rescheduling"
	}
	return out
}

// EvalStub renders an evaluation as a relative of another.
func (v *View) EvalStub(e *model.Evaluation) *api.EvaluationStub {
	full := v.Eval(e)
	return &api.EvaluationStub{
		ID: full.ID, Priority: full.Priority, Type: full.Type, TriggeredBy: full.TriggeredBy, Namespace: full.Namespace, JobID: full.JobID,
		Status: full.Status, StatusDescription: full.StatusDescription, WaitUntil: full.WaitUntil,
		PreviousEval: full.PreviousEval, BlockedEval: full.BlockedEval, DeploymentID: full.DeploymentID,
		CreateIndex: full.CreateIndex, ModifyIndex: full.ModifyIndex, CreateTime: full.CreateTime, ModifyTime: full.ModifyTime,
	}
}

// Failures says, by group, why allocations have no node. It is nil if all have one.
func Failures(shortfalls []model.Shortfall) map[string]*api.AllocationMetric {
	if len(shortfalls) == 0 {
		return nil
	}
	out := make(map[string]*api.AllocationMetric, len(shortfalls))
	for _, s := range shortfalls {
		metric := &api.AllocationMetric{
			NodePool: s.Pool, NodesInPool: s.InPool, CoalescedFailures: s.Missing - 1,
			NodesEvaluated: sum(s.Datacenters), NodesAvailable: s.Datacenters,
			NodesFiltered: sum(s.Filtered), ConstraintFiltered: s.Filtered,
			NodesExhausted: sum(s.Exhausted), DimensionExhausted: s.Exhausted,
		}
		if s.Barred != "" {
			metric.QuotaExhausted = []string{s.Barred}
			metric.NodesEvaluated = max(metric.NodesEvaluated, 1) // at 0, Nomad's CLI blames the nodes
		}
		if metric.NodesExhausted > 0 {
			metric.ResourcesExhausted = map[string]*api.Resources{s.Group: resources(s.Ask)}
		}
		out[s.Group] = metric
	}
	return out
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
