package acl

import (
	"fmt"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// Grant is a change to what someone holds.
type Grant struct {
	// Scope cuts the holders' rights down to a subtree. It is nil if nothing does.
	Scope *namespace.Namespace
	// The policies that they hold through the object, before and after.
	Before, After []*Policy
	// Shared means that they may hold other policies too, as those of a role do. Then
	// a deny that goes, or a rule that starts or ceases to displace a glob, can
	// let any right through.
	Shared bool
	// Unbounded means that they could come to hold anything within Scope.
	Unbounded bool
}

// CheckGrant says why the caller may not make a grant: there is a right that it
// could give, or that it takes away, now or in a namespace made later, which the
// caller cannot be shown to hold. Where it cannot tell, it refuses.
func (c *Caller) CheckGrant(g Grant) error {
	if c.all {
		return nil
	}
	if g.Unbounded {
		if g.Scope == nil {
			return refusal.Denied.Errorf("Permission denied: this could give any right on the cluster, so it needs a management token")
		}
		return c.CheckSubtree(g.Scope, Admin, "a name that is looked up at login could be that of any role or policy here")
	}
	for _, side := range [][]*Policy{g.Before, g.After} {
		for _, policy := range side {
			if err := c.checkPolicy(g.Scope, policy, side); err != nil {
				return err
			}
		}
	}
	if !g.Shared {
		return nil
	}
	if err := c.checkUncovered(g.Scope, g.Before, g.After, true); err != nil {
		return err
	}
	return c.checkUncovered(g.Scope, g.After, g.Before, false)
}

// checkPolicy checks what one policy gives, less what the exact denies of those it comes with take back.
func (c *Caller) checkPolicy(scope *namespace.Namespace, policy *Policy, with []*Policy) error {
	for i := range policy.Rules.Namespaces {
		rule := &policy.Rules.Namespaces[i]
		need := rule.Grant
		for _, path := range rule.Variables {
			need = need.Or(path.Grant)
		}
		if err := c.checkRule(scope, policy, rule, need, with, ""); err != nil {
			return err
		}
	}
	if scope != nil {
		return nil
	}
	if err := c.checkCluster(policy.Rules.Cluster); err != nil {
		return err
	}
	for _, kind := range []func(*Rules) []Rule{pools, hostVolumes} {
		for _, rule := range kind(&policy.Rules) {
			if err := c.checkNamed(rule.Pattern, kind, rule.Grant); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUncovered checks the rules that are in these policies and not in the others.
func (c *Caller) checkUncovered(scope *namespace.Namespace, these, others []*Policy, going bool) error {
	for _, policy := range these {
		for i := range policy.Rules.Namespaces {
			rule, why := &policy.Rules.Namespaces[i], ""
			if going && rule.Deny && !hasRule(others, policy, namespaces, rule, true) {
				why = "lifting a deny is a grant"
			} else if policy.Owner == 0 && !hasRule(others, policy, namespaces, rule, false) {
				why = "a rule of the cluster's can displace or uncover a glob of another policy"
			}
			if why != "" {
				if err := c.checkRule(scope, policy, rule, Admin, nil, why); err != nil {
					return err
				}
			}
		}
		if scope == nil {
			if err := c.checkUncoveredOnCluster(policy, others, going); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Caller) checkUncoveredOnCluster(policy *Policy, others []*Policy, going bool) error {
	for _, kind := range []struct {
		rules func(*Rules) []Rule
		all   Set
	}{{pools, span(ReadPool, MountReadOnly)}, {hostVolumes, SetOf(MountReadOnly, MountReadWrite)}} {
		for _, rule := range kind.rules(&policy.Rules) {
			if !hasRule(others, policy, kind.rules, &rule, going && rule.Deny) {
				if err := c.checkNamed(rule.Pattern, kind.rules, kind.all); err != nil {
					return err
				}
			}
		}
	}
	if !going {
		return nil
	}
	lifted := policy.Rules.ClusterDeny
	for _, other := range others {
		lifted = lifted.Without(other.Rules.ClusterDeny)
	}
	return c.checkCluster(lifted)
}

func namespaces(r *Rules) []Rule { return r.Namespaces }

// hasRule reports whether the policy that rule is from is among policies, in a
// version with a rule on the same thing, which must be a deny if deny is set.
func hasRule(policies []*Policy, from *Policy, kind func(*Rules) []Rule, rule *Rule, deny bool) bool {
	return slices.ContainsFunc(policies, func(p *Policy) bool {
		return p.ID == from.ID && slices.ContainsFunc(kind(&p.Rules), func(r Rule) bool {
			return r.Pattern == rule.Pattern && r.Namespace == rule.Namespace && (r.Deny || !deny)
		})
	})
}

// checkRule checks that the caller holds need wherever a rule applies within scope.
func (c *Caller) checkRule(scope *namespace.Namespace, policy *Policy, rule *Rule, need Set, with []*Policy, why string) error {
	if need.Empty() {
		return nil
	}
	// What matches by name can come to match anywhere, as namespaces come and go.
	targets := []*namespace.Namespace{scope}
	if rule.Namespace != 0 {
		targets = []*namespace.Namespace{c.dir.Namespace(rule.Namespace)}
		if targets[0] == nil || !targets[0].Within(policy.Owner) {
			targets = nil // only a move, which is a grant of its own, brings it back
		}
		if named := c.dir.Locate(rule.Pattern); rule.Deny && named.Within(policy.Owner) {
			targets = append(targets, named)
		}
	}
	for _, at := range targets {
		if scope != nil && !at.Within(scope.ID) {
			if at.ID == 0 || !scope.Within(at.ID) {
				continue
			}
			at = scope
		}
		if lack := c.lacks(at, need, with); lack != "" {
			return deniedGrant(fmt.Sprintf("the rule for namespace %q", rule.Pattern), lack, why)
		}
	}
	return nil
}

// CheckSubtree says why the caller cannot be shown to hold need in all of a
// subtree, present and future. With nil it is every namespace.
func (c *Caller) CheckSubtree(root *namespace.Namespace, need Set, why string) error {
	lack := c.lacks(root, need, nil)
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

// lacks says how the caller falls short of need in a subtree, or returns "".
func (c *Caller) lacks(root *namespace.Namespace, need Set, with []*Policy) string {
	if c.all {
		return ""
	}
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
		if root == nil {
			return true
		}
		top, deep := upTo(rule.Pattern, len(root.Path))
		_, ok := rankOf(top, root.Name)
		return deep && ok && top != rule.Pattern
	}
	// The name as written, with no ID, is what a namespace made there later would be.
	named := *c.dir.Locate(rule.Pattern)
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
