package nodepool

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"drover/internal/model"
)

// Demand is what the work that waits would take of a pool.
type Demand struct {
	// Machines is how many it would fill besides the nodes there are. Those on their way are among them.
	Machines int
	// Nodes is those there are on which it counts, as a gang does that waits for the rest.
	Nodes map[model.ID]bool
}

// Prospects returns how many machines are on their way, and how many more the pool may have.
func (f Fleet) Prospects() (coming, room int) {
	return len(f.coming()), max(f.Pool.Machines.Max-sizeOf(f.Machines), 0)
}

// coming returns the machines that cannot take work yet and will, the likeliest to be first at the front.
func (f Fleet) coming() []*Machine {
	machines := only(counted(f.Machines), func(m *Machine) bool {
		node := f.Nodes.Node(m.Node)
		if node == nil || m.Purpose == InPlace || m.Discarded {
			return true
		}
		return f.awaitsDriver(node) && !f.worked(m, math.MaxInt64)
	})
	slices.SortStableFunc(machines, func(a, b *Machine) int { return cmp.Compare(lateness(a), lateness(b)) })
	return machines
}

// lateness orders machines as scaling down does, backwards.
func lateness(m *Machine) int { return slices.Index([]bool{m.Joined, m.Phase != Pending, true}, true) }

// worked reports whether the machine has work, or was given any after a time. System jobs do not count.
func (f Fleet) worked(m *Machine, after model.Time) bool {
	for a := range f.Nodes.NodeAllocs(m.Node) {
		if !a.Job.Type.PerNode() && (!a.Status.Terminal() || a.CreateTime > after) {
			return true
		}
	}
	return false
}

// Autoscaler sizes one pool from its work. It remembers only since when machines
// have been idle, so a new leader's starts their delay again. The zero value is ready.
type Autoscaler struct{ idleSince map[stint]model.Time }

// stint is a machine before it joins, or after.
type stint struct {
	number int
	joined bool
}

// Next returns the operation that the pool needs now, or nil. held says that
// work is about to be moved into it, so that it must not shrink.
func (a *Autoscaler) Next(f Fleet, demand Demand, held bool, now model.Time) *Operation {
	want, size := f.Pool.Machines, sizeOf(f.Machines)
	coming := f.coming()
	idle := a.idle(f, demand, coming[min(demand.Machines, len(coming)):], coming, now)
	busy := func(op *Operation) bool { return op.Kind.Retires() || op.Kind == KindScale && op.Status == Cancelling }
	if size != f.WantedSize() || slices.ContainsFunc(f.Operations, busy) {
		return nil
	}
	scale := func(count int, why string) *Operation {
		op := ScaleTo(f.Pool, count)
		op.Summary += " " + why
		return op
	}
	switch needed := min(size-len(coming)+demand.Machines, want.Max); {
	case needed > max(size, want.Min):
		return scale(needed, "for waiting work")
	case size < want.Min || size > want.Max:
		return scale(min(max(size, want.Min), want.Max), "to stay within min and max")
	case held || f.running(KindUpdate) != nil:
		return nil
	}

	// A machine that works is never given up for one that may not come.
	var named []model.ID
	count, arrived := size, size-len(coming)
	for _, m := range idle {
		there := !slices.Contains(coming, m)
		if count == want.Min || there && arrived <= want.Min {
			continue
		}
		if count--; there {
			arrived--
		}
		if m.Joined && !m.Node.IsZero() {
			named = append(named, m.Node)
		}
	}
	if count == size {
		return nil
	}
	op := scale(count, fmt.Sprintf("after %v without work", want.Idle()))
	op.Nodes = named
	return op
}

// idle returns the machines that have been of no use for the pool's delay, newest first.
func (a *Autoscaler) idle(f Fleet, demand Demand, spare, coming []*Machine, now model.Time) (idle []*Machine) {
	was := a.idleSince
	a.idleSince = map[stint]model.Time{}
	for _, m := range slices.Backward(counted(f.Machines)) {
		key := stint{m.Number, m.Joined}
		since := cmp.Or(was[key], now)
		if demand.Nodes[m.Node] || slices.Contains(coming, m) && !slices.Contains(spare, m) || f.worked(m, since) {
			continue
		}
		if a.idleSince[key] = since; since.Add(f.Pool.Machines.Idle()) <= now {
			idle = append(idle, m)
		}
	}
	return idle
}
