package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"drover/internal/model"
)

// Shortfalls are stored, so what a job can make them say is bounded.
const (
	maxExplainedGroups = 20
	maxReasons         = 16
	maxReasonBytes     = 200
)

// note counts n nodes under a reason.
func note(counts map[string]int, reason string, n int) {
	if len(reason) > maxReasonBytes {
		reason = strings.ToValidUTF8(reason[:maxReasonBytes], "") + "..."
	}
	if _, known := counts[reason]; !known && len(counts) >= maxReasons {
		reason = "others"
	}
	counts[reason] += n
}

// explain accounts for every schedulable node of the job's pool.
func (g *groupPass) explain(f *fleet, rank *ranking, missing int) *model.Shortfall {
	why := &model.Shortfall{
		Group: g.name, Missing: missing, Ask: g.group.Resources,
		Datacenters: map[string]int{}, Filtered: map[string]int{}, Exhausted: map[string]int{},
	}
	if pool := f.snap.Pool(g.job.Pool); pool != nil {
		why.Pool = pool.Name
	}
	if g.explained++; g.explained > maxExplainedGroups {
		return why
	}
	if refusal := rank.rules.refusal; refusal != "" {
		note(why.Filtered, refusal, 0) // also if there is no node to rule out
	}
	for _, pattern := range g.job.Datacenters {
		if !strings.Contains(pattern, "*") {
			note(why.Datacenters, pattern, 0)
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
	for _, key := range slices.Sorted(maps.Keys(f.classes)) {
		c := f.classes[key]
		if !rank.rules.inPool(c.sample) || !rank.rules.mayUse(c.sample) {
			continue
		}
		if why.InPool += c.size; !rank.rules.inDatacenter(c.sample) {
			continue
		}
		note(why.Datacenters, c.sample.Info.Datacenter, c.size)
		if objection := cmp.Or(rank.rules.refusal, rank.rules.classObjection(c.sample)); objection != "" {
			note(why.Filtered, objection, c.size)
			continue
		}
		everySeat(c.root, func(s *seat) {
			if objection := cmp.Or(firstUnmet(rank.rules.nodeChecks, s.host), rank.limits.objection(s.host)); objection != "" {
				note(why.Filtered, objection, 1)
			} else if lack := s.lacks(g.group); lack != "" && (asked[s.ID] || !g.job.Type.PerNode()) {
				note(why.Exhausted, lack, 1)
			}
		})
	}
	return why
}
