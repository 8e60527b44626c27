package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

const (
	// maxNamed is how many new allocations are printed one by one.
	maxNamed = 12
	// A job with more allocations than largeJob is followed by its summary. They are
	// listed only if that leaves a doubt, and every listInterval to find failing tasks.
	largeJob     = 200
	listInterval = 5 * time.Second
	// steadyFor is how long a result must hold. A command that exits at once is
	// running for a moment too, and must not pass for a success.
	steadyFor = 300 * time.Millisecond
	// defaultPatience bounds a wait in which nothing moves, for a job that sets no longer one.
	defaultPatience = 10 * time.Minute
)

// follower watches one version of a job until it runs and its deployment has succeeded, or it cannot.
type follower struct {
	*call
	jobID      string
	index      uint64 // the version's JobModifyIndex
	since      uint64 // the index of the submission
	eval       *api.Evaluation
	concluded  bool            // the end of eval has been printed
	deployment *api.Deployment // as last read; nil if the version has none

	large    bool
	named    map[string]bool
	told     map[string]bool // the waits that have been printed
	lastLine string
	movedAt  time.Time // when lastLine changed
	listed   listing
	steadyAt time.Time // since when nothing has been left to wait for
}

// listing is what the follower remembers of the last list of allocations.
type listing struct {
	at      time.Time
	took    time.Duration
	failed  int  // the summary's count at that time
	current bool // none was left to update
}

// followJob follows a submission. If it gives up early, it says that the job goes on.
func (c *call) followJob(jobID string, submitted *api.JobRegisterResponse) error {
	f := &follower{
		call: c, jobID: jobID, named: map[string]bool{}, told: map[string]bool{},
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
	f.movedAt, f.listed.at = time.Now(), time.Now()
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
	if id := value(f.eval).DeploymentID; id != "" {
		if f.deployment, _, err = f.api.Deployments().Info(id, f.query()); err != nil {
			return false, err
		}
	}
	switch d := value(f.deployment); {
	case d.Status == api.DeploymentStatusFailed && d.ModifyIndex >= f.since:
		return true, f.deploymentFailure(&d)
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
	sum := rest.Total(summary)
	p, known, err := f.survey(job, sum)
	if err != nil {
		return false, err
	}
	if err := f.checkEvals(evals); err != nil {
		return true, err
	}
	if !known {
		f.steadyAt = time.Time{}
		f.progress(fmt.Sprintf("%d running, %d starting, %d queued", sum.Running, sum.Starting, sum.Queued))
		return false, nil
	}
	return f.judge(job, evals, p)
}

// survey measures the job's progress. That of a large job may stay unknown for
// now, so that listing its allocations takes at most a fifth of the time.
func (f *follower) survey(job *api.Job, sum api.TaskGroupSummary) (p progress, known bool, err error) {
	f.large = f.large || sum.Queued+sum.Starting+sum.Running+sum.Complete+sum.Failed+sum.Lost > largeJob
	if f.large {
		settled, idle := sum.Queued+sum.Starting == 0, time.Since(f.listed.at)
		// A summary knows nothing of versions, or of which failures are new.
		if settled && (f.listed.current || value(job.Version) == 0) && sum.Failed == f.listed.failed {
			if p = summarised(job, sum); p.ready() >= copies(job) {
				return p, true, nil
			}
		}
		if idle < 4*f.listed.took || !settled && idle < listInterval {
			return progress{}, false, nil
		}
	}
	start := time.Now()
	allocs, _, err := f.api.Jobs().Allocations(f.jobID, false, f.query())
	if err != nil {
		return p, false, err
	}
	p = measure(job, allocs, f.since)
	f.listed = listing{at: time.Now(), took: time.Since(start), failed: sum.Failed, current: p.outdated == 0}
	f.nameNew(allocs)
	f.tellWaits(allocs)
	if perNode(job) && p.outdated > 0 && p.starting == 0 {
		err = f.setAsideIneligible(job, allocs, &p)
	}
	return p, true, err
}

// setAsideIneligible stops counting on the update of a system job's copies on nodes that take no new work.
func (f *follower) setAsideIneligible(job *api.Job, allocs []*api.AllocationListStub, p *progress) error {
	q := f.query()
	q.Filter = fmt.Sprintf("SchedulingEligibility == %q", api.NodeSchedulingIneligible)
	nodes, _, err := f.api.Nodes().List(q)
	ineligible := map[string]bool{}
	for _, node := range nodes {
		ineligible[node.ID] = true
	}
	there := slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return !ineligible[a.NodeID] })
	p.stranded = measure(job, there, f.since).outdated
	p.outdated -= p.stranded
	return err
}
