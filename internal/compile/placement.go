package compile

import (
	"cmp"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"drover/internal/constraint"
	"drover/internal/model"
)

// placement is what one block says of where its allocations go.
type placement struct {
	constraints []model.Constraint
	affinities  []model.Affinity
	spreads     []model.Spread
	distinct    []model.Distinct
	size        int // roughly, in bytes
}

// itemBytes is what an entry of a list or map is taken to cost beyond its text.
const itemBytes = 48

func (p placement) addTo(g *model.Group) {
	g.Constraints = append(g.Constraints, p.constraints...)
	g.Affinities = append(g.Affinities, p.affinities...)
	g.Spreads = append(g.Spreads, p.spreads...)
	g.Distinct = append(g.Distinct, p.distinct...)
}

func (at place) screenRules(constraints *[]*api.Constraint, affinities *[]*api.Affinity) {
	for _, c := range blocks(at, constraints, "constraint", maxRules) {
		c.Operand = cmp.Or(c.Operand, "=")
	}
	for _, a := range blocks(at, affinities, "affinity", maxRules) {
		a.Operand = cmp.Or(a.Operand, "=")
	}
}

func (at place) screenSpreads(spreads *[]*api.Spread) {
	for _, s := range blocks(at, spreads, "spread", maxRules) {
		blocks(at, &s.SpreadTarget, "spread target", maxRules)
	}
}

// countRules counts n more rules, and reports whether the job may have them.
func (at place) countRules(n int) bool {
	before := at.rules
	if at.rules += n; before <= maxRules && at.rules > maxRules {
		at.refusef("the job has more than %d constraint, affinity and spread blocks", maxRules)
	}
	return at.rules <= maxRules
}

func (at place) placement(kind model.JobType, constraints []*api.Constraint, affinities []*api.Affinity, spreads []*api.Spread) placement {
	var p placement
	if !at.countRules(len(constraints) + len(affinities) + len(spreads)) {
		return p
	}
	for _, c := range constraints {
		p.size += itemBytes + len(c.LTarget) + len(c.RTarget)
		if c.Operand == api.ConstraintDistinctHosts || c.Operand == api.ConstraintDistinctProperty {
			p.distinct = append(p.distinct, at.distinct(c)...)
		} else {
			p.constraints = append(p.constraints, at.comparison("constraint", c.LTarget, c.Operand, c.RTarget))
		}
	}
	if len(affinities) > 0 && at.choosesNodes(kind, "affinity") {
		for _, a := range affinities {
			p.size += itemBytes + len(a.LTarget) + len(a.RTarget)
			p.affinities = append(p.affinities, at.weighted(at.comparison("affinity", a.LTarget, a.Operand, a.RTarget), a))
		}
	}
	if len(spreads) > 0 && at.choosesNodes(kind, "spread") {
		for _, s := range spreads {
			p.size += itemBytes + len(s.Attribute)
			for _, target := range s.SpreadTarget {
				p.size += itemBytes + len(target.Value)
			}
			p.spreads = append(p.spreads, at.spread(s))
		}
	}
	return p
}

// choosesNodes reports whether a preference among nodes means anything to this kind of job.
func (at place) choosesNodes(kind model.JobType, word string) bool {
	switch kind {
	case model.System:
		at.refusef("%s is not allowed in a system job, which runs on every node: use a constraint", word)
	case model.Sysbatch:
		at.warnf("%s is ignored: a sysbatch job runs on every node", word)
	}
	return !kind.PerNode()
}

func (at place) comparison(word, left, operator, right string) model.Constraint {
	c := model.Constraint{Left: left, Operator: operator, Right: right}
	if _, err := constraint.Compile(c); err != nil {
		at.refusef("%s on %.64q: %.400v", word, left, err)
	}
	return c
}

func (at place) attribute(word, text string) {
	if text == "" {
		at.refusef("%s requires an attribute", word)
	} else if _, err := constraint.ParseOperand(text); err != nil {
		at.refusef("%s: %.400v", word, err)
	}
}

// distinct compiles distinct_hosts or distinct_property, to one limit or none.
func (at place) distinct(c *api.Constraint) []model.Distinct {
	if at.taskName != nil {
		at.refusef("%s is not allowed in a task: move it to the group", c.Operand)
	}
	out := model.Distinct{Attribute: model.HostAttribute, Limit: 1, WholeJob: at.groupName == nil}
	if c.Operand == api.ConstraintDistinctProperty {
		at.attribute(c.Operand, c.LTarget)
		limit, err := strconv.Atoi(cmp.Or(c.RTarget, "1"))
		if err != nil || limit < 1 {
			at.refusef("distinct_property value must be a count of 1 or more, not %.64q", c.RTarget)
		}
		out.Attribute, out.Limit = c.LTarget, limit
		return []model.Distinct{out}
	}
	if c.LTarget != "" {
		at.warnf("the attribute of distinct_hosts is ignored: use distinct_property")
	}
	on, err := strconv.ParseBool(cmp.Or(c.RTarget, "true"))
	if err != nil {
		at.refusef("distinct_hosts must be true or false, not %.64q", c.RTarget)
	}
	if !on {
		return nil
	}
	return []model.Distinct{out}
}

func (at place) weighted(c model.Constraint, a *api.Affinity) model.Affinity {
	out := model.Affinity{Constraint: c, Weight: int(*a.Weight)}
	if within(at, "affinity weight", out.Weight, -100, 100); out.Weight == 0 {
		at.refusef("affinity weight cannot be zero")
	}
	return out
}

func (at place) spread(s *api.Spread) model.Spread {
	out := model.Spread{Attribute: s.Attribute, Weight: int(*s.Weight)}
	at.attribute("spread", s.Attribute)
	within(at, "spread weight", out.Weight, 1, 100)
	total, seen := 0, map[string]bool{}
	for _, target := range s.SpreadTarget {
		if seen[target.Value] {
			at.refusef("spread target %.64q is there twice", target.Value)
		}
		seen[target.Value] = true
		total += int(target.Percent)
		out.Targets = append(out.Targets, model.SpreadTarget{Value: target.Value, Percent: int(target.Percent)})
	}
	if total > 100 {
		at.refusef("the spread targets' percent values add up to %d, which is more than 100", total)
	}
	return out
}
