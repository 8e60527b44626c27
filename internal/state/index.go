package state

import (
	"iter"

	"github.com/tidwall/btree"
)

// degree trades depth against what a write copies: after each Publish, the first
// write below a tree node copies that node.
const degree = 16

// entry keeps the key beside the pointer, so that a search touches no rows.
type entry[K, V any] struct {
	key K
	row *V
}

// ordered hides the B-tree's type. Every package that can reach a generic type
// compiles all its methods again, which for these took minutes of each build.
type ordered[T any] interface {
	GetHint(T, *btree.PathHint) (T, bool)
	SetHint(T, *btree.PathHint) (T, bool)
	DeleteHint(T, *btree.PathHint) (T, bool)
	Ascend(T, func(T) bool)
	Descend(T, func(T) bool)
	Len() int
}

// index is a copy-on-write ordered map.
type index[K, V any] struct {
	tree   ordered[entry[K, V]]
	clone  func() ordered[entry[K, V]] // nil in a copy
	frozen ordered[entry[K, V]]        // the latest copy; nil after a write
	// last is the way to the writer's last key, which is mostly near its next. A copy has many readers, and so none.
	last *btree.PathHint
}

func newIndex[K, V any](less func(a, b entry[K, V]) bool) index[K, V] {
	tree := btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})
	return index[K, V]{tree: tree, clone: func() ordered[entry[K, V]] { return tree.Copy() }, last: new(btree.PathHint)}
}

func (x *index[K, V]) get(key K) *V {
	found, _ := x.tree.GetHint(entry[K, V]{key: key}, x.last)
	return found.row
}

// set stores row under key, or deletes the key if row is nil.
func (x *index[K, V]) set(key K, row *V) {
	x.frozen = nil
	if row == nil {
		x.tree.DeleteHint(entry[K, V]{key: key}, x.last)
	} else {
		x.tree.SetHint(entry[K, V]{key, row}, x.last)
	}
}

// from yields the rows from key on, for as long as within, if not nil, accepts their keys.
func (x *index[K, V]) from(key K, within func(K) bool) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		x.tree.Ascend(entry[K, V]{key: key}, func(e entry[K, V]) bool {
			return (within == nil || within(e.key)) && yield(e.row)
		})
	}
}

// downFrom yields the rows from key back to the first.
func (x *index[K, V]) downFrom(key K) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		x.tree.Descend(entry[K, V]{key: key}, func(e entry[K, V]) bool { return yield(e.row) })
	}
}

func (x *index[K, V]) all() iter.Seq[*V] {
	var first K
	return x.from(first, nil)
}

// freeze returns a copy that later writes do not reach.
func (x *index[K, V]) freeze() index[K, V] {
	if x.frozen == nil {
		x.frozen = x.clone()
	}
	return index[K, V]{tree: x.frozen}
}
