package server

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"drover/internal/fairq"
	"drover/internal/model"
	"drover/namespace"
)

const (
	couriersAtOnce = 4
	// courierPatience is how long one node may keep a courier before another takes its place.
	courierPatience = 20 * time.Millisecond
	// nodesPerPlan is how many deliveries, for each core, one plan lets by while others are being committed.
	nodesPerPlan = 8
)

// couriers send nodes their changes, a few nodes at a time, with tenants taking turns.
// With a goroutine for each, a commit that concerns thousands of nodes would put Raft, the state machine
// and every other tenant's pass behind all of them in Go's run queue.
//
// A leader with few cores decides first: while a namespace's plans are being committed, each lets only so many
// of its deliveries by, and the rest go when none is left. Meanwhile a node's changes fold into one message.
type couriers struct {
	perPlan int

	mu       sync.Mutex
	waiting  fairq.Queue[delivery]
	out      int
	planning map[model.NamespaceID]planning
}

type delivery struct {
	from model.NamespaceID
	run  func()
}

type planning struct {
	plans  int // being committed
	credit int // deliveries that may go meanwhile
}

func newCouriers() *couriers {
	return &couriers{perPlan: nodesPerPlan * runtime.GOMAXPROCS(0), planning: map[model.NamespaceID]planning{}}
}

// send runs a delivery in its turn, and never blocks.
func (c *couriers) send(tenant namespace.Chain, run func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.Push(tenant, 0, 1, delivery{tenant.Last().ID, run})
	if !slices.ContainsFunc(tenant, func(ns *namespace.Namespace) bool { return !c.open(ns.ID) }) {
		c.dispatch(1)
	}
}

// giveWay slows a namespace's deliveries for one of its plans, until done is called.
func (c *couriers) giveWay(id model.NamespaceID) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, found := c.planning[id]
	if p.plans++; !found {
		p.credit = c.perPlan
	}
	c.planning[id] = p
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if p := c.planning[id]; p.plans > 1 {
			c.planning[id] = planning{p.plans - 1, p.credit + c.perPlan}
		} else {
			delete(c.planning, id)
		}
		c.dispatch(c.waiting.Len())
	}
}

func (c *couriers) open(id model.NamespaceID) bool {
	p, found := c.planning[id]
	return !found || p.credit > 0
}

func (c *couriers) dispatch(deliveries int) {
	for range min(deliveries, couriersAtOnce-c.out) {
		c.out++
		go c.run()
	}
}

func (c *couriers) run() {
	for deliver := c.next(); deliver != nil; deliver = c.next() {
		relief := time.AfterFunc(courierPatience, c.run)
		if deliver(); !relief.Stop() {
			return
		}
	}
}

// next returns a delivery, or nil to a courier that is no longer needed.
func (c *couriers) next() func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, found := c.waiting.PopWithin(nil, c.open)
	if !found {
		c.out--
	} else if p, paced := c.planning[d.from]; paced {
		c.planning[d.from] = planning{p.plans, p.credit - 1}
	}
	return d.run
}
