package scheduler

import "drover/internal/model"

// migrate moves allocations off draining nodes, and returns those that stay for
// now. A service keeps all but migrate.max_parallel of its count serving; batch
// work has until the deadline to finish; system jobs go last. absent is how many
// of the group's slots have no live allocation.
func (g *groupPass) migrate(live []*member, absent int) (staying []*member) {
	var waiting []*member
	began := g.now
	staying = live[:0]
	for _, m := range live {
		drain := m.host.Drain
		switch perNode := g.job.Type.PerNode(); {
		case drain == nil, perNode && drain.IgnoreSystemJobs:
			staying = append(staying, m)
		case g.forced(drain), perNode && drain.SystemTurn, g.job.Type == model.Service && m.ReadySince == 0:
			g.move(m)
			absent++
		case g.job.Type == model.Service:
			waiting, began = append(waiting, m), min(began, drain.StartedAt)
		default:
			staying = append(staying, m)
		}
	}
	if len(waiting) == 0 {
		return staying
	}

	policy := g.group.Migrate
	budget := allowance(policy) - absent
	for _, m := range staying {
		// The drain's own replacements hold it up only until their deadline.
		if !g.proven(m, policy) && (m.CreateTime < began || !g.due(m.CreateTime.Add(policy.HealthyDeadline))) {
			budget--
		}
	}
	moving := min(max(budget, 0), len(waiting))
	for _, m := range waiting[:moving] {
		g.move(m)
	}
	if moving < len(waiting) {
		g.migrating = true
		g.due(g.now.Add(policy.HealthyDeadline)) // that of the replacements about to be placed
	}
	return append(staying, waiting[moving:]...)
}

// forced reports whether a drain, which may be nil, has reached its deadline.
func (g *groupPass) forced(drain *model.Drain) bool {
	return drain != nil && drain.ForceAt != 0 && g.due(drain.ForceAt)
}

func (g *groupPass) move(m *member) {
	g.change(m).Stop = model.StopMigrated
	g.tally.Migrate++
	if !g.job.Type.PerNode() {
		g.fill(slotOf(m.Allocation), m)
	}
}
