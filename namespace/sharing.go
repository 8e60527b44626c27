package namespace

import (
	"cmp"
	"fmt"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

// The priorities that a job may have, and has if no one says.
const (
	MinPriority   = 1
	usualPriority = 50
	MaxPriority   = 100
)

// Limits on what a Sharing holds.
const (
	maxBlocks  = 64
	maxWeight  = 1000
	maxWorkers = 256
	maxAmount  = 1 << 50
)

// Sharing is the limits that decide a subtree's part of the fleet and of the servers' time.
type Sharing struct {
	Priority Priority

	// Protected work is never evicted. Unset inherits.
	Protected *bool
	// ProtectedFromTop means that a cluster admin set Protected, so it does not rest on the parent's.
	ProtectedFromTop bool
	// With LimitsEviction, its jobs preempt only in the subtrees of MayEvict.
	LimitsEviction bool
	MayEvict       []model.NamespaceID

	Scheduler  Scheduler
	Quotas     []Quota
	Guarantees []Guarantee
}

// Priority bounds jobs' priorities. 0 is unset.
type Priority struct{ Min, Default, Max int }

// Scheduler is a subtree's part of the servers' time. 0 is unset.
type Scheduler struct {
	DedicatedWorkers int
	MaxWorkers       int
	Weight           int // among its siblings, for room as well
	WritesPerSecond  int
}

// Quota is a ceiling on a whole subtree.
type Quota struct {
	Pool        string // empty: all pools together
	MinPriority int    // it counts only work at or above
	Limit       Amount
}

func (q Quota) appliesIn(pool string) bool { return q.Pool == "" || q.Pool == pool }

// Describe words one of the quota's limits.
func (q Quota) Describe(d Dimension) string {
	text := fmt.Sprintf("quota of %s %s", d.Format(q.Limit[d]), d)
	if q.Pool != "" {
		text += fmt.Sprintf(" in pool %q", q.Pool)
	}
	if q.MinPriority > MinPriority {
		text += fmt.Sprintf(" at priority %d and above", q.MinPriority)
	}
	return text
}

// Guarantee is a floor for a whole subtree in one pool. 0 in a dimension promises none of it.
type Guarantee struct {
	Pool   string
	Amount Amount
}

// Pools returns the pools that its quotas and guarantees name.
func (s Sharing) Pools() (names []string) {
	for _, q := range s.Quotas {
		names = append(names, q.Pool)
	}
	for _, g := range s.Guarantees {
		names = append(names, g.Pool)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Replacing returns s without what it says of a pool that another has replaced.
// A quota that has no like in the other pool goes there, so that no limit is lost.
func (s Sharing) Replacing(old, next string) Sharing {
	var quotas []Quota
	for _, q := range s.Quotas {
		if q.Pool == old && s.hasQuota(next, q.MinPriority) {
			continue
		} else if q.Pool == old {
			q.Pool = next
		}
		quotas = append(quotas, q)
	}
	s.Quotas, s.Guarantees = quotas, slices.DeleteFunc(slices.Clone(s.Guarantees), func(g Guarantee) bool { return g.Pool == old })
	return s
}

func (s Sharing) hasQuota(pool string, minPriority int) bool {
	return slices.ContainsFunc(s.Quotas, func(q Quota) bool { return q.Pool == pool && q.MinPriority == minPriority })
}

// Unmatched returns a quota or guarantee in one pool that has no like in another, in words, or "".
func (s Sharing) Unmatched(old, next string) string {
	for _, q := range s.Quotas {
		if q.Pool == old && !s.hasQuota(next, q.MinPriority) {
			return fmt.Sprintf("a quota with min_priority %d", q.MinPriority)
		}
	}
	in := func(pool string) bool {
		return slices.ContainsFunc(s.Guarantees, func(g Guarantee) bool { return g.Pool == pool })
	}
	if in(old) && !in(next) {
		return "a guarantee"
	}
	return ""
}

// Equal reports whether two namespaces' files would say the same.
func (s Sharing) Equal(o Sharing) bool {
	sameProtected := s.Protected == o.Protected || s.Protected != nil && o.Protected != nil && *s.Protected == *o.Protected
	return s.Priority == o.Priority && sameProtected && s.LimitsEviction == o.LimitsEviction && slices.Equal(s.MayEvict, o.MayEvict) &&
		s.Scheduler == o.Scheduler && slices.Equal(s.Quotas, o.Quotas) && slices.Equal(s.Guarantees, o.Guarantees)
}

func (s Sharing) validate() error {
	p, w := s.Priority, s.Scheduler
	lowest, highest := cmp.Or(p.Min, MinPriority), cmp.Or(p.Max, MaxPriority)
	switch {
	case lowest < MinPriority || highest > MaxPriority || lowest > highest || p.Default != 0 && (p.Default < lowest || p.Default > highest):
		return refusal.Invalid.Errorf("priority needs %d <= min <= default <= max <= %d", MinPriority, MaxPriority)
	case min(w.DedicatedWorkers, w.MaxWorkers, w.Weight, w.WritesPerSecond) < 0:
		return refusal.Invalid.Errorf("the numbers in a scheduler block cannot be negative")
	case w.Weight > maxWeight || max(w.DedicatedWorkers, w.MaxWorkers) > maxWorkers:
		return refusal.Invalid.Errorf("a scheduler block has a weight of at most %d, and at most %d workers", maxWeight, maxWorkers)
	case w.MaxWorkers > 0 && w.DedicatedWorkers > w.MaxWorkers:
		return refusal.Invalid.Errorf("dedicated_workers cannot pass max_workers")
	case max(len(s.Quotas), len(s.Guarantees), len(s.MayEvict)) > maxBlocks:
		return refusal.Invalid.Errorf("a namespace has at most %d each of quotas, guarantees and subtrees in may_evict", maxBlocks)
	}
	for i, q := range s.Quotas {
		if err := q.validate(s.Quotas[:i]); err != nil {
			return err
		}
	}
	for i, g := range s.Guarantees {
		if err := g.validate(s.Guarantees[:i]); err != nil {
			return err
		}
	}
	return nil
}

func (q Quota) validate(earlier []Quota) error {
	switch {
	case q.Pool == allPools:
		return refusal.Invalid.Errorf("a quota counts by the pool of the node, and no node is in %q: leave pool out to count every pool", allPools)
	case q.MinPriority < 0 || q.MinPriority > MaxPriority:
		return refusal.Invalid.Errorf("the min_priority of a quota is at most %d, and not negative", MaxPriority)
	case slices.ContainsFunc(q.Limit[:], func(n int64) bool { return n < 0 || n > maxAmount && n != Unlimited }):
		return refusal.Invalid.Errorf("an amount in a quota is negative or too large: leave it out for no limit")
	case slices.ContainsFunc(earlier, func(o Quota) bool { return o.Pool == q.Pool && o.MinPriority == q.MinPriority }):
		return refusal.Invalid.Errorf("two quotas have the same pool and min_priority")
	}
	return nil
}

func (g Guarantee) validate(earlier []Guarantee) error {
	switch {
	case g.Pool == "" || g.Pool == allPools:
		return refusal.Invalid.Errorf("a guarantee names the one pool that it is in")
	case g.Amount == Amount{} || g.Amount[Allocations] != 0 || slices.Min(g.Amount[:]) < 0 || slices.Max(g.Amount[:]) > maxAmount:
		return refusal.Invalid.Errorf("the guarantee in pool %.128q needs an amount above 0 of cpu, memory or gpus", g.Pool)
	case slices.ContainsFunc(earlier, func(o Guarantee) bool { return o.Pool == g.Pool }):
		return refusal.Invalid.Errorf("there are two guarantees in pool %.128q", g.Pool)
	}
	return nil
}
