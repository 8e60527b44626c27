// Package scheduler decides what should change in a job's allocations, where new
// ones go, and why some wait. It runs on the leader, and knows nothing of Raft:
// commits come in through Observe, and plans go out through Config.Submit.
package scheduler

import (
	"context"
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// One plan places or changes at most sliceSize allocations or, of a job so large
// that this is more, one part in maxSlices.
const (
	sliceSize = 1024
	maxSlices = 8
)

// A step is one look at a cell (see ranking), so a slice's effort is some milliseconds.
const (
	sliceEffort   = 500_000
	effortPerCell = 50 // to make one
	dryRunSlices  = 20
)

// Config is what a Scheduler needs.
type Config struct {
	Region  string
	Workers int
	// Submit commits a plan without waiting for it. It calls done exactly once, and
	// if the plan was applied, only after Observe has seen it.
	Submit func(plan *state.Plan, done func(error))
}

// Scheduler keeps every job's allocations in step with the job, for one term of leadership.
type Scheduler struct {
	config Config
	queue  *queue
	slice  int
	// setAlarm arranges for a look at a job at a time, or at none if that is 0. It holds mu.
	setAlarm func(model.JobKey, model.Time)

	mu       sync.Mutex
	fleet    *fleet
	perNode  map[model.JobKey]bool // the jobs that a new node concerns
	draining map[model.JobKey]bool // the jobs for which a drain waits until an allocation is ready
	alarms   map[model.JobKey]*time.Timer
}

// New returns a scheduler that starts from snap, by looking at every job that is not dead.
func New(snap *state.Snapshot, config Config) *Scheduler {
	s := &Scheduler{
		config: config, queue: newQueue(), slice: sliceSize,
		perNode: map[model.JobKey]bool{}, draining: map[model.JobKey]bool{}, alarms: map[model.JobKey]*time.Timer{},
	}
	s.setAlarm = s.setTimer
	s.fleet = newFleet(snap, config.Region, func(key model.JobKey) { s.look(key, model.TriggerQueued) })
	for record := range snap.Jobs(model.JobKey{}) {
		s.observeJob(state.Change[state.JobRecord]{New: record})
		if record.Status != state.JobDead || record.OpenEvals > 0 {
			s.look(record.Job.JobKey, model.TriggerScheduled)
		}
	}
	return s
}

// Run schedules until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	context.AfterFunc(ctx, s.queue.close)
	var workers sync.WaitGroup
	for range s.config.Workers {
		workers.Go(func() {
			rng := newRand()
			for w, ok := s.queue.take(); ok; w, ok = s.queue.take() {
				s.schedule(w, model.Now(), rng)
			}
		})
	}
	workers.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.alarms {
		s.setTimer(key, 0)
	}
}

func newRand() *rand.Rand {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.New(rand.NewChaCha8(seed))
}

func (s *Scheduler) snapshot() *state.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fleet.snap
}

// schedule makes one pass over a job. It does not wait for the plan to commit, so
// one worker's plans share fsyncs.
func (s *Scheduler) schedule(w work, now model.Time, rng *rand.Rand) {
	snap := s.snapshot()
	record := snap.Job(w.job)
	if record == nil {
		s.mu.Lock()
		s.fleet.waiting.set(w.job, nil, nil)
		s.setAlarm(w.job, 0)
		delete(s.draining, w.job)
		s.mu.Unlock()
		s.queue.done(w.job)
		return
	}
	p := newPass(snap, s.config.Region, record.Job, max(now, snap.Time), rng, s.slice)
	p.reconcile()

	// Failing to find room and joining the line for it are one step, so no room
	// that appears between them can be missed.
	s.mu.Lock()
	s.fleet.waiting.set(w.job, record.Job, p.place(s.fleet))
	s.fleet.reindex()
	s.setAlarm(w.job, p.wakeAt)
	if !p.migrating {
		delete(s.draining, w.job)
	} else if !s.draining[w.job] {
		s.draining[w.job] = true
		s.look(w.job, model.TriggerDrain) // one may have become ready since the snapshot
	}
	s.mu.Unlock()

	promises, more := p.promises, p.more
	settle := func(err error) {
		s.mu.Lock()
		s.fleet.settle(promises...)
		s.fleet.reindex()
		s.mu.Unlock()
		if err != nil || more {
			s.queue.add(w)
		}
		s.queue.done(w.job)
	}
	if plan := p.plan(record, w.trigger); plan != nil {
		s.config.Submit(plan, settle)
	} else {
		settle(nil)
	}
}

func (s *Scheduler) setTimer(key model.JobKey, at model.Time) {
	if timer := s.alarms[key]; timer != nil {
		timer.Stop()
		delete(s.alarms, key)
	}
	if at != 0 {
		s.alarms[key] = time.AfterFunc(time.Duration(at-model.Now()), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.look(key, model.TriggerRollout)
		})
	}
}

// Backlog returns how many jobs wait for a worker, and how many for room.
func (s *Scheduler) Backlog() (queued, blocked int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.waiting(), len(s.fleet.waiting.jobs)
}

// Forecast is what submitting a job would do.
type Forecast struct {
	Groups     map[string]*Tally
	Shortfalls []model.Shortfall
	// Partial means that it was too much work to try every placement.
	Partial bool
}

// DryRun says what submitting job would do now, and changes nothing.
func (s *Scheduler) DryRun(job *model.Job) *Forecast {
	snap := s.snapshot()
	next := *job
	next.CreateIndex = math.MaxUint64 // no allocation is a new job's
	if record := snap.Job(job.JobKey); record != nil {
		next.CreateIndex, next.Version = record.Job.CreateIndex, record.Job.Version
		if !state.SameVersion(record.Job, job) {
			next.Version++
		}
	}
	p := newPass(snap, s.config.Region, &next, max(model.Now(), snap.Time), newRand(), math.MaxInt)
	p.effort *= dryRunSlices
	p.reconcile()

	s.mu.Lock()
	p.place(s.fleet)
	s.fleet.settle(p.promises...)
	s.fleet.reindex()
	s.mu.Unlock()

	forecast := &Forecast{Groups: map[string]*Tally{}, Partial: p.more}
	for _, g := range p.groups {
		forecast.Groups[g.name] = &g.tally
		if g.shortfall != nil {
			forecast.Shortfalls = append(forecast.Shortfalls, *g.shortfall)
		}
	}
	return forecast
}
