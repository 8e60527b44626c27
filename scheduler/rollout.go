package scheduler

import (
	"math"
	"slices"

	"drover/internal/model"
)

// serving reports whether stopping an allocation would take something away from
// users. One that is not serving is replaced first, and waits for no turn.
func (m *member) serving() bool {
	return m.ReadySince != 0 && !m.health().Awaited() && m.health() != model.Unhealthy
}

func allowance(policy model.Rollout) int {
	if policy.MaxParallel == 0 {
		return math.MaxInt
	}
	return policy.MaxParallel
}

func (g *groupPass) rolloutOf(awaited model.Health) model.Rollout {
	if awaited == model.HealthAwaitsMigrate {
		return g.group.Migrate
	}
	return g.group.Update
}

// judge gives the verdict that a rollout awaits, once it is due. The servers
// judge, from when the node said that all tasks ran, so it costs nodes nothing.
func (g *groupPass) judge(m *member) {
	policy, late := g.rolloutOf(m.health()), model.Unhealthy
	if m.health() == model.HealthAwaitsMigrate {
		late = model.HealthNotJudged // a drain goes on regardless
	}
	healthyAt, deadline := m.ReadySince.Add(policy.MinHealthyTime), m.CreateTime.Add(policy.HealthyDeadline)
	switch inTime := policy.HealthyDeadline == 0 || healthyAt <= deadline; {
	case m.ReadySince != 0 && inTime:
		if g.due(healthyAt) {
			g.change(m).Health = model.Healthy
		}
	case policy.HealthyDeadline > 0 && g.due(deadline):
		g.change(m).Health = late
	}
}

// update moves the live allocations to the job's current version: in place if
// nothing needs a restart, and otherwise by replacement, a few at a time.
func (g *groupPass) update(live, idle []*member) {
	outdated := g.adopt(live)
	if len(outdated) == 0 {
		return
	}
	g.tally.Destructive = len(outdated)
	health := model.HealthAwaitsUpdate
	if g.budget = allowance(g.group.Update); g.group.Update.MaxParallel == 0 {
		health = model.HealthNotJudged
	} else {
		g.spendOnReplacements(slices.Concat(live, idle))
	}
	for _, paced := range []bool{false, true} {
		for _, m := range outdated {
			if m.serving() == paced && (!g.job.Type.PerNode() || m.host.Schedulable()) {
				g.requests = append(g.requests, request{
					slot: slotOf(m.Allocation), previous: m, ends: model.StopUpdated, paced: paced, health: health,
				})
			}
		}
	}
}

// spendOnReplacements takes from the budget the replacements that have yet to
// prove themselves. One that is unhealthy halts the update.
func (g *groupPass) spendOnReplacements(holders []*member) {
	for _, r := range g.requests {
		if r.health == model.HealthAwaitsUpdate {
			g.budget--
		}
	}
	for _, m := range holders {
		if m.Job.Version != g.job.Version && (m.edit == nil || !m.edit.Adopt) {
			continue
		}
		switch m.health() {
		case model.HealthAwaitsUpdate:
			g.budget--
		case model.Unhealthy:
			g.budget = 0
			return
		}
	}
}

// adopt updates in place what can be, and returns the rest of what is out of date.
func (g *groupPass) adopt(live []*member) (outdated []*member) {
	current := func(m *member) bool { return m.Job.Version == g.job.Version }
	if !slices.ContainsFunc(live, func(m *member) bool { return !current(m) }) {
		return nil
	}
	limits := newLimits(g.group)
	g.standing.tally(limits, g.group, g.host)
	for _, m := range live {
		if current(m) {
			limits.add(*m.host, 1, false)
		}
	}
	for _, m := range live {
		if current(m) {
			continue
		}
		h := *m.host
		if m.Group.Digest != g.group.Digest || !g.rules().suits(h) || limits.objection(h) != "" {
			outdated = append(outdated, m)
			continue
		}
		limits.add(h, 1, false)
		g.tally.InPlace++
		edit := g.change(m)
		if edit.Adopt = true; edit.Health == model.Unhealthy {
			edit.Health = model.HealthAwaitsUpdate // the new version may allow it more time
			g.judge(m)
		}
	}
	return outdated
}

// migrate moves allocations off draining nodes, and returns those that stay for
// now. A service keeps all but migrate.max_parallel of its count serving; batch
// work has until the deadline to finish; system jobs go last.
func (g *groupPass) migrate(live []*member, absent int) (staying []*member) {
	var waiting []*member
	staying = live[:0]
	for _, m := range live {
		if m.Health.Awaited() {
			g.judge(m)
		}
		drain := m.host.Drain
		switch perNode := g.job.Type.PerNode(); {
		case drain == nil, perNode && drain.IgnoreSystemJobs:
			staying = append(staying, m)
		case drain.ForceAt != 0 && g.due(drain.ForceAt), perNode && drain.SystemTurn, g.job.Type == model.Service && !m.serving():
			g.move(m)
			absent++
		case g.job.Type == model.Service:
			waiting = append(waiting, m)
		default:
			staying = append(staying, m)
		}
	}
	if len(waiting) == 0 {
		return staying
	}

	budget := allowance(g.group.Migrate) - absent
	for _, m := range staying {
		if g.unproven(m) {
			g.change(m).Health = model.HealthAwaitsMigrate
			g.judge(m)
		}
		if m.health().Awaited() {
			budget--
		}
	}
	moving := min(max(budget, 0), len(waiting))
	for _, m := range waiting[:moving] {
		g.move(m)
	}
	g.migrating = moving < len(waiting)
	return append(staying, waiting[moving:]...)
}

// unproven reports whether an allocation is too new for a drain to rely on it.
func (g *groupPass) unproven(m *member) bool {
	policy := g.group.Migrate
	proven := m.ReadySince != 0 && m.ReadySince.Add(policy.MinHealthyTime) <= g.now
	return m.health() == model.HealthNotJudged && !proven && g.now < m.CreateTime.Add(policy.HealthyDeadline)
}

func (g *groupPass) move(m *member) {
	g.change(m).Stop = model.StopMigrated
	g.tally.Migrate++
	if !g.job.Type.PerNode() {
		g.fill(slotOf(m.Allocation), m)
	}
}
