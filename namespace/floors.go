package namespace

import (
	"cmp"
	"slices"

	"drover/internal/model"
)

// Floors is the guarantees in one pool, as far as the pool can keep them.
type Floors struct {
	pool     model.PoolID
	capacity Amount
	holders  []*Namespace // parents first
	amounts  map[model.NamespaceID]Amount
}

// NewFloors takes the namespaces that have guarantees. Where siblings' add up to more
// than there is above them, in the pool or in their parent's, all shrink in proportion.
func NewFloors(guarantors []*Namespace, pool model.PoolID, name string, capacity Amount) *Floors {
	f := &Floors{pool: pool, capacity: capacity, amounts: map[model.NamespaceID]Amount{0: capacity}}
	asked := map[model.NamespaceID]Amount{}
	for _, n := range guarantors {
		if g := n.Guaranteed(name); g != (Amount{}) {
			f.holders = append(f.holders, n)
			asked[n.Parent()] = asked[n.Parent()].Plus(1, g)
		}
	}
	slices.SortFunc(f.holders, func(a, b *Namespace) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range f.holders {
		amount, above, all := n.Guaranteed(name), f.amounts[n.Parent()], asked[n.Parent()]
		for d := range amount {
			if all[d] > above[d] {
				amount[d] = int64(float64(amount[d]) * float64(above[d]) / float64(all[d]))
			}
		}
		f.amounts[n.ID] = amount
	}
	delete(f.amounts, 0)
	return f
}

// Of returns a namespace's guarantee.
func (f *Floors) Of(ns model.NamespaceID) Amount { return f.amounts[ns] }

// Capacity returns what the pool has.
func (f *Floors) Capacity() Amount { return f.capacity }

// Use returns what a subtree has in the pool, without free work.
func (f *Floors) Use(books *Books, root model.NamespaceID) Amount {
	return books.Use(root, func(k Kind) bool { return k.Pool == f.pool && !k.Free })
}

// Idle returns the deepest namespace of a path whose guarantee has room for charge, or 0.
func (f *Floors) Idle(books *Books, path []model.NamespaceID, charge Amount) model.NamespaceID {
	for _, id := range slices.Backward(path) {
		if floor, has := f.amounts[id]; has && floor.Covers(f.Use(books, id), charge) {
			return id
		}
	}
	return 0
}

// AdmitsProtected reports whether every guarantee could still be met with charge
// more of protected work, which can never be taken back, in the namespace of a path.
func (f *Floors) AdmitsProtected(books *Books, path []model.NamespaceID, charge Amount) bool {
	before, after := f.spokenFor(books, nil, Amount{}), f.spokenFor(books, path, charge)
	for d := range after {
		if len(f.holders) > 0 && d != int(Allocations) && after[d] > before[d] && after[d] > f.capacity[d] {
			return false
		}
	}
	return true
}

// spokenFor returns the protected work, and what guarantees promise beyond that.
func (f *Floors) spokenFor(books *Books, path []model.NamespaceID, more Amount) Amount {
	promised := map[model.NamespaceID]Amount{} // in each subtree, beyond its protected work
	fixed := func(root model.NamespaceID) Amount {
		use := books.Use(root, func(k Kind) bool { return k.Pool == f.pool && k.Protected })
		if root == 0 || slices.Contains(path, root) {
			use = use.Plus(1, more)
		}
		return use.Plus(1, promised[root])
	}
	for _, n := range slices.Backward(f.holders) {
		beyond := promised[n.ID]
		for d, short := range f.amounts[n.ID].Plus(-1, fixed(n.ID)) {
			beyond[d] += max(short, 0)
		}
		promised[n.Parent()] = promised[n.Parent()].Plus(1, beyond)
	}
	return fixed(0)
}
