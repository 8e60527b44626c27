package scheduler

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// shields works out which allocations are within a guarantee, and so can be evicted only from inside its subtree.
type shields struct {
	f      *fleet
	within map[branch]map[model.ID]bool // for the subtrees that are above their guarantee
}

// keep reports whether a guarantee keeps an allocation from a claimant in the namespace of a path.
func (s *shields) keep(a *model.Allocation, from []model.NamespaceID) bool {
	if len(s.f.guarantors) == 0 {
		return false
	}
	path := s.f.pathOf(a.Job.Namespace)
	return slices.ContainsFunc(path[commonDepth(path, from):], func(root model.NamespaceID) bool { return s.covers(root, a) })
}

// covers reports whether an allocation is within the guarantee of a namespace of its path.
func (s *shields) covers(root model.NamespaceID, a *model.Allocation) bool {
	floors := s.f.floorsIn(a.Pool)
	floor, charge := floors.Of(root), namespace.Charge(a.Group, a.Hardware)
	switch {
	case floor == namespace.Amount{} || s.f.books.Kind(namespace.WorkOf(a)).Free:
		return false
	case a.Job.Gang: // which is within it whole or not at all
	case !floor.Covers(namespace.Amount{}, charge):
		return false
	case a.Shadow:
		original := s.f.snap.Alloc(a.Previous)
		return original != nil && s.covers(root, original)
	case floor.Covers(floors.Use(s.f.books, root).Plus(-1, charge), charge):
		return true
	}
	b := branch{ns: root, pool: a.Pool}
	if s.within[b] == nil {
		within := s.fill(b, floor)
		if s.within == nil {
			s.within = map[branch]map[model.ID]bool{}
		}
		s.within[b] = within
	}
	return s.within[b][a.ID]
}

// fill lets the highest priority, then the oldest, into a guarantee. Before them goes
// what is safe anyway, or a subtree could keep more than it is promised.
func (s *shields) fill(b branch, floor namespace.Amount) map[model.ID]bool {
	type entrant struct {
		*model.Allocation
		safe     bool
		priority int
	}
	var all []entrant
	gangs := map[model.JobKey]namespace.Amount{}
	root := s.f.snap.Namespace(b.ns)
	for ns := range s.f.snap.Subtree(root) {
		for a := range s.f.snap.NamespaceAllocs(ns.ID, 0, model.ID{}) {
			if a.Pool != b.pool || a.Shadow || !s.f.stays(a) {
				continue
			}
			if kind := s.f.books.Kind(namespace.WorkOf(a)); !kind.Free {
				all = append(all, entrant{a, kind.Protected || s.keep(a, root.Path), kind.Priority})
				if a.Job.Gang {
					gangs[a.Job.JobKey] = gangs[a.Job.JobKey].Plus(1, namespace.Charge(a.Group, a.Hardware))
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b entrant) int {
		return cmp.Or(model.OneIf(b.safe)-model.OneIf(a.safe), b.priority-a.priority, cmp.Compare(a.CreateIndex, b.CreateIndex), a.Index-b.Index)
	})
	within := map[model.ID]bool{}
	var used namespace.Amount
	for _, a := range all {
		charge := namespace.Charge(a.Group, a.Hardware)
		if a.Job.Gang { // its first member stands for all, and shields them
			charge = gangs[a.Job.JobKey]
			delete(gangs, a.Job.JobKey)
		}
		if floor.Covers(used, charge) {
			within[a.ID], used = true, used.Plus(1, charge)
		}
	}
	return within
}
