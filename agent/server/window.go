package server

import (
	"slices"
	"time"

	"drover/internal/fairq"
	"drover/internal/model"
	"drover/namespace"
	"drover/scheduler"
)

// Raft is first come, first served, so only this much is let into it at a time.
// That is enough to fill each fsync, and the rest waits where tenants take turns.
// Raft must buffer windowEntries (see consensus.maxBatch), since they are sent under a lock that applying takes.
const (
	windowEntries = 256
	windowBytes   = 1 << 20
	windowAllocs  = 3072
)

// Applying is first come, first served too. For sharedFor after two tenants have written,
// the window holds fewer allocations, so that a write waits for about one large entry at most.
const sharedFor = 5 * time.Second

// A write this small passes a busy or shared window, if its top-level subtree has no other under way.
const (
	smallBytes  = 16 << 10
	smallAllocs = 32
)

// A batch has its own price in a sync, a snapshot and many wake-ups, which is more than that of so much work.
// So writes that add up to fewer allocations wait for the batch before. Within both bounds a window is
// not busy: the next batch is near, and a write that passed would split it in two.
const (
	batchAllocs = 256
	batchBytes  = 128 << 10
)

// entryOverhead is about what an entry costs, in bytes, beyond its size.
const entryOverhead = 512

// window decides when each write goes into Raft. It uses no timer: a write goes in at once
// when all is idle, and those that arrive during a commit go together after it.
// It is not safe for concurrent use.
type window struct {
	send func(*write)

	entries int // in Raft
	bytes   int
	allocs  int
	batched int // of the entries, those that did not pass

	waiting       fairq.Queue[*write]
	waitingAllocs int

	underWay      map[model.NamespaceID]int // writes waiting or in Raft, by top-level namespace
	lastWriter    model.NamespaceID
	lastWriteAt   time.Time
	sharedUntil   time.Time
	reservedUntil time.Time // a subtree with dedicated workers has written lately
}

func newWindow(send func(*write)) window {
	return window{send: send, underWay: map[model.NamespaceID]int{}}
}

// enter sends a write now or in its turn. An empty chain stands for the cluster.
func (win *window) enter(tenant namespace.Chain, w *write) {
	if len(tenant) > 0 {
		w.top = tenant[0].ID
		win.noteWriter(tenant, w.since)
	}
	win.underWay[w.top]++
	if w.passed = win.passes(w); w.passed {
		win.admit(w)
		return
	}
	win.waitingAllocs += w.allocs
	win.waiting.Push(tenant, 0, float64(entryOverhead+len(w.entry)), w)
	win.fill(w.since)
}

func (win *window) passes(w *write) bool {
	if win.entries >= windowEntries {
		return false
	}
	busy := win.allocs+win.waitingAllocs+w.allocs >= batchAllocs || win.bytes >= batchBytes
	small := win.underWay[w.top] == 1 && len(w.entry) <= smallBytes && w.allocs <= smallAllocs
	shared := w.top != 0 && win.pace(w.since) != scheduler.Alone
	return busy && (small || w.urgent) || shared && small
}

// streaming reports whether one tenant has the window to itself, with several light writes under way.
// One job after another makes two at most: its own, and a report on the last.
func (win *window) streaming(now time.Time) bool {
	return win.entries+win.waiting.Len() > 2 && win.allocs+win.waitingAllocs < batchAllocs && win.pace(now) == scheduler.Alone
}

// leave makes room for others, once Raft is done with a write.
func (win *window) leave(w *write, now time.Time) {
	win.entries--
	win.bytes -= len(w.entry)
	win.allocs -= w.allocs
	win.batched -= model.OneIf(!w.passed)
	if win.underWay[w.top]--; win.underWay[w.top] == 0 {
		delete(win.underWay, w.top)
	}
	win.fill(now)
}

func (win *window) fill(now time.Time) {
	if win.batched > 0 && win.waitingAllocs < batchAllocs {
		return
	}
	ahead := min(windowAllocs, win.pace(now).Ahead)
	for win.entries < windowEntries && win.bytes < windowBytes && win.allocs < ahead {
		w, ok := win.waiting.Pop()
		if !ok {
			return
		}
		win.batched, win.waitingAllocs = win.batched+1, win.waitingAllocs-w.allocs
		win.admit(w)
	}
}

func (win *window) admit(w *write) {
	win.entries++
	win.bytes += len(w.entry)
	win.allocs += w.allocs
	win.send(w)
}

// abandon returns the writes that wait, which are then never sent.
func (win *window) abandon() (unsent []*write) {
	for w, ok := win.waiting.Pop(); ok; w, ok = win.waiting.Pop() {
		unsent = append(unsent, w)
	}
	return unsent
}

func (win *window) noteWriter(tenant namespace.Chain, now time.Time) {
	writer := tenant.Last().ID
	if writer != win.lastWriter && now.Sub(win.lastWriteAt) < sharedFor {
		win.sharedUntil = now.Add(sharedFor)
	}
	if slices.ContainsFunc(tenant, func(ns *namespace.Namespace) bool { return ns.Limits.Sharing.Scheduler.DedicatedWorkers > 0 }) {
		win.reservedUntil = now.Add(sharedFor)
	}
	win.lastWriter, win.lastWriteAt = writer, now
}

// pace follows from who has written lately.
func (win *window) pace(now time.Time) scheduler.Pace {
	switch {
	case now.After(win.sharedUntil):
		return scheduler.Alone
	case now.After(win.reservedUntil):
		return scheduler.Crowded
	}
	return scheduler.Reserved
}
