package scheduler

import (
	"fmt"

	"drover/internal/model"
	"drover/internal/state"
)

// maxPlan leaves room in an entry for the job's own evaluations and deployment.
const maxPlan = state.MaxEntry - 1<<20

// bulk returns about how many bytes the pass would write. Slices keep a plan small,
// but a gang is placed whole and evicted whole.
func (p *pass) bulk() int {
	if !p.job.Gang && len(p.evictions) == 0 {
		return 0
	}
	plan, edits := &state.Plan{Evictions: p.evictions, Evals: p.requeues}, len(p.edits)
	for _, g := range p.groups {
		plan.Groups = append(plan.Groups, state.GroupPlan{Name: g.name, Place: g.placed})
		for _, r := range g.requests {
			edits += model.OneIf(r.granted && r.ends != model.NotStopped)
		}
	}
	plan.Edits = make([]state.Edit, edits) // they are all about one size
	return len(state.Encode(plan))
}

// withdrawOversize takes back placements that the log would refuse, or they would hold their room for ever.
// The job joins no line: more room would not help it, and each try is long.
func (p *pass) withdrawOversize(f *fleet, promised int) bool {
	bytes := p.bulk()
	if bytes <= maxPlan {
		return false
	}
	p.undo(f, promised)
	p.evictions, p.requeues = nil, nil
	why := fmt.Sprintf("its plan takes %.1f MiB with its evictions, and the limit is %d MiB: use smaller gangs", float64(bytes)/(1<<20), maxPlan>>20)
	for _, g := range p.groups {
		if len(g.requests) > 0 {
			g.withdraw()
			g.wants, g.shortfall = nil, g.barredBy(f, why)
			g.shortfall.Missing = g.queued
		}
	}
	return true
}

// withdraw counts what the group has placed as queued.
func (g *groupPass) withdraw() {
	for i := range g.requests {
		g.requests[i].granted = false
	}
	g.queued, g.placed = g.queued+len(g.placed), nil
}
