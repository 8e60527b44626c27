package scheduler

import (
	"cmp"
	"math"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// search is the placing of one group's requests.
type search struct {
	*groupPass
	f    *fleet
	c    *claimant
	rank *ranking
	hunt *hunt // nil until there is no free room

	bar     string // what last kept a request from a seat with room
	gaveWay bool
}

// ruledOut reports whether a per-node request failed because the job should not
// be on that node at all, which is no shortfall.
func (s *search) ruledOut(r *request) bool {
	at := s.f.seats[r.node]
	return !r.node.IsZero() && (at == nil || at.class == nil || !s.c.rules.mayUse(at.host) || !r.swaps() && s.rank.limits.objection(at.host) != "")
}

// original returns the allocation that runs on beside what a request asks for, or nil.
func (s *search) original(r *request) *model.Allocation {
	if r.previous == nil || r.swaps() {
		return nil
	}
	if a := s.f.snap.Original(r.previous.ID); a != nil && s.f.stays(a) {
		return a
	}
	return nil
}

// grant places one request, if it can. An allocation that is being updated stops
// only if its replacement has a place, and that may be its own.
func (s *search) grant(r *request) bool {
	promised := len(s.promises)
	var credit *promise
	if r.swaps() {
		if credit = s.f.promiseStop(r.previous.ID); credit != nil {
			s.keep(credit)
			s.c.vacated = credit.seat
			s.rank.count(credit.seat, -1)
			s.hunt.forget(credit.seat)
		}
	}
	at := s.settleOn(r)
	if s.c.vacated = nil; at == nil {
		s.undo(s.f, promised)
	} else {
		s.rank.count(at, 1)
		s.standing.of(s.name)[at.ID]++
	}
	if credit != nil {
		s.rank.count(credit.seat, model.OneIf(at == nil))
		s.hunt.forget(credit.seat)
		s.standing.of(s.name)[r.previous.Node] -= model.OneIf(at != nil)
	}
	return at != nil
}

// settleOn takes the best seat that has room, or else one where evictions make it.
func (s *search) settleOn(r *request) *seat {
	original := s.f.snap.Cover(s.original(r))
	admitted := func(entry namespace.Entry) bool {
		if original.Covers(entry) {
			return true
		}
		bar := s.c.bar(entry)
		s.bar = cmp.Or(bar, s.bar)
		return bar == ""
	}
	// Most quotas are found full without a look at any node.
	if s.job.Pool != model.AllPools && original == (namespace.Entry{}) && !admitted(s.c.leastIn(s.job.Pool)) {
		return nil
	}
	for at := s.choose(r); at != nil; at = s.choose(r) {
		if hardware := s.c.hardware(at); admitted(s.c.entry(at, hardware)) {
			if s.givesWay(r, at) {
				return nil
			}
			return s.take(r, at, hardware, original)
		}
		s.rank.shun(at)
	}
	if s.gaveWay || s.job.Type.PerNode() && s.f.seats[r.node] == nil {
		return nil
	}
	return s.raid(r, original, admitted)
}

// raid takes the seat where the least important evictions make room.
func (s *search) raid(r *request, original namespace.Entry, admitted func(namespace.Entry) bool) *seat {
	if s.hunt == nil {
		s.hunt = newHunt(s.c)
		s.hunt.evicted = len(s.evictions) > 0
	}
	raid := s.hunt.best(s.f.seats[r.node], func(at *seat) bool {
		return s.rank.limits.objection(at.host) == "" && !s.rank.shunned[at] && admitted(s.c.leastOn(at)) && !s.hunt.inVain(at)
	})
	s.effort, s.hunt.visits = s.effort-s.hunt.visits*effortPerVisit, 0
	if raid == nil || s.givesWay(r, raid.seat) {
		return nil
	}
	by := s.c.footingOn(raid.seat)
	evictions := s.evict(raid, by)
	hardware := s.c.hardware(raid.seat)
	if entry := s.c.entry(raid.seat, hardware); !admitted(entry) || by.overreaches(raid, entry) {
		return nil
	}
	s.take(r, raid.seat, hardware, original)
	for _, e := range evictions {
		e.Why.Alloc = s.placed[len(s.placed)-1].ID
		s.evictions = append(s.evictions, e)
	}
	s.room -= len(evictions)
	return raid.seat
}

// choose returns the best seat with room, or nil.
func (s *search) choose(r *request) *seat {
	usable := func(at *seat) bool {
		return at != nil && s.c.suits(at) && s.rank.fits(at) && s.rank.limits.objection(at.host) == ""
	}
	if s.job.Type.PerNode() {
		if at := s.f.seats[r.node]; usable(at) {
			return at
		}
		return nil
	}
	if s.group.Disk.Sticky && r.previous != nil && usable(s.f.seats[r.previous.Node]) {
		return s.f.seats[r.previous.Node]
	}
	return s.rank.best(r.attempts)
}

// givesWay reports whether a request must leave a seat to work that is ahead of it.
// What replaces running work adds nothing to anyone's share, and does not ask.
func (s *search) givesWay(r *request, at *seat) bool {
	if s.dry || r.swaps() || s.job.Type.PerNode() || s.original(r) != nil {
		return false
	}
	if s.stretch == 0 {
		yes, stretch := s.f.waiting.givesWay(s.c, at)
		if s.gaveWay = yes && !s.hasTurn; s.gaveWay {
			return true
		}
		if s.stretch, s.hasTurn = stretch, false; s.job.Gang {
			s.stretch = math.MaxInt
		}
	}
	s.stretch--
	return false
}

func (s *search) evict(r *raid, by footing) (all []state.Eviction) {
	for _, v := range r.victims {
		for _, a := range v.allocs {
			stop := s.f.promiseStop(a.ID)
			stop.evicts = true
			s.keep(stop)
			s.hunt.forget(stop.seat)
			s.hunt.evicted = true
			all = append(all, state.Eviction{ID: a.ID, Why: model.Eviction{By: s.job.JobKey, Cause: v.cause, Priority: v.kind.Priority, ByPriority: by.Priority}})
		}
	}
	return all
}

func (s *search) take(r *request, at *seat, hardware *model.Hardware, original namespace.Entry) *seat {
	placed := state.Placement{ID: s.newID(), Node: at.ID, Index: r.index, Health: r.health, Attempts: r.attempts, Canary: r.canary, Hardware: hardware}
	placed.Ports, _ = at.choosePorts(s.group.Ports, s.rng)
	if r.granted = true; placed.Health == model.HealthAwaited {
		s.awaitReadiness(s.now)
	}
	if r.previous != nil {
		placed.Previous = &r.previous.ID
	}
	s.placed = append(s.placed, placed)
	entry := s.c.entry(at, hardware)
	if original.Covers(entry) {
		entry = namespace.Entry{}
	}
	s.keep(s.f.promise(&promise{id: placed.ID, seat: at, claim: s.group.Claim(placed.Ports, hardware), planned: stake{true, entry}, places: s.job}))
	s.hunt.forget(at)
	if s.inGang != nil && !r.swaps() {
		s.inGang.missing--
	}
	return at
}
