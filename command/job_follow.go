package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	// maxNamed is how many new allocations are printed one by one.
	maxNamed = 12
	// A job with more allocations than largeJob is followed by its summary. They
	// are listed when that settles, and every listInterval to find failing tasks.
	largeJob     = 200
	listInterval = 5 * time.Second
	// steadyFor is how long a result must hold. A command that exits at once is
	// running for a moment too, and must not pass for a success.
	steadyFor = 300 * time.Millisecond
	// defaultPatience bounds a wait in which nothing moves, for a job that sets no longer one.
	defaultPatience = 10 * time.Minute
)

// follower watches one version of a job until it runs or cannot.
type follower struct {
	*call
	jobID     string
	index     uint64 // the version's JobModifyIndex
	since     uint64 // the index of the submission
	eval      *api.Evaluation
	concluded bool // the end of eval has been printed

	large    bool
	named    map[string]bool
	lastLine string
	movedAt  time.Time // when lastLine changed
	listedAt time.Time
	listTook time.Duration
	steadyAt time.Time // since when nothing has been left to wait for
}

// followJob follows a submission. If it gives up early, it says that the job goes on.
func (c *call) followJob(jobID string, submitted *api.JobRegisterResponse) error {
	now := time.Now()
	f := &follower{
		call: c, jobID: jobID, named: map[string]bool{}, movedAt: now, listedAt: now,
		index: submitted.JobModifyIndex, since: max(submitted.EvalCreateIndex, submitted.JobModifyIndex),
	}
	if submitted.EvalID == "" {
		f.since++ // nothing was written, so every allocation is older
	}
	err := f.follow(submitted.EvalID)
	switch _, decided := errors.AsType[exit](err); {
	case err == nil || decided:
		return err
	case c.ctx.Err() != nil:
		c.notes.Line("Detached. Job %q goes on; see `%s`.", jobID, suggest("job status", c.config.Namespace, jobID))
		return exit{status: exitInterrupted}
	case hasStatus(err, http.StatusNotFound):
		return fmt.Errorf("job %q was purged by someone else", jobID)
	}
	return fmt.Errorf("job %q was submitted and goes on, but cannot be followed: %w", jobID, err)
}

