package acl

import (
	"fmt"
	"slices"

	"drover/namespace"
)

// lacksOnPaths says how the caller falls short, in a subtree, of what some paths of
// one rule give, or returns "". Their rights on the namespaces are checked apart.
func (c *Caller) lacksOnPaths(root *namespace.Namespace, paths []PathRule, with []*Policy) string {
	ranks := map[string]rank{}
	for _, path := range paths {
		ranks[path.Path] = pathRank(path.Path)
	}
	for _, path := range paths {
		// Where a closer path of the same rule decides, this one gives nothing.
		except := func(other string) bool {
			at, listed := ranks[other]
			return listed && at.before(ranks[path.Path])
		}
		missing := path.Grant.Without(c.onPaths(root, path.Path, except, with))
		if !missing.Empty() && isJobPath(path.Path) && c.lacksOwn(root, SetOf(RegisterJob), with) == "" {
			missing = missing.Without(readVariables) // they can run the job that reads it
		}
		if !missing.Empty() {
			for _, self := range c.selves()[1:] {
				missing = missing.Without(self.onPaths(root, path.Path, except, with))
			}
		}
		if !missing.Empty() {
			return fmt.Sprintf("needs %s on all that the path %q matches", missing, path.Path)
		}
	}
	return ""
}

// onPaths returns what the caller's own policies give on all that pattern matches, in all of a subtree.
func (c *Caller) onPaths(root *namespace.Namespace, pattern string, except func(string) bool, with []*Policy) Set {
	if c.lacksOwn(root, Set{}, with) != "" {
		return Set{}
	}
	held := c.inEveryTop().And(onVariables)
	if root != nil {
		held = c.Variables(root).throughout(pattern, except)
	}
	for _, policy := range c.policies {
		for i := range policy.Rules.Namespaces {
			rule := &policy.Rules.Namespaces[i]
			for _, path := range rule.Variables {
				switch {
				case !mayOverlap(path.Path, pattern) || except(path.Path):
				case root == nil:
					held = held.And(path.Grant)
				case path.Deny && c.appliesBelow(root, rule):
					return Set{}
				}
			}
		}
	}
	return held
}

// appliesBelow reports whether a rule may speak of a namespace under root, now or later.
func (c *Caller) appliesBelow(root *namespace.Namespace, rule *Rule) bool {
	if rule.Namespace == 0 {
		return depthOf(rule.Pattern) > len(root.Path) && overlaps(rule.Pattern, root.Name)
	}
	ns := c.dir.Namespace(rule.Namespace)
	return ns != nil && ns.ID != root.ID && namespace.Covers(root.Name, ns.Name)
}

// uncoversPaths reports whether changing a rule's paths from these to those of the
// others could let through what other policies give: it may lift a deny or, in a
// policy of the cluster's, displace or uncover their globs.
func uncoversPaths(policy *Policy, rule *Rule, others []*Policy, going bool) bool {
	if len(rule.Variables) == 0 || policy.Owner != 0 && (!going || !rule.DeniesPaths()) {
		return false
	}
	same := func(a, b PathRule) bool { return a.Path == b.Path && a.Deny == b.Deny }
	return !slices.ContainsFunc(others, func(p *Policy) bool {
		return p.ID == policy.ID && slices.ContainsFunc(p.Rules.Namespaces, func(r Rule) bool {
			return r.Namespace == rule.Namespace && (r.Namespace != 0 || r.Pattern == rule.Pattern) && slices.EqualFunc(r.Variables, rule.Variables, same)
		})
	})
}
