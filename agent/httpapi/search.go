package httpapi

import (
	"iter"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
	"drover/nodepool"
)

const maxMatches = 20

// contextRights is what it takes to search one kind of object. A search of all shows those that the caller may.
var contextRights = map[contexts.Context][]acl.Permission{
	contexts.Jobs: {acl.ListJobs, acl.ReadJob}, contexts.Allocs: {acl.ReadJob}, contexts.Evals: {acl.ReadJob},
	contexts.Deployments: {acl.ReadJob}, contexts.Nodes: {acl.ReadNode}, contexts.NodePools: {acl.ReadPool},
}

func search(c *call, in *api.SearchRequest) (*api.SearchResponse, error) {
	name := c.params.namespace()
	if strings.HasSuffix(name, subtreeSuffix) {
		return nil, errSubtreeWithPrefix
	}
	within, _ := c.scopeOf(name, func(ns model.NamespaceID) bool { return c.caller.CanIn(ns, acl.ReadJob) })
	if needs, single := contextRights[in.Context]; single {
		if err := c.needSomeOf(name, needs...); err != nil {
			return nil, err
		}
	}
	found := c.matches(within, in.Prefix)
	if in.Context != contexts.All && found[in.Context] == nil {
		return nil, refusal.Invalid.Errorf("search context %.64q is not supported by Drover: use all, jobs, allocs, evals, deployment, nodes, namespaces or node_pools", in.Context)
	}
	out := &api.SearchResponse{Matches: map[contexts.Context][]string{}, Truncations: map[contexts.Context]bool{}}
	for context, names := range found {
		if in.Context == contexts.All || in.Context == context {
			out.Matches[context], out.Truncations[context] = firstMatches(names)
		}
	}
	c.setQueryMeta(max(c.state.Index, 1))
	return out, nil
}

func firstMatches(names iter.Seq[string]) (first []string, truncated bool) {
	first = []string{}
	for name := range names {
		if len(first) == maxMatches {
			return first, true
		}
		first = append(first, name)
	}
	return first, false
}

// matches yields, for each kind of object, the names with a prefix that the caller may see.
func (c *call) matches(in scope, prefix string) map[contexts.Context]iter.Seq[string] {
	s, caller := c.state, c.caller
	listed := in
	listed.may = func(ns model.NamespaceID) bool { return in.may(ns) || caller.CanIn(ns, acl.ListJobs) }
	jobs := each(listed.namespaces(""), func(ns *namespace.Namespace) iter.Seq[*state.JobRecord] { return c.jobsIn(ns, prefix, "") })
	return map[contexts.Context]iter.Seq[string]{
		contexts.Jobs: names(jobs, func(r *state.JobRecord) (string, bool) { return r.Job.ID, true }),
		contexts.Allocs: names(byID(s.Allocs, allocID, prefix, model.ID{}), func(a *model.Allocation) (string, bool) {
			return a.ID.String(), in.has(a.Job.Namespace)
		}),
		contexts.Evals: names(byID(s.Evals, evalID, prefix, model.ID{}), func(e *model.Evaluation) (string, bool) {
			return e.ID.String(), in.has(e.Job.Namespace)
		}),
		contexts.Deployments: names(byID(s.Deployments, deploymentID, prefix, model.ID{}), func(d *model.Deployment) (string, bool) {
			return d.ID.String(), in.has(d.Job.Namespace)
		}),
		contexts.Nodes: names(byID(s.Nodes, nodeID, prefix, model.ID{}), func(n *model.Node) (string, bool) {
			return n.ID.String(), c.seesNode(n)
		}),
		contexts.Namespaces: names(byName(s.Namespaces, namespaceName, prefix, ""), func(ns *namespace.Namespace) (string, bool) {
			return ns.Name, caller.Sees(ns)
		}),
		contexts.NodePools: names(byName(s.Pools, poolName, prefix, ""), func(pool *nodepool.Pool) (string, bool) {
			return pool.Name, caller.OnPool(pool.Name).Has(acl.ReadPool)
		}),
	}
}

func names[Row any](rows iter.Seq[*Row], name func(*Row) (text string, visible bool)) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range rows {
			if text, visible := name(row); visible && !yield(text) {
				return
			}
		}
	}
}
