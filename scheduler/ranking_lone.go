package scheduler

import "slices"

// hasOneCell reports whether nothing but merit tells seats apart.
func (r *ranking) hasOneCell() bool {
	return len(r.spreads)+len(r.rules.affinities) == 0 &&
		!slices.ContainsFunc(r.rules.devices, func(d deviceRule) bool { return len(d.affinities) > 0 }) &&
		!slices.ContainsFunc(r.limits, func(l limit) bool { return !l.operand.PerNode() })
}

// openBest finds the frontier only of the class whose first seat is best. No other can
// beat that seat, so they wait until it proves unfit or is withdrawn.
func (r *ranking) openBest() {
	for _, c := range r.rules.classes {
		if c.firstWith(r.group.Resources) != nil && (r.only == nil || c.firstMerit.beats(r.only.firstMerit)) {
			r.only = c
		}
	}
	if r.only == nil {
		return
	}
	r.advance(r.only, nil, nil)
	if c := r.candidates[r.only.first]; c == nil || !c.frontier {
		r.openRest()
	}
}

func (r *ranking) openRest() {
	opened := r.only
	if r.only = nil; opened == nil {
		return
	}
	for _, c := range r.rules.classes {
		if c != opened {
			r.advance(c, nil, nil)
		}
	}
}
