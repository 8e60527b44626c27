package compile

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

const (
	minRestartInterval    = 5 * time.Second
	minRescheduleDelay    = time.Second
	minRescheduleInterval = 15 * time.Second
)

var defaultUpdate = api.DefaultUpdateStrategy()

// groupRestart checks a group's restart block, to which Nomad applies more rules than to a task's.
func (at place) groupRestart(p *api.RestartPolicy) {
	at.restartLimits(p)
	if *p.Attempts == 0 && *p.Mode == api.RestartPolicyModeDelay {
		at.refusef(`restart mode "delay" with 0 attempts is ambiguous: use mode "fail", or allow an attempt`)
	}
	if *p.Interval > 0 && atLeast(at, "restart interval", *p.Interval, minRestartInterval) &&
		float64(*p.Attempts)*p.Delay.Seconds() > p.Interval.Seconds() {
		at.refusef("restart interval %v is too short for %d attempts with a delay of %v", *p.Interval, *p.Attempts, *p.Delay)
	}
}

func (at place) restartLimits(p *api.RestartPolicy) {
	oneOf(at, "restart mode", *p.Mode, api.RestartPolicyModeFail, api.RestartPolicyModeDelay)
	atLeast(at, "restart attempts", *p.Attempts, 0)
	atLeast(at, "restart delay", *p.Delay, 0)
	neverRestarts := *p.Attempts == 0 && *p.Mode == api.RestartPolicyModeFail
	if *p.Interval < 0 || *p.Interval == 0 && !neverRestarts {
		at.refusef("restart interval must be above zero, not %v", *p.Interval)
	}
}

func (at place) taskRestart(p, group *api.RestartPolicy) model.Restart {
	if p != group {
		at.restartLimits(p)
	}
	return model.Restart{
		Attempts: *p.Attempts, Interval: *p.Interval, Delay: *p.Delay,
		Fail: *p.Mode == api.RestartPolicyModeFail, RenderTemplates: *p.RenderTemplates,
	}
}

func (at place) reschedule(kind model.JobType, p *api.ReschedulePolicy) model.Reschedule {
	if p != nil && kind.PerNode() {
		at.refusef("reschedule is not allowed in a %s job, whose allocations belong to their nodes: use restart", kind)
		return model.Reschedule{}
	}
	if p == nil || *p.Attempts <= 0 && !*p.Unlimited {
		return model.Reschedule{}
	}
	out := model.Reschedule{
		Unlimited: *p.Unlimited,
		Attempts:  max(*p.Attempts, 0),
		Interval:  *p.Interval,
		Delay:     *p.Delay,
		MaxDelay:  *p.MaxDelay,
		Function: oneOf(at, "reschedule delay_function", *p.DelayFunction,
			model.DelayConstant, model.DelayExponential, model.DelayFibonacci),
	}
	sound := atLeast(at, "reschedule delay", out.Delay, minRescheduleDelay) &&
		(out.Function == model.DelayConstant || atLeast(at, "reschedule max_delay", out.MaxDelay, out.Delay))
	switch {
	case out.Unlimited && out.Attempts > 0:
		at.refusef("reschedule attempts is ambiguous beside unlimited: set unlimited = false, or attempts = 0")
	case out.Unlimited:
		atLeast(at, "reschedule interval", out.Interval, 0)
	case atLeast(at, "reschedule interval", out.Interval, minRescheduleInterval) &&
		within(at, "reschedule attempts", out.Attempts, 0, maxReschedules) && sound && !attemptsFit(out):
		at.refusef("reschedule interval %v is too short for %d attempts with a %s delay from %v",
			out.Interval, out.Attempts, out.Function, out.Delay)
	}
	return out
}

// attemptsFit reports whether the interval is long enough by Nomad's measure: it
// holds the longest growing delay, and every delay that no longer grows.
func attemptsFit(r model.Reschedule) bool {
	if r.Function == model.DelayConstant {
		return float64(r.Attempts)*r.Delay.Seconds() <= r.Interval.Seconds()
	}
	previous, delay, capped := 0.0, r.Delay.Seconds(), 0.0
	for range r.Attempts - 1 {
		next := 2 * delay
		if r.Function == model.DelayFibonacci {
			next = previous + delay
		}
		if next > r.MaxDelay.Seconds() {
			capped += r.MaxDelay.Seconds()
		} else {
			previous, delay = delay, next
		}
	}
	return delay+capped <= r.Interval.Seconds()
}

