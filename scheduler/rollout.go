package scheduler

import (
	"math"
	"slices"

	"drover/internal/model"
)

// proven reports whether all of an allocation's tasks have run for the policy's
// minimum, and otherwise arranges a look when they will have.
func (g *groupPass) proven(m *member, policy model.Rollout) bool {
	return m.ReadySince != 0 && g.due(m.ReadySince.Add(policy.MinHealthyTime))
}

// serving reports whether an update that stopped an allocation would take something
// away from users. One that is not serving is replaced first, and waits for no turn.
func (g *groupPass) serving(m *member) bool {
	doubted := m.health() == model.HealthAwaited || m.health() == model.Unhealthy
	return m.ReadySince != 0 && (!doubted || m.ReadySince.Add(g.group.Update.MinHealthyTime) <= g.now)
}

func allowance(policy model.Rollout) int {
	if policy.MaxParallel == 0 {
		return math.MaxInt
	}
	return policy.MaxParallel
}

// judge gives the verdict that an update awaits, once it is due. The servers
// judge, from when the node said that all tasks ran, so it costs nodes nothing.
func (g *groupPass) judge(m *member) {
	policy := g.group.Update
	deadline := m.CreateTime.Add(policy.HealthyDeadline)
	switch inTime := policy.HealthyDeadline == 0 || m.ReadySince.Add(policy.MinHealthyTime) <= deadline; {
	case m.ReadySince != 0 && inTime:
		if g.proven(m, policy) {
			g.change(m).Health = model.Healthy
		}
	case policy.HealthyDeadline > 0 && g.due(deadline):
		g.change(m).Health = model.Unhealthy
	}
}

// update moves the live allocations to the job's current version: in place if
// nothing needs a restart, and otherwise by replacement, a few at a time.
func (g *groupPass) update(live, idle []*member) {
	for _, m := range live {
		if m.Health == model.HealthAwaited {
			g.judge(m)
		}
	}
	outdated := g.adopt(live)
	if len(outdated) == 0 {
		return
	}
	g.tally.Destructive = len(outdated)
	health := model.HealthAwaited
	if g.budget = allowance(g.group.Update); g.group.Update.MaxParallel == 0 {
		health = model.HealthNotJudged
	} else {
		g.spendOnReplacements(slices.Concat(live, idle))
	}
	for _, paced := range []bool{false, true} {
		for _, m := range outdated {
			if g.serving(m) == paced && (!g.job.Type.PerNode() || m.host.Schedulable()) {
				g.requests = append(g.requests, request{
					slot: slotOf(m.Allocation), previous: m, ends: model.StopUpdated, paced: paced, spends: true, health: health,
				})
			}
		}
	}
}

// spendOnReplacements takes from the budget the replacements that have yet to
// prove themselves. One that is unhealthy halts the update.
func (g *groupPass) spendOnReplacements(holders []*member) {
	for i := range g.requests {
		// Whatever else is placed now is on trial too. It spends only if it finds room,
		// which it may do only once the update has gone on.
		if r := &g.requests[i]; r.health == model.HealthAwaited {
			g.budget--
		} else {
			r.health, r.spends = model.HealthAwaited, true
		}
	}
	for _, m := range holders {
		if m.Job.Version != g.job.Version && (m.edit == nil || !m.edit.Adopt) {
			continue
		}
		switch m.health() {
		case model.HealthAwaited:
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
			edit.Health = model.HealthAwaited // the new version may allow it more time
			g.judge(m)
		}
	}
	return outdated
}
