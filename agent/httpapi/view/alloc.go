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
		CreateIndex: a.CreateIndex, ModifyIndex: a.ModifyIndex, CreateTime: int64(a.CreateTime), ModifyTime: int64(a.ModifyTime),
	}
	if a.Stop != model.NotStopped {
		stub.DesiredStatus = api.AllocDesiredStatusStop
	}
	if a.Health == model.Healthy || a.Health == model.Unhealthy {
		stub.DeploymentStatus = &api.AllocDeploymentStatus{Healthy: new(a.Health == model.Healthy), ModifyIndex: a.ModifyIndex}
	}
	if with.Resources {
		stub.AllocatedResources = allocated(a, node.Address)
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
		RescheduleTracker: s.RescheduleTracker,
		CreateIndex:       s.CreateIndex, ModifyIndex: s.ModifyIndex, AllocModifyIndex: s.ModifyIndex,
		CreateTime: s.CreateTime, ModifyTime: s.ModifyTime,
	}
	total, byTask := resources(a.Group.Resources), make(map[string]*api.Resources, len(a.Group.Tasks))
	total.Networks = s.AllocatedResources.Shared.Networks
	for _, t := range a.Group.Tasks {
		byTask[t.Name] = resources(model.Resources{CPU: t.CPU, MemoryMB: t.MemoryMB})
	}
	out.Resources, out.TaskResources = total, byTask //nolint:staticcheck // deprecated, but Nomad's CLI panics without them
	if a.Stop == model.StopMigrated {
		out.DesiredTransition.Migrate = new(true)
	}
	return out, nil
}

var purgedNode = new(model.NodeInfo)

func (v *View) nodeInfo(id model.ID) *model.NodeInfo {
	if node := v.state.Node(id); node != nil {
		return node.Info
	}
	return purgedNode
}

func allocated(a *model.Allocation, address string) *api.AllocatedResources {
	out := &api.AllocatedResources{
		Tasks:  make(map[string]*api.AllocatedTaskResources, len(a.Group.Tasks)),
		Shared: api.AllocatedSharedResources{DiskMB: a.Group.Resources.DiskMB},
	}
	for _, t := range a.Group.Tasks {
		out.Tasks[t.Name] = &api.AllocatedTaskResources{
			Cpu: api.AllocatedCpuResources{CpuShares: t.CPU}, Memory: api.AllocatedMemoryResources{MemoryMB: t.MemoryMB},
		}
	}
	if len(a.Ports) == 0 {
		return out
	}
	network := &api.NetworkResource{Mode: "host", IP: address}
	out.Shared.Networks = []*api.NetworkResource{network}
	for i, asked := range a.Group.Ports {
		port := api.Port{Label: asked.Label, Value: int(a.Ports[i]), To: int(asked.To)}
		out.Shared.Ports = append(out.Shared.Ports, api.PortMapping{Label: port.Label, Value: port.Value, To: port.To, HostIP: address})
		if asked.Static != 0 {
			network.ReservedPorts = append(network.ReservedPorts, port)
		} else {
			network.DynamicPorts = append(network.DynamicPorts, port)
		}
	}
	return out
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
		out.Details = map[string]string{"exit_code": strconv.Itoa(e.ExitCode), "signal": strconv.Itoa(e.Signal)}
	}
	return out
}
