package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"drover/client/taskenv"
	"drover/drivers"
	"drover/internal/model"
)

// setupError is a failure before the driver was asked.
type setupError struct{ error }

// start launches the task without holding the lock, since a driver may take long.
func (t *task) start() {
	a := t.alloc
	if t.State.StartedAt == 0 {
		t.event(model.EventSetup, "Building Task Directory")
	}
	t.starting = true
	r := &a.record
	placement := taskenv.Placement{
		Node: a.host.Facts(), Inherited: a.host.Inherited,
		ID: r.ID, Namespace: r.Namespace, Job: r.Job, Index: r.Index, Ports: r.Ports, Dir: a.Dir(),
	}
	spec, stateDir := t.spec(), t.stateDir()
	a.busy.Go(func() {
		run, err := a.host.launch(placement, spec, stateDir)
		a.mu.Lock()
		defer a.mu.Unlock()
		t.starting = false
		t.launched(run, err)
		if a.closed {
			t.release(t.killOnRelease)
		} else {
			a.advance()
		}
	})
}

func (t *task) launched(run drivers.Run, err error) {
	if err == nil {
		t.began(run)
		return
	}
	if _, setup := errors.AsType[setupError](err); setup {
		t.fail(model.EventSetupFailure, err.Error())
		return
	}
	t.alloc.log.Warn("cannot start task", "task", t.State.Name, "error", err)
	t.event(model.EventDriverFailure, err.Error())
	if errors.Is(err, drivers.ErrTemporary) {
		t.applyPolicy()
	} else {
		t.fail(model.EventNotRestarting, "Error was unrecoverable")
	}
}

func (h *Host) launch(p taskenv.Placement, spec *model.Task, stateDir string) (drivers.Run, error) {
	driver := h.Drivers[spec.Driver]
	if driver == nil {
		return nil, fmt.Errorf("this node has no %s driver", spec.Driver)
	}
	// The driver's folder comes first: it is how a client that lost its database finds the other.
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, setupError{err}
	}
	otherUsers := slices.ContainsFunc(p.Job.Groups[0].Tasks, func(t *model.Task) bool { return t.User != "" })
	if err := p.Dir.Build(spec.Name, otherUsers); err != nil {
		return nil, setupError{err}
	}
	env := taskenv.Build(p, spec)
	return driver.Start(context.Background(), drivers.Task{
		Spec: spec, Expand: env.Expand, Env: env.Vars,
		Dir: p.Dir.Task(spec.Name), OwnDirs: p.Dir.Owned(spec.Name), LogDir: p.Dir.Logs(), StateDir: stateDir,
	})
}
