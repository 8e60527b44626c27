package scheduler

import (
	"iter"

	"drover/internal/model"
)

// reconcile compares the job with its allocations, and leaves in each groupPass
// the edits to make and the slots to fill.
func (p *pass) reconcile() {
	p.readEvals()
	byName := map[string]*groupPass{}
	groupPassFor := func(name string) *groupPass {
		if byName[name] == nil {
			byName[name] = &groupPass{pass: p, name: name}
			p.groups = append(p.groups, byName[name])
		}
		return byName[name]
	}
	for _, group := range p.job.Groups {
		if g := groupPassFor(group.Name); !p.job.Stop {
			g.group = group
		}
	}
	for a := range p.snap.JobAllocs(p.job) {
		g := groupPassFor(a.Group.Name)
		g.members = append(g.members, member{Allocation: a})
	}
	for _, g := range p.groups {
		g.reconcile()
	}
	if len(p.edits) > p.room {
		// Each edit stands alone, and the next pass finds the rest again.
		p.edits, p.more = p.edits[:p.room], true
	}
	p.room -= len(p.edits)
}

// slots is who has which slot of a group.
type slots struct {
	holders map[slot]*member // running in it, done with it, or awaiting a reschedule
	former  map[slot]*member // the latest to leave it, if nothing has replaced that yet
}

func (s slots) left(at slot, m *member) {
	if latest := s.former[at]; m.Next.IsZero() && (latest == nil || m.CreateIndex > latest.CreateIndex) {
		s.former[at] = m
	}
}

func (g *groupPass) reconcile() {
	s := slots{make(map[slot]*member, len(g.members)), map[slot]*member{}}
	for i := range g.members {
		m := &g.members[i]
		at := g.slotOf(m.Allocation)
		if !g.holdsSlot(m) {
			s.left(at, m)
		} else if rival := s.holders[at]; rival != nil {
			s.holders[at] = g.keepOne(rival, m)
		} else {
			s.holders[at] = m
		}
	}
	if g.group == nil {
		return
	}

	var live []*member
	absent := 0 // slots that are neither running nor done
	for at := range g.wantedSlots(s) {
		switch m := s.holders[at]; {
		case m == nil:
			absent++
			g.tally.Place++
			g.fill(at, s.former[at])
		case m.Live() && m.Status != model.AllocUnknown && (m.edit == nil || m.edit.Silent == 0):
			live = append(live, m)
		case m.Unsettled() && (m.edit == nil || !m.edit.GaveUp):
			absent++
			g.reschedule(at, m)
		}
	}
	for _, m := range live {
		if m.UnknownAt != 0 {
			g.change(m).Reconnected = true
		}
	}
	live = g.migrate(live, absent)
	g.update(live, s)
	for _, m := range live {
		g.standing.add(g.name, m.Node, 1)
	}
	g.tally.Ignore = len(live) - g.tally.InPlace - g.tally.Destructive
}

// holdsSlot stops an allocation that is no longer wanted, and reports whether it keeps its slot.
func (g *groupPass) holdsSlot(m *member) bool {
	if m.Stop != model.NotStopped {
		return false
	}
	surplus := g.group == nil || m.Index >= g.group.Count
	if m.Status.Terminal() {
		// A new version starts afresh: finished work runs again, and failed work need not wait.
		// Only what may still be running on a silent node holds it back.
		outdated := m.Job.Version != g.job.Version && (m.Status != model.AllocLost || !m.Unsettled())
		if surplus || outdated || g.job.Type.PerNode() && g.vacatesNode(m) {
			if m.Unsettled() || m.Job.Version == g.job.Version && m.GaveUp {
				g.change(m).Stop = model.StopNotNeeded
			}
			return false
		}
		return true
	}
	if surplus {
		g.stop(m, model.StopNotNeeded)
		return false
	}
	h := g.host(m.Node)
	if h.Status != model.NodeReady || m.Status == model.AllocUnknown {
		return g.holdsWhileSilent(m, h)
	}
	if g.job.Type.PerNode() && !g.rules().suits(h) {
		g.stop(m, model.StopUnsuitable)
		return false
	}
	return true
}

func (g *groupPass) stop(m *member, reason model.StopReason) {
	g.change(m).Stop = reason
	g.tally.Stop++
}

// wantedSlots yields, in a fixed order, the slots that are held or should be filled.
func (g *groupPass) wantedSlots(s slots) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		if !g.job.Type.PerNode() {
			for index := range g.group.Count {
				if !yield(slot{index: index}) {
					return
				}
			}
			return
		}
		if g.group.Count == 0 {
			return
		}
		found := false
		for node := range g.snap.Nodes(model.ID{}) {
			at := slot{node: node.ID}
			if s.holders[at] != nil || node.Schedulable() && g.rules().suits(hostOf(g.snap, g.region, node)) {
				if found = true; !yield(at) {
					return
				}
			}
		}
		if !found {
			yield(slot{}) // it names no node, so it waits, with the reason
		}
	}
}

// fill asks for a vacant slot to be filled. former may be nil.
func (g *groupPass) fill(at slot, former *member) {
	r := request{slot: at, previous: former}
	if former != nil && former.Job.Version == g.job.Version && former.health() == model.HealthAwaitsUpdate {
		r.health = model.HealthAwaitsUpdate
	}
	g.requests = append(g.requests, r)
}
