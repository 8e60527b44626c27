package acl

import (
	"slices"
	"strings"

	"github.com/ryanuber/go-glob"

	"drover/namespace"
)

// everyPath is the pattern that matches all variables. In a path, * also matches slashes.
const everyPath = "*"

// onVariables is the permissions that are held path by path.
var onVariables = SetOf(ReadVariables, ListVariables, WriteVariables, DestroyVariables)

// VariableRights is what a caller holds on the variables of one namespace.
//
// The rules that count are those that count for any other right. Within each group
// of paths the exact one decides, or else the closest glob. The cluster's rules for
// one level of the namespace's path are one group, as in Nomad, and each owned rule
// is a group by itself. Grants add up over the groups, and a deny in any wins.
type VariableRights struct {
	groups [][]PathRule
	always Set      // what an admin holds, which no closer path displaces
	own    []string // the paths of a workload's job
}

// Variables returns what the caller holds on the variables of a namespace, which may be a ghost.
func (c *Caller) Variables(ns *namespace.Namespace) (r VariableRights) {
	if c.all {
		return VariableRights{always: onVariables}
	}
	if c.Workload != nil && c.Workload.Namespace == ns.ID {
		r.own = c.Workload.paths()
	}
	v := c.judge(ns)
	if v.denied {
		return r
	}
	r.groups = make([][]PathRule, len(ns.Path))
	for m := range matches(c.policies, ns) {
		switch {
		case m.policy.Owner != 0:
			r.groups = append(r.groups, m.rule.paths())
		case m.rank == v.picks[m.level].rank:
			r.groups[m.level] = append(r.groups[m.level], m.rule.paths()...)
		default:
			continue
		}
		if m.rule.Grant.isAdmin() {
			r.always = onVariables
		}
	}
	return r
}

// paths returns the rule's paths, with the * that its Grant stands for.
func (r *Rule) paths() []PathRule {
	if grant := r.Grant.And(onVariables); !grant.Empty() {
		return append(slices.Clip(r.Variables), PathRule{Path: everyPath, Grant: grant})
	}
	return r.Variables
}

// DeniesPaths reports whether the rule denies some variables.
func (r *Rule) DeniesPaths() bool {
	return slices.ContainsFunc(r.Variables, func(p PathRule) bool { return p.Deny })
}

// On returns what is held on the variable at path.
func (r VariableRights) On(path string) Set {
	held := r.throughout(path, noPattern)
	if slices.Contains(r.own, path) {
		held = held.Or(readVariables)
	}
	return held
}

// Any reports whether p may be held on some path.
func (r VariableRights) Any(p Permission) bool {
	gives := func(group []PathRule) bool { return givesOnSome(group, p) }
	return r.always.Has(p) || r.own != nil && readVariables.Has(p) || slices.ContainsFunc(r.groups, gives)
}

func givesOnSome(paths []PathRule, p Permission) bool {
	return slices.ContainsFunc(paths, func(path PathRule) bool { return path.Grant.Has(p) })
}

// throughout returns what the rules give on every path that pattern matches, but
// for the paths of the patterns that except names. For a glob it errs toward less.
func (r VariableRights) throughout(pattern string, except func(string) bool) Set {
	held := r.always
	for _, group := range r.groups {
		var covering pick // the closest rule that matches all of pattern
		for _, rule := range group {
			if glob.Glob(rule.Path, pattern) {
				covering.offer(&Rule{Grant: rule.Grant, Deny: rule.Deny}, pathRank(rule.Path))
			}
		}
		for _, rule := range group {
			closer := !covering.found || pathRank(rule.Path).before(covering.rank)
			if closer && mayOverlap(rule.Path, pattern) && !except(rule.Path) {
				covering.grant, covering.deny = covering.grant.And(rule.Grant), covering.deny || rule.Deny
			}
		}
		if covering.deny {
			return Set{}
		}
		held = held.Or(covering.grant)
	}
	return held
}

func noPattern(string) bool { return false }

// pathRank orders patterns as rankOf does for any one path that they all match.
func pathRank(pattern string) rank {
	stars := strings.Count(pattern, "*")
	switch stars {
	case 0:
		return exact
	case len(pattern):
		pattern, stars = everyPath, 1
	}
	return rank{maxPath - len(pattern) + stars, pattern}
}

// mayOverlap reports whether some path could match both patterns.
func mayOverlap(a, b string) bool {
	if !isGlob(a) || !isGlob(b) {
		return glob.Glob(a, b) || glob.Glob(b, a)
	}
	headA, headB := a[:strings.Index(a, "*")], b[:strings.Index(b, "*")]
	tailA, tailB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
