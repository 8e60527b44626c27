package server

import (
	"runtime"
	"sync"
	"time"

	"drover/internal/fairq"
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
// A leader with few cores decides first: while plans are being committed, each lets only so many
// deliveries by, and the rest go when none is left. Meanwhile a node's changes fold into one message.
type couriers struct {
	perPlan int

	mu      sync.Mutex
	waiting fairq.Queue[func()]
	out     int
	plans   int // being committed
	credit  int // deliveries that may go meanwhile
}

func newCouriers() *couriers { return &couriers{perPlan: nodesPerPlan * runtime.GOMAXPROCS(0)} }

// send runs a delivery in its turn, and never blocks.
func (c *couriers) send(tenant namespace.Chain, delivery func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.Push(tenant, 0, 1, delivery)
	c.dispatch()
}

// giveWay slows deliveries for a plan, until done is called.
func (c *couriers) giveWay() (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plans++; c.plans == 1 {
		c.credit = c.perPlan
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.plans, c.credit = c.plans-1, c.credit+c.perPlan
		c.dispatch()
	}
}

func (c *couriers) held() bool { return c.plans > 0 && c.credit <= 0 }

func (c *couriers) dispatch() {
	for n := c.waiting.Len(); n > 0 && c.out < couriersAtOnce && !c.held(); n-- {
		c.out++
		go c.run()
	}
}

func (c *couriers) run() {
	for delivery := c.next(); delivery != nil; delivery = c.next() {
		relief := time.AfterFunc(courierPatience, c.run)
		if delivery(); !relief.Stop() {
			return
		}
	}
}

// next returns a delivery, or nil to a courier that is no longer needed.
func (c *couriers) next() func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting.Len() == 0 || c.held() {
		c.out--
		return nil
	}
	c.credit--
	delivery, _ := c.waiting.Pop()
	return delivery
}
