package namespace

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Priorities is the inherited priority block, and which namespace set each part.
type Priorities struct {
	Priority
	MinSetBy, DefaultSetBy, MaxSetBy string
}

// Clamp returns the priority that p counts as.
func (b Priority) Clamp(p int) int { return min(max(p, b.Min), b.Max) }

// Priorities returns the bounds in force.
func (c Chain) Priorities() Priorities {
	all := Priorities{Priority: Priority{MinPriority, usualPriority, MaxPriority}}
	for _, n := range c {
		own := n.Limits.Sharing.Priority
		if own.Min > all.Max || own.Max != 0 && own.Max < all.Min {
			own.Min, own.Max = 0, 0 // its ancestors have left nothing of it
		}
		if own.Min > all.Min {
			all.Min, all.MinSetBy = own.Min, n.Name
		}
		if own.Max != 0 && own.Max < all.Max {
			all.Max, all.MaxSetBy = own.Max, n.Name
		}
		if own.Default != 0 {
			all.Default, all.DefaultSetBy = own.Default, n.Name
		}
	}
	all.Default = all.Clamp(all.Default)
	return all
}

// Check refuses a priority that is out of bounds.
func (b Priorities) Check(priority int) error {
	switch {
	case priority < b.Min:
		return refusal.Invalid.Errorf("priority %d is below the minimum of %d, which namespace %q sets", priority, b.Min, b.MinSetBy)
	case priority > b.Max:
		return refusal.Invalid.Errorf("priority %d is above the maximum of %d, which namespace %q sets", priority, b.Max, b.MaxSetBy)
	}
	return nil
}

// Protected reports whether the namespace's work is never evicted, and who last had a say.
func (c Chain) Protected() (protected bool, setBy string) {
	for _, n := range c {
		if s := n.Limits.Sharing; s.Protected != nil && (!*s.Protected || protected || s.ProtectedFromTop) {
			protected, setBy = *s.Protected, n.Name
		}
	}
	return protected, setBy
}

// Lookup finds a namespace by ID, or returns nil.
type Lookup func(model.NamespaceID) *Namespace

// MayEvict returns the subtrees in which the namespace's jobs may preempt by
// priority. With an empty setBy they may do so anywhere.
func (c Chain) MayEvict(find Lookup) (roots []model.NamespaceID, setBy string) {
	for _, n := range c {
		s := n.Limits.Sharing
		if !s.LimitsEviction {
			continue
		}
		left := s.MayEvict
		if setBy != "" {
			left = slices.Concat(within(s.MayEvict, roots, find), within(roots, s.MayEvict, find))
			slices.Sort(left)
			if left = slices.Compact(left); len(left) == 0 && len(existing(s.MayEvict, find)) > 0 {
				continue
			}
		}
		roots, setBy = left, n.Name
	}
	return roots, setBy
}

// within returns those of ids that are in one of the subtrees of roots.
func within(ids, roots []model.NamespaceID, find Lookup) (kept []model.NamespaceID) {
	for _, id := range ids {
		if ns := find(id); ns != nil && slices.ContainsFunc(roots, ns.Within) {
			kept = append(kept, id)
		}
	}
	return kept
}

// existing returns those of ids that have not been deleted.
func existing(ids []model.NamespaceID, find Lookup) []model.NamespaceID {
	return within(ids, []model.NamespaceID{0}, find)
}

// HasQuotas reports whether any namespace of the chain has one.
func (c Chain) HasQuotas() bool {
	return slices.ContainsFunc(c, func(n *Namespace) bool { return len(n.Limits.Sharing.Quotas) > 0 })
}

// Guaranteed returns what the namespace is promised in a pool, as it was set.
func (n *Namespace) Guaranteed(pool string) Amount {
	for _, g := range n.Limits.Sharing.Guarantees {
		if g.Pool == pool {
			return g.Amount
		}
	}
	return Amount{}
}

// Weight returns the namespace's share among its siblings.
func (n *Namespace) Weight() int { return cmp.Or(n.Limits.Sharing.Scheduler.Weight, 1) }

