package httpapi

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"drover/acl"
	"drover/internal/fairq"
	"drover/internal/model"
	"drover/namespace"
)

const (
	// leastTurn is what a turn is taken to cost until it has been timed.
	leastTurn = 50 * time.Microsecond
	// rowsPerTurn is how many rows of a list one turn renders. The first so many need no turn.
	rowsPerTurn = 64
	// maxPeek is the largest body that is searched for its namespace before it has a slot.
	maxPeek = 256 << 10
)

// noTenant stands for requests that are not for one namespace, and scoped to none. They count as one more tenant.
var noTenant = &namespace.Namespace{ID: math.MaxUint64, Path: []model.NamespaceID{math.MaxUint64}}

// slots shares the CPU that requests take among tenants. Go's scheduler shares it
// among goroutines, so whoever opened the most connections would get the most.
//
// One top-level subtree takes at most half of the cores, which leaves the rest to
// Raft, nodes and the scheduler. So does a second, and a third still finds a slot.
type slots struct {
	each int // for one top-level subtree

	mu      sync.Mutex
	free    int
	held    map[model.NamespaceID]int // by top-level namespace
	waiting fairq.Queue[*slot]
}

func newSlots(cores int) *slots {
	each := max(1, cores/2)
	return &slots{each: each, free: 2*each + 1, held: map[model.NamespaceID]int{}}
}

// slot is one turn at costly work. It is never kept while waiting for a commit, a change or a client.
type slot struct {
	of      *slots
	path    []model.NamespaceID
	granted chan struct{} // nil if there was no wait
	since   time.Time
}

// take waits for a tenant's turn.
func (s *slots) take(tenant namespace.Chain) *slot {
	turn := &slot{of: s, path: tenant.Last().Path}
	s.mu.Lock()
	if s.free > 0 && s.hasRoom(turn.path[0]) { // then none of its subtree waits
		s.occupy(turn.path[0], 1)
	} else {
		turn.granted = make(chan struct{})
		s.waiting.Push(tenant, 0, float64(leastTurn), turn)
	}
	s.mu.Unlock()
	if turn.granted != nil {
		<-turn.granted
	}
	turn.since = time.Now()
	return turn
}

func (s *slots) hasRoom(id model.NamespaceID) bool { return s.held[id] < s.each }

func (s *slots) occupy(top model.NamespaceID, n int) {
	s.free -= n
	if s.held[top] += n; s.held[top] == 0 {
		delete(s.held, top)
	}
}

func (t *slot) release() {
	s := t.of
	s.mu.Lock()
	defer s.mu.Unlock()
	s.occupy(t.path[0], -1)
	if s.waiting.Len() == 0 {
		return
	}
	s.waiting.Charge(t.path, 0, float64(time.Since(t.since)))
	for s.free > 0 {
		next, ok := s.waiting.PopWithin(nil, s.hasRoom)
		if !ok {
			return
		}
		s.occupy(next.path[0], 1)
		close(next.granted)
	}
}

// jobWork is the permissions of the routes that decode, compile or plan a job.
var jobWork = []acl.Permission{acl.RegisterJob, acl.ParseJob, acl.PlanJob, acl.ReadJob, acl.RevertJob, acl.ScaleJob, acl.DispatchJob}

// serveInTurn serves the call here, in a slot if its body makes it costly.
func (c *call) serveInTurn() error {
	defer c.w.releaseSlot()
	if len(c.body) == 0 || c.route.repeatable() || !slices.Contains(jobWork, c.route.need) {
		return c.route.serve(c)
	}
	if c.chooseTenant(c.namespaceAsked()) && c.route.need == acl.RegisterJob {
		if err := c.spend(c.tenant); err != nil {
			return err
		}
	}
	if err := c.takeSlot(); err != nil {
		return err
	}
	if c.w.slot.granted != nil { // rights may have changed during the wait
		if err := c.refresh(); err != nil {
			return err
		}
	}
	return c.route.serve(c)
}

// namespaceAsked finds a job's namespace as admit will, but without decoding the job. It returns "" if it cannot tell.
func (c *call) namespaceAsked() string {
	if name := c.params.Get("namespace"); name != "" {
		return name
	}
	var in struct {
		Namespace string
		Job       struct{ Namespace string }
	}
	if len(c.body) > maxPeek || json.Unmarshal(c.body, &in, lenient) != nil {
		return ""
	}
	return cmp.Or(in.Namespace, in.Job.Namespace, namespace.DefaultName)
}

// chooseTenant decides whose turns the call takes: the named namespace's if the caller has the
// route's permission there, which it reports, and otherwise those of the caller's own subtree.
func (c *call) chooseTenant(name string) (authorised bool) {
	ns := c.state.Locate(name)
	if authorised = ns.ID != 0 && c.may(ns.ID); !authorised {
		own := c.caller.Scope()
		if c.caller.Workload != nil {
			own = c.caller.Workload.Namespace
		}
		ns = cmp.Or(c.state.Namespace(own), noTenant)
	}
	c.tenant = c.state.Chain(ns)
	return authorised
}

// takeSlot ends any turn that the call has, and waits for its next. A commit, a write to the client or the call's end releases it.
func (c *call) takeSlot() error {
	c.w.releaseSlot()
	if c.tenant == nil {
		c.chooseTenant(c.params.namespace())
	}
	if c.w.slot = c.slots.take(c.tenant); c.ctx.Err() != nil {
		return c.abandoned()
	}
	return nil
}

// pace comes before each row of a list, so that a long one is rendered in turns.
func (c *call) pace() error {
	if c.rows++; c.rows > rowsPerTurn && (c.w.slot == nil || c.rows%rowsPerTurn == 0) {
		return c.takeSlot()
	}
	return nil
}

func (w *response) releaseSlot() {
	if w.slot != nil {
		w.slot.release()
		w.slot = nil
	}
}
