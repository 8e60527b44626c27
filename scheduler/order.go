package scheduler

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// order compares waiting work: by tier, then by weighted dominant share at the level
// of the tree where two paths part, then by priority, then by age. It remembers
// shares, so it is good only until the totals next change.
type order struct {
	f      *fleet
	shares map[branch]float64
}

// branch is a subtree or, with own, a namespace's own jobs, which count as one more child.
type branch struct {
	ns       model.NamespaceID
	own      bool
	pool     model.PoolID
	withFree bool
}

func (f *fleet) newOrder() order { return order{f, map[branch]float64{}} }

func (o order) compare(a, b footing) int {
	if a.tier() != b.tier() {
		return cmp.Compare(a.tier(), b.tier())
	}
	if a.job.Namespace != b.job.Namespace {
		level := commonDepth(a.path(), b.path())
		if c := cmp.Compare(o.share(a, level), o.share(b, level)); c != 0 {
			return c
		}
	}
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.job.CreateIndex, b.job.CreateIndex))
}

func commonDepth(a, b []model.NamespaceID) (depth int) {
	for depth < min(len(a), len(b)) && a[depth] == b[depth] {
		depth++
	}
	return depth
}

// share counts free work only against other free work, since it takes nothing from the rest.
func (o order) share(at footing, level int) float64 {
	b, use, weight := branch{at.job.Namespace, true, at.Pool, at.Free}, o.f.books.OwnUse, 1
	if level < len(at.chain) {
		b.ns, b.own, use, weight = at.chain[level].ID, false, o.f.books.Use, at.chain[level].Weight()
	}
	share, known := o.shares[b]
	if !known {
		used := use(b.ns, func(k namespace.Kind) bool { return k.Pool == b.pool && (b.withFree || !k.Free) })
		if h := o.f.holds[b.pool]; h != nil && (h.first().job.Namespace == b.ns || !b.own && slices.Contains(h.first().path(), b.ns)) {
			used = used.Plus(1, h.amount())
		}
		share = used.Dominant(o.f.capacity[b.pool]) / float64(weight)
		o.shares[b] = share
	}
	return share
}

// next returns the index of the one that goes next: the first in order, unless another
// would at once evict it.
func (o order) next(all []footing) int {
	best := o.first(all, func(footing) bool { return true })
	for range namespace.MaxPriority / preemptionGap { // enough for the longest chain
		evictor := o.first(all, func(at footing) bool { return at.Pool == all[best].Pool && at.wouldEvict(all[best]) })
		if evictor < 0 {
			break
		}
		best = evictor
	}
	return best
}

// first returns the index of the first in order that keep accepts, or -1.
func (o order) first(all []footing, keep func(footing) bool) int {
	best := -1
	for i, at := range all {
		if keep(at) && (best < 0 || o.compare(at, all[best]) < 0) {
			best = i
		}
	}
	return best
}
