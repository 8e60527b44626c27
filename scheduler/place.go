package scheduler

import (
	"drover/internal/model"
	"drover/internal/state"
)

// place finds room for the pass's requests and holds it in the fleet, until the
// caller settles p.promises. It returns what the job must wait for.
func (p *pass) place(f *fleet) (needs []need) {
	for _, e := range p.edits {
		if e.Stop != model.NotStopped || e.Silent == model.AllocLost {
			p.keep(f.promiseStop(e.ID))
		}
	}
	for _, g := range p.groups {
		if len(g.requests) > 0 {
			if n, short := g.place(f); short {
				needs = append(needs, n)
				g.stopFirst(f)
			}
		}
	}
	return needs
}

func (p *pass) keep(promised *promise) {
	if promised != nil {
		p.promises = append(p.promises, promised)
	}
}

// spent reports whether the rest must wait for another slice. Effort ends a slice
// only once it has placed something, or the next would get no further.
func (p *pass) spent() bool { return p.room <= 0 || p.effort <= 0 && p.progressed }

func (r *request) swaps() bool { return r.ends == model.StopUpdated }

func (g *groupPass) place(f *fleet) (n need, short bool) {
	if g.spent() {
		g.more = true
		return n, false
	}
	rank := newRanking(f, g.job, g.group, g.standing)
	g.effort -= len(rank.cells) * effortPerCell
	n = need{rules: rank.rules, group: g.group}
	missing, pacedMissing := 0, 0
	swapped := false
	full := false // no node has room for a request that brings none of its own
	for i := range g.requests {
		switch r := &g.requests[i]; {
		case r.paced && g.budget <= 0:
		case full && !r.swaps():
			missing++
		case g.spent():
			g.more = true
			g.queued += oneIf(!r.swaps())
		case g.grant(f, rank, r):
			g.room -= 1 + len(r.attempts)/keptAttempts // a long history makes a large placement
			g.effort -= len(rank.cells)
			g.budget -= oneIf(r.spends)
			g.progressed, swapped = true, swapped || r.swaps()
		case g.job.Type.PerNode() && g.ruledOut(f, rank, r):
		case r.paced:
			pacedMissing++
			n.swaps = true
		default:
			missing++
			n.swaps = n.swaps || r.swaps()
			full = full || !r.swaps() && !g.job.Type.PerNode()
		}
	}
	if missing += min(pacedMissing, max(g.budget, 0)); missing > 0 {
		g.queued += missing
		g.shortfall = g.explain(f, rank, missing)
		g.more = g.more || swapped // which may have made room
	}
	return n, missing > 0
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// ruledOut reports whether a per-node request failed because the job should not
// be on that node at all, which is no shortfall.
func (g *groupPass) ruledOut(f *fleet, rank *ranking, r *request) bool {
	s := f.seats[r.node]
	return !r.node.IsZero() && (s == nil || s.class == nil || !rank.rules.mayUse(s.host) || !r.swaps() && rank.limits.objection(s.host) != "")
}

// grant places one request, if it can. An allocation that is being updated stops
// only if its replacement has a place, and that may be its own.
func (g *groupPass) grant(f *fleet, rank *ranking, r *request) bool {
	var credit *promise
	var wasFreed bool
	if r.swaps() {
		wasFreed = f.seat(r.previous.Node).freed
		if credit = f.promiseStop(r.previous.ID); credit != nil {
			rank.count(credit.seat, -1)
		}
	}
	s := g.choose(f, rank, r)
	if s == nil {
		if credit != nil {
			f.settle(credit)
			rank.count(credit.seat, 1)
			credit.seat.freed = wasFreed // or the job would wake itself for ever
		}
		return false
	}
	if g.keep(credit); credit != nil {
		g.standing.of(g.name)[r.previous.Node]--
	}

	placed := state.Placement{ID: g.newID(), Node: s.ID, Index: r.index, Health: r.health, Attempts: r.attempts, Canary: r.canary}
	placed.Ports, _ = s.choosePorts(g.group.Ports, g.rng)
	if r.granted = true; placed.Health == model.HealthAwaited {
		g.awaitReadiness(g.now)
	}
	if r.previous != nil {
		placed.Previous = &r.previous.ID
		if r.ends != model.NotStopped {
			g.change(r.previous).Stop = r.ends
		}
	}
	g.placed = append(g.placed, placed)
	g.keep(f.promise(&promise{id: placed.ID, seat: s, claim: model.Claim{Resources: g.group.Resources, Ports: placed.Ports}, planned: true}))
	rank.count(s, 1)
	g.standing.of(g.name)[s.ID]++
	return true
}

func (g *groupPass) choose(f *fleet, rank *ranking, r *request) *seat {
	if !g.job.Type.PerNode() {
		if s := g.stickySeat(f, rank, r); s != nil {
			return s
		}
		return rank.best(r.attempts)
	}
	s := f.seats[r.node]
	if s == nil || s.class == nil || !rank.rules.allows(s.host) || s.lacks(g.group) != "" || rank.limits.objection(s.host) != "" {
		return nil
	}
	return s
}

// stickySeat returns the node that has the predecessor's disk, if the group wants that and it fits.
func (g *groupPass) stickySeat(f *fleet, rank *ranking, r *request) *seat {
	if !g.group.Disk.Sticky || r.previous == nil {
		return nil
	}
	s := f.seats[r.previous.Node]
	if s == nil || s.class == nil || !rank.rules.suits(s.host) || !rank.rules.allows(s.host) ||
		!rank.fits(s) || rank.limits.objection(s.host) != "" {
		return nil
	}
	return s
}
