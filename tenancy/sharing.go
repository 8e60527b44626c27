package tenancy

import (
	"slices"

	"drover/acl"
	"drover/internal/refusal"
	"drover/namespace"
)

// SetEviction sets the eviction block of a namespace that is being edited. With nil names it has no may_evict.
func (r Request) SetEviction(ns *namespace.Namespace, protected *bool, names []string) error {
	s := &ns.Limits.Sharing
	s.Protected = protected
	s.ProtectedFromTop = protected != nil && *protected && (s.ProtectedFromTop || r.Caller.Can(acl.ManageAllNamespaces))
	was := s.MayEvict
	s.LimitsEviction, s.MayEvict = names != nil, nil
	allowed, _ := r.State.Chain(r.State.Namespace(ns.Parent())).MayEvict(r.State.Namespace)
	for _, name := range names {
		root := r.State.Locate(name)
		known := root.ID != 0 && (r.Caller.Sees(root) || slices.Contains(slices.Concat(ns.Path, was, allowed), root.ID))
		if !known && !namespace.Covers(root.Name, ns.Name) { // it may be made with its parents
			return refusal.Invalid.Errorf("may_evict names %.255q, which is not a namespace that you can see", name)
		}
		s.MayEvict = append(s.MayEvict, root.ID) // 0 for itself, if it is new
	}
	return nil
}

// setSharing checks a namespace's new part of the fleet against what is above and beside it.
func (r Request) setSharing(was, now *namespace.Namespace) error {
	old, s := was.Limits.Sharing, now.Limits.Sharing
	if s.Equal(old) {
		return nil
	}
	if missing := len(now.Path) > 1 && now.Parent() == 0; missing && (len(s.Guarantees) > 0 || s.Scheduler.DedicatedWorkers > 0) {
		return refusal.Invalid.Errorf("the guarantees and dedicated workers of namespace %q come out of its parent's: create the parent first, with its own", now.Name)
	}
	chain := r.State.Chain(now)
	for _, pool := range s.Pools() {
		// One that the namespace may not use is not told from one that does not exist.
		named := r.State.PoolNamed(pool)
		usable := named != nil && named.Name == pool && chain.NodePools().Objector(pool) == "" && r.State.PoolOpenWithin(pool, now)
		if !usable && !slices.Contains(old.Pools(), pool) {
			return refusal.Invalid.Errorf("node pool %.128q does not exist, or namespace %q may not use it", pool, now.Name)
		}
	}
	return r.checkSharing(chain, was)
}

// checkSharing checks the last namespace of a chain. was is how it stood there before, or nil.
func (r Request) checkSharing(chain namespace.Chain, was *namespace.Namespace) error {
	ns := chain.Last()
	var siblings []*namespace.Namespace
	if s := ns.Limits.Sharing; len(s.Guarantees) > 0 || s.Scheduler.DedicatedWorkers > 0 {
		for other := range r.State.Namespaces("") {
			if other.Parent() == ns.Parent() && other.ID != ns.ID {
				siblings = append(siblings, other)
			}
		}
	}
	return chain.CheckSharing(siblings, r.State.Namespace, func(name string) (capacity namespace.Amount) {
		if pool := r.State.PoolNamed(name); pool != nil {
			capacity = r.State.PoolCapacity(pool.ID)
		}
		if was == nil {
			return capacity
		}
		// While a pool is short, what was promised may still be kept or lowered.
		promised := was.Guaranteed(name)
		for _, sibling := range siblings {
			promised = promised.Plus(1, sibling.Guaranteed(name))
		}
		for d := range capacity {
			capacity[d] = max(capacity[d], promised[d])
		}
		return capacity
	})
}

// describeSharing says which parts of the fleet a namespace bounds for all below it.
func (r Request) describeSharing(ns *namespace.Namespace, say func(string, ...any)) {
	s := ns.Limits.Sharing
	for _, limit := range []struct {
		what string
		n    int
	}{
		{"minimum priority", s.Priority.Min}, {"default priority", s.Priority.Default}, {"maximum priority", s.Priority.Max},
		{"max_workers", s.Scheduler.MaxWorkers}, {"writes_per_second", s.Scheduler.WritesPerSecond},
	} {
		if limit.n != 0 {
			say("%s: %d", limit.what, limit.n)
		}
	}
	if s.Protected != nil {
		say("protected: %v", *s.Protected)
	}
	if s.LimitsEviction {
		var names []string
		for _, id := range s.MayEvict {
			if root := r.State.Namespace(id); root != nil {
				names = append(names, root.Name)
			}
		}
		say("may_evict: only %v", names)
	}
	for _, q := range s.Quotas {
		for d := range namespace.Dimensions {
			if q.Limit[d] != namespace.Unlimited {
				say("%s", q.Describe(d))
			}
		}
	}
}
