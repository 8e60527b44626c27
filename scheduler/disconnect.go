package scheduler

import (
	"cmp"

	"drover/internal/model"
)

// holdsWhileSilent deals with a live allocation that has not been heard of since
// its node went silent, and reports whether it keeps its slot.
func (g *groupPass) holdsWhileSilent(m *member) bool {
	h, policy := m.host, g.group.Disconnect
	// Each node's copy of a system job is its own, so nothing stands in for it.
	irreplaceable := policy.NoReplace || g.job.Type.PerNode()
	if h.Status == model.NodeReady {
		return irreplaceable // the node is back, and is about to report it
	}
	since := cmp.Or(m.UnknownAt, h.StatusTime)
	if h.Info != nil && policy.LostAfter > 0 && !g.due(since.Add(policy.LostAfter)) && !g.forced(h.Drain) {
		if m.Status != model.AllocUnknown {
			g.change(m).Silent = model.AllocUnknown
		}
		return irreplaceable
	}

	edit := g.change(m)
	edit.Silent = model.AllocLost
	switch {
	case g.job.Type.PerNode() || !m.Next.IsZero():
	case policy.NoReplace && m.Job.Version == g.job.Version:
		edit.GaveUp = true
		return true
	case m.Group.Disconnect.StopAfter > 0:
		return true // reschedule waits until the node must have stopped it
	}
	g.stop(m, model.StopLost)
	return false
}

// mayStillRun reports whether a slot's former allocation, which may be nil, was lost
// too recently for its node to have stopped it, though its job was stopped meanwhile.
func (g *groupPass) mayStillRun(former *member) bool {
	if former == nil || former.Status != model.AllocLost || former.Stop != model.StopNotNeeded || g.job.Type.PerNode() {
		return false
	}
	stopped := former.EndedAt.Add(former.Group.Disconnect.StopAfter)
	if !g.due(stopped) {
		g.followUp(former, stopped)
	}
	return stopped > g.now
}

// keepOne settles two claims to a slot, as when an allocation comes back after
// it was replaced, or a canary is promoted. It stops one and returns the other.
func (g *groupPass) keepOne(a, b *member) *member {
	original, replacement := a, b
	if b.CreateIndex < a.CreateIndex {
		original, replacement = b, a
	}
	keep, drop := replacement, original
	if g.prefersOriginal(original, replacement) {
		keep, drop = original, replacement
	}
	switch {
	case a.UnknownAt != 0 || b.UnknownAt != 0:
		g.stop(drop, model.StopReconnected)
	case drop.Job.Version < keep.Job.Version:
		g.stop(drop, model.StopUpdated)
	default:
		g.stop(drop, model.StopNotNeeded)
	}
	return keep
}

func (g *groupPass) prefersOriginal(original, replacement *member) bool {
	const gone, idle, serving, done = 0, 1, 2, 3
	worth := func(m *member) int {
		switch {
		case m.Done():
			return done
		case m.Status.Terminal() || m.Status == model.AllocUnknown || m.edit != nil && m.edit.Silent != 0:
			return gone
		case m.ReadySince == 0 || m.host.Drain != nil:
			return idle
		}
		return serving
	}
	if a, b := worth(original), worth(replacement); a != b || a == gone || a == done {
		return a > b
	}
	if original.UnknownAt == 0 && replacement.UnknownAt == 0 {
		return original.Job.Version >= replacement.Job.Version
	}
	if original.Group.Digest != replacement.Group.Digest {
		return original.Group.Digest == g.group.Digest
	}
	switch g.group.Disconnect.Keep {
	case model.KeepOriginal:
		return true
	case model.KeepReplacement:
		return false
	case model.KeepLongestRunning:
		return runningSince(original) <= runningSince(replacement)
	}
	return g.rules().affinity(*original.host) >= g.rules().affinity(*replacement.host)
}

func runningSince(m *member) model.Time { return cmp.Or(m.ReadySince, 1<<63-1) }
