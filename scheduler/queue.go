package scheduler

import (
	"math"
	"slices"
	"sync"
	"time"

	"drover/internal/fairq"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// leastPass is what a pass is taken to cost until it has been timed.
const leastPass = 50 * time.Microsecond

// work is a job that needs a pass.
type work struct {
	job      model.JobKey
	priority int
	trigger  model.Trigger
}

// queue hands jobs to workers, sharing their time among tenants. A job is in it once
// however often it is added, and is not handed out again until its last plan is settled.
type queue struct {
	mu       sync.Mutex
	snap     *state.Snapshot // for the tree and its limits
	turns    fairq.Queue[*progress]
	jobs     map[model.JobKey]*progress
	tenants  map[model.NamespaceID]*Tenant // 0 is the whole cluster
	idle     []*worker
	inFlight map[model.NamespaceID]int // the load of plans, by top-level namespace
}

// progress is a job's way through the queue. One that is no longer in jobs has been overtaken by a copy.
type progress struct {
	work
	path  []model.NamespaceID // from 0
	since model.Time
	taken bool
	load  int   // of its plan in flight
	again *work // what was added after it was taken
}

// Tenant is how a subtree fares with the workers.
type Tenant struct {
	Dedicated int // workers that serve only it, its children's included
	Busy      int // workers on its jobs now
	Queued    int // jobs that wait for a worker
	Blocked   int // jobs that wait for room or quota

	Passes uint64
	Waited time.Duration // by all those passes, for a worker
	Worked time.Duration
	Recent time.Duration // a moving average of the wait
}

func newQueue(snap *state.Snapshot) *queue {
	return &queue{snap: snap, jobs: map[model.JobKey]*progress{}, tenants: map[model.NamespaceID]*Tenant{}, inFlight: map[model.NamespaceID]int{}}
}

func (q *queue) tenant(id model.NamespaceID) *Tenant {
	if q.tenants[id] == nil {
		q.tenants[id] = new(Tenant)
	}
	return q.tenants[id]
}

func (q *queue) count(p *progress, change func(*Tenant)) {
	for _, id := range p.path {
		change(q.tenant(id))
	}
}

func (q *queue) add(w work) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch p := q.jobs[w.job]; {
	case p == nil:
		q.push(w, model.Now())
	case p.taken && p.again == nil:
		p.again = &w
	case p.taken:
		p.again.priority = max(p.again.priority, w.priority)
	case w.priority > p.priority:
		q.count(p, func(t *Tenant) { t.Queued-- })
		q.push(work{w.job, w.priority, p.trigger}, p.since)
	}
}

// giveTurn queues a job before all others of its namespace, since a pool's waiting work waits for it.
func (q *queue) giveTurn(job model.JobKey) { q.add(work{job, math.MaxInt, model.TriggerQueued}) }

func (q *queue) push(w work, since model.Time) {
	p := &progress{work: w, path: []model.NamespaceID{0}, since: since}
	ns := q.snap.Namespace(w.job.Namespace)
	if ns != nil {
		p.path = append(p.path, ns.Path...)
	}
	q.jobs[w.job] = p
	q.turns.Push(q.snap.Chain(ns), w.priority, float64(leastPass), p)
	q.count(p, func(t *Tenant) { t.Queued++ })
	q.rouse(p.path)
}

// rouse wakes the idle worker that is most particular to a path, if there is one.
func (q *queue) rouse(path []model.NamespaceID) {
	for _, id := range slices.Backward(path) {
		if i := slices.IndexFunc(q.idle, func(w *worker) bool { return w.serves == id }); i >= 0 {
			q.idle[i].wake <- struct{}{}
			q.idle = slices.Delete(q.idle, i, i+1)
			return
		}
	}
}

func (q *queue) rouseAll() {
	for _, w := range q.idle {
		w.wake <- struct{}{}
	}
	q.idle = nil
}

// take returns work for a worker. If there is none, it returns nil and will send on the worker's channel.
func (q *queue) take(w *worker, pace Pace) *progress {
	q.mu.Lock()
	defer q.mu.Unlock()
	ns := q.snap.Namespace(w.serves)
	paused := q.snap.Cluster.Scheduler != nil && q.snap.Cluster.Scheduler.Paused
	if w.path = nil; ns != nil {
		w.path = ns.Path
	}
	// A worker further down is not held up by what its siblings have in flight.
	open := func(id model.NamespaceID) bool {
		return q.hasRoom(id) && (q.inFlight[id] < pace.Ahead || len(w.path) > 1)
	}
	for !paused && (w.serves == 0 || ns != nil) {
		p, ok := q.turns.PopWithin(w.path, open)
		if !ok {
			break
		}
		if q.jobs[p.job] != p {
			continue
		}
		waited := time.Duration(model.Now() - p.since)
		p.taken = true
		q.count(p, func(t *Tenant) {
			t.Queued, t.Busy, t.Passes = t.Queued-1, t.Busy+1, t.Passes+1
			t.Waited, t.Recent = t.Waited+waited, t.Recent+(waited-t.Recent)/time.Duration(min(t.Passes, 16))
		})
		return p
	}
	q.idle = append(q.idle, w)
	return nil
}

// hasRoom reports whether a subtree is below its max_workers.
func (q *queue) hasRoom(id model.NamespaceID) bool {
	ns := q.snap.Namespace(id)
	return ns == nil || ns.Limits.Sharing.Scheduler.MaxWorkers == 0 || q.tenant(id).Busy < ns.Limits.Sharing.Scheduler.MaxWorkers
}

// worked records that a worker has finished a pass.
func (q *queue) worked(w *worker, p *progress, took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasFull := slices.ContainsFunc(p.path, func(id model.NamespaceID) bool { return !q.hasRoom(id) })
	q.count(p, func(t *Tenant) { t.Busy, t.Worked = t.Busy-1, t.Worked+took })
	q.turns.Charge(p.path[1:], len(w.path), float64(took))
	if wasFull {
		q.rouseAll()
	}
}

// submitted records that a job's plan, of so many allocations, is on its way.
func (q *queue) submitted(job model.JobKey, allocs int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.jobs[job]; len(p.path) > 1 {
		p.load = EntryAllocs + allocs
		q.inFlight[p.path[1]] += p.load
	}
}

func (q *queue) done(job model.JobKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.jobs[job]
	if p.load > 0 {
		top := p.path[1]
		if q.inFlight[top] >= Reserved.Ahead && q.tenant(top).Queued > 0 {
			q.rouseAll()
		}
		if q.inFlight[top] -= p.load; q.inFlight[top] == 0 {
			delete(q.inFlight, top)
		}
	}
	if again := p.again; again != nil {
		q.push(*again, model.Now())
	} else {
		delete(q.jobs, job)
	}
}

// observe takes in a commit, and reports whether the workers that the tree calls for may have changed.
func (q *queue) observe(commit state.Commit) (changed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.snap = commit.After
	for _, entry := range commit.Entries {
		for _, c := range entry.Namespaces {
			changed = changed || namespace.Reopens(c.Old, c.New) || c.Old == nil && c.New.Limits.Sharing.Scheduler.DedicatedWorkers > 0
		}
	}
	if changed {
		for id, t := range q.tenants {
			if id != 0 && t.Queued+t.Busy == 0 && q.snap.Namespace(id) == nil {
				delete(q.tenants, id)
			}
		}
	}
	if changed || commit.Before.Cluster.Scheduler != commit.After.Cluster.Scheduler {
		q.rouseAll()
	}
	return changed
}

func (q *queue) waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tenant(0).Queued
}
