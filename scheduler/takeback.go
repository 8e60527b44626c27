package scheduler

import "drover/internal/model"

// checkpoint is a pass as it was before it placed anything.
type checkpoint struct {
	promised int
	more     bool
	wakeAt   model.Time
}

// takeBack undoes the pass's placements and evictions. Each group that had placed some waits for them, and why explains it.
func (p *pass) takeBack(f *fleet, to checkpoint, why func(*groupPass) *model.Shortfall) {
	p.undo(f, to.promised)
	p.more, p.wakeAt, p.evictions, p.requeues = to.more, to.wakeAt, nil, nil
	p.countGang()
	for _, g := range p.groups {
		if len(g.placed) > 0 {
			g.shortfall = why(g)
			g.withdraw(f)
			g.shortfall.Missing = g.queued
		}
	}
}

func (g *groupPass) withdraw(f *fleet) {
	if g.wants == nil {
		g.wants = &need{claimant: g.claimant(f)}
	}
	for i := range g.requests {
		r := &g.requests[i]
		g.wants.swaps, r.granted = g.wants.swaps || r.granted && r.swaps(), false
	}
	g.queued, g.placed = g.queued+len(g.placed), nil
	g.wants.missing = g.queued
}
