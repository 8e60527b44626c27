package acl

import (
	"iter"
	"path"
	"slices"
	"strings"

	"drover/namespace"
)

// rank orders the rules that match one name, as Nomad does: the exact name, then
// the glob whose stars stand for the fewest characters, then by spelling.
type rank struct {
	distance int // -1 for the exact name
	pattern  string
}

var exact = rank{distance: -1}

func (r rank) before(o rank) bool {
	return r.distance < o.distance || r.distance == o.distance && r.pattern < o.pattern
}

func isGlob(pattern string) bool { return strings.Contains(pattern, "*") }

// rankOf matches a pattern, whose only special character is *, against a name.
func rankOf(pattern, name string) (rank, bool) {
	if !isGlob(pattern) {
		return exact, pattern == name
	}
	ok, _ := path.Match(pattern, name)
	return rank{len(name) - len(pattern) + strings.Count(pattern, "*"), pattern}, ok
}

// pick is the best rules so far for one name. Rules of equal rank are one rule.
type pick struct {
	found bool
	rank  rank
	grant Set
	deny  bool
}

func (p *pick) offer(r *Rule, at rank) {
	if !p.found || at.before(p.rank) {
		*p = pick{found: true, rank: at}
	}
	if at == p.rank {
		p.grant, p.deny = p.grant.Or(r.Grant), p.deny || r.Deny
	}
}

// match is a rule that speaks of one level of a namespace's path.
type match struct {
	policy *Policy
	rule   *Rule
	level  int
	rank   rank
}

// upTo returns the first depth segments of a name, and whether it has that many.
func upTo(name string, depth int) (string, bool) {
	for i := range len(name) {
		if name[i] == '/' {
			if depth--; depth == 0 {
				return name[:i], true
			}
		}
	}
	return name, depth == 1
}

func depthOf(name string) int { return strings.Count(name, "/") + 1 }

func matches(policies []*Policy, ns *namespace.Namespace) iter.Seq[match] {
	return func(yield func(match) bool) {
		for _, policy := range policies {
			// An owned policy says nothing of what lies outside its owner, or has moved there.
			floor := 0
			if !ns.Within(policy.cut) {
				continue
			}
			if policy.Owner != 0 {
				if floor = slices.Index(ns.Path, policy.Owner); floor < 0 {
					continue
				}
			}
			for i := range policy.Rules.Namespaces {
				rule := &policy.Rules.Namespaces[i]
				if rule.Namespace != 0 {
					if level := slices.Index(ns.Path, rule.Namespace); level >= floor && !yield(match{policy, rule, level, exact}) {
						return
					}
					if !rule.Deny {
						continue
					}
				}
				depth := depthOf(rule.Pattern)
				if name, ok := upTo(ns.Name, depth); ok && depth > floor {
					if at, ok := rankOf(rule.Pattern, name); ok && !yield(match{policy, rule, depth - 1, at}) {
						return
					}
				}
			}
		}
	}
}

// verdict is what a caller's policies say of one namespace.
//
// At each level of its path, Nomad's rule picks among the rules of the cluster's
// policies. The rules of owned policies, which are exact, stand beside that pick
// and never displace it: if they could, a delegate could lift a cluster admin's
// glob deny by writing a rule, or uncover a glob's grant by deleting one. Grants
// add up down the path, and a deny at any level wins.
type verdict struct {
	picks     [namespace.MaxDepth]pick
	byCluster Set
	byOwners  Set
	denied    bool
}

func (c *Caller) judge(ns *namespace.Namespace) (v verdict) {
	if !ns.Within(c.scope) || len(ns.Path) > len(v.picks) {
		v.denied = true
		return v
	}
	for m := range matches(c.policies, ns) {
		if m.policy.Owner == 0 {
			v.picks[m.level].offer(m.rule, m.rank)
		} else {
			v.byOwners, v.denied = v.byOwners.Or(m.rule.Grant), v.denied || m.rule.Deny
		}
	}
	for i := range ns.Path {
		v.byCluster, v.denied = v.byCluster.Or(v.picks[i].grant), v.denied || v.picks[i].deny
	}
	return v
}

func pools(r *Rules) []Rule       { return r.Pools }
func hostVolumes(r *Rules) []Rule { return r.HostVolumes }

// onNamed returns what the caller holds on one pool or host volume.
func (c *Caller) onNamed(name string, kind func(*Rules) []Rule) Set {
	var best pick
	for _, policy := range c.policies {
		for _, rule := range kind(&policy.Rules) {
			if at, ok := rankOf(rule.Pattern, name); ok {
				best.offer(&rule, at)
			}
		}
	}
	if best.deny {
		return Set{}
	}
	return best.grant
}