// freeBelow returns the priority below which the namespace's own quotas in a pool count nothing, or 0.
func (n *Namespace) freeBelow(pool string) int {
	lowest, found := MaxPriority, false
	for _, q := range n.Limits.Sharing.Quotas {
		if q.appliesIn(pool) {
			lowest, found = min(lowest, q.MinPriority), true
		}
	}
	if !found {
		return 0
	}
	return lowest
}

// CheckSharing says how the last namespace's Sharing passes what is above it.
// siblings are the other children of its parent, and capacity measures a pool.
func (c Chain) CheckSharing(siblings []*Namespace, find Lookup, capacity func(pool string) Amount) error {
	child, above := c[len(c)-1], c[:len(c)-1]
	s := child.Limits.Sharing
	if err := s.validate(); err != nil {
		return err
	}
	bounds := above.Priorities()
	for _, p := range []int{s.Priority.Min, s.Priority.Default, s.Priority.Max} {
		if err := bounds.Check(p); p != 0 && err != nil {
			return err
		}
	}
	if protected, _ := c.Protected(); s.Protected != nil && *s.Protected && !protected {
		return refusal.Denied.Errorf("Permission denied: only a cluster admin can protect namespace %q, whose parent is not protected", child.Name)
	}
	if roots, by := above.MayEvict(find); by != "" && len(within(s.MayEvict, roots, find)) < len(existing(s.MayEvict, find)) {
		return refusal.Invalid.Errorf("the may_evict of namespace %q cannot pass that of %q", child.Name, by)
	}
	if err := c.checkWorkers(siblings); err != nil {
		return err
	}
	for _, g := range s.Guarantees {
		if err := c.checkGuarantee(g, siblings, capacity); err != nil {
			return err
		}
	}
	return nil
}

func (c Chain) checkWorkers(siblings []*Namespace) error {
	child := c[len(c)-1]
	dedicated := child.Limits.Sharing.Scheduler.DedicatedWorkers
	if dedicated == 0 {
		return nil
	}
	for _, sibling := range siblings {
		dedicated += sibling.Limits.Sharing.Scheduler.DedicatedWorkers
	}
	if len(c) == 1 && dedicated > maxWorkers {
		return refusal.Invalid.Errorf("the cluster would have %d dedicated workers, and the limit is %d", dedicated, maxWorkers)
	}
	if parent := c[max(len(c)-2, 0)]; parent != child && dedicated > parent.Limits.Sharing.Scheduler.DedicatedWorkers {
		return refusal.Invalid.Errorf("the children of namespace %q would have %d dedicated workers out of its %d",
			parent.Name, dedicated, parent.Limits.Sharing.Scheduler.DedicatedWorkers)
	}
	return nil
}

func (c Chain) checkGuarantee(g Guarantee, siblings []*Namespace, capacity func(pool string) Amount) error {
	sum := g.Amount
	for _, sibling := range siblings {
		sum = sum.Plus(1, sibling.Guaranteed(g.Pool))
	}
	whole, whose := capacity(g.Pool), "the pool has"
	if len(c) > 1 {
		whole, whose = c[len(c)-2].Guaranteed(g.Pool), "namespace "+c[len(c)-2].Name+" is guaranteed"
	}
	for d := range Dimensions {
		if g.Amount[d] > 0 && sum[d] > whole[d] {
			return refusal.Invalid.Errorf("with its siblings', the guarantee of %s in pool %q would come to %s, and %s %s",
				d, g.Pool, d.Format(sum[d]), whose, d.Format(whole[d]))
		}
		for _, n := range c {
			for _, q := range n.Limits.Sharing.Quotas {
				// A higher band's quota leaves the guarantee to the work below it.
				if q.appliesIn(g.Pool) && q.MinPriority == n.freeBelow(g.Pool) && g.Amount[d] > q.Limit[d] {
					return refusal.Invalid.Errorf("the guarantee of %s %s in pool %q is above the quota of %s, which namespace %q sets",
						d.Format(g.Amount[d]), d, g.Pool, d.Format(q.Limit[d]), n.Name)
				}
			}
		}
	}
	return nil
}
