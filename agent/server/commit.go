package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/fairq"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

// Raft is first come, first served, so only this much is let into it at a time.
// That is enough to fill each fsync, and the rest waits where tenants take turns.
const (
	windowEntries = 256
	windowBytes   = 128 << 10
)

// entryOverhead is about what an entry costs, in bytes, beyond its size.
const entryOverhead = 512

// maxEntry is far above any real command, and far below what the log could write but not read back.
const maxEntry = 16 << 20

// committer feeds commands to Raft. It uses no timer: a command goes in at once
// when there is room, and Raft syncs together all that arrived during its last sync.
// Each command is an entry of its own, so that an index names one write.
type committer struct {
	raft    *raft.Raft
	store   *state.Store
	latency prometheus.Observer
	sent    chan *write // in the order of the log

	mu      sync.Mutex
	waiting fairq.Queue[*write]
	entries int // in Raft
	bytes   int
	closed  bool
}

type write struct {
	entry  []byte
	since  time.Time
	future raft.ApplyFuture
	done   func(index uint64, err error)
}

func newCommitter(r *raft.Raft, store *state.Store, latency prometheus.Observer) *committer {
	return &committer{raft: r, store: store, latency: latency, sent: make(chan *write, windowEntries)}
}

// submit calls done once, when the command's fate is known. done must not block.
func (c *committer) submit(tenant model.NamespaceID, command state.Command, done func(index uint64, err error)) {
	w := &write{entry: state.Encode(command), since: time.Now(), done: done}
	if len(w.entry) > maxEntry {
		done(0, refusal.Invalid.Errorf("this write takes %d bytes, and the limit is %d", len(w.entry), maxEntry))
		return
	}
	snap := c.store.Snapshot()
	c.mu.Lock()
	closed := c.closed
	if !closed {
		c.waiting.Push(snap.Chain(snap.Namespace(tenant)), 0, float64(entryOverhead+len(w.entry)), w)
		c.fillWindow()
	}
	c.mu.Unlock()
	if closed {
		done(0, ErrNotLeader)
	}
}

func (c *committer) apply(ctx context.Context, tenant model.NamespaceID, command state.Command) (uint64, error) {
	type outcome struct {
		index uint64
		err   error
	}
	answer := make(chan outcome, 1)
	c.submit(tenant, command, func(index uint64, err error) { answer <- outcome{index, err} })
	select {
	case o := <-answer:
		return o.index, o.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (c *committer) fillWindow() {
	for c.entries < windowEntries && c.bytes < windowBytes {
		w, ok := c.waiting.Pop()
		if !ok {
			return
		}
		c.entries++
		c.bytes += len(w.entry)
		state.Stamp(w.entry, model.Now())
		w.future = c.raft.Apply(w.entry, 0)
		c.sent <- w
	}
}

// run answers writes until close, and then those that Raft still has.
func (c *committer) run() {
	for w := range c.sent {
		err := w.future.Error()
		c.mu.Lock()
		c.entries--
		c.bytes -= len(w.entry)
		c.fillWindow()
		c.mu.Unlock()

		switch {
		case err == nil:
			c.latency.Observe(time.Since(w.since).Seconds())
			refused, _ := w.future.Response().(error)
			w.done(w.future.Index(), refused)
		case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
			w.done(0, ErrNotLeader)
		default:
			w.done(0, fmt.Errorf("the write may or may not have been made: %w", err))
		}
	}
}

func (c *committer) close() {
	c.mu.Lock()
	c.closed = true
	var unsent []*write
	for w, ok := c.waiting.Pop(); ok; w, ok = c.waiting.Pop() {
		unsent = append(unsent, w)
	}
	close(c.sent)
	c.mu.Unlock()
	for _, w := range unsent {
		w.done(0, ErrNotLeader)
	}
}
