package scheduler

import (
	"context"
	"slices"
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// worker makes passes, for the whole cluster or for one subtree and nothing else.
type worker struct {
	serves  model.NamespaceID
	path    []model.NamespaceID // of that namespace
	wake    chan struct{}
	dismiss context.CancelFunc
}

func newWorker(serves model.NamespaceID) *worker {
	return &worker{serves: serves, wake: make(chan struct{}, 1)}
}

// Run schedules until ctx ends, with the shared workers and those that namespaces call for.
func (s *Scheduler) Run(ctx context.Context) {
	var running sync.WaitGroup
	staff := map[model.NamespaceID][]*worker{}
	for ctx.Err() == nil {
		wanted := dedicatedWorkers(s.snapshot())
		wanted[0] = s.config.Workers
		for id, workers := range staff {
			for _, w := range workers[min(wanted[id], len(workers)):] {
				w.dismiss()
			}
			if staff[id] = workers[:min(wanted[id], len(workers))]; len(staff[id]) == 0 {
				delete(staff, id)
			}
		}
		for id, count := range wanted {
			for len(staff[id]) < count {
				w := newWorker(id)
				employed, dismiss := context.WithCancel(ctx)
				w.dismiss, staff[id] = dismiss, append(staff[id], w)
				running.Go(func() { s.work(employed, w) })
			}
		}
		select {
		case <-s.restaff:
		case <-ctx.Done():
		}
	}
	running.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.alarms {
		s.setTimer(key, 0)
	}
}

func (s *Scheduler) work(ctx context.Context, w *worker) {
	defer s.queue.leave(w)
	rng := newRand()
	for ctx.Err() == nil {
		if p := s.queue.take(w, s.config.Pace()); p != nil {
			began := time.Now()
			s.schedule(p.work, model.Now(), rng)
			s.queue.worked(w, p, time.Since(began))
			continue
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
}

// leave hands on any work that a worker was woken for.
func (q *queue) leave(w *worker) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.idle = slices.DeleteFunc(q.idle, func(idle *worker) bool { return idle == w })
	q.rouseAll()
}

// dedicatedWorkers returns how many workers serve exactly each subtree. A child's
// come out of its parent's, so the last children go short when those are cut.
func dedicatedWorkers(snap *state.Snapshot) map[model.NamespaceID]int {
	own := map[model.NamespaceID]int{}
	for ns := range snap.Namespaces("") { // parents first
		count := ns.Limits.Sharing.Scheduler.DedicatedWorkers
		if count == 0 {
			continue
		}
		if parent := ns.Parent(); parent != 0 {
			count = min(count, own[parent])
			own[parent] -= count
		}
		own[ns.ID] = count
	}
	return own
}

// SharedWorkers returns how many workers serve every tenant.
func (s *Scheduler) SharedWorkers() int { return s.config.Workers }

// Tenants returns how each subtree that has had work or has workers fares, and under 0 the whole cluster.
func (s *Scheduler) Tenants() map[model.NamespaceID]*Tenant {
	all := map[model.NamespaceID]*Tenant{}
	s.queue.mu.Lock()
	for id, t := range s.queue.tenants {
		all[id] = new(*t)
	}
	s.queue.mu.Unlock()

	blocked := map[model.NamespaceID]int{}
	s.mu.Lock()
	snap := s.fleet.snap
	for key := range s.fleet.waiting.jobs {
		blocked[key.Namespace]++
	}
	s.mu.Unlock()

	add := func(counts map[model.NamespaceID]int, field func(*Tenant) *int) {
		for id, n := range counts {
			if ns := snap.Namespace(id); ns != nil {
				for _, above := range append(slices.Clip(ns.Path), 0) {
					if all[above] == nil {
						all[above] = new(Tenant)
					}
					*field(all[above]) += n
				}
			}
		}
	}
	add(blocked, func(t *Tenant) *int { return &t.Blocked })
	add(dedicatedWorkers(snap), func(t *Tenant) *int { return &t.Dedicated })
	return all
}
