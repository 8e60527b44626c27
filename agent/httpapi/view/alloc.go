package view

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// Detail chooses the optional parts of an allocation in a list.
type Detail struct{ Resources, TaskStates bool }

var statusDescriptions = [...]string{
	model.AllocPending:  "No tasks have started",
	model.AllocRunning:  "Tasks are running",
	model.AllocUnknown:  "alloc is unknown since its node is disconnected",
	model.AllocComplete: "All tasks have completed",
	model.AllocFailed:   "Failed tasks",
	model.AllocLost:     "alloc is lost since its node is down",
}

// AllocStub renders an allocation for a list.
func (v *View) AllocStub(a *model.Allocation, with Detail) (*api.AllocationListStub, error) {
	node := v.nodeInfo(a.Node)
	stub := &api.AllocationListStub{
		ID: a.ID.String(), EvalID: a.Eval.String(), Name: a.Name(), Namespace: v.NamespaceName(a.Job.Namespace),
		NodeID: a.Node.String(), NodeName: node.Name,
		JobID: a.Job.ID, JobType: string(a.Job.Type), JobVersion: a.Job.Version, TaskGroup: a.Group.Name,
		DesiredStatus: api.AllocDesiredStatusRun, DesiredDescription: a.Stop.String(),
		ClientStatus: a.Status.String(), ClientDescription: statusDescriptions[a.Status],
		FollowupEvalID: a.Followup.String(), NextAllocation: a.Next.String(), RescheduleTracker: reschedules(a.Attempts),
		DeploymentStatus: deploymentStatus(a),
		CreateIndex:      a.CreateIndex, ModifyIndex: a.ModifyIndex, CreateTime: int64(a.CreateTime), ModifyTime: int64(a.ModifyTime),
	}
	if a.Eviction != nil {
		stub.DesiredStatus = api.AllocDesiredStatusEvict
		stub.DesiredDescription, stub.PreemptedByAllocation = whyEvicted(a)
	} else if a.Stop != model.NotStopped {
		stub.DesiredStatus = api.AllocDesiredStatusStop
	}
	if with.Resources {
		stub.AllocatedResources = allocated(a, node)
	}
	var err error
	if with.TaskStates {
		stub.TaskStates, err = taskStates(a)
	}
	return stub, err
}

// Alloc renders an allocation whole.
func (v *View) Alloc(a *model.Allocation) (*api.Allocation, error) {
	out, err := v.AllocWithoutJob(a)
	if err != nil {
		return nil, err
	}
	out.Job, err = v.Job(a.Job)
	return out, err
}

// AllocWithoutJob renders all of an allocation but the job that it embeds.
func (v *View) AllocWithoutJob(a *model.Allocation) (*api.Allocation, error) {
	s, err := v.AllocStub(a, Detail{Resources: true, TaskStates: true})
	if err != nil {
		return nil, err
	}
	out := &api.Allocation{
		ID: s.ID, Namespace: s.Namespace, EvalID: s.EvalID, Name: s.Name, NodeID: s.NodeID, NodeName: s.NodeName,
		JobID: s.JobID, TaskGroup: s.TaskGroup, TaskStates: s.TaskStates, AllocatedResources: s.AllocatedResources,
		Metrics:       &api.AllocationMetric{NodePool: v.PoolName(a.Job.Pool)},
		DesiredStatus: s.DesiredStatus, DesiredDescription: s.DesiredDescription,
		ClientStatus: s.ClientStatus, ClientDescription: s.ClientDescription, DeploymentStatus: s.DeploymentStatus,
		FollowupEvalID: s.FollowupEvalID, PreviousAllocation: a.Previous.String(), NextAllocation: s.NextAllocation,
		RescheduleTracker: s.RescheduleTracker, DeploymentID: a.Deployment.String(), PreemptedByAllocation: s.PreemptedByAllocation,
		CreateIndex: s.CreateIndex, ModifyIndex: s.ModifyIndex, AllocModifyIndex: s.ModifyIndex,
		CreateTime: s.CreateTime, ModifyTime: s.ModifyTime,
	}
	total, byTask := resources(a.Claim().Resources), make(map[string]*api.Resources, len(a.Group.Tasks))
	total.Networks = s.AllocatedResources.Shared.Networks
	for name, t := range s.AllocatedResources.Tasks {
		byTask[name] = resources(model.Resources{CPU: t.Cpu.CpuShares, MemoryMB: t.Memory.MemoryMB})
		byTask[name].Cores, byTask[name].MemoryMaxMB = new(a.Group.Task(name).Cores), new(int(t.Memory.MemoryMaxMB))
	}
	out.Resources, out.TaskResources = total, byTask //nolint:staticcheck // deprecated, but Nomad's CLI panics without them
	if a.Stop == model.StopMigrated {
		out.DesiredTransition.Migrate = new(true)
	}
	if a.Hurried {
		out.DesiredTransition.NoShutdownDelay = new(true)
	}
	return out, nil
}

func deploymentStatus(a *model.Allocation) *api.AllocDeploymentStatus {
	judged := a.Health == model.Healthy || a.Health == model.Unhealthy
	if !judged && !a.Canary {
		return nil
	}
	out := &api.AllocDeploymentStatus{Canary: a.Canary, ModifyIndex: a.ModifyIndex}
	if judged {
		out.Healthy = new(a.Health == model.Healthy)
	}
	return out
}

var purgedNode = new(model.NodeInfo)

func (v *View) nodeInfo(id model.ID) *model.NodeInfo {
	if node := v.state.Node(id); node != nil {
		return node.Info
	}
	return purgedNode
}

func reschedules(attempts []model.Attempt) *api.RescheduleTracker {
	if len(attempts) == 0 {
		return nil
	}
	tracker := new(api.RescheduleTracker)
	for _, at := range attempts {
		tracker.Events = append(tracker.Events, &api.RescheduleEvent{
			RescheduleTime: int64(at.Time), PrevAllocID: at.Alloc.String(), PrevNodeID: at.Node.String(),
		})
	}
	return tracker
}

func taskStates(a *model.Allocation) (map[string]*api.TaskState, error) {
	states, err := a.Tasks.Unpack()
	if err != nil {
		return nil, fmt.Errorf("reading the task states of allocation %s: %w", a.ID, err)
	}
	out := make(map[string]*api.TaskState, len(states))
	for _, s := range states {
		task := &api.TaskState{
			State: string(s.Phase), Failed: s.Failed, Restarts: uint64(s.Restarts),
			StartedAt: s.StartedAt.Std(), FinishedAt: s.FinishedAt.Std(), LastRestart: s.LastRestart.Std(),
		}
		for _, e := range s.Events {
			task.Events = append(task.Events, taskEvent(e))
		}
		out[s.Name] = task
	}
	return out, nil
}

func taskEvent(e model.TaskEvent) *api.TaskEvent {
	out := &api.TaskEvent{
		Type: string(e.Type), Time: int64(e.Time), Message: e.Message, DisplayMessage: e.Message,
		FailsTask: e.FailsTask, ExitCode: e.ExitCode, Signal: e.Signal,
	}
	if e.Type == model.EventTerminated {
		out.Details = map[string]string{"exit_code": strconv.Itoa(e.ExitCode), "signal": strconv.Itoa(e.Signal), "oom_killed": strconv.FormatBool(e.OOM)}
	}
	return out
}
