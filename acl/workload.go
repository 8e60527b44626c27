package acl

import (
	"slices"
	"strings"

	"drover/internal/model"
	"drover/namespace"
)

// jobVariables is the path that all jobs may read, and below which each has its own.
const jobVariables = "nomad/jobs"

var readVariables = SetOf(ReadVariables, ListVariables)

// Tasks names tasks of one namespace. An empty name stands for any.
type Tasks struct {
	Namespace model.NamespaceID
	Job       string // for a periodic or dispatched child, its parent's ID
	Group     string
	Task      string
}

func (t Tasks) include(o Tasks) bool {
	same := func(name, other string) bool { return name == "" || name == other }
	return t.Namespace == o.Namespace && same(t.Job, o.Job) && same(t.Group, o.Group) && same(t.Task, o.Task)
}

// paths returns the variables that the task reads with no policy. A name with a
// slash in it has none, since they would be those of another job, group or task.
func (t Tasks) paths() []string {
	paths := []string{jobVariables}
	for _, name := range []string{t.Job, t.Group, t.Task} {
		if name == "" || strings.Contains(name, "/") {
			break
		}
		paths = append(paths, paths[len(paths)-1]+"/"+name)
	}
	return paths
}

// Workload is a running task, as the holder of its identity.
type Workload struct {
	Tasks
	Alloc   model.ID
	Expires model.Time // 0: never
}

// WorkloadOf returns the workload of a task of an allocation.
func WorkloadOf(a *model.Allocation, task string) *Workload {
	w := &Workload{Tasks: Tasks{a.Job.Namespace, a.Job.ID, a.Group.Name, task}, Alloc: a.ID}
	if a.Job.Launch != nil {
		w.Job = a.Job.Launch.Parent
	}
	return w
}

// NewWorkloadCaller returns the holder of a task's identity.
func NewWorkloadCaller(dir Directory, w *Workload) *Caller {
	c := &Caller{Workload: w, dir: dir, lapsed: manage}
	chain := dir.Chain(dir.Namespace(w.Namespace))
	for _, ns := range chain {
		for _, p := range Attached(dir, ns) {
			c.policies = append(c.policies, p.cutTo(ns))
		}
	}
	for p := range dir.JobPoliciesIn(w.Namespace) {
		if own := chain.Last(); len(chain) > 0 && p.Tasks.include(w.Tasks) && own.Within(p.Owner) {
			c.policies = append(c.policies, p.cutTo(own))
		}
	}
	c.addUpCluster()
	return c
}

// Attached returns a namespace's own workload policies. The link to one whose
// owner is no longer above the namespace, after a move, is dead.
func Attached(dir Directory, ns *namespace.Namespace) []*Policy {
	return slices.DeleteFunc(Linked(dir, ns.WorkloadPolicies, nil), func(p *Policy) bool { return !ns.Within(p.Owner) })
}

// cutTo returns the policy as it counts when it is attached to a namespace.
func (p *Policy) cutTo(ns *namespace.Namespace) *Policy {
	if p.Owner == 0 || p.Owner == ns.ID {
		return p
	}
	cut := *p
	cut.cut = ns.ID
	return &cut
}

// actsAsTasks is the rights with which one can get hold of a task's identity.
var actsAsTasks = SetOf(SubmitJob, RegisterJob, ReadFS, AllocExec)

// maxSelves bounds the work of a grant check. What it leaves out does not count as held.
const maxSelves = 64

// selves returns the caller, and a caller for each kind of task with attached policies that they can act as.
func (c *Caller) selves() []*Caller {
	if c.others != nil {
		return c.others
	}
	c.others = []*Caller{c}
	seen := map[Tasks]bool{}
	add := func(tasks Tasks) {
		ns := c.dir.Namespace(tasks.Namespace)
		if ns == nil || seen[tasks] || len(c.others) > maxSelves || c.In(ns).And(actsAsTasks).Empty() {
			return
		}
		seen[tasks] = true
		if self := NewWorkloadCaller(c.dir, &Workload{Tasks: tasks}); len(self.policies) > 0 {
			c.others = append(c.others, self)
		}
	}
	// Their rights may start below the namespace that a policy is attached to.
	add(Tasks{Namespace: c.scope})
	for _, p := range c.policies {
		for _, rule := range p.Rules.Namespaces {
			add(Tasks{Namespace: rule.Namespace})
		}
	}
	for ns := range c.dir.Attaching() {
		add(Tasks{Namespace: ns.ID})
	}
	for p := range c.dir.JobPolicies() {
		add(*p.Tasks)
	}
	return c.others
}

// isJobPath reports whether pattern is one path, which some job could read as its own.
func isJobPath(pattern string) bool {
	return !isGlob(pattern) && namespace.Covers(jobVariables, pattern) && depthOf(pattern) <= depthOf(jobVariables+"/job/group/task")
}
