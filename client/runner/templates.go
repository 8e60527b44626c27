package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"drover/client/template"
	"drover/drivers"
	"drover/internal/model"
)

const defaultScriptTimeout = 5 * time.Second

// watchTemplates starts to keep the task's templates rendered, unless that is under way.
func (l *launch) watchTemplates() error {
	afresh := !l.resuming && l.spec.Restart.RenderTemplates
	if len(l.spec.Templates) == 0 || l.templates.Load() != nil && !afresh {
		return nil
	}
	l.templates.Load().Close()
	env, host, identity := l.ownEnv(), l.alloc.host, model.Identity{}
	if i := slices.IndexFunc(l.spec.Identities, func(i model.Identity) bool { return i.Name == "" }); i >= 0 {
		identity = l.spec.Identities[i]
	}
	task := template.Task{
		Templates: l.spec.Templates, Namespace: l.place.Namespace, Started: !l.first && !afresh, Running: l.resuming,
		Dir: l.place.Dir.Task(l.name), SharedDir: l.place.Dir.Shared(), UID: -1, GID: -1,
		Lookup: env.Lookup, Expand: env.Expand,
		API: host.API.Transport, Log: l.alloc.log.With("task", l.name),
		Token: func(ctx context.Context) (string, error) {
			signed, err := l.token(ctx, identity)
			return signed.jwt, err
		},
		Waiting: func(message string) { l.tell(model.EventTemplate, message) },
		Changed: func(change template.Change) { go l.applyChange(change) }, // it may wait for a start, which waits for the manager
		Failed: func(err error) {
			l.change(func(t *task) { t.condemn(model.EventKilling, "Template failed: "+err.Error()) })
		},
	}
	if owner := l.owner(); owner != nil {
		task.UID, task.GID = owner.UID, owner.GID
	}
	if l.templates.Swap(template.Start(host.Templates, task)) == nil {
		context.AfterFunc(l.ctx, func() { l.templates.Load().Close() })
	}
	return nil
}

func (l *launch) awaitTemplates() error {
	manager := l.templates.Load()
	if manager == nil {
		return nil
	}
	rendered, err := manager.Wait(l.ctx)
	maps.Copy(l.given, rendered)
	if err == nil && l.first {
		var change template.Change
		for _, spec := range l.spec.Templates {
			if spec.Change == model.ChangeScript && spec.Script != nil && spec.Script.OnFirst {
				change.Scripts = append(change.Scripts, spec.Script)
			}
		}
		if change.Scripts != nil {
			go l.applyChange(change) // once this start is over
		}
	}
	return err
}

func (s *support) applyChange(change template.Change) {
	if change.Restart {
		s.restart("Template with change_mode restart re-rendered")
	}
	for _, signal := range change.Signals {
		s.signal(signal, "Template re-rendered")
	}
	for _, script := range change.Scripts {
		s.runScript(script)
	}
}

func (s *support) runScript(script *model.Script) {
	var run drivers.Run
	if s.ifUp(func(t *task) { run = t.run }); run == nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(script.Timeout, defaultScriptTimeout))
	defer cancel()
	exit, err := run.Exec(ctx, drivers.Exec{Command: append([]string{script.Command}, script.Args...), Stdout: io.Discard, Stderr: io.Discard})
	if err = cmp.Or(ctx.Err(), err, exit.Err); err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d", exit.Code)
	}
	s.change(func(t *task) {
		switch message := fmt.Sprintf("Template script %s %q", script.Command, script.Args); {
		case t.run == nil || t.run.StartedAt() != run.StartedAt(): // it was cut short with the run
		case err == nil:
			t.event(model.EventHookMessage, message+" succeeded")
		case script.FailOnError:
			t.condemn(model.EventHookFailed, message+" failed: "+err.Error())
		default:
			t.event(model.EventHookFailed, message+" failed: "+err.Error())
		}
	})
}
