package scheduler

import (
	"fmt"

	"drover/internal/constraint"
	"drover/internal/model"
)

// attribute reads an operand that was checked when its job was compiled.
func attribute(text string) constraint.Operand {
	operand, _ := constraint.ParseOperand(text)
	return operand
}

// limit is one distinct_hosts or distinct_property rule, with its counts so far.
type limit struct {
	model.Distinct
	operand constraint.Operand
	counts  map[string]int
	text    string
}

type limits []limit

func newLimits(group *model.Group) limits {
	var all limits
	for _, d := range group.Distinct {
		text := "distinct_hosts"
		if d.Attribute != model.HostAttribute || d.Limit != 1 {
			text = fmt.Sprintf("distinct_property %s allows %d of each value", d.Attribute, d.Limit)
		}
		all = append(all, limit{d, attribute(d.Attribute), map[string]int{}, text})
	}
	return all
}

// add counts n allocations on h, of this group or of a sibling.
func (all limits) add(h host, n int, sibling bool) {
	for _, l := range all {
		if value, ok := l.operand.Resolve(h.facts); ok && (l.WholeJob || !sibling) {
			l.counts[value] += n
		}
	}
}

// objection returns the rule that one more allocation on h would break, or "".
func (all limits) objection(h host) string {
	for i := range all {
		if _, ok := all[i].operand.Resolve(h.facts); !ok {
			return "distinct_property " + all[i].Attribute + " is not set"
		} else if !all[i].admits(h) {
			return all[i].text
		}
	}
	return ""
}

// admits asks only the rules whose attribute is, or is not, per node.
func (all limits) admits(h host, perNode bool) bool {
	for i := range all {
		if all[i].operand.PerNode() == perNode && !all[i].admits(h) {
			return false
		}
	}
	return true
}

func (l *limit) admits(h host) bool {
	value, ok := l.operand.Resolve(h.facts)
	return ok && l.counts[value] < l.Limit
}

// census counts a job's live allocations by group and node.
type census map[string]map[model.ID]int

func (c census) of(group string) map[model.ID]int {
	if c[group] == nil {
		c[group] = map[model.ID]int{}
	}
	return c[group]
}

// tally counts the census into the limits of one group.
func (c census) tally(all limits, group *model.Group, lookup func(model.ID) *host) {
	if len(all) == 0 {
		return
	}
	for name, nodes := range c {
		for id, n := range nodes {
			if h := lookup(id); h.Info != nil {
				all.add(*h, n, name != group.Name)
			}
		}
	}
}
