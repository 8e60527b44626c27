package namespace

import (
	"fmt"
	"maps"
	"slices"

	"drover/internal/model"
)

// World is what Books need to know of a cluster.
type World interface {
	Namespace(model.NamespaceID) *Namespace
	Chain(*Namespace) Chain
	// PoolTerms returns a pool's name, and the priority below which work there is discounted, or 0.
	PoolTerms(model.PoolID) (name string, discountBelow int)
}

// Work is what an allocation is, as far as sharing goes.
type Work struct {
	Namespace model.NamespaceID
	Pool      model.PoolID // its node's
	Priority  int          // as submitted
}

// WorkOf returns what an allocation is.
func WorkOf(a *model.Allocation) Work { return Work{a.Job.Namespace, a.Pool, a.Job.Priority} }

// Entry is what one allocation counts for. The zero Entry is nothing.
type Entry struct {
	Work
	Charge Amount
}

// NewEntry returns what an allocation would count for in a pool. hardware may be nil.
func NewEntry(job *model.Job, group *model.Group, pool model.PoolID, hardware *model.Hardware) Entry {
	return Entry{Work{job.Namespace, pool, job.Priority}, Charge(group, hardware)}
}

// EntryOf returns what an allocation, which may be nil, counts for now.
func EntryOf(a *model.Allocation) Entry {
	if a == nil || a.Shadow || !a.Live() {
		return Entry{}
	}
	return NewEntry(a.Job, a.Group, a.Pool, a.Hardware)
}

// Covers reports whether o is the same work as e and no more of it, so that e can count for both.
func (e Entry) Covers(o Entry) bool {
	for d := range e.Charge {
		if o.Charge[d] > e.Charge[d] {
			return false
		}
	}
	return e.Work == o.Work
}

// Kind is how some Work stands under today's limits.
type Kind struct {
	Pool      model.PoolID
	PoolName  string
	Priority  int  // clamped
	Free      bool // or discounted
	Protected bool
}

// KindOf returns how w stands in a world.
func KindOf(world World, w Work) Kind {
	chain := world.Chain(world.Namespace(w.Namespace))
	k := Kind{Pool: w.Pool, Priority: chain.Priorities().Clamp(w.Priority)}
	var freeBelow int
	k.PoolName, freeBelow = world.PoolTerms(w.Pool)
	for _, n := range chain {
		freeBelow = max(freeBelow, n.freeBelow(k.PoolName))
	}
	if k.Free = k.Priority < freeBelow; !k.Free {
		k.Protected, _ = chain.Protected()
	}
	return k
}

// Books is the running totals of what each subtree uses. The state keeps one of
// what is committed, and the scheduler one that includes plans in flight.
type Books struct {
	world    World
	postings map[Work]*posting
	subtrees map[model.NamespaceID]account // 0 is the whole cluster
	own      map[model.NamespaceID]account
}

// account has few sums: one for each pool and priority in use.
type account map[Kind]*Amount

// posting is the total of some Work, and the sums that it counts in.
type posting struct {
	total Amount
	kind  Kind
	sums  []*Amount
}

// NewBooks returns empty books.
func NewBooks(world World) *Books {
	return &Books{world, map[Work]*posting{}, map[model.NamespaceID]account{}, map[model.NamespaceID]account{}}
}

// Reopen sorts the totals afresh, after limits, pools or the tree have changed.
func (b *Books) Reopen() {
	old := b.postings
	*b = *NewBooks(b.world)
	for w, p := range old {
		b.Post(Entry{w, p.total}, 1)
	}
}

// Reopens reports whether a change to a namespace calls for Reopen. Either may be nil.
func Reopens(was, now *Namespace) bool {
	return was != nil && (now == nil || was.Name != now.Name || !was.Limits.Sharing.Equal(now.Limits.Sharing) ||
		was.Limits.Sharing.ProtectedFromTop != now.Limits.Sharing.ProtectedFromTop)
}

func (b *Books) posting(w Work) *posting {
	p := b.postings[w]
	if p != nil {
		return p
	}
	p = &posting{kind: KindOf(b.world, w)}
	enter := func(in map[model.NamespaceID]account, id model.NamespaceID) {
		if in[id] == nil {
			in[id] = account{}
		}
		if in[id][p.kind] == nil {
			in[id][p.kind] = new(Amount)
		}
		p.sums = append(p.sums, in[id][p.kind])
	}
	enter(b.own, w.Namespace)
	enter(b.subtrees, 0)
	for _, n := range b.world.Chain(b.world.Namespace(w.Namespace)) {
		enter(b.subtrees, n.ID)
	}
	b.postings[w] = p
	return p
}

// Post counts n times an entry in.
func (b *Books) Post(e Entry, n int64) {
	if e.Charge == (Amount{}) {
		return
	}
	p := b.posting(e.Work)
	p.total = p.total.Plus(n, e.Charge)
	for _, sum := range p.sums {
		*sum = sum.Plus(n, e.Charge)
	}
}

// Kind returns how w stands.
func (b *Books) Kind(w Work) Kind { return b.posting(w).kind }

func (a account) sum(counts func(Kind) bool) (sum Amount) {
	for kind, amount := range a {
		if counts(kind) {
			sum = sum.Plus(1, *amount)
		}
	}
	return sum
}

// Use returns how much of some kinds of work a subtree has. Root 0 is the whole cluster.
func (b *Books) Use(root model.NamespaceID, counts func(Kind) bool) Amount {
	return b.subtrees[root].sum(counts)
}

// OwnUse is Use without the namespaces below.
func (b *Books) OwnUse(ns model.NamespaceID, counts func(Kind) bool) Amount {
	return b.own[ns].sum(counts)
}

func (q Quota) counts(k Kind) bool { return q.appliesIn(k.PoolName) && k.Priority >= q.MinPriority }

// QuotaUse returns how much a quota of a namespace counts.
func (b *Books) QuotaUse(ns model.NamespaceID, q Quota) Amount { return b.Use(ns, q.counts) }

// Excess is a quota that some work would pass.
type Excess struct {
	SetBy     *Namespace
	Quota     Quota
	Dimension Dimension
}

func (e *Excess) String() string {
	return fmt.Sprintf("namespace %q has a %s", e.SetBy.Name, e.Quota.Describe(e.Dimension))
}

// Excess returns a quota of chain, which is that of e's namespace, that has no room
// for e, or nil. If its charge is already in the books as other work, that is was.
func (b *Books) Excess(chain Chain, e Entry, was *Work) *Excess {
	for _, n := range chain {
		for _, q := range n.Limits.Sharing.Quotas {
			if !q.counts(b.Kind(e.Work)) || was != nil && q.counts(b.Kind(*was)) {
				continue
			}
			used := b.QuotaUse(n.ID, q)
			for d := range Dimensions {
				if e.Charge[d] > 0 && used[d]+e.Charge[d] > q.Limit[d] {
					return &Excess{n, q, d}
				}
			}
		}
	}
	return nil
}

// Equal reports whether two books have the same totals for every subtree.
func (b *Books) Equal(o *Books) bool {
	holds := func(b, o *Books) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(b.subtrees)), func(id model.NamespaceID) bool {
			for kind, amount := range b.subtrees[id] {
				if *amount != o.Use(id, func(k Kind) bool { return k == kind }) {
					return true
				}
			}
			return false
		})
	}
	return holds(b, o) && holds(o, b)
}
