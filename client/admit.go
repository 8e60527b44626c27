package client

import (
	"context"
	"slices"
	"time"

	"drover/client/fingerprint"
	"drover/client/runner"
	"drover/internal/model"
)

// supervise acts on what happens between assignments: an allocation finishes
// and makes room, or the servers have been away for too long.
func (s *allocs) supervise(ctx context.Context) {
	var shared []uint16
	for {
		s.mu.Lock()
		s.admit()
		deadline := s.abandon()
		free := s.freeCores()
		s.mu.Unlock()
		if !slices.Equal(free, shared) {
			shared = free
			for _, driver := range s.host.Drivers {
				driver.ShareCores(shared)
			}
		}
		select {
		case <-s.changed:
		case <-deadline:
		case <-ctx.Done():
			return
		}
	}
}

// freeCores returns the cores for tasks that reserve none. Those that tasks may not
// reserve are the host's, and are shared only when nothing else is left.
func (s *allocs) freeCores() []uint16 {
	var taken []uint16
	for _, alloc := range s.live {
		if view := alloc.View(); view.Claim.Hardware != nil && !view.Status.Terminal() {
			taken = append(taken, view.Claim.Hardware.Cores...)
		}
	}
	usable, _ := fingerprint.UsableCores() // it worked when the node started
	for _, cores := range [][]uint16{slices.Concat(s.host.Facts().NUMA...), slices.Clone(usable)} {
		if free := slices.DeleteFunc(cores, func(core uint16) bool { return slices.Contains(taken, core) }); len(free) > 0 {
			return free
		}
	}
	return usable
}

// admit starts the allocations that have room. The servers hand out the claim of
// a stopped allocation at once, so it is here that the next waits for it to exit.
func (s *allocs) admit() {
	if !s.synced {
		return // what the node remembers may have been lost and replaced
	}
	var room room
	var waiting []*runner.Alloc
	s.live = slices.DeleteFunc(s.live, func(alloc *runner.Alloc) bool {
		view := alloc.View()
		switch {
		case view.Status.Terminal():
			return true
		case view.Admitted || view.Begun:
			room.take(view)
			if !view.Admitted {
				alloc.Admit()
			}
		default:
			waiting = append(waiting, alloc)
		}
		return false
	})
	node := s.host.Facts().NodeInfo
	for _, alloc := range waiting {
		view := alloc.View()
		switch previous := s.all[view.Previous]; {
		case previous != nil && exiting(previous.View()):
			alloc.Hold("Waiting for the previous allocation to exit")
		case !room.admits(node, view.Claim):
			alloc.Hold("Waiting for stopped allocations to free their ports and resources")
		default:
			room.take(view)
			alloc.Admit()
		}
	}
}

func exiting(view runner.View) bool { return view.Stopping && !view.Status.Terminal() }

// room is what the allocations with processes hold.
type room struct {
	used    model.Usage
	exiting bool
	unknown bool // one is exiting whose claim was lost with the database
}

func (r *room) take(view runner.View) {
	r.used.Add(view.Claim)
	r.exiting = r.exiting || view.Stopping
	r.unknown = r.unknown || view.Job.ID == ""
}

// admits trusts the servers when nothing is exiting: waiting would not help, as
// when the node has shrunk since they placed the work.
func (r *room) admits(node *model.NodeInfo, claim model.Claim) bool {
	return !r.exiting || !r.unknown && r.used.Admits(node, claim)
}

// abandon stops the allocations that may not run this long without servers, and
// returns when the next one's time is up.
func (s *allocs) abandon() <-chan time.Time {
	if s.lastHeard.IsZero() {
		return nil
	}
	var left []time.Duration
	for _, alloc := range s.live {
		view := alloc.View()
		limit := view.Job.Groups[0].Disconnect.StopAfter
		if limit == 0 || view.Stopping || view.Status.Terminal() {
			continue
		}
		if remaining := limit - time.Since(s.lastHeard); remaining > 0 {
			left = append(left, remaining)
		} else {
			s.host.Log.Warn("stopping an allocation: the servers are out of reach", "alloc", alloc.ID(), "after", limit)
			alloc.Abandon()
		}
	}
	if len(left) == 0 {
		return nil
	}
	return time.After(slices.Min(left))
}
