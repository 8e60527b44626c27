// Package fairq is a queue that tenants take turns at, so that the length of
// one's backlog does not delay another.
package fairq

import (
	"container/list"

	"github.com/tidwall/btree"

	"drover/internal/model"
)

type item[T any] struct {
	priority int
	arrival  uint64
	value    T
}

func before[T any](a, b item[T]) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.arrival < b.arrival
}

type lane[T any] struct {
	tenant model.NamespaceID
	items  *btree.BTreeG[item[T]]
}

// Queue serves tenants in turn, and each one's values by priority, then by
// arrival. The zero Queue is empty. It is not safe for concurrent use.
type Queue[T any] struct {
	lanes    map[model.NamespaceID]*lane[T]
	turns    list.List // of the lanes, none of them empty
	arrivals uint64
	size     int
}

// Len returns how many values wait.
func (q *Queue[T]) Len() int { return q.size }

// Push adds a value.
func (q *Queue[T]) Push(tenant model.NamespaceID, priority int, value T) {
	l := q.lanes[tenant]
	if l == nil {
		if q.lanes == nil {
			q.lanes = map[model.NamespaceID]*lane[T]{}
		}
		l = &lane[T]{tenant, btree.NewBTreeGOptions(before[T], btree.Options{NoLocks: true})}
		q.lanes[tenant] = l
		q.turns.PushBack(l)
	}
	q.arrivals++
	q.size++
	l.items.Set(item[T]{priority, q.arrivals, value})
}

// Pop removes the next value, if there is one.
func (q *Queue[T]) Pop() (value T, ok bool) {
	turn := q.turns.Front()
	if turn == nil {
		return value, false
	}
	l := turn.Value.(*lane[T])
	next, _ := l.items.PopMin()
	q.size--
	if l.items.Len() > 0 {
		q.turns.MoveToBack(turn)
	} else {
		q.turns.Remove(turn)
		delete(q.lanes, l.tenant)
	}
	return next.value, true
}
