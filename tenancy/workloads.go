package tenancy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// maxTaskName bounds each name in a JobSpec.
const maxTaskName = 1024

// Attach replaces the workload policies of the namespace that PutNamespace gave to its edit.
func (r Request) Attach(ns *namespace.Namespace, names []string) error {
	if len(names) > maxLinks {
		return refusal.Invalid.Errorf("a namespace has at most %d workload policies", maxLinks)
	}
	before, awaited := acl.Attached(r.State, ns), ns.AwaitedPolicies
	var after []*acl.Policy
	ns.WorkloadPolicies, ns.AwaitedPolicies = nil, nil
	for _, name := range names {
		policy := named(r.State, name, r.State.PolicyNamed)
		if policy == nil && (slices.Contains(awaited, name) || r.Caller.IsManagement() && mayAwait(ns, name)) {
			ns.AwaitedPolicies = appendNew(ns.AwaitedPolicies, name)
			continue
		}
		if !slices.Contains(before, policy) { // one that is there may stay, whoever may read it
			if _, err := r.Policy(name); err != nil {
				return badLink("policy", name, err)
			}
			if err := cmp.Or(r.checkAttachable(policy, ns), r.checkNoManage(policy)); err != nil {
				return err
			}
		}
		ns.WorkloadPolicies, after = appendNew(ns.WorkloadPolicies, policy.ID), appendNew(after, policy)
	}
	return r.checkAttaching(ns, without(before, after), without(after, before))
}

// mayAwait reports whether a policy of that name could be attached to ns.
func mayAwait(ns *namespace.Namespace, name string) bool {
	owner, last := namespace.Split(name)
	return validName.MatchString(last) && (last == name || namespace.Covers(owner, ns.Name))
}

func without(these, others []*acl.Policy) []*acl.Policy {
	return slices.DeleteFunc(slices.Clone(these), func(p *acl.Policy) bool { return slices.Contains(others, p) })
}

func (r Request) checkAttachable(p *acl.Policy, ns *namespace.Namespace) error {
	if !ns.Within(p.Owner) {
		return refusal.Invalid.Errorf("policy %q cannot be attached to the tasks of %q: it must belong to that namespace, one above it or the cluster", r.Name(&p.Object), ns.Name)
	}
	return nil
}

func (r Request) checkNoManage(p *acl.Policy) error {
	if acl.Manages([]*acl.Policy{p}) {
		return refusal.Invalid.Errorf(`policy %q cannot both be attached to tasks and give a manage-* capability, as policy = "admin" does`, r.Name(&p.Object))
	}
	return nil
}

// checkAttaching checks that the tasks of a subtree may lose some policies and gain
// others. They hold those of other namespaces too, so each grant is a shared one.
func (r Request) checkAttaching(ns *namespace.Namespace, going, coming []*acl.Policy) error {
	for i, p := range slices.Concat(going, coming) {
		grant := acl.Grant{Shared: true, After: []*acl.Policy{p}}
		if i < len(going) {
			grant.Before, grant.After = grant.After, nil
		}
		if p.Owner != 0 {
			grant.Scope = ns
		}
		if err := checkGrant(r.Caller, grant); err != nil {
			return err
		}
	}
	return nil
}

// checkMovedAttachments checks what the tasks of a moved subtree lose and gain with their ancestors.
func (r Request) checkMovedAttachments(was, now *namespace.Namespace) (err error) {
	for _, above := range r.State.Chain(r.State.Namespace(was.Parent())) {
		if !now.Within(above.ID) {
			err = cmp.Or(err, r.checkAttaching(above, acl.Attached(r.State, above), nil))
		}
	}
	for _, above := range r.State.Chain(r.State.Namespace(now.Parent())) {
		if !was.Within(above.ID) {
			err = cmp.Or(err, r.checkAttaching(above, nil, acl.Attached(r.State, above)))
		}
	}
	return err
}

// describeAttached names a namespace's workload policies for the audit trail.
func (r Request) describeAttached(was, now *namespace.Namespace) (words string, changed bool) {
	var names []string
	for _, p := range acl.Attached(r.State, now) {
		names = append(names, r.Name(&p.Object))
	}
	changed = !slices.Equal(was.WorkloadPolicies, now.WorkloadPolicies) || !slices.Equal(was.AwaitedPolicies, now.AwaitedPolicies)
	return fmt.Sprintf("workload policies: [%s]", strings.Join(append(names, now.AwaitedPolicies...), ", ")), changed
}

// JobSpec names the tasks that a policy is attached to, as Nomad's JobACL does. An empty name stands for any.
type JobSpec struct{ Namespace, JobID, Group, Task string }

// String describes the attachment for the audit trail.
func (j JobSpec) String() string {
	if j.Namespace == "" {
		return ""
	}
	return fmt.Sprintf("attached to namespace %s, job %s, group %s, task %s", j.Namespace, cmp.Or(j.JobID, "*"), cmp.Or(j.Group, "*"), cmp.Or(j.Task, "*"))
}

// tasksOf returns what a policy is to be attached to, or nil.
func (r Request) tasksOf(job JobSpec, p *acl.Policy) (*acl.Tasks, error) {
	switch {
	case job == JobSpec{}:
		return nil, nil
	case job.Namespace == "" || job.JobID == "" && job.Group != "" || job.Group == "" && job.Task != "":
		return nil, refusal.Invalid.Errorf("in a JobACL, a task needs its group, a group its job, and a job its namespace")
	case max(len(job.JobID), len(job.Group), len(job.Task)) > maxTaskName:
		return nil, refusal.Invalid.Errorf("a name in a JobACL is at most %d bytes", maxTaskName)
	}
	ns, err := r.need(job.Namespace, acl.ManagePolicies)
	if err != nil {
		return nil, err
	} else if ns.ID == 0 {
		return nil, refusal.Invalid.Errorf("the JobACL names namespace %.255q, which does not exist: create it first", job.Namespace)
	}
	return &acl.Tasks{Namespace: ns.ID, Job: job.JobID, Group: job.Group, Task: job.Task}, r.checkAttachable(p, ns)
}

// checkAsAttached checks a write of a policy, which was nil if it is new, for the tasks that hold it.
func (r Request) checkAsAttached(was, now *acl.Policy) error {
	held := now.Tasks != nil
	for ns := range r.State.Attaching() {
		held = held || slices.Contains(ns.WorkloadPolicies, now.ID) && ns.Within(now.Owner)
	}
	var leaves, joins []*namespace.Namespace
	switch {
	case was == nil:
		joins = append(r.State.AwaitingPolicy(now.Owner, now.Name), r.homeOfTasks(now)...)
	case was.Tasks == nil || now.Tasks == nil || *was.Tasks != *now.Tasks:
		leaves, joins = r.homeOfTasks(was), r.homeOfTasks(now)
	}
	var err error
	if held || len(joins) > 0 {
		err = r.checkNoManage(now)
	}
	for _, ns := range leaves {
		err = cmp.Or(err, r.checkAttaching(ns, []*acl.Policy{was}, nil))
	}
	for _, ns := range joins {
		err = cmp.Or(err, r.checkAttaching(ns, nil, []*acl.Policy{now}))
	}
	return err
}

// homeOfTasks returns the namespace of a policy's JobACL, if it has one.
func (r Request) homeOfTasks(p *acl.Policy) []*namespace.Namespace {
	var id model.NamespaceID
	if p.Tasks != nil {
		id = p.Tasks.Namespace
	}
	if ns := r.State.Namespace(id); ns != nil {
		return []*namespace.Namespace{ns}
	}
	return nil
}
