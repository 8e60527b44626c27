package scheduler

import (
	"cmp"
	"strings"

	"drover/internal/model"
)

// explain accounts for every schedulable node of the job's pool.
func (g *groupPass) explain(f *fleet, rank *ranking, missing int) *model.Shortfall {
	why := &model.Shortfall{
		Group: g.name, Missing: missing, Ask: g.group.Resources,
		Datacenters: map[string]int{}, Filtered: map[string]int{}, Exhausted: map[string]int{},
	}
	if pool := f.snap.Pool(g.job.Pool); pool != nil {
		why.Pool = pool.Name
	}
	for _, pattern := range g.job.Datacenters {
		if !strings.Contains(pattern, "*") {
			why.Datacenters[pattern] = 0
		}
	}
	// A per-node job lacks nothing on the nodes where it runs as it should.
	asked := map[model.ID]bool{}
	if g.job.Type.PerNode() {
		for _, r := range g.requests {
			asked[r.node] = true
		}
		for _, placed := range g.placed {
			delete(asked, placed.Node)
		}
	}
	for _, c := range f.classes {
		if !rank.rules.inPool(c.sample) {
			continue
		}
		if why.InPool += c.size; !rank.rules.inDatacenter(c.sample) {
			continue
		}
		why.Datacenters[c.sample.Info.Datacenter] += c.size
		if objection := rank.rules.classObjection(c.sample); objection != "" {
			why.Filtered[objection] += c.size
			continue
		}
		everySeat(c.root, func(s *seat) {
			if objection := cmp.Or(firstUnmet(rank.rules.nodeChecks, s.host), rank.limits.objection(s.host)); objection != "" {
				why.Filtered[objection]++
			} else if lack := s.lacks(g.group); lack != "" && (asked[s.ID] || !g.job.Type.PerNode()) {
				why.Exhausted[lack]++
			}
		})
	}
	return why
}
