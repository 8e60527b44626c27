// Package fairq is a queue that tenants take turns at, so that neither the length
// of one's backlog nor the number of its namespaces delays another.
//
// Turns are shared level by level down the tree of namespaces, by weight and by
// cost. A namespace's own values count as one more child, of weight 1.
package fairq

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"drover/internal/model"
	"drover/namespace"
)

type item[T any] struct {
	priority int
	arrival  uint64
	cost     float64
	value    T
}

func before[T any](a, b item[T]) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.arrival < b.arrival
}

// branch is a subtree in which something waits or, with items, one namespace's own values.
type branch[T any] struct {
	id     model.NamespaceID
	weight float64
	// spent is what it has had, over its weight. One that was idle starts level
	// with the last to be served, so it neither waits out a backlog nor saves up.
	spent, level float64
	served       uint64 // breaks ties: 0 for one that has not been served
	arrival      uint64

	children map[model.NamespaceID]*branch[T] // 0 is its own values
	turns    []*branch[T]                     // the children, soonest first; mostly one, which a B-tree would allocate anew each time
	items    *btree.BTreeG[item[T]]
	emptied  *branch[T] // the last child to go, which in a short queue is usually the next to come
}

func sooner[T any](a, b *branch[T]) int {
	return cmp.Or(cmp.Compare(a.spent, b.spent), cmp.Compare(a.served, b.served), cmp.Compare(a.arrival, b.arrival))
}

// lineUp gives a child its turn.
func (b *branch[T]) lineUp(c *branch[T]) {
	i, _ := slices.BinarySearchFunc(b.turns, c, sooner)
	b.turns = slices.Insert(b.turns, i, c)
}

// stepOut takes a child's turn away, as it must be before what it has spent changes.
func (b *branch[T]) stepOut(c *branch[T]) {
	i, _ := slices.BinarySearchFunc(b.turns, c, sooner)
	b.turns = slices.Delete(b.turns, i, i+1)
}

// Queue serves each namespace's values by priority, then by arrival. The zero
// Queue is empty. It is not safe for concurrent use.
type Queue[T any] struct {
	root  branch[T]
	clock uint64
	size  int
}

// Len returns how many values wait.
func (q *Queue[T]) Len() int { return q.size }

// Push adds a value for the last namespace of a chain, or with an empty one for the cluster.
func (q *Queue[T]) Push(tenant namespace.Chain, priority int, cost float64, value T) {
	q.clock++
	q.size++
	b := &q.root
	for _, ns := range tenant {
		b = b.child(ns.ID, ns.Weight(), q.clock)
	}
	if b = b.child(0, 1, q.clock); b.items == nil {
		b.items = btree.NewBTreeGOptions(before[T], btree.Options{NoLocks: true})
	}
	b.items.Set(item[T]{priority, q.clock, cost, value})
}

func (b *branch[T]) child(id model.NamespaceID, weight int, arrival uint64) *branch[T] {
	if b.children == nil {
		b.children = map[model.NamespaceID]*branch[T]{}
	}
	c := b.children[id]
	if c == nil {
		if c = b.emptied; c == nil || c.id != id {
			c = &branch[T]{id: id}
		}
		c.spent, c.level, c.served, c.arrival = b.level, 0, 0, arrival
		b.children[id] = c
		b.lineUp(c)
	}
	c.weight = float64(weight)
	return c
}

// Pop removes the next value, if there is one.
func (q *Queue[T]) Pop() (T, bool) { return q.PopWithin(nil, nil) }

// PopWithin is Pop for the subtree at the end of a path. It passes over the subtrees that open, if not nil, refuses.
func (q *Queue[T]) PopWithin(path []model.NamespaceID, open func(model.NamespaceID) bool) (T, bool) {
	q.clock++
	next, ok := q.root.pop(path, open, q.clock)
	if ok {
		q.size--
	}
	return next.value, ok
}

func (b *branch[T]) pop(path []model.NamespaceID, open func(model.NamespaceID) bool, now uint64) (next item[T], ok bool) {
	if b.items != nil {
		return b.items.PopMin()
	}
	var from *branch[T]
	turns, led := b.turns, len(path) > 0
	if led {
		turns, path = []*branch[T]{b.children[path[0]]}, path[1:]
	}
	for _, from = range turns {
		if from != nil && (from.id == 0 || open == nil || open(from.id)) {
			if next, ok = from.pop(path, open, now); ok {
				break
			}
		}
	}
	if !ok {
		return next, false
	}
	b.stepOut(from)
	if !led { // what is served by itself takes no turn from its siblings
		b.level = max(b.level, from.spent)
		from.spent, from.served = b.level+next.cost/from.weight, now
	}
	if len(from.children) > 0 || from.items != nil && from.items.Len() > 0 {
		b.lineUp(from)
	} else {
		delete(b.children, from.id)
		b.emptied = from
	}
	return next, true
}

// Charge adds to the cost of a value that was popped for the namespace of a path, below its first so many levels.
func (q *Queue[T]) Charge(path []model.NamespaceID, levels int, cost float64) {
	b := &q.root
	for level, id := range append(slices.Clip(path), 0) {
		c := b.children[id]
		if c == nil {
			return
		}
		if level >= levels {
			b.stepOut(c)
			c.spent += cost / c.weight
			b.lineUp(c)
		}
		b = c
	}
}
