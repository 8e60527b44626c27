package state

import (
	"encoding/binary"
	"sync/atomic"
)

// memoSlots is a few times the rows that a busy cluster's requests use at once.
const memoSlots = 2048

type memo[V any] [memoSlots]atomic.Pointer[V]

// memoised is an index with random keys that every request searches. Each frozen
// copy remembers the rows that were last found in it. A copy never changes, so
// nothing that it remembers can be stale.
type memoised[K, V any] struct {
	index[K, V]
	recent *memo[V] // nil in the writer's
	latest *memo[V] // in the writer's: that of the latest copy
}

func (x *memoised[K, V]) freeze() memoised[K, V] {
	if x.frozen == nil {
		x.latest = new(memo[V])
	}
	return memoised[K, V]{index: x.index.freeze(), recent: x.latest}
}

// find is get. random is the bytes of the key, and is reports whether a row has it.
func (x *memoised[K, V]) find(key K, random []byte, is func(*V) bool) *V {
	if x.recent == nil {
		return x.get(key)
	}
	slot := &x.recent[binary.LittleEndian.Uint16(random)%memoSlots]
	row := slot.Load()
	if row == nil || !is(row) {
		if row = x.get(key); row != nil {
			slot.Store(row)
		}
	}
	return row
}
