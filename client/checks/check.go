package checks

import (
	"context"
	"fmt"
	"time"

	"drover/internal/model"
)

// status is a check's verdict, in the API's words.
type status string

const (
	pending  status = "pending"
	passing  status = "success"
	warning  status = "warning"
	critical status = "failure"
)

// quickRetry is the shortest wait between the probes of a check that has yet to pass.
const quickRetry = 25 * time.Millisecond

// check is guarded by its monitor's lock, but for its definition, which never changes.
type check struct {
	definition
	stop func()
	wake chan struct{}

	status status
	last   outcome
	streak int // probes in a row that passed, or that did not

	started   model.Time // of the run that it judges; 0 while there is none
	awaited   time.Time  // since when it has waited for a first pass; zero once it has had one
	sickSince time.Time  // since when it has failed, past its grace
	condemned bool       // it has asked for this run to be restarted
}

func newCheck(def definition, passed bool, stop func()) *check {
	c := &check{definition: def, stop: stop, wake: make(chan struct{}, 1), status: pending, last: outcome{at: time.Now()}}
	switch {
	case def.fault != "":
		c.status, c.last.output = critical, def.fault
	case passed || def.InitialStatus == "passing":
		c.status = passing
	case def.InitialStatus == "warning":
		c.status = warning
	case def.InitialStatus == "critical":
		c.status = critical
	}
	return c
}

// follow tells the check which run it judges. A new one gets a new grace, and quick probes.
func (c *check) follow(started model.Time) {
	if started == c.started {
		return
	}
	c.started, c.awaited, c.sickSince, c.condemned = started, time.Now(), time.Time{}, false
	if started != 0 && c.status != passing && c.streak > 0 {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

func (c *check) holdsUpdate() bool {
	return c.status != passing && c.OnUpdate != "ignore" && (c.status != warning || c.OnUpdate != "ignore_warnings")
}

// record applies the thresholds to a probe's outcome.
func (c *check) record(o outcome) {
	if (o.status == passing) != (c.last.status == passing) {
		c.streak = 0
	}
	c.last = o
	c.streak++
	needed := c.FailuresBeforeCritical
	if o.status == passing {
		needed, c.awaited = c.SuccessBeforePassing, time.Time{}
	}
	if c.streak >= needed {
		c.status = o.status
	}
}

// pause returns the wait before the next probe. Until a run first passes, that is an
// eighth of the time waited so far, so a start is seen soon and a hopeless one costs little.
func (c *check) pause() time.Duration {
	if c.status == passing || c.awaited.IsZero() {
		return c.Interval
	}
	return min(c.Interval, max(quickRetry, c.last.at.Sub(c.awaited)/8))
}

// condemns reports, once for a run, that check_restart's limit is reached. It goes by
// time, so that quick probes do not use up the limit.
func (c *check) condemns() bool {
	r, now := c.Restart, c.last.at
	if r == nil || r.Limit == 0 || c.started == 0 || c.condemned || now.Before(c.started.Std().Add(r.Grace)) {
		return false
	}
	if c.last.status == passing || c.status == passing || (c.status == warning && r.IgnoreWarnings) {
		c.sickSince = time.Time{}
		return false
	}
	if c.sickSince.IsZero() {
		c.sickSince = now
	}
	c.condemned = int(now.Sub(c.sickSince)/max(c.Interval, 1)) >= r.Limit-1
	return c.condemned
}

func (m *Monitor) watch(ctx context.Context, c *check) {
	for {
		m.mu.Lock()
		run := m.alloc.Running[c.Task]
		m.mu.Unlock()
		outcome := c.probe(ctx, run)

		m.mu.Lock()
		if ctx.Err() != nil {
			m.mu.Unlock()
			return
		}
		was := c.status
		c.record(outcome)
		changed, restart, pause := c.status != was, c.condemns(), c.pause()
		m.mu.Unlock()

		if changed {
			m.hooks.Changed()
		}
		if restart {
			m.hooks.Restart(c.Task, fmt.Sprintf("healthcheck: check %q unhealthy", c.Name))
		}
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-time.After(pause):
		}
	}
}
