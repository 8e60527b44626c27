package runner

import (
	"cmp"
	"errors"
	"fmt"

	"drover/client/gpu"
	"drover/client/taskenv"
	"drover/drivers"
	"drover/internal/model"
)

// launch is one start of a task. It holds what it needs of the record, so that it
// can work without the allocation's lock.
type launch struct {
	*support
	spec   *model.Task
	driver drivers.Driver
	place  taskenv.Placement
	first  bool // the task has never run
	// resuming means that the task runs already, as the last agent left it.
	resuming bool

	given map[string]string // variables for its environment
	grant gpu.Grant
	out   drivers.Task // what the steps have for the driver
}

// step is a part of a launch. It does nothing for a task that does not use it.
type step func() error

func (l *launch) steps() []step {
	if l.resuming {
		return []step{l.joinNetwork, l.mountSecrets, l.serveAPI, l.deliverIdentities, l.watchTemplates}
	}
	return []step{
		l.buildFolders, l.inheritDisk, l.joinNetwork, l.mountVolumes, l.grantGPUs, l.mountSecrets, l.serveAPI,
		l.deliverIdentities, l.writePayload, l.fetchArtifacts, l.watchTemplates, l.awaitTemplates,
	}
}

// stepError is a failure before the driver was asked.
type stepError struct {
	error
	event model.EventType
	retry bool // by the restart policy
}

func (t *task) newLaunch() *launch {
	a, spec := t.alloc, t.spec()
	l := &launch{support: t.ensureSupport(), spec: spec, driver: a.host.Drivers[spec.Driver], place: a.placement(), given: map[string]string{}}
	l.place.Isolated, l.first = a.host.isolates(spec), t.State.StartedAt == 0
	return l
}

func (a *Alloc) placement() taskenv.Placement {
	r := &a.record
	return taskenv.Placement{
		Node: a.host.Facts(), Inherited: a.host.Inherited,
		ID: r.ID, Namespace: r.Namespace, Job: r.Job, Index: r.Index, Ports: r.Ports, Dir: a.Dir(), Address: r.Address,
		Hardware: r.Hardware, Gang: r.Gang,
	}
}

func (t *task) start() {
	a := t.alloc
	if t.State.StartedAt == 0 && t.State.Restarts == 0 {
		t.event(model.EventSetup, "Building Task Directory")
	}
	t.starting, t.slow = true, false
	l := t.newLaunch()
	l.background(func() {
		l.launching.Lock()
		defer l.launching.Unlock()
		run, err := l.start()
		a.mu.Lock()
		defer a.mu.Unlock()
		t.starting = false
		if err == nil || l.ctx.Err() == nil {
			t.launched(run, err)
		}
		if a.closed {
			t.release()
		} else {
			a.advance()
		}
	})
}

// resume gives a run that the last agent started what that agent did for it.
func (t *task) resume() {
	if t.support != nil || t.unwanted(t.alloc.stage()) {
		return
	}
	l := t.newLaunch()
	l.resuming, t.resuming = true, true
	l.launching.Lock() // it is new
	l.background(func() {
		defer l.launching.Unlock()
		for _, step := range l.steps() {
			if err := step(); err != nil && l.ctx.Err() == nil {
				l.tell(model.EventHookFailed, "After a restart of the client: "+err.Error())
			}
		}
		t.alloc.change(func() { t.resuming = false })
	})
}

func (t *task) launched(run drivers.Run, err error) {
	if err == nil {
		t.began(run)
		return
	}
	t.alloc.log.Warn("cannot start task", "task", t.State.Name, "error", err)
	failure, early := errors.AsType[stepError](err)
	if early && !failure.retry {
		t.fail(failure.event, err.Error())
		return
	}
	t.event(cmp.Or(failure.event, model.EventDriverFailure), err.Error())
	if early || errors.Is(err, drivers.ErrTemporary) {
		t.applyPolicy()
	} else {
		t.fail(model.EventNotRestarting, "Error was unrecoverable")
	}
}

func (l *launch) start() (drivers.Run, error) {
	if l.driver == nil {
		return nil, fmt.Errorf("this node has no %s driver", l.spec.Driver)
	}
	for _, step := range l.steps() {
		if err := cmp.Or(step(), l.ctx.Err()); err != nil {
			if _, classed := errors.AsType[stepError](err); !classed {
				err = stepError{error: err, event: model.EventSetupFailure, retry: errors.Is(err, drivers.ErrTemporary)}
			}
			return nil, err
		}
	}
	p, env, out := l.place, l.env(), l.out
	if err := env.Err(); err != nil {
		return nil, err
	}
	out.Spec, out.Alloc, out.Namespace, out.Job, out.Node = l.spec, p.ID, p.Namespace, p.Job, p.Node
	l.extendPaths(env.Vars)
	out.Expand, out.Env = env.Expand, env.Vars
	out.Dir, out.OwnDirs, out.SharedDir, out.LogDir = p.Dir.Task(l.name), p.Dir.Owned(l.name), p.Dir.Shared(), p.Dir.Logs()
	out.StateDir = l.alloc.stateDir(l.spec)
	out.Cores, _ = p.Hardware.Of(l.group(), l.name)
	out.Progress = func(message string) { l.tell(model.EventDriver, message) }
	run, err := l.driver.Start(l.ctx, out)
	if excess := env.Err(); excess != nil { // in the driver's configuration
		l.change(func(t *task) { t.condemn(model.EventSetupFailure, excess.Error()) })
	}
	return run, err
}

func (l *launch) group() *model.Group { return l.place.Job.Groups[0] }

// env returns the task's environment as far as the steps have come.
func (l *launch) env() taskenv.Env { return taskenv.Build(l.place, l.spec, l.given) }

// ownEnv is env without what the task inherits from the agent, for the work that the agent does.
func (l *launch) ownEnv() taskenv.Env {
	p := l.place
	p.Inherited = nil
	return taskenv.Build(p, l.spec, l.given)
}
