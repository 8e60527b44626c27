// Package compile turns a job as submitted into the model.Job that is stored
// and run. Here each field is honoured, refused by name, or named in a warning.
//
// A job passes three steps: screen takes out what cannot run, Canonicalize fills
// in Nomad's defaults, and the rest checks the values while it builds the model.
package compile

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Options is what compiling needs to know of the cluster.
type Options struct {
	// The namespace that the caller chose. It replaces any that the job names.
	Namespace   model.NamespaceID
	DefaultPool string // for a job that names none; empty: the pool "default"
	Confined    bool   // the submitter's rights are delegated ones

	DefaultPriority int  // for a job that sets none; 0: 50
	Oversubscribe   bool // memory_max is honoured

	Region    string
	Pool      func(name string) (model.PoolID, bool)
	Simulated bool // the cluster has simulated nodes, which offer every driver
	MaxCount  int  // allocations in one job; 0: DefaultMaxCount
}

// compiler is the state of one call of Job.
type compiler struct {
	opts     Options
	problems notes
	warnings notes

	rules     int // constraints, affinities and spreads met so far
	inherited int // bytes copied from the job and its groups down to what they hold
}

// Job compiles job, which it changes and keeps parts of. It returns warnings
// even with an error, which is a refusal.Invalid that Problems can take apart.
func Job(job *api.Job, opts Options) (*model.Job, []string, error) {
	if job == nil {
		return nil, nil, refusal.Invalid.Errorf("%w", problemList{"the request holds no job"})
	}
	c := &compiler{opts: opts}
	at := place{compiler: c}
	at.screenJob(job)
	policies := policiesOf(job)
	job.Canonicalize()
	out := at.job(job)
	if c.problems.empty() {
		if lean(out) {
			policies.restore(job)
		}
		at.seal(job, out)
	}
	if !c.problems.empty() {
		return nil, c.warnings.list(), refusal.Invalid.Errorf("%w", problemList(c.problems.list()))
	}
	return out, c.warnings.list(), nil
}

func (at place) job(job *api.Job) *model.Job {
	out := &model.Job{
		JobKey:      model.JobKey{Namespace: at.opts.Namespace, ID: *job.ID},
		Name:        *job.Name,
		Type:        model.JobType(*job.Type),
		Priority:    *job.Priority,
		Datacenters: job.Datacenters,
		Stop:        *job.Stop,
		Confined:    at.opts.Confined,
		Gang:        *job.AllAtOnce,
	}
	out.Periodic = at.periodic(out.Type, job.Periodic)
	out.Parameterized = at.parameterized(out.Type, job)
	if out.Gang && out.Type.PerNode() {
		at.refusef("all_at_once is not allowed in a %s job, which starts on each node by itself", out.Type)
	}
	at.jobNames(out)
	within(at, "priority", out.Priority, 1, 100)
	if slices.Contains(out.Datacenters, "") {
		at.refusef("datacenters cannot hold an empty name")
	}
	var found bool
	if out.Pool, found = at.opts.Pool(*job.NodePool); !found {
		at.refusef("node_pool %.64q does not exist", *job.NodePool)
	}
	at.variables("meta", job.Meta)
	if len(job.TaskGroups) == 0 {
		at.refusef("a job needs at least one group")
	}

	shared := at.placement(out.Type, job.Constraints, job.Affinities, job.Spreads)
	maxCount, total := cmp.Or(at.opts.MaxCount, DefaultMaxCount), 0
	for _, g := range job.TaskGroups {
		in := at.inGroup(g)
		if out.Group(*g.Name) != nil {
			in.refusef("another group has this name")
		}
		group := in.group(job, g, shared)
		if within(in, "count", group.Count, 0, maxCount) {
			total += group.Count
			group.Scaling = in.scaling(g.Scaling, group.Count, maxCount)
		}
		out.Groups = append(out.Groups, group)
	}
	if total > maxCount {
		at.refusef("the groups' counts add up to %d; the limit is %d", total, maxCount)
	}
	return out
}

func (at place) group(job *api.Job, g *api.TaskGroup, shared placement) *model.Group {
	kind := model.JobType(*job.Type)
	out := &model.Group{
		Name:       *g.Name,
		Count:      at.count(kind, *g.Count),
		Resources:  model.Resources{DiskMB: int64(*g.EphemeralDisk.SizeMB)},
		Reschedule: at.reschedule(kind, g.ReschedulePolicy),
		Update:     at.update(kind, g.Update),
		Migrate:    at.migrate(kind, g.Migrate),
		Disconnect: at.disconnect(kind, g.Disconnect),
		Network:    at.network(g.Networks),
		Volumes:    at.volumes(g.Volumes),
		// To migrate the data is to keep it, wherever the replacement lands.
		Disk:          model.Disk{Sticky: *g.EphemeralDisk.Sticky || *g.EphemeralDisk.Migrate, Migrate: *g.EphemeralDisk.Migrate},
		ShutdownDelay: *orDefault(g.ShutdownDelay, 0),
	}
	atLeast(at, "shutdown_delay", out.ShutdownDelay, 0)
	at.name("name", out.Name, maxNameBytes)
	within(at, "ephemeral_disk size", out.Resources.DiskMB, minDiskMB, maxAmount)
	at.variables("meta", g.Meta)
	at.groupRestart(g.RestartPolicy)
	at.ports(out, g.Networks)

	if at.inherit(shared.size) {
		shared.addTo(out)
	}
	at.placement(kind, g.Constraints, g.Affinities, g.Spreads).addTo(out)
	for _, t := range g.Tasks {
		in := at.inTask(t)
		if out.Task(t.Name) != nil {
			in.refusef("another task has this name")
		}
		task := in.task(job, g, t)
		out.Tasks = append(out.Tasks, task)
		out.Resources = out.Resources.Plus(model.Resources{
			CPU: task.CPU, MemoryMB: task.MemoryMB, Cores: int64(task.Cores), GPUs: int64(task.GPUs()),
		})
		in.ports(out, t.Resources.Networks)
		in.placement(kind, t.Constraints, t.Affinities, nil).addTo(out)
	}
	at.roles(out.Tasks)
	if g.Services != nil || out.Network.Isolated() || out.Network.DNS != nil { // nothing else refers to it
		out.Meta = at.mergeMeta(job.Meta, nil, g.Meta)
	}
	at.services(job, out, g.Services)
	for _, t := range g.Tasks {
		at.inTask(t).services(job, out, t.Services)
	}
	return out
}

// roles checks what a group's tasks are to each other.
func (at place) roles(tasks []*model.Task) {
	leaders, main := 0, 0
	for _, t := range tasks {
		if t.Leader {
			leaders++
		}
		if t.Hook == "" {
			main++
		}
	}
	switch {
	case len(tasks) == 0:
		at.refusef("a group needs at least one task")
	case main == 0:
		at.refusef("a group needs a main task, which has no lifecycle block")
	case leaders > 1:
		at.refusef("only one task can be the leader, not %d", leaders)
	}
}

func (at place) count(kind model.JobType, count int) int {
	if !kind.PerNode() || count <= 1 {
		return count
	}
	if kind == model.System {
		at.refusef("count cannot exceed 1 in a system job, which runs once on each node")
	} else {
		at.warnf("count above 1 is ignored: a sysbatch job runs once on each node")
	}
	return 1
}
