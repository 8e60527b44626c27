package scheduler

import (
	"slices"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// stake is what an allocation counts for: its claim on a seat if it is live, and an entry in the books.
type stake struct {
	live  bool
	entry namespace.Entry
}

func stakeOf(a *model.Allocation) stake { return stake{a != nil && a.Live(), namespace.EntryOf(a)} }

// promise is what a plan in flight says of one allocation.
type promise struct {
	id        model.ID
	seat      *seat
	claim     model.Claim
	planned   stake // which is what the totals count
	committed stake // as snap has it
	evicts    bool
	places    *model.Job // if it is a placement
	wasFreed  bool       // the seat, before the promise
}

func (f *fleet) setAlloc(c state.Change[model.Allocation]) {
	was, now := stakeOf(c.Old), stakeOf(c.New)
	if was == now {
		return
	}
	a := c.Row()
	f.announce(was.entry, now.entry)
	if p := f.inFlight[a.ID]; p != nil {
		p.committed = now
		return
	}
	f.shift(f.seat(a.Node), a.Claim(), was, now)
}

// shift moves the totals from one stake of an allocation to another.
func (f *fleet) shift(s *seat, claim model.Claim, was, now stake) {
	if was.entry != now.entry {
		f.books.Post(was.entry, -1)
		f.books.Post(now.entry, 1)
	}
	switch {
	case was.live == now.live && (!now.live || was.entry == now.entry):
		return
	case was.live == now.live:
		s.freed = true // at its new priority it may be evicted
	case now.live:
		s.usage.Add(claim)
	default:
		s.usage.Remove(claim)
		s.freed = true
	}
	f.touch(s)
}

// promise makes p's plan count until settle.
func (f *fleet) promise(p *promise) *promise {
	f.inFlight[p.id], p.wasFreed = p, p.seat.freed
	f.shift(p.seat, p.claim, p.committed, p.planned)
	return p
}

func (f *fleet) promiseChange(a *model.Allocation, live bool, entry namespace.Entry) *promise {
	return f.promise(&promise{id: a.ID, seat: f.seat(a.Node), claim: a.Claim(), committed: stakeOf(a), planned: stake{live, entry}})
}

// promiseStop gives up an allocation's claim. It returns nil if that has happened
// already, as it may have since the plan's snapshot: no claim is credited twice.
func (f *fleet) promiseStop(id model.ID) *promise {
	a := f.snap.Alloc(id)
	if a == nil || !a.Live() || f.inFlight[id] != nil {
		return nil
	}
	if !a.Next.IsZero() { // its second copy is about to count instead
		return f.promiseChange(a, false, namespace.EntryOf(a))
	}
	return f.promiseChange(a, false, namespace.Entry{})
}

// stays reports whether an allocation is live, and no plan in flight stops it.
func (f *fleet) stays(a *model.Allocation) bool {
	p := f.inFlight[a.ID]
	return a.Live() && (p == nil || p.planned.live)
}

func (f *fleet) settle(promises []*promise) {
	for _, p := range promises {
		delete(f.inFlight, p.id)
		if f.news.settled = true; p.planned != p.committed {
			f.shift(f.seat(p.seat.ID), p.claim, p.planned, p.committed)
			f.announce(p.planned.entry, p.committed.entry)
		}
	}
}

// undo takes back promises that no one else has seen. It is no news, or a job would wake itself for ever.
func (f *fleet) undo(promises []*promise) {
	for _, p := range slices.Backward(promises) {
		delete(f.inFlight, p.id)
		f.shift(p.seat, p.claim, p.planned, p.committed)
		p.seat.freed = p.wasFreed
	}
}
