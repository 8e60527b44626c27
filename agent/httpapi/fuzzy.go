package httpapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
)

const (
	minFuzzyText, maxFuzzyText = 2, 256
	// Of each kind, the best maxFuzzyMatches are chosen from the first maxFuzzyCandidates.
	maxFuzzyMatches, maxFuzzyCandidates = 100, 2000
)

// fuzzy collects the names that hold a text, whatever their case.
type fuzzy struct {
	text  string
	found map[contexts.Context][]fuzzyMatch
}

type fuzzyMatch struct {
	api.FuzzyMatch
	at int // where the text starts in the name
}

func (f *fuzzy) try(kind contexts.Context, name string, scope ...string) {
	if at := strings.Index(strings.ToLower(name), f.text); at >= 0 && !f.full(kind) {
		f.found[kind] = append(f.found[kind], fuzzyMatch{api.FuzzyMatch{ID: name, Scope: slices.Clone(scope)}, at})
	}
}

func (f *fuzzy) full(kind contexts.Context) bool { return len(f.found[kind]) == maxFuzzyCandidates }

// fuzzySearches has the kinds of object that have names. The others are searched by prefix.
var fuzzySearches = map[contexts.Context]func(*call, scope, *fuzzy){
	contexts.Jobs: (*call).searchJobs, contexts.Allocs: (*call).searchAllocs, contexts.Variables: (*call).searchVariables,
	contexts.Nodes: (*call).searchNodes, contexts.Namespaces: (*call).searchNamespaces, contexts.NodePools: (*call).searchPools,
}

func searchFuzzily(c *call, in *api.FuzzySearchRequest) (*api.FuzzySearchResponse, error) {
	if len(in.Text) < minFuzzyText || len(in.Text) > maxFuzzyText {
		return nil, refusal.Invalid.Errorf("fuzzy search query must be at least %d characters and at most %d, got %d", minFuzzyText, maxFuzzyText, len(in.Text))
	}
	within, byPrefix, err := c.searches(in.Context, in.Text)
	if err != nil {
		return nil, err
	}
	out := &api.FuzzySearchResponse{Matches: map[contexts.Context][]api.FuzzyMatch{}, Truncations: map[contexts.Context]bool{}}
	f := &fuzzy{strings.ToLower(in.Text), map[contexts.Context][]fuzzyMatch{}}
	for kind, ids := range byPrefix {
		if search := fuzzySearches[kind]; search != nil {
			out.Truncations[kind] = false
			search(c, within, f)
			continue
		}
		var first []string
		first, out.Truncations[kind] = firstMatches(ids)
		for _, id := range first {
			out.Matches[kind] = append(out.Matches[kind], api.FuzzyMatch{ID: id})
		}
	}
	for kind, found := range f.found {
		slices.SortStableFunc(found, func(a, b fuzzyMatch) int {
			return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
		})
		out.Truncations[kind] = len(found) > maxFuzzyMatches
		for _, match := range found[:min(len(found), maxFuzzyMatches)] {
			out.Matches[kind] = append(out.Matches[kind], match.FuzzyMatch)
		}
	}
	return out, nil
}

// searchJobs looks inside a job only if the caller may read it.
func (c *call) searchJobs(in scope, f *fuzzy) {
	for ns := range c.listedIn(in).namespaces("") {
		readable := c.caller.CanIn(ns.ID, acl.ReadJob)
		for record := range c.jobsIn(ns, "", "") {
			job := record.Job
			if f.try(contexts.Jobs, job.Name, ns.Name, job.ID); readable {
				for _, g := range job.Groups {
					f.tryGroup(g, ns.Name, job.ID)
				}
			}
		}
	}
}

func (f *fuzzy) tryGroup(g *model.Group, ns, job string) {
	f.try(contexts.Groups, g.Name, ns, job)
	for _, s := range g.Services {
		if s.Task == "" {
			f.try(contexts.Services, s.Name, ns, job, g.Name)
		} else {
			f.try(contexts.Services, s.Name, ns, job, g.Name, s.Task)
		}
	}
	for _, t := range g.Tasks {
		f.try(contexts.Tasks, t.Name, ns, job, g.Name)
		switch {
		case t.Docker != nil:
			f.try(contexts.Images, t.Docker.Image, ns, job, g.Name, t.Name)
		case t.Exec != nil:
			f.try(contexts.Commands, t.Exec.Command, ns, job, g.Name, t.Name)
		case t.RawExec != nil:
			f.try(contexts.Commands, t.RawExec.Command, ns, job, g.Name, t.Name)
		}
	}
}

func (c *call) searchAllocs(in scope, f *fuzzy) {
	for ns := range in.namespaces("") {
		for a := range c.state.NamespaceAllocs(ns.ID, 0, model.ID{}) {
			if f.try(contexts.Allocs, a.Name(), ns.Name, a.ID.String()); f.full(contexts.Allocs) {
				return
			}
		}
	}
}

func (c *call) searchVariables(_ scope, f *fuzzy) {
	for v := range c.searchableVariables("") {
		f.try(contexts.Variables, v.Path, c.view.NamespaceName(v.Namespace), v.Path)
	}
}

func (c *call) searchNodes(_ scope, f *fuzzy) {
	for n := range where(c.state.Nodes(model.ID{}), c.seesNode) {
		f.try(contexts.Nodes, n.Info.Name, n.ID.String())
	}
}

func (c *call) searchNamespaces(_ scope, f *fuzzy) {
	for ns := range where(c.state.Namespaces(""), c.caller.Sees) {
		f.try(contexts.Namespaces, ns.Name)
	}
}

func (c *call) searchPools(_ scope, f *fuzzy) {
	for pool := range c.state.Pools("") {
		if c.caller.OnPool(pool.Name).Has(acl.ReadPool) {
			f.try(contexts.NodePools, pool.Name)
		}
	}
}
