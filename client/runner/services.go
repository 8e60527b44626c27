package runner

import (
	"slices"

	"drover/client/checks"
	"drover/client/taskenv"
	"drover/drivers"
	"drover/internal/model"
)

// updateServices brings the record's services in line with the tasks. After a restart
// of the agent they stay as they were until it knows enough to work them out again.
func (a *Alloc) updateServices(s stage) {
	r := &a.record
	if a.monitor == nil && len(r.Group().Services) == 0 && len(r.Services) == 0 {
		return
	}
	if !s.stopping && (!a.admitted || slices.ContainsFunc(a.tasks, func(t *task) bool { return t.resuming })) {
		return
	}
	if a.monitor == nil {
		a.monitor = checks.New(checks.Hooks{Changed: func() { a.change(func() {}) }, Restart: a.restartUnhealthy}, r.Services)
	}
	p, running := a.placement(), map[string]drivers.Run{}
	for _, t := range a.tasks {
		if t.up(s) {
			running[t.State.Name] = t.run
		}
	}
	envs := map[string]taskenv.Env{}
	a.monitor.Update(checks.Alloc{
		Group: r.Group(), Canary: r.Canary, Stopping: s.stopping || a.withdrawn,
		NodeAddress: p.Node.Address, Ports: ports(p), Address: r.Address, Running: running,
		Expand: func(task, text string) string {
			if _, built := envs[task]; !built {
				envs[task] = a.serviceEnv(p, task)
			}
			return envs[task].Expand(text)
		},
	})
	r.Services, r.Failing = a.monitor.Report()
}

// serviceEnv returns what the services of a task resolve in, or for "" those of the group.
func (a *Alloc) serviceEnv(p taskenv.Placement, name string) taskenv.Env {
	t, err := a.task(name)
	if err != nil {
		return taskenv.ForGroup(p)
	}
	var rendered map[string]string
	if t.support != nil {
		rendered = t.support.templates.Load().Env()
	}
	p.Inherited, p.Isolated = nil, a.host.isolates(t.spec())
	return taskenv.Build(p, t.spec(), rendered)
}

// restartUnhealthy restarts the named task, or all that run, as if they had failed.
func (a *Alloc) restartUnhealthy(name, reason string) {
	a.change(func() {
		s := a.stage()
		for _, t := range a.tasks {
			if t.up(s) && (name == "" || name == t.State.Name) {
				t.Restarting, t.Unhealthy = true, true
				t.event(model.EventRestartSignal, reason)
			}
		}
	})
}

// Checks returns the state of the checks of the allocation's services, by ID.
func (a *Alloc) Checks() map[string]checks.Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.monitor.Results(model.AllocName(a.record.Job.ID, a.record.Group().Name, a.record.Index))
}
