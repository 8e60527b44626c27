package acl

import (
	"slices"

	"drover/namespace"
)

// Reason is a rule that bears on a permission.
type Reason struct {
	Policy    *Policy
	Rule      string // its pattern
	Namespace string // the level of the path at which it applies
	Deny      bool
}

// Explain says whether the caller holds p in a namespace, and why: the rules that
// deny it or else those that give it, or a remark where no rule decides.
func (c *Caller) Explain(ns *namespace.Namespace, p Permission) (allowed bool, reasons []Reason, remark string) {
	allowed = c.In(ns).Has(p)
	switch rights := c.Variables(ns); {
	case onVariables.Has(p) && !rights.throughout(everyPath, noPattern).Has(p) && rights.Any(p):
		return false, nil, "path rules decide, and do not give it on every variable"
	case p == ReadServices && c.Workload != nil && c.Workload.Namespace == ns.ID:
		return true, nil, "a task's identity holds it in its own namespace"
	case c.all:
		return true, nil, "a management token holds everything"
	case !ns.Within(c.scope):
		return false, nil, "the namespace is outside the token's scope"
	}
	v := c.judge(ns)
	for m := range matches(c.policies, ns) {
		counts := m.policy.Owner != 0 || m.rank == v.picks[m.level].rank
		if counts && m.rule.Deny == v.denied && (m.rule.Deny || m.rule.Grant.Has(p)) {
			level, _ := upTo(ns.Name, m.level+1)
			if reason := (Reason{m.policy, m.rule.Pattern, level, m.rule.Deny}); !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	switch {
	case len(reasons) > 0 && !v.denied && !allowed:
		remark = "the authority of the token's issuer has expired, so it manages nothing"
	case len(reasons) == 0 && allowed:
		remark = "a capability of the operator block gives it in every namespace"
	case len(reasons) == 0:
		remark = "no rule gives it"
	}
	return allowed, reasons, remark
}

// Manages reports whether any of the policies gives a right to manage something.
func Manages(policies []*Policy) bool {
	return slices.ContainsFunc(policies, func(p *Policy) bool {
		all := p.Rules.Cluster
		for _, rule := range p.Rules.Namespaces {
			all = all.Or(rule.Grant)
		}
		return !all.And(manage).Empty()
	})
}

// Pointless returns the patterns of each rule that makes no difference, and of the
// exact rule above it that makes it so: one that denies, or already gives all it does.
func (r *Rules) Pointless() (pairs [][2]string) {
	for _, rule := range r.Namespaces {
		i := slices.IndexFunc(r.Namespaces, func(above Rule) bool {
			name, ok := upTo(rule.Pattern, depthOf(above.Pattern))
			covers := ok && name != rule.Pattern && (name == above.Pattern || above.Pattern == "*" && r.hasOnlyStarAtTop())
			return covers && (above.Deny || !rule.Deny && len(rule.Variables) == 0 && rule.Grant.Without(above.Grant).Empty())
		})
		if i >= 0 {
			pairs = append(pairs, [2]string{rule.Pattern, r.Namespaces[i].Pattern})
		}
	}
	return pairs
}

func (r *Rules) hasOnlyStarAtTop() bool {
	return !slices.ContainsFunc(r.Namespaces, func(rule Rule) bool { return depthOf(rule.Pattern) == 1 && rule.Pattern != "*" })
}
