package nodepool

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

// WantedSize returns how many machines the pool has, or is being scaled to.
func (f Fleet) WantedSize() int {
	if op := f.running(KindScale); op != nil {
		return op.Count
	}
	return sizeOf(f.Machines)
}

// CheckScale says why a scale operation cannot start.
func (f Fleet) CheckScale(op *Operation) error {
	want, name := f.Pool.Machines, f.Pool.Name
	switch {
	case want == nil:
		return refusal.Invalid.Errorf("node pool %q has no machines block, so its agents are started by hand: add one with a provider to scale it", name)
	case op.Count < 0 || op.Count > maxMachines:
		return refusal.Invalid.Errorf("a node pool has from 0 to %d machines, not %d", maxMachines, op.Count)
	case want.Autoscaled() && (op.Count < want.Min || op.Count > want.Max):
		return refusal.Invalid.Errorf("node pool %q has from %d to %d machines, not %d: change its min and max with `drover node pool update`", name, want.Min, want.Max, op.Count)
	}
	for _, id := range op.Nodes {
		if id.IsZero() || first(f.Machines, func(m *Machine) bool { return m.Node == id }) == nil {
			return refusal.Invalid.Errorf("node %s is not on one of the machines of node pool %q", id, name)
		}
	}
	machines := counted(f.Machines)
	named := len(only(machines, func(m *Machine) bool { return slices.Contains(op.Nodes, m.Node) }))
	if surplus := max(len(machines)-op.Count, 0); named > surplus {
		return refusal.Invalid.Errorf("going from %s to %d removes %d, but the request names %d", countOf(len(machines), "machine"), op.Count, surplus, named)
	}
	return nil
}

// size makes the number of machines what an operation asks for. With none, it takes
// back what a cancelled one had begun.
func (p *planner) size() {
	if op := first(p.Operations, func(op *Operation) bool { return op.Release && op.Status == Running }); op != nil {
		p.resize(op, 0)
		return
	}
	if op := p.running(KindScale); op != nil {
		p.resize(op, op.Count)
		return
	}
	for _, m := range p.Machines {
		if m.Departure == Surplus || m.Departure == Named {
			p.recall(m)
		} else if m.Purpose == Growth && !m.Leaving() {
			m.Departure = Unwanted
		}
	}
	if want, size := p.Pool.Machines, sizeOf(p.Machines); want != nil && !want.Autoscaled() && want.Count != size {
		p.steps.Count = &size
	}
}

func (p *planner) resize(op *Operation, target int) {
	machines := counted(p.Machines)
	if surplus := len(machines) - target; surplus > 0 {
		for _, m := range p.leastNeeded(machines, op.Nodes)[:surplus] {
			p.dismiss(m, op)
		}
	}
	missing := target - len(machines)
	for _, m := range p.Machines {
		if missing > 0 && m.Departure == Surplus && !m.Broken && m.Matches(p.Pool.Machines) && p.recall(m) {
			missing--
		}
	}
	for range missing {
		p.add(Growth)
	}
	for _, m := range p.Machines {
		if op.Deadline != 0 && m.Leaving() && m.Deadline != op.Deadline { // it was leaving before op began
			if m.Deadline = op.Deadline; m.Phase == Draining {
				p.order(m, Drain)
			}
		}
	}
}

// dismiss has a machine leave, with any that is being made to take over from it.
func (p *planner) dismiss(m *Machine, op *Operation) {
	switch m.Deadline = op.Deadline; {
	case !m.Joined:
		m.Departure = Unwanted
	case slices.Contains(op.Nodes, m.Node):
		m.Departure = Named
	default:
		m.Departure = Surplus
	}
	if successor := p.successorOf(m); successor != nil {
		successor.Departure = Unwanted
	}
	if m.Phase == Ready {
		p.discard(m)
	}
}

// recall returns to service a machine that was to be deleted or updated, unless it is too late.
func (p *planner) recall(m *Machine) bool {
	if !m.Joined || m.Phase == Deleting || p.purged(m) {
		return false
	}
	if m.Departure = ""; m.Phase != Updating {
		p.serve(m)
	}
	return true
}

// load is the work on a node, apart from system jobs.
type load struct {
	share  float64 // of the resource that it uses most of
	allocs int
}

func (f Fleet) loadOf(m *Machine) (l load) {
	node := f.Nodes.Node(m.Node)
	if node == nil {
		return l
	}
	var used model.Resources
	for a := range f.Nodes.NodeAllocs(m.Node) {
		if a.Live() && !a.Job.Type.PerNode() {
			used = used.Plus(a.Claim().Resources)
			l.allocs++
		}
	}
	has := node.Info.Capacity()
	l.share = max(ratio(used.CPU, has.CPU), ratio(used.MemoryMB, has.MemoryMB), ratio(used.GPUs, has.GPUs))
	return l
}

func ratio[N int | int64](part, whole N) float64 { return float64(part) / float64(max(whole, 1)) }

// leastNeeded sorts machines: the named first, then those that are of no use now, then the emptiest, then the newest.
func (f Fleet) leastNeeded(machines []*Machine, named []model.ID) []*Machine {
	type rank struct {
		use int
		load
	}
	ranks := map[*Machine]rank{}
	for _, m := range machines {
		// The more of these hold, counting from the first, the later it goes.
		tests := []bool{!slices.Contains(named, m.Node), m.Phase != Pending, m.Joined, f.available(m), false}
		ranks[m] = rank{slices.Index(tests, false), f.loadOf(m)}
	}
	return slices.SortedFunc(slices.Values(machines), func(a, b *Machine) int {
		x, y := ranks[a], ranks[b]
		return cmp.Or(cmp.Compare(x.use, y.use), cmp.Compare(x.share, y.share), cmp.Compare(x.allocs, y.allocs), cmp.Compare(b.Number, a.Number))
	})
}

func (p *planner) reportScale() {
	op := p.running(KindScale)
	if op == nil {
		return
	}
	left := only(p.Machines, func(m *Machine) bool {
		return m.Departure != Stranded && (m.Leaving() && m.Departure != Replaced || m.Purpose == Growth)
	})
	op.Progress = op.Awaiting(left)
	if len(left) == 0 {
		op.Status, op.Message = Complete, p.sizeInWords()
	}
	if stranded := p.stranded(); len(stranded) > 0 {
		op.Message += "; set aside: " + Describe(stranded)
	}
}

// Awaiting returns the progress of an operation that has these machines left to see to.
func (p Progress) Awaiting(left []*Machine) Progress {
	p.Total = max(p.Total, len(left))
	p.Done, p.Message = p.Total-len(left), Describe(left)
	return p
}
