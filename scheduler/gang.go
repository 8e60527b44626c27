package scheduler

import (
	"math"
	"slices"
)

// placeGang places all that the job lacks or, if anything finds no room, none of it.
func (p *pass) placeGang(f *fleet) {
	p.room, p.effort = math.MaxInt, math.MaxInt
	promised, more := len(p.promises), p.more
	p.placeGroups(f)
	if !slices.ContainsFunc(p.groups, func(g *groupPass) bool { return g.wants != nil }) {
		return
	}
	p.undo(f, promised)
	p.more, p.evictions = more, nil
	for _, g := range p.groups {
		if len(g.placed) == 0 {
			continue
		}
		if g.wants == nil {
			g.wants = &need{claimant: f.newClaimant(g.job, g.group)}
			g.shortfall = g.barredBy(f, "its gang does not fit as a whole")
		}
		for i := range g.requests {
			r := &g.requests[i]
			g.wants.swaps, r.granted = g.wants.swaps || r.granted && r.swaps(), false
		}
		g.wants.missing += len(g.placed)
		g.queued, g.shortfall.Missing, g.placed = g.wants.missing, g.wants.missing, nil
	}
}
