package scheduler

import (
	"slices"
	"time"

	"drover/internal/model"
)

// The servers judge health, from when a node said that an allocation was ready, so it
// costs nodes nothing. Nor does a report cost a pass: what is not ready now cannot be
// healthy before min_healthy_time has gone by, so the job needs no look until then.
const (
	// shortestPatrol is the least min_healthy_time that is waited out so. Below it, reports wake the job.
	shortestPatrol = time.Second
	// A verdict waits up to this part of min_healthy_time for others to share its log entry.
	verdictSlack = 10
)

// proven reports whether an allocation has been ready for the policy's minimum, and
// otherwise arranges a look when it will have.
func (g *groupPass) proven(m *member, policy model.Rollout) bool {
	since := m.HealthySince(policy.HealthCheck)
	return since != 0 && g.due(since.Add(policy.MinHealthyTime))
}

// serving reports whether an update that stopped an allocation would take something
// away from users. One that is not serving is replaced first, and waits for no turn.
func (g *groupPass) serving(m *member) bool {
	if m.health() != model.HealthAwaited && m.health() != model.Unhealthy {
		return m.ReadySince != 0
	}
	since := m.HealthySince(m.Group.Update.HealthCheck)
	spotless := m.health() == model.HealthAwaited && m.Previous.IsZero() && m.Restarts == 0
	return since != 0 && (spotless || since.Add(g.group.Update.MinHealthyTime) <= g.now)
}

// judge gives the verdicts that are due, and arranges a look for the rest.
func (g *groupPass) judge(members []*member) {
	policy := g.group.Update
	var coming []model.Time
	for _, m := range members {
		if m.health() != model.HealthAwaited || !m.Live() {
			continue
		}
		start := m.CreateTime
		if g.deploying() && (m.Deployment == g.deployment.ID || m.edit != nil && m.edit.Adopt) {
			if policy.HealthCheck == model.ByHand {
				continue
			}
			start = max(start, g.deployment.CreateTime)
		}
		since := m.HealthySince(policy.HealthCheck)
		healthyAt, deadline := max(since, start).Add(policy.MinHealthyTime), start.Add(policy.HealthyDeadline)
		switch onTrack := since != 0 && (policy.HealthyDeadline == 0 || healthyAt <= deadline); {
		case onTrack && healthyAt <= g.now:
			g.change(m).Health = model.Healthy
		case onTrack:
			coming = append(coming, healthyAt)
		case policy.HealthyDeadline > 0 && deadline <= g.now:
			g.change(m).Health = model.Unhealthy
		default:
			g.awaitReadiness(start)
		}
	}
	if len(coming) > 0 {
		limit := slices.Min(coming).Add(policy.MinHealthyTime / verdictSlack)
		g.due(slices.Max(slices.DeleteFunc(coming, func(t model.Time) bool { return t > limit })))
	}
}

// awaitReadiness arranges the next look at an allocation that is not ready, and whose trial began at start.
func (g *groupPass) awaitReadiness(start model.Time) {
	policy := g.group.Update
	if policy.HealthyDeadline > 0 {
		g.due(start.Add(policy.HealthyDeadline))
	}
	if policy.MinHealthyTime >= shortestPatrol {
		g.due(g.now.Add(policy.MinHealthyTime))
	}
}
