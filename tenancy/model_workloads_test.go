package tenancy

import (
	"fmt"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/namespace"
)

// This is the reference model's part for variables and tasks.

var (
	// Each stands for reading one variable.
	variablePaths = map[acl.Permission]string{70: "x/a", 71: "x/b", 72: "y"}
	readsAll      = acl.SetOf(70, 71, 72)

	jobNames  = []string{"j", "k"} // only the first has policies of its own
	pathRules = []rule{
		withPaths(rule{}, "*=read"), withPaths(rule{}, "x/*=read"), withPaths(rule{}, "x/a=read"), withPaths(rule{}, "x/*=deny"),
		withPaths(rule{}, "*=read x/*=deny"), withPaths(rule{}, "x/*=list"), withPaths(rule{}, "*/a=deny x/*=read"),
	}
)

func withPaths(r rule, paths string) rule {
	r.paths, r.body = paths, r.body+" variables {"
	for word := range strings.FieldsSeq(paths) {
		path, capability, _ := strings.Cut(word, "=")
		r.body += fmt.Sprintf(" path %q { capabilities = [%q] }", path, capability)
	}
	r.body += " }"
	return r
}

// variablesAt leaves denies of whole namespaces to its caller.
func (h holding) variablesAt(p place, admin bool) (held acl.Set) {
	if admin {
		held = readsAll
	}
	if !slices.ContainsFunc(h.rules, func(r rule) bool { return r.paths != "" && p.in(r.tied) }) {
		return held
	}
	type origin struct {
		level       int
		policy      model.ID
		pattern     string
		attachedFor model.NamespaceID
	}
	groups := map[origin]string{}
	for level := range p.levels {
		var chosen choice
		for i := range h.rules {
			if r := &h.rules[i]; r.owner == 0 && r.speaksOf(p, level) {
				chosen.consider(r)
			}
		}
		for i := range h.rules {
			var alone choice
			r, from := &h.rules[i], origin{level: level}
			if r.paths == "" || !r.speaksOf(p, level) {
				continue
			} else if r.owner != 0 {
				from = origin{level, r.policy, r.written, r.cut}
			} else if alone.consider(r); alone.score != chosen.score || alone.pattern != chosen.pattern {
				continue
			}
			groups[from] += " " + r.paths
		}
	}
	var denied acl.Set
	for bit, path := range variablePaths {
		for _, words := range groups {
			chosen := closestPath(words, path, bit)
			if held = held.Or(chosen.gives); chosen.deny {
				denied = denied.Or(acl.SetOf(bit))
			}
		}
	}
	return held.Without(denied)
}

func closestPath(words, path string, bit acl.Permission) (chosen choice) {
	for word := range strings.FieldsSeq(words) {
		pattern, capability, _ := strings.Cut(word, "=")
		r := rule{pattern: pattern, deny: capability == "deny"}
		if capability == "read" {
			r.gives = acl.SetOf(bit)
		}
		if matches(strings.ReplaceAll(pattern, "/", "."), strings.ReplaceAll(path, "/", ".")) { // here a * crosses slashes
			chosen.consider(&r)
		}
	}
	return chosen
}

func tasksKey(ns model.NamespaceID, job string) string {
	return fmt.Sprint("the tasks of ", job, " in ", ns)
}

// tasks returns what the tasks of a job hold by attached policies.
func (w *world) tasks(p place, job string) holding {
	h := holding{task: true, lapsed: true}
	for level, id := range p.path {
		for _, policy := range w.attachable {
			toJob := level == len(p.path)-1 && policy.Tasks != nil && *policy.Tasks == acl.Tasks{Namespace: id, Job: job}
			attached := id != 0 && (toJob || slices.Contains(w.Namespace(id).WorkloadPolicies, policy.ID))
			if !attached || !w.owns(policy.Owner, id) {
				continue
			}
			for _, r := range w.policies[policy.ID] {
				if policy.Owner != 0 {
					r.cut = id
				}
				h.rules = append(h.rules, r)
			}
		}
	}
	return h
}

// holdings is someone, and all the tasks that they can run.
type holdings []holding

func (w *world) selves(h holding) holdings {
	all := holdings{h}
	for name := range w.ids {
		for _, job := range jobNames {
			if p := w.place(name); w.tasks(p, job).rules != nil && h.at(p).Has(acl.RegisterJob) {
				all = append(all, w.tasks(p, job))
			}
		}
	}
	return all
}

func (all holdings) sum(of func(holding) acl.Set) (held acl.Set) {
	for _, h := range all {
		held = held.Or(of(h))
	}
	return held
}

func (all holdings) at(p place) acl.Set { return all.sum(func(h holding) acl.Set { return h.at(p) }) }

func agreeOnVariables(who string, caller *acl.Caller, h holding, places []place) error {
	if !slices.ContainsFunc(h.rules, func(r rule) bool { return r.paths != "" }) {
		places = places[:1]
	}
	for _, p := range places {
		rights, want := caller.Variables(&namespace.Namespace{Name: p.name(), Path: p.path}), h.at(p)
		for bit, path := range variablePaths {
			if rights.On(path).Has(acl.ReadVariables) != want.Has(bit) {
				return fmt.Errorf("the model differs on whether %s reads %s in %s: it says %v of %v", who, path, p.name(), want.Has(bit), h.rules)
			}
		}
	}
	return nil
}

func (w *world) agreeOnTasks(before *world, places []place) error {
	for name, id := range w.ids {
		h := w.tasks(w.place(name), jobNames[0])
		if h.rules == nil || before.ids[name] == id && h.same(before.tasks(before.place(name), jobNames[0])) {
			continue
		}
		who, caller := tasksKey(id, jobNames[0]), acl.NewWorkloadCaller(w.Snapshot, &acl.Workload{Tasks: acl.Tasks{Namespace: id, Job: jobNames[0]}})
		for _, p := range places {
			if got := caller.In(&namespace.Namespace{Name: p.name(), Path: p.path}).And(everything); got != h.at(p).And(everything) {
				return fmt.Errorf("%s hold %v in %s, and the model says %v", who, got, p.name(), h.at(p))
			}
		}
		if err := agreeOnVariables(who, caller, h, places); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) attach() {
	name := p.home(acl.ManageNamespaces)
	if p.oneIn(2) {
		name = p.below(name)
	}
	ns := p.State.Locate(name)
	var names []string
	for range p.rand.IntN(3) {
		names = append(names, p.Name(&choose(p, p.State.Policies(), func(o *acl.Policy) bool {
			return p.SeesPolicy(o) && ns.Within(o.Owner) && !acl.Manages([]*acl.Policy{o})
		}).Object))
	}
	if p.held.all && p.oneIn(3) {
		names = append(names, join(pick(p.game, []string{"", name}), pick(p.game, objectNames))) // it may not exist
	}
	p.say(name, names).ask(p.PutNamespace(name, func(ns *namespace.Namespace) error { return p.Attach(ns, names) }))
}

func (p *player) attachToJob() {
	owner := p.home(acl.ManagePolicies)
	name, job := join(owner, pick(p.game, objectNames)), JobSpec{Namespace: p.below(owner), JobID: jobNames[0]}
	text := p.spell(slices.DeleteFunc(p.someRules(owner), func(r rule) bool { return !r.gives.And(managing).Empty() }))
	p.say(name, text, job).ask(p.writeJobPolicy(name, text, job))
}