func (at place) update(kind model.JobType, u *api.UpdateStrategy) model.Rollout {
	if u == nil {
		return model.Rollout{}
	}
	if kind.Finishes() {
		at.refusef("update is not allowed in a %s job, whose allocations are all replaced at once", kind)
		return model.Rollout{}
	}
	out := model.Rollout{
		MaxParallel: *u.MaxParallel, MinHealthyTime: *u.MinHealthyTime, HealthyDeadline: *u.HealthyDeadline,
		ProgressDeadline: *u.ProgressDeadline, Canary: *u.Canary, AutoPromote: *u.AutoPromote, AutoRevert: *u.AutoRevert,
		HealthCheck: healthCheck(oneOf(at, "update health_check", *u.HealthCheck, "checks", model.ByTaskStates, model.ByHand)),
	}
	atLeast(at, "update max_parallel", out.MaxParallel, 0)
	atLeast(at, "update progress_deadline", out.ProgressDeadline, 0)
	if within(at, "update canary", out.Canary, 0, DefaultMaxCount) && out.AutoPromote && out.Canary == 0 {
		at.refusef("update auto_promote needs a canary above zero")
	}
	if out.Canary > 0 && out.MaxParallel == 0 {
		at.refusef("update canary needs a max_parallel above zero")
	}
	if kind == model.System {
		at.withoutDeployment(u, &out)
	}
	at.deadline("update", out, out.MinHealthyTime < out.HealthyDeadline)
	at.stagger(kind, u, &out)
	if out.ProgressDeadline > 0 && out.ProgressDeadline <= out.HealthyDeadline {
		if *u.ProgressDeadline <= *u.HealthyDeadline {
			at.warnf("update progress_deadline is ignored unless it is longer than healthy_deadline: the first unhealthy allocation fails the deployment")
		}
		out.ProgressDeadline = 0
	}
	return out
}

// withoutDeployment checks the update block of a system job, which only paces it.
func (at place) withoutDeployment(u *api.UpdateStrategy, out *model.Rollout) {
	if out.Canary > 0 || out.HealthCheck == model.ByHand {
		at.refusef(`update canary and health_check "manual" are not supported in a system job, which has no deployment: use max_parallel`)
	}
	if out.AutoRevert {
		at.warnf("update auto_revert is ignored: a system job has no deployment; its update halts at the first unhealthy allocation")
	}
	if *u.ProgressDeadline != *defaultUpdate.ProgressDeadline {
		at.warnf("update progress_deadline is ignored: in a system job, healthy_deadline bounds each step")
	}
	out.AutoRevert, out.ProgressDeadline = false, 0
}

func healthCheck(word model.HealthCheck) model.HealthCheck {
	if word == "checks" {
		return model.ByChecks
	}
	return word
}

func (at place) stagger(kind model.JobType, u *api.UpdateStrategy, out *model.Rollout) {
	switch stagger := *u.Stagger; {
	case stagger == *defaultUpdate.Stagger:
	case stagger <= 0:
		at.refusef("update stagger must be above zero, not %v", stagger)
	case kind != model.System || out.MinHealthyTime != *defaultUpdate.MinHealthyTime:
		at.warnf("update stagger is ignored: min_healthy_time sets the pace")
	default:
		// The older word knows no deadline, so it must not run into the default one.
		out.MinHealthyTime = stagger
		if stagger >= out.HealthyDeadline {
			out.HealthyDeadline = time.Duration(model.Time(stagger).Add(out.HealthyDeadline))
		}
	}
}

func (at place) migrate(kind model.JobType, m *api.MigrateStrategy) model.Rollout {
	if m == nil {
		return model.Rollout{}
	}
	if kind != model.Service {
		at.refusef("migrate is allowed only in a service job")
		return model.Rollout{}
	}
	out := model.Rollout{
		MaxParallel: *m.MaxParallel, MinHealthyTime: *m.MinHealthyTime, HealthyDeadline: *m.HealthyDeadline,
		HealthCheck: healthCheck(oneOf(at, "migrate health_check", *m.HealthCheck, "checks", model.ByTaskStates)),
	}
	// Here 0 would ask that nothing moves, and to a Rollout it means that everything does.
	atLeast(at, "migrate max_parallel", out.MaxParallel, 1)
	at.deadline("migrate", out, out.MinHealthyTime <= out.HealthyDeadline)
	return out
}

func (at place) deadline(block string, r model.Rollout, inTime bool) {
	if r.MinHealthyTime < 0 {
		at.refusef("%s min_healthy_time cannot be negative", block)
	} else if !inTime || r.HealthyDeadline == 0 {
		at.refusef("%s healthy_deadline (%v) must be longer than min_healthy_time (%v)", block, r.HealthyDeadline, r.MinHealthyTime)
	}
}

func (at place) disconnect(kind model.JobType, d *api.DisconnectStrategy) model.Disconnect {
	out := model.Disconnect{Keep: model.KeepBestScore}
	if d == nil {
		return out
	}
	if present(&d.LostAfter) && atLeast(at, "disconnect lost_after", *d.LostAfter, 0) {
		out.LostAfter = *d.LostAfter
	}
	if present(&d.StopOnClientAfter) && atLeast(at, "disconnect stop_on_client_after", *d.StopOnClientAfter, 0) {
		out.StopAfter = *d.StopOnClientAfter
	}
	out.NoReplace = !*d.Replace
	out.Keep = oneOf(at, "disconnect reconcile", cmp.Or(*d.Reconcile, string(out.Keep)),
		model.KeepBestScore, model.KeepOriginal, model.KeepReplacement, model.KeepLongestRunning)
	if out.StopAfter > 0 && out.LostAfter > 0 {
		at.refusef("disconnect takes lost_after or stop_on_client_after, not both")
	}
	if out.StopAfter > 0 && kind.PerNode() {
		at.refusef("disconnect stop_on_client_after is allowed only in a service or batch job")
	}
	return out
}
