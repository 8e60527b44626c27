package scheduler

import (
	"sync"

	"drover/internal/fairq"
	"drover/internal/model"
)

// work is a job that needs a pass.
type work struct {
	job      model.JobKey
	priority int
	trigger  model.Trigger
}

// queue hands jobs to workers, tenant by tenant. A job is in it once however
// often it is added, and is not handed out again until its last plan is settled.
type queue struct {
	mu     sync.Mutex
	ready  sync.Cond
	turns  fairq.Queue[work]
	jobs   map[model.JobKey]*progress
	closed bool
}

type progress struct {
	taken bool
	again *work // what was added after it was taken
}

func newQueue() *queue {
	q := &queue{jobs: map[model.JobKey]*progress{}}
	q.ready.L = &q.mu
	return q
}

func (q *queue) add(w work) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.jobs[w.job]; p == nil {
		q.push(w)
	} else if p.taken && p.again == nil {
		p.again = &w
	}
}

func (q *queue) push(w work) {
	q.jobs[w.job] = new(progress)
	q.turns.Push(w.job.Namespace, w.priority, w)
	q.ready.Signal()
}

// take waits for work, and returns false once the queue is closed.
func (q *queue) take() (work, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		if w, ok := q.turns.Pop(); ok {
			q.jobs[w.job].taken = true
			return w, true
		}
		q.ready.Wait()
	}
	return work{}, false
}

func (q *queue) done(job model.JobKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if again := q.jobs[job].again; again != nil {
		q.push(*again)
	} else {
		delete(q.jobs, job)
	}
}

func (q *queue) waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.turns.Len()
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.ready.Broadcast()
}
