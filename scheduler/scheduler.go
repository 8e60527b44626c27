// Package scheduler decides what should change in a job's allocations, where new
// ones go, and why some wait. It runs on the leader, and knows nothing of Raft:
// commits come in through Observe, and plans go out through Config.Submit.
package scheduler

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// A step is one look at a cell (see ranking), so a slice's effort is some milliseconds.
const (
	sliceEffort    = 500_000
	effortPerCell  = 50 // to make one
	effortPerVisit = 2  // to a seat, in search of victims
	dryRunSlices   = 10
)

// Config is what a Scheduler needs.
type Config struct {
	Region  string
	Workers int // those that all tenants share
	// Submit commits a plan without waiting for it. It calls done exactly once, and
	// if the plan was applied, only after Observe has seen it.
	Submit func(plan *state.Plan, done func(error))
	// Pace says how much may be under way now. If nil, it is always Alone.
	Pace func() Pace
}

// Scheduler keeps every job's allocations in step with the job, for one term of leadership.
type Scheduler struct {
	config  Config
	queue   *queue
	restaff chan struct{}
	// setAlarm arranges for a look at a job at a time, or at none if that is 0. It holds mu.
	setAlarm func(model.JobKey, model.Time)

	mu       sync.Mutex
	fleet    *fleet
	perNode  map[model.JobKey]bool // the jobs that a new node concerns
	draining map[model.JobKey]bool // the jobs for which a drain waits until an allocation is ready
	alarms   map[model.JobKey]*time.Timer
	lapseAt  model.Time
}

// New returns a scheduler that starts from snap, by looking at every job that is not dead.
func New(snap *state.Snapshot, config Config) *Scheduler {
	if config.Pace == nil {
		config.Pace = func() Pace { return Alone }
	}
	s := &Scheduler{
		config: config, queue: newQueue(snap), restaff: make(chan struct{}, 1),
		perNode: map[model.JobKey]bool{}, draining: map[model.JobKey]bool{}, alarms: map[model.JobKey]*time.Timer{},
	}
	s.setAlarm = s.setTimer
	s.fleet = newFleet(snap, config.Region, s.queue.giveTurn)
	for record := range snap.Jobs(model.JobKey{}) {
		s.observeJob(state.Change[state.JobRecord]{New: record})
		if record.Status != state.JobDead || record.OpenEvals > 0 {
			s.look(record.Job.JobKey, model.TriggerScheduled)
		}
	}
	return s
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
		s.fleet.waiting.set(w.job, nil, false)
		s.setAlarm(w.job, 0)
		delete(s.draining, w.job)
		if w.job == lapseAlarm {
			s.lapseAt = 0
		}
		s.refresh(now)
		s.mu.Unlock()
		s.queue.done(w.job)
		return
	}
	p := newPass(snap, s.config.Region, record.Job, max(now, snap.Time), rng, s.config.Pace())
	p.reconcile()

	// Failing to find room and joining the line for it are one step, so no room
	// that appears between them can be missed.
	s.mu.Lock()
	needs := p.place(s.fleet)
	s.fleet.waiting.set(w.job, needs, slices.ContainsFunc(p.groups, func(g *groupPass) bool { return len(g.placed) > 0 }))
	s.refresh(p.now)
	s.setAlarm(w.job, p.wakeAt)
	if !p.migrating {
		delete(s.draining, w.job)
	} else if !s.draining[w.job] {
		s.draining[w.job] = true
		s.look(w.job, model.TriggerDrain) // one may have become ready since the snapshot
	}
	s.mu.Unlock()

	plan := p.plan(record, w.trigger)
	promises, more := p.promises, p.more
	settle := func(err error) {
		s.mu.Lock()
		s.fleet.settle(promises)
		s.refresh(0)
		s.mu.Unlock()
		if err != nil || more {
			s.queue.add(w)
		}
		s.queue.done(w.job)
	}
	if plan != nil {
		s.queue.submitted(w.job, len(promises))
		s.config.Submit(plan, settle)
	} else {
		settle(nil)
	}
}

// lapseAlarm names no job. Its alarm rings when held room may lapse.
var lapseAlarm model.JobKey

// refresh lets waiting work know what has happened to the fleet. The caller holds s.mu.
func (s *Scheduler) refresh(now model.Time) {
	s.fleet.now = max(s.fleet.now, now)
	s.fleet.lapse()
	s.fleet.reindex()
	if at := s.fleet.nextLapse(); at != 0 && s.lapseAt == 0 { // no hold begins with an earlier end
		s.lapseAt = at
		s.setAlarm(lapseAlarm, at)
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
