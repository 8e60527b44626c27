package acl

import (
	"fmt"
	"slices"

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
		if err := c.checkRule(scope, policy, rule, rule, with, ""); err != nil {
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
			rule, need, why := &policy.Rules.Namespaces[i], Admin, ""
			if going && rule.Deny && !hasRule(others, policy, namespaces, rule, true) {
				why = "lifting a deny is a grant"
			} else if policy.Owner == 0 && !hasRule(others, policy, namespaces, rule, false) {
				why = "a rule of the cluster's can displace or uncover a glob of another policy"
			} else if uncoversPaths(policy, rule, others, going) {
				need, why = onVariables, "changing these paths can lift a deny, or uncover a glob of another policy"
			}
			if why != "" {
				if err := c.checkRule(scope, policy, rule, &Rule{Grant: need}, nil, why); err != nil {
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
			byID := rule.Namespace != 0 && !deny // a move changes the pattern, which only a deny goes by
			return r.Namespace == rule.Namespace && (byID || r.Pattern == rule.Pattern) && (r.Deny || !deny)
		})
	})
}

// checkRule checks that the caller holds what need gives wherever a rule applies within scope.
func (c *Caller) checkRule(scope *namespace.Namespace, policy *Policy, rule, need *Rule, with []*Policy, why string) error {
	if need.Grant.Empty() && len(need.Variables) == 0 {
		return nil
	}
	runs := need.Grant.And(SetOf(RegisterJob, AllocExec))
	toHost := scope == nil && policy.Owner == 0 && !runs.Empty() // see Confined
	if toHost {
		// A delegate can lift an owned deny, so that closes no way to the host.
		with = slices.DeleteFunc(slices.Clone(with), func(p *Policy) bool { return p.Owner != 0 })
	}
	for _, at := range c.reach(scope, policy, rule) {
		lack := c.lacks(at, need, with)
		for p := range runs.All() {
			if lack == "" && toHost && !c.reachesHost(at, p, with) {
				lack = "is a way to the host on a token with no scope, while your own right to submit jobs or exec there is delegated"
			}
		}
		if lack == "" {
			continue
		}
		if !c.SeesPolicy(policy) {
			return deniedGrant("a rule of a policy that you may not read", lack, why)
		}
		return deniedGrant(fmt.Sprintf("the rule for namespace %q", rule.Pattern), lack, why)
	}
	return nil
}

// reachesHost reports whether the caller holds p in a subtree by a right that is not a delegated one.
func (c *Caller) reachesHost(root *namespace.Namespace, p Permission, with []*Policy) bool {
	return c.lacksOwn(root, SetOf(p), with) == "" && (root == nil || !c.ConfinedIn(root, p))
}

// reach returns the subtrees of scope in which a rule may apply. nil is every namespace.
// What only a move would bring within reach is left out, since a move is a grant of its own.
func (c *Caller) reach(scope *namespace.Namespace, policy *Policy, rule *Rule) (roots []*namespace.Namespace) {
	if rule.Namespace == 0 {
		// What matches by name can come to match anywhere, as namespaces come and go.
		if scope == nil || overlaps(rule.Pattern, scope.Name) {
			return []*namespace.Namespace{scope}
		}
		return nil
	}
	targets := []*namespace.Namespace{c.dir.Namespace(rule.Namespace)}
	if rule.Deny {
		targets = append(targets, c.literal(rule.Pattern))
	}
	for _, at := range targets {
		switch {
		case at == nil || !at.Within(policy.Owner):
		case scope == nil || at.Within(scope.ID):
			roots = append(roots, at)
		case namespace.Covers(at.Name, scope.Name):
			roots = append(roots, scope)
		}
	}
	return roots
}

// overlaps reports whether a pattern may match name, or something above or below it.
func overlaps(pattern, name string) bool {
	depth := min(depthOf(pattern), depthOf(name))
	pattern, _ = upTo(pattern, depth)
	name, _ = upTo(name, depth)
	_, ok := rankOf(pattern, name)
	return ok
}

// literal is Locate without aliases, which rules do not follow: an old name can be freed and used again.
func (c *Caller) literal(name string) *namespace.Namespace {
	if ns := c.dir.Locate(name); ns.Name == name {
		return ns
	}
	var parent *namespace.Namespace
	above, segment := namespace.Split(name)
	if above != "" {
		parent = c.literal(above)
	}
	return parent.Child(segment)
}
