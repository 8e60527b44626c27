package scheduler

import (
	"slices"
	"time"

	"drover/internal/model"
)

// keptAttempts is how many reschedules an allocation remembers beyond those that its policy counts.
const keptAttempts = 5

// reschedule deals with an allocation that ended badly: it gives up, waits out
// the back-off, or asks for a replacement.
func (g *groupPass) reschedule(at slot, m *member) {
	r := request{slot: at, previous: m, ends: model.StopRescheduled}
	if m.Health == model.HealthAwaited {
		g.change(m).Health = model.Unhealthy
	}
	if m.health() == model.Unhealthy {
		r.health = model.HealthAwaited
	}

	due := m.EndedAt
	switch policy := g.group.Reschedule; {
	case m.Status == model.AllocLost:
		r.ends, due = model.StopLost, due.Add(m.Group.Disconnect.StopAfter)
	case m.Status == model.AllocComplete:
		// Only a node that shut down, or lost its servers, completes a service.
		r.ends = model.StopNotNeeded
		if g.job.Type.PerNode() && !m.host.Schedulable() {
			g.change(m).Stop = r.ends
			return
		}
	case g.job.Type.PerNode() || !mayReschedule(policy, m.Allocation):
		g.change(m).GaveUp = true
		return
	default:
		step := nextStep(policy, m.Allocation)
		due = due.Add(backOff(policy, step))
		kept := m.Attempts[max(0, len(m.Attempts)-max(policy.Attempts, keptAttempts)+1):]
		r.attempts = append(slices.Clip(kept), model.Attempt{Time: g.now, Alloc: m.ID, Node: m.Node, Step: step})
	}
	if !g.due(due) {
		g.followUp(m, due)
		return
	}
	g.tally.Place++
	g.requests = append(g.requests, r)
}

// vacatesNode reports whether an ended allocation of a per-node job gives up its
// slot. A system job's failed one does, for another try, when someone runs the job
// again or when its node has been away since.
func (g *groupPass) vacatesNode(m *member) bool {
	if m.Status == model.AllocLost || m.host.Info == nil {
		return true
	}
	asked := slices.ContainsFunc(g.evals.due, func(e *model.Evaluation) bool {
		return e.Trigger == model.TriggerRegister && e.CreateIndex > m.ModifyIndex
	})
	return m.GaveUp && g.job.Type == model.System && (asked || m.host.StatusTime > m.EndedAt)
}

func mayReschedule(policy model.Reschedule, a *model.Allocation) bool {
	recent := 0
	for _, attempt := range a.Attempts {
		if attempt.Time.Add(policy.Interval) > a.EndedAt {
			recent++
		}
	}
	return policy.Unlimited || recent < policy.Attempts
}

// nextStep starts the back-off again after an allocation that outlasted the longest delay.
func nextStep(policy model.Reschedule, a *model.Allocation) int {
	if len(a.Attempts) == 0 {
		return 0
	}
	last := a.Attempts[len(a.Attempts)-1]
	if policy.MaxDelay > 0 && last.Time.Add(policy.MaxDelay) < a.EndedAt {
		return 0
	}
	return last.Step + 1
}

func backOff(policy model.Reschedule, step int) time.Duration {
	ceiling := max(policy.MaxDelay, policy.Delay)
	earlier, delay := time.Duration(0), policy.Delay
	for ; step > 0 && 0 < delay && delay < ceiling; step-- {
		switch policy.Function {
		case model.DelayExponential:
			delay += min(delay, ceiling-delay)
		case model.DelayFibonacci:
			earlier, delay = delay, delay+min(earlier, ceiling-delay)
		default:
			return delay
		}
	}
	return delay
}
