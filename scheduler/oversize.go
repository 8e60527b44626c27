package scheduler

import (
	"fmt"

	"drover/internal/model"
	"drover/internal/state"
)

// maxPlan leaves room in an entry for the job's own evaluations and deployment.
const maxPlan = state.MaxEntry - 1<<20

// bulk returns about how many bytes the pass would write for its own allocations, and for its victims.
// Slices keep a plan small, but a gang is placed whole and evicted whole.
func (p *pass) bulk() (own, victims int) {
	if !p.job.Gang && len(p.evictions) == 0 {
		return 0, 0
	}
	plan, edits := new(state.Plan), len(p.edits)
	for _, g := range p.groups {
		plan.Groups = append(plan.Groups, state.GroupPlan{Name: g.name, Place: g.placed})
		for _, r := range g.requests {
			edits += model.OneIf(r.granted && r.ends != model.NotStopped)
		}
	}
	plan.Edits = make([]state.Edit, edits) // they are all about one size
	return len(state.Encode(plan)), len(state.Encode(&state.Plan{Evictions: p.evictions, Evals: p.requeues}))
}

// withdrawOversize takes back placements that the log would refuse, or they would hold their room for ever.
// The job waits for room only if it would be small enough with fewer victims, since each try is long.
func (p *pass) withdrawOversize(f *fleet, before checkpoint) {
	own, victims := p.bulk()
	if own+victims <= maxPlan {
		return
	}
	why := fmt.Sprintf("its plan takes %.1f MiB with its evictions, and the limit is %d MiB", float64(own+victims)/(1<<20), maxPlan>>20)
	p.takeBack(f, before, func(g *groupPass) *model.Shortfall { return g.barredBy(f, why) })
	if own > maxPlan {
		for _, g := range p.groups {
			g.wants = nil
		}
	}
}
