package scheduler

import (
	"cmp"
	"slices"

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
	p.hasTurn = f.waiting.hasTurn(p.job.JobKey)
	heldBack := p.chargeUpdates(f)
	before := checkpoint{len(p.promises), p.more, p.wakeAt}
	if p.job.Gang {
		p.placeGang(f, before)
	} else {
		p.placeGroups(f)
	}
	p.requeueVictims(f.snap)
	p.withdrawOversize(f, before)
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
			g.shortfall = cmp.Or(g.shortfall, g.barredBy(f, held.bar))
			g.shortfall.Missing += held.count
		}
	}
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
			p.more = p.more || g.like != nil && len(g.placed) > 0 // a stand-in may be able to take the current version in place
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

// spent reports whether the rest must wait for another slice. Effort ends a slice
// only once it has placed something, or the next would get no further.
func (p *pass) spent() bool { return p.room <= 0 || p.effort <= 0 && p.progressed }

func (r *request) swaps() bool { return r.ends == model.StopUpdated }

// followsShadow reports whether the plan stops a migration's second copy. Only once
// that has landed can its successor stand beside the first, and count for nothing.
func (r *request) followsShadow() bool {
	m := r.previous
	return m != nil && m.Shadow && m.Live() && m.edit != nil && m.edit.Stop != model.NotStopped
}

func (g *groupPass) claimant(f *fleet) *claimant {
	c := f.newClaimant(g.job, g.group)
	c.gang = g.gang
	return c
}

func (g *groupPass) place(f *fleet) {
	if g.spent() {
		g.more = true
		return
	}
	s := &search{groupPass: g, f: f, c: g.claimant(f)}
	s.rank = newRanking(s.c, g.standing, len(g.requests) == 1 && g.requests[0].previous == nil)
	g.effort -= len(s.rank.cells) * effortPerCell
	g.placed = slices.Grow(g.placed, min(len(g.requests), g.room))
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
			g.queued += model.OneIf(!r.swaps())
		case s.grant(r):
			g.room -= 1 + len(r.attempts)/keptAttempts // a long history makes a large placement
			g.effort -= len(s.rank.cells)
			g.budget -= model.OneIf(r.spends)
			g.progressed, swapped = true, swapped || r.swaps()
		case g.job.Type.PerNode() && s.ruledOut(r):
		case r.paced:
			pacedMissing++
			n.swaps = true
		default:
			n.missing++
			n.swaps = n.swaps || r.swaps() || s.original(r) != nil
			g.more = g.more || r.followsShadow()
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
	n.apart = len(g.group.Distinct) > 0 && g.shortfall.Barred == "" && len(g.shortfall.Exhausted) == 0
	g.more = g.more || swapped // which may have made room
}
