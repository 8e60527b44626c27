package server

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"drover/namespace"
)

func TestStuckNodesHoldUpNoOthers(t *testing.T) {
	var c couriers
	var stuck, others sync.WaitGroup
	unstick := make(chan struct{})
	for range 2 * couriersAtOnce {
		stuck.Add(1)
		c.send(nil, func() {
			<-unstick
			stuck.Done()
		})
	}
	for range 100 {
		others.Add(1)
		c.send(nil, others.Done)
	}
	others.Wait()
	close(unstick)
	stuck.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting.Len() > 0 || c.out > couriersAtOnce {
		t.Errorf("%d deliveries are left, and %d couriers are out", c.waiting.Len(), c.out)
	}
}

func TestDeliveriesKeepPaceWithPlans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, busy, other := newCouriers(), namespace.Chain{{ID: 1}}, namespace.Chain{{ID: 2}}
		c.perPlan = 10
		var delivered atomic.Int64
		expect := func(want int64, when string) {
			t.Helper()
			if synctest.Wait(); delivered.Load() != want {
				t.Errorf("%d deliveries were made %s, not %d", delivered.Load(), when, want)
			}
		}
		first, second, third := c.giveWay(1), c.giveWay(1), c.giveWay(1)
		for range 100 {
			c.send(busy, func() { delivered.Add(1) })
		}
		expect(10, "before any plan was committed")
		first()
		second()
		expect(30, "after two of three plans")
		c.send(other, func() { delivered.Add(1000) })
		expect(1030, "with one for another namespace")
		third()
		expect(1100, "with no plan left")
	})
}

func TestTenantsTakeTurnsAtDeliveries(t *testing.T) {
	c := couriers{out: couriersAtOnce} // all are busy
	noisy, quiet := namespace.Chain{{ID: 1}}, namespace.Chain{{ID: 2}}
	delivered, before := 0, -1
	for range 100 {
		c.send(noisy, func() { delivered++ })
	}
	c.send(quiet, func() { before = delivered })
	for delivery := c.next(); delivery != nil; delivery = c.next() {
		delivery()
	}
	if before < 0 || before > 1 {
		t.Errorf("the quiet tenant waited for %d deliveries", before)
	}
}
