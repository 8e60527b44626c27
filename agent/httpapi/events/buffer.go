// Package events keeps a server's latest changes and tells them as the events of
// Nomad's event stream.
//
// The buffer holds pointers to immutable rows and knows nothing of its readers,
// so publishing costs the same however many there are and however slowly they read.
package events

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"drover/internal/state"
)

const (
	// defaultSize is how many log entries a Buffer keeps unless told otherwise.
	defaultSize = 1024
	maxRows     = 50_000
)

// ErrRestored ends the readers of a state that has been replaced whole.
var ErrRestored = errors.New("the server's state was replaced by a snapshot: stream again without an index, and read the state afresh")

// Buffer is the changes of the latest log entries.
type Buffer struct {
	size int

	mu       sync.Mutex
	entries  []*state.Changes
	rows     int
	floor    uint64 // every change above this index is in entries
	latest   *state.Snapshot
	restores int
	changed  chan struct{} // nil while no one waits
}

// NewBuffer returns a Buffer of size log entries, or with 0 of defaultSize.
func NewBuffer(size int) *Buffer { return &Buffer{size: cmp.Or(size, defaultSize)} }

// Publish takes the next commit. It is the server's OnCommit.
func (b *Buffer) Publish(commit state.Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if commit.Restored {
		b.entries, b.rows = nil, 0
		b.floor = max(commit.Before.Index, commit.After.Index)
		b.restores++
	}
	older := len(b.entries)
	for _, entry := range commit.Entries {
		if rows := rowsOf(entry); rows > 0 {
			b.entries, b.rows = append(b.entries, entry), b.rows+rows
		}
	}
	// This commit stays whole, or a large one would drop even the readers that keep up.
	for ; older > 0 && (len(b.entries) > b.size || b.rows > maxRows); older-- {
		b.floor, b.rows = b.entries[0].Index, b.rows-rowsOf(b.entries[0])
		b.entries[0], b.entries = nil, b.entries[1:]
	}
	b.latest = commit.After
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// rowsOf counts every kind of row that Events tells of, since an entry with none is not kept.
func rowsOf(c *state.Changes) int {
	return len(c.Namespaces) + len(c.Pools) + len(c.Nodes) + len(c.Jobs) + len(c.Allocs) + len(c.Evals) + len(c.Deployments) + len(c.Usage) + len(c.Operations)
}

// Reader is a place in a Buffer, for one goroutine.
type Reader struct {
	buffer   *Buffer
	next     uint64
	restores int
}

// From returns a Reader that starts at index, or with 0 at the oldest change kept.
func (b *Buffer) From(index uint64) *Reader {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &Reader{buffer: b, next: index, restores: b.restores}
}

// Batch is consecutive changes, and the state after the last.
type Batch struct {
	Entries []*state.Changes
	State   *state.Snapshot
	// More is closed once there may be another Batch.
	More <-chan struct{}
}

// Read returns what is new, which may be nothing. It fails rather than skip a change.
func (r *Reader) Read() (Batch, error) {
	b := r.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	r.next = cmp.Or(r.next, b.floor+1)
	switch {
	case r.restores != b.restores:
		return Batch{}, ErrRestored
	case r.next <= b.floor:
		return Batch{}, fmt.Errorf("index %d has left the event buffer, which starts at %d: stream again without an index, and read the state afresh", r.next, b.floor+1)
	}
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	first, _ := slices.BinarySearchFunc(b.entries, r.next, func(c *state.Changes, index uint64) int { return cmp.Compare(c.Index, index) })
	entries := slices.Clone(b.entries[first:])
	if len(entries) > 0 {
		r.next = entries[len(entries)-1].Index + 1
	}
	return Batch{entries, b.latest, b.changed}, nil
}
