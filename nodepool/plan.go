package nodepool

import (
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"drover/internal/model"
)

// Roster is what planning needs to know of nodes.
type Roster interface {
	Node(model.ID) *model.Node
	Credential(model.ID) *Credential
	NodeAllocs(model.ID) iter.Seq[*model.Allocation]
}

// Fleet is a pool with its machines, as they are stored.
type Fleet struct {
	Pool       *Pool
	Machines   []*Machine   // by number
	Operations []*Operation // the active ones
	Nodes      Roster
}

// Leader is what the leader knows and the state does not. Losing it loses nothing.
type Leader struct {
	Now model.Time
	// Since is when it began to lead. No node could join while there was no leader.
	Since       model.Time
	JoinTimeout func(provider string) time.Duration
	NewKey      func() model.ID
	// Pick chooses the host of a new machine: none of avoid, and never the same one twice.
	Pick     func(want *Machines, avoid []string) (host string, err error)
	Outcomes map[Call]Outcome
	// Refusals says, by join token, why an agent was turned away.
	Refusals map[model.ID]string
}

// Steps is one move of a fleet, to be stored whole or not at all.
type Steps struct {
	Put     []*Machine `codec:",omitempty"`
	Remove  []int      `codec:",omitempty"` // by number
	Orders  []Order    `codec:",omitempty"`
	Reports []Report   `codec:",omitempty"`
	Count   *int       `codec:",omitempty"` // the pool's new count
}

// Empty reports whether there is nothing to store.
func (s Steps) Empty() bool {
	return len(s.Put)+len(s.Remove)+len(s.Orders)+len(s.Reports) == 0 && s.Count == nil
}

// Order is something to do to a machine's node.
type Order struct {
	Node     model.ID
	Do       Action
	Deadline time.Duration `codec:",omitempty"` // of a Drain
}

// Action is what an Order does.
type Action string

// The actions.
const (
	Cordon  Action = "cordon"  // make it ineligible
	Drain   Action = "drain"   // of system jobs too
	Undrain Action = "undrain" // and leave it ineligible
	Restore Action = "restore" // undrain it and make it eligible
)

// Report is an operation's new progress.
type Report struct {
	Operation model.ID
	Progress  Progress
}

// planner edits copies of a fleet's rows.
type planner struct {
	Fleet
	Leader
	steps Steps
	wake  model.Time
}

func newPlanner(f Fleet, l Leader) *planner {
	f.Machines, f.Operations = copies(f.Machines), copies(f.Operations)
	return &planner{Fleet: f, Leader: l}
}

func copies[T any](rows []*T) []*T {
	all := make([]*T, len(rows))
	for i, row := range rows {
		all[i] = new(*row)
	}
	return all
}

// Next returns the fleet's next move, and when to ask again if nothing changes, or 0.
// It depends on no earlier call, so it may be asked at any time and by any leader.
func (f Fleet) Next(l Leader) (steps Steps, wake model.Time) {
	p := newPlanner(f, l)
	for _, m := range slices.Clone(p.Machines) {
		p.advance(m)
	}
	p.handOver()
	p.size()
	p.roll()
	p.startPending()
	p.reportScale()
	p.reportUpdate()
	p.reportCancelled()
	p.compare(f)
	return p.steps, p.wake
}

// compare adds to the steps the rows that differ from those stored.
func (p *planner) compare(stored Fleet) {
	was := map[int]*Machine{}
	for _, m := range stored.Machines {
		was[m.Number] = m
	}
	for _, m := range p.Machines {
		if !reflect.DeepEqual(m, was[m.Number]) {
			p.steps.Put = append(p.steps.Put, m)
		}
		delete(was, m.Number)
		if m.NextTry > p.Now {
			p.wakeBy(m.NextTry)
		}
	}
	p.steps.Remove = slices.Sorted(maps.Keys(was))
	for i, op := range p.Operations {
		if !reflect.DeepEqual(op.Progress, stored.Operations[i].Progress) {
			p.steps.Reports = append(p.steps.Reports, Report{op.ID, op.Progress})
		}
	}
}

func (p *planner) wakeBy(at model.Time) {
	if p.wake == 0 || at < p.wake {
		p.wake = at
	}
}

// past reports whether a time has come, and otherwise wakes the leader for it.
func (p *planner) past(at model.Time) bool {
	if at > p.Now {
		p.wakeBy(at)
	}
	return at <= p.Now
}

// running returns the operation of a kind that is running, or nil.
func (f Fleet) running(kind Kind) *Operation {
	return first(f.Operations, func(op *Operation) bool { return op.Kind == kind && op.Status == Running })
}

func first[T any](rows []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(rows, wanted); i >= 0 {
		return rows[i]
	}
	return nil
}

func only(machines []*Machine, wanted func(*Machine) bool) []*Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *Machine) bool { return !wanted(m) })
}

// add appends a machine, numbered on from all that have a row.
func (p *planner) add(purpose Purpose) *Machine {
	m := &Machine{Pool: p.Pool.ID, Purpose: purpose, Phase: Pending, Since: p.Now}
	if n := len(p.Machines); n > 0 {
		m.Number = p.Machines[n-1].Number + 1
	}
	m.Name = fmt.Sprintf("%s-%d", p.Pool.Name, m.Number)
	p.Machines = append(p.Machines, m)
	return m
}

// reportCancelled ends a cancelled operation once what it left half made is gone.
// It does not wait for a clean-up that fails, which goes on without it.
func (p *planner) reportCancelled() {
	left := only(p.Machines, func(m *Machine) bool { return m.Leaving() && (!m.Joined || m.Phase == Deleting) && m.Retries == 0 })
	for _, op := range p.Operations {
		switch {
		case op.Status != Cancelling || !op.Kind.HandsOver():
		case len(left) > 0:
			op.Message = "cleaning up: " + Describe(left)
		default:
			op.Status, op.Message = Cancelled, p.sizeInWords()
		}
	}
}

func (p *planner) sizeInWords() string {
	return "the pool has " + countOf(sizeOf(p.Machines), "machine")
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Describe says in a line what some machines are doing, with the first of their errors.
func Describe(machines []*Machine) string {
	const mostNamed = 3
	var parts []string
	for _, phase := range []Phase{Pending, Creating, Joining, Ready, Surveying, Draining, Updating, Deleting} {
		var names []string
		for _, m := range machines {
			if m.Phase == phase {
				names = append(names, m.Name)
			}
		}
		if len(names) > mostNamed {
			names = []string{countOf(len(names), "machine")}
		}
		if len(names) > 0 {
			parts = append(parts, strings.Join(names, ", ")+" "+string(phase))
		}
	}
	if m := first(machines, func(m *Machine) bool { return m.LastError != "" }); m != nil {
		parts = append(parts, fmt.Sprintf("last error, of %s: %s", m.Name, m.LastError))
	}
	return strings.Join(parts, "; ")
}
