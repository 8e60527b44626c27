package simulate

import (
	"sync"
	"time"

	"drover/client/link"
	"drover/internal/model"
	"drover/internal/wire"
)

// node is one simulated node.
type node struct {
	simulator *simulator
	session   *link.Session
	welcomed  bool // ever
	connected bool

	mu sync.Mutex
	// allocs holds each until the servers are known to have ended it, so that one
	// sent again is reported as it stands and not started over.
	allocs map[model.ID]*cohort
}

func (n *node) Welcomed(*wire.Welcome) {
	if !n.connected {
		n.simulator.arrived(!n.welcomed)
	}
	n.welcomed, n.connected = true, true
}

func (n *node) Disconnected(time.Time) {
	n.connected = false
	n.simulator.left()
}

func (n *node) Assigned(assignment *wire.Assignment) {
	n.mu.Lock()
	defer n.mu.Unlock()
	known, full := n.allocs, assignment.Sequence == 0
	if full {
		n.allocs = make(map[model.ID]*cohort, len(assignment.Allocs))
	}
	now := model.Now()
	started := make([]*cohort, len(assignment.Specs))
	var stopped map[*cohort]*cohort
	updates := make([]model.AllocUpdate, 0, len(assignment.Allocs))
	for _, assigned := range assignment.Allocs {
		if assigned.Ended {
			delete(n.allocs, assigned.ID)
			continue
		}
		before := known[assigned.ID]
		after := before
		if after == nil {
			if started[assigned.Spec] == nil {
				tasks, err := tasksOf(assignment.Specs[assigned.Spec])
				if err != nil {
					n.simulator.log.Error("cannot read a job that the servers sent", "error", err)
					continue
				}
				started[assigned.Spec] = newCohort(tasks, now)
				n.schedule(started[assigned.Spec], now)
			}
			after = started[assigned.Spec]
		}
		if assigned.Stop && !after.status.Terminal() {
			if stopped == nil {
				stopped = map[*cohort]*cohort{}
			}
			if stopped[after] == nil {
				stopped[after] = after.stoppedAt(now)
			}
			after = stopped[after]
		}
		n.allocs[assigned.ID] = after
		if full || after != before {
			updates = append(updates, after.update(assigned.ID))
		}
	}
	for _, id := range assignment.Removed {
		delete(n.allocs, id)
	}
	n.session.Report(updates...)
}

// schedule has the cohort's next task finish when its time is up.
func (n *node) schedule(c *cohort, now model.Time) {
	next := c.nextFinish(now)
	if next == 0 {
		return
	}
	time.AfterFunc(time.Duration(next-now), func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		c.settle(next, 0)
		var updates []model.AllocUpdate
		for id, of := range n.allocs {
			if of == c {
				updates = append(updates, c.update(id))
			}
		}
		if len(updates) > 0 {
			n.session.Report(updates...)
			n.schedule(c, next)
		}
	})
}

func (n *node) forgetAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.allocs = nil
}
