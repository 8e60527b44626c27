package runner

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"drover/client/template"
	"drover/drivers"
	"drover/internal/model"
)

// support is what the agent does for a task from its first start to its death,
// across its restarts. Its methods are called without the allocation's lock.
type support struct {
	alloc *Alloc
	task  *task // guarded by the allocation's lock
	name  string
	ctx   context.Context
	end   context.CancelFunc

	tokens    tokens
	templates atomic.Pointer[template.Manager]

	// launching is held through each launch, and guards the rest.
	launching sync.Mutex
	listening bool
	renewing  bool
}

func (t *task) ensureSupport() *support {
	if t.support == nil {
		t.support = &support{alloc: t.alloc, task: t, name: t.State.Name}
		t.support.ctx, t.support.end = context.WithCancel(context.Background())
	}
	return t.support
}

func (t *task) endSupport() {
	if t.support != nil {
		t.support.end()
		t.support = nil
	}
}

// background runs work that ends with s.ctx, and that may write to the task's folder until then.
func (s *support) background(work func()) {
	s.alloc.site.users.Add(1)
	s.alloc.busy.Go(func() {
		defer s.alloc.site.users.Done()
		work()
	})
}

// locked reads or changes the task where nothing follows from that.
func (s *support) locked(use func(*task)) {
	s.alloc.mu.Lock()
	defer s.alloc.mu.Unlock()
	use(s.task)
}

// change applies an event to the task, unless it has died meanwhile.
func (s *support) change(apply func(*task)) {
	s.alloc.change(func() {
		if s.task.support == s {
			apply(s.task)
		}
	})
}

// tell reports an event at once, even in the middle of a start.
func (s *support) tell(kind model.EventType, message string) {
	s.change(func(t *task) {
		t.event(kind, message)
		t.slow = true
	})
}

// ifUp changes the task if it is up. It waits for a start that is under way, which
// may have read the files from before the change.
func (s *support) ifUp(apply func(*task)) {
	s.launching.Lock()
	defer s.launching.Unlock()
	s.change(func(t *task) {
		if t.up(t.alloc.stage()) {
			apply(t)
		}
	})
}

// restart replaces the run without spending an attempt.
func (s *support) restart(reason string) {
	s.ifUp(func(t *task) {
		t.Restarting = true
		t.event(model.EventRestartSignal, reason)
	})
}

func (s *support) signal(name, reason string) {
	var run drivers.Run
	signal, err := drivers.ParseSignal(name)
	if err == nil {
		s.ifUp(func(t *task) {
			run = t.run
			t.event(model.EventSignaling, "Task being sent signal "+unix.SignalName(signal)+": "+reason)
		})
	}
	if run != nil {
		err = run.Signal(signal)
	}
	if err != nil {
		s.tell(model.EventHookFailed, "Cannot signal the task: "+err.Error())
	}
}

func (l *launch) serveAPI() error {
	if l.listening {
		return nil
	}
	stop, err := l.alloc.host.API.Listen(l.place.Dir, l.name)
	if l.listening = err == nil; l.listening {
		context.AfterFunc(l.ctx, stop)
	}
	return err
}