func (f *follower) follow(evalID string) (err error) {
	if evalID != "" {
		if f.eval, err = f.awaitEval(evalID); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	changed := make(chan error, 1)
	for first := true; ; first = false {
		if done, err := f.look(); done || err != nil {
			return err
		}
		if first {
			f.watch(ctx, changed)
		}
		var steady <-chan time.Time
		if !f.steadyAt.IsZero() {
			steady = time.After(time.Until(f.steadyAt.Add(steadyFor)))
		}
		select {
		case err := <-changed:
			if err != nil {
				return err
			}
		case <-steady:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// watch holds blocking queries open, and sends on changed each time one returns.
// They only wake the follower: look reads again, in an order that it can reason about.
func (f *follower) watch(ctx context.Context, changed chan<- error) {
	paths := []string{"", "/summary", "/evaluations"}
	if !f.large {
		paths = append(paths, "/allocations")
	}
	for _, path := range paths {
		go func() {
			q := (&api.QueryOptions{WaitTime: listInterval / 2}).WithContext(ctx)
			for {
				var ignored any
				meta, err := f.api.Raw().Query(jobPath(f.jobID)+path, &ignored, q)
				select {
				case changed <- err:
				case <-ctx.Done():
					return
				}
				if err != nil {
					return
				}
				q.WaitIndex = meta.LastIndex
			}
		}()
	}
}

// look reads the job's state, prints what is new, and reports whether the wait is over.
// Evaluations are read before allocations, so a finished one's work is never missed.
func (f *follower) look() (done bool, err error) {
	job, _, err := f.api.Jobs().Info(f.jobID, f.query())
	if err != nil {
		return false, err
	}
	switch {
	case value(job.JobModifyIndex) > f.index && value(job.Stop):
		return true, failure("job %q was stopped by someone else", f.jobID)
	case value(job.JobModifyIndex) > f.index:
		return true, failure("job %q was changed by someone else, and is now at version %d", f.jobID, value(job.Version))
	}
	evals, _, err := f.api.Jobs().Evaluations(f.jobID, f.query())
	if err != nil {
		return false, err
	}
	summary, _, err := f.api.Jobs().Summary(f.jobID, f.query())
	if err != nil {
		return false, err
	}
	sum := total(summary)
	allocs, listed, err := f.list(sum)
	if err != nil {
		return false, err
	}
	f.nameNew(allocs)
	if err := f.checkEvals(evals); err != nil {
		return true, err
	}
	if !listed {
		f.progress(fmt.Sprintf("%d running, %d starting, %d queued", sum.Running, sum.Starting, sum.Queued))
		return false, nil
	}
	return f.judge(job, evals, measure(job, allocs, f.since))
}

// list returns the job's allocations, unless it is large and they are not due.
// Listing takes at most a fifth of the time.
func (f *follower) list(sum api.TaskGroupSummary) (allocs []*api.AllocationListStub, listed bool, err error) {
	f.large = f.large || sum.Queued+sum.Starting+sum.Running+sum.Complete+sum.Failed+sum.Lost > largeJob
	idle := time.Since(f.listedAt)
	if f.large && (idle < 4*f.listTook || sum.Queued+sum.Starting > 0 && idle < listInterval) {
		f.steadyAt = time.Time{}
		return nil, false, nil
	}
	start := time.Now()
	allocs, _, err = f.api.Jobs().Allocations(f.jobID, false, f.query())
	f.listedAt, f.listTook = time.Now(), time.Since(start)
	return allocs, true, err
}

func (f *follower) nameNew(allocs []*api.AllocationListStub) {
	var created []*api.AllocationListStub
	for _, alloc := range slices.Backward(allocs) {
		if alloc.CreateIndex >= f.since && !f.named[alloc.ID] {
			f.named[alloc.ID] = true
			created = append(created, alloc)
		}
	}
	if len(f.named) > maxNamed {
		if len(created) > maxNamed {
			f.detail("%s created", count(len(created), "allocation"))
		}
		return
	}
	for _, alloc := range created {
		f.detail("Allocation %q created: node %q, group %q", f.id(alloc.ID), f.id(alloc.NodeID), alloc.TaskGroup)
	}
}

// checkEvals fails if the submission's evaluation, or a later one, left work unplaced.
func (f *follower) checkEvals(evals []*api.Evaluation) error {
	if f.eval != nil && !f.concluded {
		f.concluded = true
		if err := f.concludeEval(f.eval); err != nil {
			return err
		}
	}
	for _, eval := range evals {
		current := eval.CreateIndex >= f.since || f.eval == nil && eval.Status == api.EvalStatusBlocked
		if current && len(eval.FailedTGAllocs) > 0 && eval.Status != api.EvalStatusCancelled {
			return f.concludeEval(eval)
		}
	}
	return nil
}

func (f *follower) judge(job *api.Job, evals []*api.Evaluation, p progress) (done bool, err error) {
	switch {
	case p.failed != nil:
		return true, f.blame(p.failed, "is failing")
	case p.unhealthy != nil:
		return true, f.blame(p.unhealthy, "did not become healthy, so the update has halted")
	}
	scheduling := slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending && !delayed(e) })
	if scheduling || p.starting+p.outdated > 0 {
		f.steadyAt = time.Time{}
		f.progress(p.String())
		if limit := patience(job); time.Since(f.movedAt) > limit {
			return true, failure("job %q has made no progress for %s (%s); see `%s`", f.jobID, limit, p, f.statusCommand(job))
		}
		return false, nil
	}
	if f.steadyAt.IsZero() {
		f.steadyAt = time.Now()
	}
	short := !perNode(job) && p.ready() < copies(job)
	mayChange := short || p.running > 0 && len(f.named) > 0 && !f.large
	if mayChange && time.Since(f.steadyAt) < steadyFor {
		return false, nil
	}
	if short {
		return true, failure("job %q has only %d of its %s, and no more are being placed now; see `%s`",
			f.jobID, p.ready(), count(copies(job), "allocation"), f.statusCommand(job))
	}
	f.step("Job %q %s", f.jobID, f.outcome(job, p))
	return true, nil
}

func (f *follower) outcome(job *api.Job, p progress) string {
	switch {
	case value(job.Stop):
		return "is registered as stopped"
	case copies(job) == 0:
		return "has a count of 0, so nothing runs"
	case p.ready() == 0:
		return "matches no node now, and will start on each node that comes to match"
	case f.index < f.since && len(f.named) == 0:
		return fmt.Sprintf("is unchanged at version %d: %s", value(job.Version), p)
	case p.running == 0:
		return fmt.Sprintf("is complete: %s finished", count(p.complete, "allocation"))
	}
	return fmt.Sprintf("is running at version %d: %s", value(job.Version), p)
}

// progress prints a line that differs from the last: for a large job, at most one a second.
func (f *follower) progress(line string) {
	if line != f.lastLine && (!f.large || time.Since(f.movedAt) >= time.Second) {
		f.lastLine, f.movedAt = line, time.Now()
		f.detail("%s", line)
	}
}

// blame shows what happened to an allocation that keeps the job from running.
func (f *follower) blame(alloc *api.AllocationListStub, problem string) error {
	tasks := sortedKeys(alloc.TaskStates)
	if name := failingTask(alloc, true); name != "" {
		tasks = []string{name}
	}
	for _, name := range tasks {
		f.out.Heading(fmt.Sprintf("Recent events of task %q in allocation %q:", name, f.id(alloc.ID)))
		f.eventTable(alloc.TaskStates[name].Events)
		f.out.Line("\nTo see its logs: %s", suggest("alloc logs -stderr", alloc.Namespace, f.id(alloc.ID), name))
	}
	return failure("allocation %q of job %q %s", f.id(alloc.ID), f.jobID, problem)
}

func (f *follower) statusCommand(job *api.Job) string {
	return suggest("job status", value(job.Namespace), f.jobID)
}

// patience is how long a job may go without progress.
func patience(job *api.Job) time.Duration {
	limit := defaultPatience
	for _, group := range job.TaskGroups {
		update := value(group.Update)
		limit = max(limit, value(update.ProgressDeadline), value(update.HealthyDeadline)+time.Minute)
	}
	return limit
}

// failure is a verdict on the job, as opposed to trouble in reaching one.
func failure(format string, args ...any) error { return exit{exitFailed, fmt.Errorf(format, args...)} }
