package scheduler

import (
	"slices"

	"drover/internal/model"
)

// A service leaves a draining node by handing over: its replacement takes the slot,
// and is rescheduled or moved like any holder, while the original serves on, marked
// by Next, until the holder is healthy or the drain's deadline comes.

func (m *member) handsOver() bool {
	return m.Live() && !m.Next.IsZero() && m.UnknownAt == 0 && m.host.Status == model.NodeReady && m.host.Drain != nil
}

// retiring reports whether an allocation is in a pool that is being replaced. It
// then stops for no replacement that has yet to find a place.
func (g *groupPass) retiring(m *member) bool { return g.snap.Successor(m.host.Pool) != m.host.Pool }

// mayStayOn reports whether a node suits what runs on it. One in a pool that is
// being replaced counts as in the successor, so that only its drain empties it.
func (g *groupPass) mayStayOn(h host) bool {
	if next := g.snap.Successor(h.Pool); next != h.Pool {
		h.Node = new(*h.Node)
		h.Pool = next
	}
	return g.rules().suits(h)
}

// migrate moves allocations off draining nodes, and returns those that stay for
// now. Services go migrate.max_parallel at a time; batch work has until the deadline
// to finish; system jobs go last. absent is how many of the group's slots have no
// live allocation.
func (g *groupPass) migrate(live []*member, absent int) (staying []*member) {
	covered, underWay := g.finishHandovers(live)
	var waiting []*member
	staying = live[:0]
	for _, m := range live {
		drain := m.host.Drain
		switch perNode := g.job.Type.PerNode(); {
		case drain == nil, perNode && drain.IgnoreSystemJobs:
			staying = append(staying, m)
		case g.forced(drain), perNode && drain.SystemTurn, g.job.Type == model.Service && (m.ReadySince == 0 || covered[m.Index]):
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

	spare := g.spareCopies(staying, waiting, absent)
	turns := allowance(g.group.Migrate) - underWay
	if g.group.Disk.Migrate { // the replacement needs what the original leaves behind
		turns = spare
	}
	if g.job.Gang && g.retiring(waiting[0]) { // or some would be told the address of a member that has yet to move
		turns = len(waiting)
	}
	moving := min(max(turns, 0), len(waiting))
	for i, m := range waiting[:moving] {
		switch {
		case !g.group.Disk.Migrate:
			g.handOver(m, i < spare && !g.retiring(m))
		case g.retiring(m):
			g.handOver(m, false)
			g.requests[len(g.requests)-1].ends = model.StopMigrated
		default:
			g.move(m)
		}
	}
	g.migrating = true
	g.due(g.now.Add(g.group.Migrate.HealthyDeadline)) // that of the replacements about to be placed
	return append(staying, waiting[moving:]...)
}

// finishHandovers stops the originals whose time has come. It returns the slots that
// still have one, and how many of those hold the drain up: none does past healthy_deadline.
func (g *groupPass) finishHandovers(live []*member) (covered map[int]bool, underWay int) {
	if len(g.leaving) == 0 {
		return nil, 0
	}
	covered, holders := map[int]bool{}, make(map[int]*member, len(live))
	for _, m := range live {
		holders[m.Index] = m
	}
	policy := g.group.Migrate
	for _, m := range g.leaving {
		holder := holders[m.Index]
		if g.forced(m.host.Drain) || holder != nil && g.proven(holder, policy) {
			g.stop(m, model.StopMigrated)
			continue
		}
		covered[m.Index], g.migrating = true, true
		g.countLeaver(m)
		underWay += model.OneIf(holder == nil || !g.due(holder.CreateTime.Add(policy.HealthyDeadline)))
	}
	return covered, underWay
}

// spareCopies returns how many more of a service may stop with all but max_parallel of its count serving.
func (g *groupPass) spareCopies(staying, waiting []*member, absent int) int {
	policy, began := g.group.Migrate, g.now
	for _, m := range waiting {
		began = min(began, m.host.Drain.StartedAt)
	}
	spare := allowance(policy) - absent
	for _, m := range staying {
		// The drain's own replacements hold it up only until their deadline.
		if !g.proven(m, policy) && (m.CreateTime < began || !g.due(m.CreateTime.Add(policy.HealthyDeadline))) {
			spare--
		}
	}
	return spare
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

func (g *groupPass) handOver(m *member, mayStopFirst bool) {
	g.tally.Migrate++
	g.countLeaver(m)
	g.fill(slotOf(m.Allocation), m)
	g.requests[len(g.requests)-1].mayStopFirst = mayStopFirst
}

// countLeaver counts an original that still runs only if a distinct_property needs it
// to: a spread should give its share to the replacement.
func (g *groupPass) countLeaver(m *member) {
	if slices.ContainsFunc(g.group.Distinct, func(d model.Distinct) bool { return d.Attribute != model.HostAttribute }) {
		g.standing.of(g.name)[m.Node]++
	}
}

// stopFirst stops the originals whose replacements found no place while they ran, as far as max_parallel allows.
func (g *groupPass) stopFirst(f *fleet) {
	if g.more {
		return // not all have been tried
	}
	for _, r := range g.requests {
		if r.mayStopFirst && !r.granted {
			g.change(r.previous).Stop = model.StopMigrated
			g.keep(f.promiseStop(r.previous.ID))
			g.more = true // which may have made a place
		}
	}
}
