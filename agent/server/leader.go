package server

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"drover/internal/pause"
	"drover/internal/pki"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/scheduler"
)

// retryPause keeps a loop from spinning on a Raft that leads but takes no writes,
// as while it hands leadership over.
const retryPause = 20 * time.Millisecond

// term is all that exists only while this server leads. It is built from the
// state, and thrown away when leadership is lost or the state is restored.
type term struct {
	*Server
	ctx       context.Context
	commits   *committer
	scheduler *scheduler.Scheduler
	nodes     *hub
	reports   *reportBatcher
	launches  *timetable
	operator  *operator
	authority *pki.Authority
	nodeTLS   *tls.Config
}

func (s *Server) followLeadership(ctx context.Context) {
	var leading sync.WaitGroup
	resign := func() {}
	for open := true; open; {
		var leads bool
		select {
		case leads, open = <-s.cluster.Leadership():
		case <-ctx.Done():
			open = false
		}
		resign()
		leading.Wait()
		if leads {
			termCtx, cancel := context.WithCancel(ctx)
			resign = cancel
			leading.Go(func() { s.lead(termCtx) })
		}
	}
}

func (s *Server) lead(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.runTerm(ctx)
		if err != nil && ctx.Err() == nil && s.cluster.Raft().State() == raft.Leader {
			s.log.Warn("cannot take up leadership yet", "error", err)
		}
		pause.For(ctx, retryPause)
	}
}

func (s *Server) runTerm(ctx context.Context) error {
	// The running totals must start from all that earlier leaders committed.
	if err := s.cluster.Raft().Barrier(0).Error(); err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	t := &term{Server: s, ctx: ctx, commits: newCommitter(s.cluster.Raft(), s.fsm, s.metrics.commitSeconds)}
	t.reports, t.operator = &reportBatcher{commits: t.commits}, newOperator()
	var running sync.WaitGroup
	running.Go(t.commits.run)
	defer func() {
		end()
		s.setTerm(nil)
		s.fsm.observe(nil)
		t.commits.close()
		running.Wait()
	}()

	if err := t.openAuthority(); err != nil {
		return err
	}
	if err := t.seedScheduler(); err != nil {
		return err
	}
	if err := t.openLedger(); err != nil {
		return err
	}
	servers := s.cluster.Servers()
	s.fsm.observe(func(snap *state.Snapshot) func(state.Commit) {
		t.scheduler = scheduler.New(snap, scheduler.Config{Region: s.Region(), Workers: s.config.Workers, Submit: t.submitPlan, Pace: t.commits.pace})
		t.nodes = newHub(snap, servers, s.config.FailoverGrace)
		t.launches = newTimetable(snap)
		s.setTerm(t)
		return func(commit state.Commit) {
			if commit.Restored {
				end()
				s.setTerm(nil)
			} else if ctx.Err() == nil {
				t.nodes.observe(commit, t.commits.streaming())
				t.launches.observe(commit)
				t.operator.observe(commit)
				t.scheduler.Observe(commit)
			}
		}
	})
	s.log.Info("this server is the leader")
	running.Go(func() { t.scheduler.Run(ctx) })
	running.Go(t.watchHeartbeats)
	running.Go(t.collectPeriodically)
	running.Go(t.launchPeriodically)
	running.Go(t.operate)
	running.Go(t.autoscale)
	running.Go(t.keepKeyring)
	running.Go(t.settleUsageHourly)
	<-ctx.Done()
	return nil
}

func (t *term) submitPlan(plan *state.Plan, done func(error)) {
	committed := t.nodes.couriers.giveWay(plan.Job.Namespace)
	t.commits.submit(plan.Job.Namespace, plan, func(_ uint64, err error) {
		committed()
		switch {
		case err == nil:
			t.metrics.plans.WithLabelValues("applied").Inc()
			done(nil)
		case errors.Is(err, state.ErrStalePlan):
			t.metrics.plans.WithLabelValues("stale").Inc()
			t.log.Debug("planning again", "job", plan.Job.ID, "cause", err)
			done(err)
		case refusal.KindOf(err) != refusal.None:
			t.log.Error("cannot commit a plan", "job", plan.Job.ID, "error", err)
			time.AfterFunc(time.Minute, func() { done(err) })
		default:
			time.AfterFunc(retryPause, func() { done(err) })
		}
	})
}

func (t *term) collectPeriodically() {
	for t.config.GCInterval > 0 {
		if !pause.For(t.ctx, t.config.GCInterval) {
			return
		}
		if err := t.collect(t.ctx, t.config.Retention); err != nil && t.ctx.Err() == nil {
			t.log.Warn("garbage collection failed", "error", err)
		}
	}
}

func (s *Server) setTerm(t *term) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term = t
	close(s.termChanged)
	s.termChanged = make(chan struct{})
}

func (s *Server) currentTerm() (t *term, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.term, s.termChanged
}

// AwaitLeader waits for a leader and returns its RPC address. It says self only
// once this server's state holds every acknowledged write.
func (s *Server) AwaitLeader(ctx context.Context) (addr string, self bool, err error) {
	for {
		leaderChanged := s.cluster.LeaderChanged()
		if addr, self, err = s.cluster.AwaitLeader(ctx); err != nil || !self {
			return addr, false, err
		}
		t, termChanged := s.currentTerm()
		if t != nil {
			return addr, true, nil
		}
		select {
		case <-termChanged:
		case <-leaderChanged:
		case <-ctx.Done():
			return "", false, ctx.Err()
		}
	}
}
