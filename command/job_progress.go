package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// progress sorts a job's allocations by how far they are from one version.
type progress struct {
	running, complete int
	starting          int
	outdated          int // still running an earlier version
	stranded          int // likewise, and staying so

	failed    *api.AllocationListStub // one with a task that failed
	unhealthy *api.AllocationListStub // one that has halted the update
}

// measure judges the allocations of job. Those made before the index since may
// have failed in the past, and count by what they do now.
func measure(job *api.Job, allocs []*api.AllocationListStub, since uint64) progress {
	var p progress
	for _, alloc := range allocs {
		if alloc.JobVersion != value(job.Version) {
			continue
		}
		fresh := alloc.CreateIndex >= since
		if !fresh && !wanted(alloc) {
			continue
		}
		if alloc.ClientStatus == api.AllocClientStatusFailed || failingTask(alloc, fresh) != "" {
			p.failed = alloc
		} else if healthy := value(alloc.DeploymentStatus).Healthy; healthy != nil && !*healthy && wanted(alloc) {
			p.unhealthy = alloc
		}
	}
	for _, alloc := range latestCopies(job, allocs) {
		running := alloc.ClientStatus == api.AllocClientStatusRunning
		switch {
		case alloc.ClientStatus == api.AllocClientStatusComplete && finishes(job):
			p.complete++
		case !running && alloc.ClientStatus != api.AllocClientStatusPending:
		case alloc.JobVersion != value(job.Version):
			p.outdated++
		case running:
			p.running++
		default:
			p.starting++
		}
	}
	return p
}

// summarised is the progress of a job whose summary holds only allocations that are up to date or past.
func summarised(job *api.Job, sum api.TaskGroupSummary) progress {
	p := progress{running: sum.Running}
	if finishes(job) {
		p.complete = sum.Complete
	}
	if !perNode(job) { // the summary also counts those that are stopping or were replaced
		p.running = min(p.running, copies(job))
		p.complete = min(p.complete, copies(job)-p.running)
	}
	return p
}

func (p progress) ready() int { return p.running + p.complete }

func (p progress) String() string {
	var parts []string
	for _, part := range []struct {
		n     int
		state string
	}{
		{p.running, "running"}, {p.complete, "complete"}, {p.starting, "starting"},
		{p.outdated, "still to be updated"}, {p.stranded, "not updated on an ineligible node"},
	} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.n, part.state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none running")
}

// wanted reports whether the servers have neither stopped nor replaced an allocation.
func wanted(alloc *api.AllocationListStub) bool {
	return alloc.DesiredStatus == api.AllocDesiredStatusRun && alloc.NextAllocation == ""
}

// latestCopies returns the newest wanted allocation for each copy of each group.
func latestCopies(job *api.Job, allocs []*api.AllocationListStub) map[string]*api.AllocationListStub {
	latest := map[string]*api.AllocationListStub{}
	for _, alloc := range allocs {
		key := alloc.Name
		if perNode(job) {
			key += alloc.NodeID
		}
		if other := latest[key]; wanted(alloc) && (other == nil || other.CreateIndex < alloc.CreateIndex) {
			latest[key] = alloc
		}
	}
	return latest
}

// failingTask names a task that has failed or waits to restart after a failure,
// and if evenRecovered is set, one that runs again since. It may find none.
func failingTask(alloc *api.AllocationListStub, evenRecovered bool) string {
	for name, task := range sorted(alloc.TaskStates) {
		if task.Failed || crashed(task) && (evenRecovered || task.State == "pending") {
			return name
		}
	}
	return ""
}

// crashed reports whether a task's last restart was one that nobody asked for.
func crashed(task *api.TaskState) (unasked bool) {
	asked := false
	for _, event := range task.Events {
		switch event.Type {
		case api.TaskStarted:
			asked = false
		case api.TaskRestartSignal:
			asked = true
		case api.TaskRestarting:
			unasked = !asked
		}
	}
	return unasked
}

// exitedCleanly reports whether an allocation's failing task last ended with status 0.
func exitedCleanly(alloc *api.AllocationListStub) (clean bool) {
	for _, event := range value(alloc.TaskStates[failingTask(alloc, true)]).Events {
		switch event.Type {
		case api.TaskTerminated:
			clean = event.Details["exit_code"] == "0" && event.Details["signal"] == "0"
		case api.TaskDriverFailure:
			clean = false
		}
	}
	return clean
}

func perNode(job *api.Job) bool { return model.JobType(value(job.Type)).PerNode() }

func finishes(job *api.Job) bool { return model.JobType(value(job.Type)).Finishes() }

// copies is how many allocations a job asks for: in all, or if perNode, on each node.
func copies(job *api.Job) (n int) {
	for _, group := range job.TaskGroups {
		n += value(group.Count)
	}
	return n
}
