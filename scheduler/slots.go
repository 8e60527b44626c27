package scheduler

import (
	"iter"

	"drover/internal/model"
)

// slot is a place for one allocation in a group: an index or, in a job that runs
// per node, a node.
type slot struct {
	node   model.ID
	index  int
	canary bool // it is beside the slot of that index
}

func slotOf(a *model.Allocation) slot {
	if a.Job.Type.PerNode() {
		return slot{node: a.Node}
	}
	return slot{index: a.Index}
}

// tenure is who has a slot.
type tenure struct {
	holder *member // running in it, done with it, or awaiting a reschedule
	former *member // the latest to leave it, if nothing has replaced that yet
}

// assignSlots stops the members that are no longer wanted, and yields, in a fixed
// order, the slots that are held or should be filled.
func (g *groupPass) assignSlots() iter.Seq2[slot, tenure] {
	var byIndex []tenure
	var byNode map[model.ID]*tenure
	switch {
	case g.group == nil || g.group.Count == 0:
	case g.job.Type.PerNode():
		byNode = make(map[model.ID]*tenure, len(g.members))
	default:
		byIndex = make([]tenure, g.group.Count)
	}
	for i := range g.members {
		m := &g.members[i]
		if m.Canary {
			g.canaries = append(g.canaries, m)
			continue
		}
		holds := g.holdsSlot(m)
		if holds && m.handsOver() {
			g.leaving = append(g.leaving, m)
		} else if byNode != nil {
			if byNode[m.Node] == nil {
				byNode[m.Node] = new(tenure)
			}
			g.enter(byNode[m.Node], m, holds)
		} else if m.Index < len(byIndex) {
			g.enter(&byIndex[m.Index], m, holds)
		}
	}
	if byNode != nil {
		return g.nodeSlots(byNode)
	}
	return func(yield func(slot, tenure) bool) {
		for index, t := range byIndex {
			if !yield(slot{index: index}, t) {
				return
			}
		}
	}
}

func (g *groupPass) enter(t *tenure, m *member, holds bool) {
	switch {
	case holds && t.holder != nil:
		t.holder = g.keepOne(t.holder, m)
	case holds:
		t.holder = m
	case m.Next.IsZero() && (t.former == nil || m.CreateIndex > t.former.CreateIndex):
		t.former = m
	}
}

func (g *groupPass) nodeSlots(byNode map[model.ID]*tenure) iter.Seq2[slot, tenure] {
	return func(yield func(slot, tenure) bool) {
		found := false
		for node := range g.snap.Nodes(model.ID{}) {
			var t tenure
			if known := byNode[node.ID]; known != nil {
				t = *known
			}
			if t.holder != nil || node.Schedulable() && g.rules().suits(hostOf(g.snap, g.region, node)) {
				if found = true; !yield(slot{node: node.ID}, t) {
					return
				}
			}
		}
		if !found {
			yield(slot{}, tenure{}) // it names no node, so it waits, with the reason
		}
	}
}
