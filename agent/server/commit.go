package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/fairq"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
	"drover/scheduler"
)

// Raft is first come, first served, so only this much is let into it at a time.
// That is enough to fill each fsync, and the rest waits where tenants take turns.
const (
	windowEntries = 256
	windowBytes   = 1 << 20
	windowAllocs  = 3072
)

// Applying is first come, first served too. For sharedFor after two tenants have written,
// the window holds fewer allocations, so that a write waits for about one large entry at most.
const sharedFor = 5 * time.Second

// A write this small passes a full window, if its top-level subtree has no other under way.
const (
	smallBytes  = 16 << 10
	smallAllocs = 32
)

// Other writes that cost less than this together, in allocations, wait for the last batch that went through
// the window. A batch has its own price in a sync, a snapshot and many wake-ups, which is more than theirs.
const batchAllocs = 256

// entryOverhead is about what an entry costs, in bytes, beyond its size.
const entryOverhead = 512

// maxEntry is far above any real command, and far below what the log could write but not read back.
const maxEntry = 16 << 20

// committer feeds commands to Raft. It uses no timer: a command goes in at once
// when all is idle, and those that arrive during a commit go together after it.
// Each command is an entry of its own, so that an index names one write.
type committer struct {
	raft    *raft.Raft
	fsm     *fsm
	latency prometheus.Observer
	sent    chan *write // in the order of the log

	mu      sync.Mutex
	waiting fairq.Queue[*write]
	entries int // in Raft
	bytes   int
	allocs  int
	closed  bool

	batched       int // entries in Raft that went through the window
	waitingAllocs int

	underWay      map[model.NamespaceID]int // writes waiting or in Raft, by top-level namespace
	lastWriter    model.NamespaceID
	lastWriteAt   time.Time
	sharedUntil   time.Time
	reservedUntil time.Time // a subtree with dedicated workers has written lately
}

type write struct {
	entry  []byte
	twin   state.Command
	top    model.NamespaceID // 0 for the cluster's own
	allocs int
	passes bool // it need not wait for the window
	since  time.Time
	future raft.ApplyFuture
	done   func(index uint64, err error)
}

func newCommitter(r *raft.Raft, f *fsm, latency prometheus.Observer) *committer {
	return &committer{raft: r, fsm: f, latency: latency, sent: make(chan *write, windowEntries), underWay: map[model.NamespaceID]int{}}
}

// allocsIn returns how many allocations a command writes, of the kinds that write many.
func allocsIn(command state.Command) (n int) {
	switch command := command.(type) {
	case *state.Plan:
		n = len(command.Edits) + len(command.Evictions)
		for i := range command.Groups {
			n += len(command.Groups[i].Place)
		}
	case *state.ReportAllocs:
		for _, report := range command.Reports {
			n += len(report.Updates)
		}
	}
	return n
}

// submit calls done once, when the command's fate is known. done must not block,
// and nothing in the command may be changed afterwards.
func (c *committer) submit(tenant model.NamespaceID, command state.Command, done func(index uint64, err error)) {
	w := &write{entry: state.Encode(command), twin: state.Twin(command), allocs: scheduler.EntryAllocs + allocsIn(command), since: time.Now(), done: done}
	// Reports would fall ever further behind plans, and only one is under way at a time.
	_, w.passes = command.(*state.ReportAllocs)
	if len(w.entry) > maxEntry {
		done(0, refusal.Invalid.Errorf("this write takes %d bytes, and the limit is %d", len(w.entry), maxEntry))
		return
	}
	snap := c.fsm.store.Snapshot()
	if err := snap.CheckJobBytes(command); err != nil {
		done(0, err)
		return
	}
	c.mu.Lock()
	closed := c.closed
	if !closed {
		c.enqueue(snap.Chain(snap.Namespace(tenant)), w)
	}
	c.mu.Unlock()
	if closed {
		done(0, ErrNotLeader)
	}
}

func (c *committer) enqueue(tenant namespace.Chain, w *write) {
	if len(tenant) > 0 {
		w.top = tenant[0].ID
		writer := tenant.Last().ID
		if writer != c.lastWriter && w.since.Sub(c.lastWriteAt) < sharedFor {
			c.sharedUntil = w.since.Add(sharedFor)
		}
		if slices.ContainsFunc(tenant, func(ns *namespace.Namespace) bool { return ns.Limits.Sharing.Scheduler.DedicatedWorkers > 0 }) {
			c.reservedUntil = w.since.Add(sharedFor)
		}
		c.lastWriter, c.lastWriteAt = writer, w.since
	}
	c.underWay[w.top]++
	small := c.underWay[w.top] == 1 && len(w.entry) <= smallBytes && w.allocs <= smallAllocs
	if w.passes = (small || w.passes) && c.entries < windowEntries; w.passes {
		c.send(w)
		return
	}
	c.waitingAllocs += w.allocs
	c.waiting.Push(tenant, 0, float64(entryOverhead+len(w.entry)), w)
	c.fillWindow()
}

// pace follows from who has written lately.
func (c *committer) pace() scheduler.Pace {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.paceAt(time.Now())
}

func (c *committer) paceAt(now time.Time) scheduler.Pace {
	switch {
	case now.After(c.sharedUntil):
		return scheduler.Alone
	case now.After(c.reservedUntil):
		return scheduler.Crowded
	}
	return scheduler.Reserved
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
	if c.waiting.Len() == 0 || c.batched > 0 && c.waitingAllocs < batchAllocs {
		return
	}
	ahead := min(windowAllocs, c.paceAt(time.Now()).Ahead)
	for c.entries < windowEntries && c.bytes < windowBytes && c.allocs < ahead {
		w, ok := c.waiting.Pop()
		if !ok {
			return
		}
		c.batched, c.waitingAllocs = c.batched+1, c.waitingAllocs-w.allocs
		c.send(w)
	}
}

func (c *committer) send(w *write) {
	c.entries++
	c.bytes += len(w.entry)
	c.allocs += w.allocs
	state.Stamp(w.entry, model.Now())
	c.fsm.twins.add(w.entry, w.twin)
	w.future = c.raft.Apply(w.entry, 0)
	c.sent <- w
}

// run answers writes until close, and then those that Raft still has.
func (c *committer) run() {
	for w := range c.sent {
		err := w.future.Error()
		if err != nil {
			c.fsm.twins.take(w.entry) // it may never be applied
		}
		c.mu.Lock()
		c.entries--
		c.bytes -= len(w.entry)
		c.allocs -= w.allocs
		c.batched -= model.OneIf(!w.passes)
		if c.underWay[w.top]--; c.underWay[w.top] == 0 {
			delete(c.underWay, w.top)
		}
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
