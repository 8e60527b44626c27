package server

import (
	"sync"
	"testing"
)

func TestStuckNodesHoldUpNoOthers(t *testing.T) {
	var c couriers
	var stuck, others sync.WaitGroup
	unstick := make(chan struct{})
	for range 2 * couriersAtOnce {
		stuck.Add(1)
		c.send(func() {
			<-unstick
			stuck.Done()
		})
	}
	for range 100 {
		others.Add(1)
		c.send(others.Done)
	}
	others.Wait()
	close(unstick)
	stuck.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) > 0 || c.out > couriersAtOnce {
		t.Errorf("%d deliveries are left, and %d couriers are out", len(c.waiting), c.out)
	}
}
