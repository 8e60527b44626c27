package scheduler

import (
	"cmp"
	"math"
	"slices"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// place finds room for the pass's requests and holds it in the fleet, until the
// caller settles p.promises. It returns what the job must wait for.
func (p *pass) place(f *fleet) (needs []need) {
	for _, e := range p.edits {
		if e.Stop != model.NotStopped || e.Silent == model.AllocLost {
			p.keep(f.promiseStop(e.ID))
		}
	}
	p.hasTurn = f.waiting.turns[p.job.Pool] == p.job.JobKey
	heldBack := p.chargeUpdates(f)
	if p.job.Gang {
		p.placeGang(f)
	} else {
		p.placeGroups(f)
	}
	for _, g := range p.groups {
		for _, r := range g.requests {
			if r.granted && r.ends != model.NotStopped {
				g.change(r.previous).Stop = r.ends
			}
		}
		if g.wants != nil {
			needs = append(needs, *g.wants)
			if !g.wants.gaveWay {
				g.stopFirst(f)
			}
		}
		if held := heldBack[g.group]; held != nil && g.like == nil {
			needs = append(needs, need{claimant: f.newClaimant(g.job, g.group), swaps: true, barred: true})
			g.shortfall = cmp.Or(g.shortfall, g.barredBy(f, held.quota))
			g.shortfall.Missing += held.count
		}
	}
	p.requeueVictims(f.snap)
	return needs
}

func (p *pass) requeueVictims(snap *state.Snapshot) {
	seen := map[model.JobKey]bool{}
	for _, e := range p.evictions {
		if record := snap.RecordOf(snap.Alloc(e.ID).Job); record != nil && !seen[record.Job.JobKey] {
			seen[record.Job.JobKey] = true
			p.requeues = append(p.requeues, state.NewEval(p.newID(), record.Job, model.TriggerPreemption, 0))
		}
	}
}

func (p *pass) placeGroups(f *fleet) {
	for _, g := range p.groups {
		if len(g.requests) > 0 {
			g.place(f)
		}
	}
}

func (p *pass) keep(promised *promise) {
	if promised != nil {
		p.promises = append(p.promises, promised)
	}
}

// undo takes back all but the first so many promises.
func (p *pass) undo(f *fleet, kept int) {
	f.undo(p.promises[kept:])
	p.promises = p.promises[:kept]
}

// heldUpdates is the in-place updates of a group that a quota has no room for.
type heldUpdates struct {
	count int
	quota string
}

// chargeUpdates counts the in-place updates that change priority in their new band, and drops those that do not fit there.
func (p *pass) chargeUpdates(f *fleet) map[*model.Group]*heldUpdates {
	chain := f.snap.Chain(f.snap.Namespace(p.job.Namespace))
	if len(p.edits) == 0 || !chain.HasQuotas() {
		return nil
	}
	held := map[*model.Group]*heldUpdates{}
	p.edits = slices.DeleteFunc(p.edits, func(e *state.Edit) bool {
		a := f.snap.Alloc(e.ID)
		if !e.Adopt || a == nil || !a.Live() || f.inFlight[a.ID] != nil || a.Job.Priority == p.job.Priority {
			return false
		}
		was := namespace.EntryOf(a)
		now := was
		now.Priority = p.job.Priority
		excess := f.books.Excess(chain, now, &was.Work)
		if excess == nil {
			p.keep(f.promiseChange(a, true, now))
			return false
		}
		group := p.job.Group(a.Group.Name)
		held[group] = cmp.Or(held[group], &heldUpdates{quota: excess.String()})
		held[group].count++
		e.Adopt, e.Health = false, a.Health
		return !e.Reconnected
	})
	return held
}

// spent reports whether the rest must wait for another slice. Effort ends a slice
// only once it has placed something, or the next would get no further.
func (p *pass) spent() bool { return p.room <= 0 || p.effort <= 0 && p.progressed }

func (r *request) swaps() bool { return r.ends == model.StopUpdated }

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

func (g *groupPass) place(f *fleet) {
	if g.spent() {
		g.more = true
		return
	}
	s := &search{groupPass: g, f: f, c: f.newClaimant(g.job, g.group)}
	s.rank = newRanking(s.c, g.standing)
	g.effort -= len(s.rank.cells) * effortPerCell
	n := need{claimant: s.c}
	pacedMissing, swapped := 0, false
	full := false // there is no place for a request that brings neither room nor quota of its own
	for i := range g.requests {
		switch r := &g.requests[i]; {
		case r.paced && g.budget <= 0:
		case full && !r.swaps() && s.original(r) == nil:
			n.missing++
		case g.spent():
			g.more = true
			g.queued += oneIf(!r.swaps())
		case s.grant(r):
			g.room -= 1 + len(r.attempts)/keptAttempts // a long history makes a large placement
			g.effort -= len(s.rank.cells)
			g.budget -= oneIf(r.spends)
			g.progressed, swapped = true, swapped || r.swaps()
		case g.job.Type.PerNode() && s.ruledOut(r):
		case r.paced:
			pacedMissing++
			n.swaps = true
		default:
			n.missing++
			n.swaps = n.swaps || r.swaps() || s.original(r) != nil
			full = full || !r.swaps() && !g.job.Type.PerNode()
		}
	}
	if n.missing += min(pacedMissing, max(g.budget, 0)); n.missing == 0 {
		return
	}
	n.gaveWay, n.barred = s.gaveWay, s.bar != ""
	if s.hunt != nil {
		n.metShield, n.cameEarly = s.hunt.metShield, s.hunt.cameEarly()
	}
	g.queued += n.missing
	g.wants, g.shortfall = &n, s.explain()
	g.shortfall.Missing = n.missing
	g.more = g.more || swapped // which may have made room
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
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
		s.rank.count(credit.seat, oneIf(at == nil))
		s.standing.of(s.name)[r.previous.Node] -= oneIf(at != nil)
	}
	return at != nil
}

// settleOn takes the best seat that has room, or else one where evictions make it.
func (s *search) settleOn(r *request) *seat {
	original := namespace.EntryOf(s.original(r))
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
	if s.hunt == nil {
		s.hunt = newHunt(s.c)
	}
	raid := s.hunt.best(s.f.seats[r.node], func(at *seat) bool {
		return s.rank.limits.objection(at.host) == "" && !s.rank.shunned[at] && admitted(s.c.leastOn(at))
	})
	if raid == nil || s.givesWay(r, raid.seat) {
		return nil
	}
	evictions := s.evict(raid)
	hardware := s.c.hardware(raid.seat)
	if !admitted(s.c.entry(raid.seat, hardware)) {
		return nil
	}
	s.take(r, raid.seat, hardware, original)
	for _, e := range evictions {
		e.Why.Alloc = s.placed[len(s.placed)-1].ID
		s.evictions = append(s.evictions, e)
	}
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

func (s *search) evict(r *raid) (all []state.Eviction) {
	by := s.c.footingOn(r.seat)
	for _, v := range r.victims {
		for _, a := range v.allocs {
			stop := s.f.promiseStop(a.ID)
			s.keep(stop)
			delete(s.hunt.raids, stop.seat)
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
	s.keep(s.f.promise(&promise{id: placed.ID, seat: at, claim: s.group.Claim(placed.Ports, hardware), planned: stake{true, entry}}))
	if s.hunt != nil {
		delete(s.hunt.raids, at)
	}
	return at
}
