package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/scheduler"
)

// committer feeds commands to Raft through a window.
// Each command is an entry of its own, so that an index names one write.
type committer struct {
	raft    *raft.Raft
	fsm     *fsm
	latency prometheus.Observer
	sent    chan *write // in the order of the log

	mu     sync.Mutex
	window window
	closed bool
}

type write struct {
	entry  []byte
	twin   state.Command
	top    model.NamespaceID // 0 for the cluster's own
	allocs int
	urgent bool // it passes a busy window whatever its size
	passed bool
	since  time.Time
	future raft.ApplyFuture
	done   func(index uint64, err error)
}

func newCommitter(r *raft.Raft, f *fsm, latency prometheus.Observer) *committer {
	c := &committer{raft: r, fsm: f, latency: latency, sent: make(chan *write, windowEntries)}
	c.window = newWindow(c.send)
	return c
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
	_, w.urgent = command.(*state.ReportAllocs)
	if len(w.entry) > state.MaxEntry {
		done(0, refusal.Invalid.Errorf("this write takes %d bytes, and the limit is %d", len(w.entry), state.MaxEntry))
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
		c.window.enter(snap.Chain(snap.Namespace(tenant)), w)
	}
	c.mu.Unlock()
	if closed {
		done(0, ErrNotLeader)
	}
}

func (c *committer) pace() scheduler.Pace {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.window.pace(time.Now())
}

func (c *committer) streaming() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.window.streaming(time.Now())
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

func (c *committer) send(w *write) {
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
		now := time.Now()
		c.mu.Lock()
		c.window.leave(w, now)
		c.mu.Unlock()

		switch {
		case err == nil:
			c.latency.Observe(now.Sub(w.since).Seconds())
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
	unsent := c.window.abandon()
	close(c.sent)
	c.mu.Unlock()
	for _, w := range unsent {
		w.done(0, ErrNotLeader)
	}
}
