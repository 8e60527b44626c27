package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"drover/internal/model"
	"drover/internal/pause"
	"drover/internal/state"
	"drover/nodepool"
)

// hub knows each node's session and when it is next due to be heard.
type hub struct {
	addresses atomic.Pointer[[]string] // of the servers
	specs     packedSpecs
	couriers  *couriers
	outbox    outbox

	mu        sync.Mutex
	snap      *state.Snapshot // as of the last observe
	sessions  map[model.ID]*session
	deadlines map[model.ID]time.Time // of the ready nodes
	arrival   chan struct{}          // if not nil, closed at the next add
}

func newHub(snap *state.Snapshot, servers []string, grace time.Duration) *hub {
	h := &hub{snap: snap, specs: newPackedSpecs(), couriers: newCouriers(), sessions: map[model.ID]*session{}, deadlines: map[model.ID]time.Time{}}
	h.addresses.Store(&servers)
	deadline := time.Now().Add(grace)
	for node := range snap.Nodes(model.ID{}) {
		if node.Status == model.NodeReady {
			h.deadlines[node.ID] = deadline
		}
	}
	return h
}

func (h *hub) servers() []string { return *h.addresses.Load() }

// setServers tells the nodes of a change at once. One that waited for its next
// heartbeat might by then know only of a leader that has died.
func (h *hub) setServers(servers []string) {
	if slices.Equal(*h.addresses.Swap(&servers), servers) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		s.standingChanged()
	}
}

// add makes s its node's session, and returns the snapshot after which it will be
// told of every change. It returns nil if the node is not ready there.
func (h *hub) add(s *session) *state.Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	if node := h.snap.Node(s.node); node == nil || node.Status != model.NodeReady {
		return nil
	}
	if older := h.sessions[s.node]; older != nil {
		older.yieldTo(s)
	}
	h.sessions[s.node] = s
	if h.arrival != nil {
		close(h.arrival)
		h.arrival = nil
	}
	return h.snap
}

func (h *hub) remove(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.node] == s {
		delete(h.sessions, s.node)
	}
}

// awaitSession returns a node's session, or nil if it has none when ctx ends.
func (h *hub) awaitSession(ctx context.Context, node model.ID) *session {
	for {
		h.mu.Lock()
		if h.arrival == nil {
			h.arrival = make(chan struct{})
		}
		s, arrival := h.sessions[node], h.arrival
		h.mu.Unlock()
		if s != nil {
			return s
		}
		select {
		case <-arrival:
		case <-ctx.Done():
			return nil
		}
	}
}

func (h *hub) connected() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions)
}

// observe passes a commit on to the nodes. more says that a light one is about to follow.
func (h *hub) observe(commit state.Commit, more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.snap = commit.After
	var due []notice
	for _, entry := range commit.Entries {
		for _, c := range entry.Allocs {
			if !concernsNode(c) {
				continue
			}
			if s := h.sessions[c.Row().Node]; s != nil {
				s.changed(c.Row().ID, c.New)
				if n := (notice{s, c.Row().Job.Namespace}); len(due) == 0 || due[len(due)-1] != n {
					due = append(due, n)
				}
			}
		}
		for _, c := range entry.Nodes {
			if c.New == nil {
				delete(h.deadlines, c.Old.ID)
			}
			// A node that is still there has to register again, or learn that it may not.
			if s := h.sessions[c.Row().ID]; s != nil && (c.New == nil || c.New.Status != model.NodeReady) {
				s.end()
			}
		}
		for _, c := range entry.Credentials {
			if s := h.sessions[c.Row().ID]; s != nil && c.New == nil {
				_ = s.conn.transport.Fail(nodepool.ErrRevoked)
			}
		}
	}
	// Only now, so that a replacement never reaches its node before the stop that made room for it.
	h.outbox.post(h.snap, due, more)
	for _, entry := range commit.Entries {
		h.observeStanding(entry)
	}
}

// observeStanding tells nodes that they have changed pool, or whether they may install the GPU driver.
func (h *hub) observeStanding(entry *state.Changes) {
	for _, c := range entry.Nodes {
		if s := h.sessions[c.Row().ID]; s != nil && c.Old != nil && c.New != nil &&
			(c.Old.Pool != c.New.Pool || c.Old.AwaitsDriverTurn != c.New.AwaitsDriverTurn) {
			s.standingChanged()
		}
	}
	for _, c := range entry.Pools {
		if c.Old == nil || c.New == nil || c.Old.GPUDriver == c.New.GPUDriver {
			continue
		}
		for id, s := range h.sessions {
			if node := h.snap.Node(id); node != nil && node.Pool == c.New.ID {
				s.standingChanged()
			}
		}
	}
}

func (h *hub) expect(node model.ID, deadline time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deadlines[node] = deadline
}

// overdue forgets and returns the nodes that are past their deadline, after
// moving all deadlines on by stalled.
func (h *hub) overdue(now time.Time, stalled time.Duration) (nodes []model.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, deadline := range h.deadlines {
		if deadline = deadline.Add(stalled); deadline.Before(now) {
			nodes = append(nodes, id)
			delete(h.deadlines, id)
		} else if stalled > 0 {
			h.deadlines[id] = deadline
		}
	}
	return nodes
}

// watchHeartbeats marks silent nodes down. Time for which this server itself was
// not running is not held against them.
func (t *term) watchHeartbeats() {
	interval := min(time.Second, t.config.Heartbeat/4)
	for {
		before := time.Now()
		if !pause.For(t.ctx, interval) {
			return
		}
		t.nodes.setServers(t.cluster.Servers())
		var stalled time.Duration
		if slept := time.Since(before); slept > 2*interval {
			stalled = slept + t.config.Heartbeat
		}
		silent := t.nodes.overdue(time.Now(), stalled)
		if len(silent) == 0 {
			continue
		}
		t.log.Warn("nodes missed their heartbeats", "count", len(silent), "first", silent[0])
		t.commits.submit(0, &state.SilenceNodes{IDs: silent}, func(_ uint64, err error) {
			if err != nil {
				for _, id := range silent {
					t.nodes.expect(id, time.Now().Add(t.config.Heartbeat+t.config.HeartbeatGrace))
				}
			}
		})
	}
}
