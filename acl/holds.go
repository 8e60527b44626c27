package acl

import (
	"fmt"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// CheckSubtree says why the caller cannot be shown to hold need in all of a
// subtree, present and future. With nil it is every namespace.
func (c *Caller) CheckSubtree(root *namespace.Namespace, need Set, why string) error {
	lack := c.lacks(root, &Rule{Grant: need}, nil)
	if lack == "" {
		return nil
	}
	where := "every namespace"
	if root != nil && c.Sees(root) {
		where = fmt.Sprintf("namespace %q", root.Name)
	} else if root != nil {
		where = "that namespace"
	}
	return deniedGrant("this, in "+where+",", lack, why)
}

func deniedGrant(what, lack, why string) error {
	if why != "" {
		why = "; " + why
	}
	return refusal.Denied.Errorf("Permission denied: no one grants what they do not hold, and %s %s%s", what, lack, why)
}

// lacks says how the caller falls short, in a subtree, of what a rule gives, or returns "".
// What is attached to the tasks that they can act as counts as theirs.
func (c *Caller) lacks(root *namespace.Namespace, gives *Rule, with []*Policy) string {
	if c.all {
		return ""
	}
	need := gives.Grant.Without(onVariables)
	if lack := c.lacksOwn(root, need, with); lack != "" {
		for _, self := range c.selves() {
			if self.lacksOwn(root, Set{}, with) == "" {
				need = need.Without(self.inRoot(root))
			}
		}
		if !need.Empty() {
			return lack
		}
	}
	paths := gives.paths()
	if gives.Grant.isAdmin() { // no closer path displaces it
		paths = []PathRule{{Path: everyPath, Grant: onVariables}}
	}
	return c.lacksOnPaths(root, paths, with)
}

func (c *Caller) inRoot(root *namespace.Namespace) Set {
	if root == nil {
		return c.inEveryTop()
	}
	held := c.In(root)
	if c.Workload != nil {
		held = held.Without(SetOf(ReadServices)) // which it does not hold below its own namespace
	}
	return held
}

// lacksOwn is lacks for the caller's own policies, and no paths.
func (c *Caller) lacksOwn(root *namespace.Namespace, need Set, with []*Policy) string {
	if root == nil {
		if missing := need.Without(c.inEveryTop()); !missing.Empty() {
			return fmt.Sprintf("needs %s in every namespace that there may ever be", missing)
		}
	} else if missing := need.Without(c.In(root)); !missing.Empty() {
		return fmt.Sprintf("needs %s", missing)
	}
	for _, policy := range c.policies {
		for i := range policy.Rules.Namespaces {
			if rule := &policy.Rules.Namespaces[i]; rule.Deny && c.deniesBelow(root, policy, rule, with) {
				return fmt.Sprintf("reaches what your own rule for %q denies you", rule.Pattern)
			}
		}
	}
	return ""
}

// deniesBelow reports whether one of the caller's denies may apply under root, in a
// place that no exact deny among with closes to the grantee too.
func (c *Caller) deniesBelow(root *namespace.Namespace, policy *Policy, rule *Rule, with []*Policy) bool {
	open := func(ns *namespace.Namespace) bool {
		if ns == nil || !ns.Within(policy.Owner) || root != nil && !namespace.Covers(root.Name, ns.Name) {
			return false
		}
		for m := range matches(with, ns) {
			if m.rule.Deny && m.rank == exact {
				return false
			}
		}
		return true
	}
	if isGlob(rule.Pattern) {
		return root == nil || depthOf(rule.Pattern) > len(root.Path) && overlaps(rule.Pattern, root.Name)
	}
	// The name as written, with no ID, is what a namespace made there later would be.
	named := *c.literal(rule.Pattern)
	named.Path = append(slices.Clone(named.Path[:len(named.Path)-1]), 0)
	return open(c.dir.Namespace(rule.Namespace)) || open(&named)
}

// inEveryTop returns what the caller holds in any top-level namespace there could
// be, denies aside: what * gives, and each rule that may displace it gives too.
func (c *Caller) inEveryTop() Set {
	if c.scope != 0 {
		return Set{}
	}
	type subject struct {
		pattern string
		id      model.NamespaceID
	}
	byRule := map[subject]Set{{pattern: "*"}: {}}
	for _, policy := range c.policies {
		for _, rule := range policy.Rules.Namespaces {
			key, top := subject{pattern: rule.Pattern}, depthOf(rule.Pattern) == 1
			if rule.Namespace != 0 {
				ns := c.dir.Namespace(rule.Namespace)
				key, top = subject{id: rule.Namespace}, ns != nil && len(ns.Path) == 1
			}
			if top && policy.Owner == 0 && !rule.Deny {
				byRule[key] = byRule[key].Or(rule.Grant)
			}
		}
	}
	held := Admin
	for _, grant := range byRule {
		held = held.And(grant)
	}
	return held.Or(c.cluster.everywhere()).Without(c.lapsed)
}

func (c *Caller) checkCluster(need Set) error {
	if missing := need.Without(c.cluster); !missing.Empty() {
		return deniedGrant("this", "needs "+missing.String(), "")
	}
	if implied := need.everywhere(); !implied.Empty() {
		return c.CheckSubtree(nil, implied, "")
	}
	return nil
}

// checkNamed checks that the caller holds need on every pool or host volume that pattern matches.
func (c *Caller) checkNamed(pattern string, kind func(*Rules) []Rule, need Set) error {
	var held Set
	if c.scope == 0 {
		held = c.onNamed(pattern, kind) // a * in it is matched only by a *
	}
	for _, policy := range c.policies {
		for _, rule := range kind(&policy.Rules) {
			if isGlob(pattern) { // any rule may be the closest for some name
				held = held.And(c.onNamed(rule.Pattern, kind))
			}
		}
	}
	if missing := need.Without(held); !missing.Empty() {
		return deniedGrant(fmt.Sprintf("the rule for %q", pattern), "needs "+missing.String(), "")
	}
	return nil
}
