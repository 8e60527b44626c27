package scheduler

import (
	"cmp"
	"math"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// gangPart is how many more allocations a gang needs of one group.
type gangPart struct {
	*claimant
	missing int
}

// whole returns the least that must be placed at once for the claimant to get on.
func (c *claimant) whole(s *seat) namespace.Entry {
	var all namespace.Amount
	for _, part := range c.gang {
		all = all.Plus(int64(part.missing), part.leastOn(s).Charge)
	}
	entry := c.leastOn(s)
	entry.Charge = cmp.Or(all, entry.Charge)
	return entry
}

// countGang sets each group's part to all that the pass asks for.
func (p *pass) countGang() {
	for _, g := range p.groups {
		if g.inGang != nil {
			g.inGang.missing = 0
			for i := range g.requests {
				g.inGang.missing += model.OneIf(!g.requests[i].swaps())
			}
		}
	}
}

// roomForGang is a quick look at the index: false means that what is free cannot take all that a line lacks.
func (l *line) roomForGang(classes []*class) bool {
	missing, ask := l.missing, l.group.Resources
	return slices.ContainsFunc(classes, func(c *class) bool {
		return nil != firstFit(c.root, nil, ask, func(s *seat) bool {
			for taken, free := ask, s.free(); missing > 0 && taken.Within(free); taken = taken.Plus(ask) {
				missing--
			}
			return missing == 0
		})
	})
}

// beingEvicted reports whether another job's plan has taken members that the pass counts on.
func (p *pass) beingEvicted(f *fleet) bool {
	return !p.dry && slices.ContainsFunc(p.groups, func(g *groupPass) bool {
		return slices.ContainsFunc(g.members, func(m member) bool {
			now, promised := f.snap.Alloc(m.ID), f.inFlight[m.ID]
			return m.Live() && (now != nil && now.Eviction != nil || promised != nil && promised.evicts)
		})
	})
}

// placeGang places all that the job lacks or, if anything finds no room, none of it.
func (p *pass) placeGang(f *fleet, before checkpoint) {
	if p.beingEvicted(f) { // what it placed now would be left to run alone
		p.more = true
		return
	}
	p.room, p.effort = math.MaxInt, math.MaxInt
	p.gang = make([]gangPart, 0, len(p.groups))
	for _, g := range p.groups {
		if len(g.requests) > 0 {
			p.gang = append(p.gang, gangPart{claimant: f.newClaimant(g.job, g.group)})
			g.inGang = &p.gang[len(p.gang)-1]
		}
	}
	p.countGang()
	p.placeGroups(f)
	if !slices.ContainsFunc(p.groups, func(g *groupPass) bool { return g.wants != nil }) {
		return
	}
	p.takeBack(f, before, func(g *groupPass) *model.Shortfall {
		if g.wants != nil {
			return g.shortfall
		}
		return g.barredBy(f, "its gang does not fit as a whole")
	})
}
