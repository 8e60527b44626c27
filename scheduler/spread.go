package scheduler

import (
	"drover/internal/constraint"
	"drover/internal/model"
)

// share is the part of a group that is wanted on one value of a spread's attribute.
type share struct {
	wanted float64
	placed int
}

// boost is 1 while the share is empty, 0 when it is met, and negative beyond.
// Always filling the share with the highest boost meets all of them together.
func (s *share) boost() float64 {
	if s.wanted == 0 {
		return float64(-1 - s.placed)
	}
	return 1 - float64(s.placed)/s.wanted
}

// spread is one spread block, with its counts so far.
type spread struct {
	operand constraint.Operand
	weight  float64
	even    bool
	shares  map[string]*share
	others  *share // the values that no target names
	missing *share // the nodes that lack the attribute
}

func newSpread(s model.Spread, count int) *spread {
	sp := &spread{
		operand: attribute(s.Attribute), weight: float64(s.Weight), even: len(s.Targets) == 0,
		shares: map[string]*share{}, others: &share{wanted: float64(count)}, missing: new(share),
	}
	rest := 100
	for _, target := range s.Targets {
		if target.Value != "*" {
			sp.shares[target.Value] = &share{wanted: float64(count*target.Percent) / 100}
			rest -= target.Percent
		}
	}
	sp.others.wanted = float64(count*max(rest, 0)) / 100
	return sp
}

func (s *spread) shareOf(h host) *share {
	value, ok := s.operand.Resolve(h.facts)
	switch {
	case !ok:
		return s.missing
	case s.shares[value] != nil:
		return s.shares[value]
	case !s.even:
		return s.others
	}
	s.shares[value] = new(share)
	return s.shares[value]
}

// divide gives the values of an even spread equal shares, once all have been seen.
func (s *spread) divide(count int) {
	if s.even {
		for _, sh := range s.shares {
			sh.wanted = float64(count) / float64(len(s.shares))
		}
	}
}
