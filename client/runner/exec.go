package runner

import (
	"context"

	"drover/drivers"
	"drover/internal/refusal"
)

// Exec runs a user's command beside the named task, which must be running.
func (a *Alloc) Exec(ctx context.Context, task string, exec drivers.Exec) (drivers.Exit, error) {
	if a.host.DisableRemoteExec {
		return drivers.Exit{}, refusal.Denied.Errorf("this node has client.disable_remote_exec set")
	}
	run, err := a.runOf(task)
	if err != nil {
		return drivers.Exit{}, err
	}
	return run.Exec(ctx, exec)
}

func (a *Alloc) runOf(name string) (drivers.Run, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t, err := a.task(name)
	if err != nil {
		return nil, err
	}
	if t.run == nil {
		return nil, refusal.Conflict.Errorf("task %q is not running", name)
	}
	return t.run, nil
}
