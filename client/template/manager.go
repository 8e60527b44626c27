package template

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/internal/model"
)

// Manager keeps the templates of one task rendered.
type Manager struct {
	config Config
	task   Task
	ctx    context.Context
	stop   context.CancelCauseFunc
	wake   chan struct{} // a watch has changed
	ready  chan struct{} // closed once every file is rendered

	blocking slots

	// These belong to its goroutine.
	files   []*file
	lacking string

	mu      sync.Mutex
	watches map[string]*watch
	watched int // bytes
	env     map[string]string
	running bool      // the task may have read the files
	change  Change    // what it has yet to be told
	tellAt  time.Time // zero if there is nothing
}

// Start begins to render a task's templates. It reads their files before it returns, so
// that Env is right at once for a task that has Started.
func Start(config Config, task Task) *Manager {
	m := &Manager{
		config: config, task: task, running: task.Running, blocking: make(slots, maxTaskBlocking),
		wake: make(chan struct{}, 1), ready: make(chan struct{}), watches: map[string]*watch{},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	err := m.loadAll()
	go func() {
		if err == nil {
			err = m.run()
		}
		m.mu.Lock()
		tell := m.running && m.ctx.Err() == nil
		m.stop(err)
		m.mu.Unlock()
		if tell {
			task.Failed(err)
		}
	}()
	return m
}

// Wait blocks until every template is rendered, and returns the variables that they
// set. Call it before each start of the task, which makes earlier changes moot.
func (m *Manager) Wait(ctx context.Context) (map[string]string, error) {
	select {
	case <-m.ready:
	case <-m.ctx.Done():
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.change, m.tellAt = true, Change{}, time.Time{}
	return m.env, context.Cause(m.ctx)
}

// Env returns the variables that the templates set, as far as they are rendered. m may be nil.
func (m *Manager) Env() map[string]string {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.env
}

// Close stops the manager, which may be nil, and leaves the files.
func (m *Manager) Close() {
	if m != nil {
		m.stop(nil)
	}
}

func (m *Manager) loadAll() error {
	for i := range m.task.Templates {
		spec := &m.task.Templates[i]
		f, err := m.load(spec)
		if err != nil {
			return fmt.Errorf("template %s: %w", spec.Destination, err)
		}
		m.files = append(m.files, f)
	}
	m.publish(nil)
	return nil
}

func (m *Manager) run() error {
	for m.ctx.Err() == nil {
		if err := m.renderDue(); err != nil {
			return err
		}
		m.sayWhatLacks()
		m.tell()
		select {
		case <-m.wake:
		case <-m.alarm():
		case <-m.ctx.Done():
		}
	}
	return m.ctx.Err()
}

func (m *Manager) renderDue() error {
	now := time.Now()
	m.noteNews(now)
	var changed []*file
	for _, f := range m.files {
		if due := f.dueAt(now); due.IsZero() || due.After(now) {
			continue
		}
		replaced, err := m.render(f)
		if err != nil {
			return fmt.Errorf("template %s: %w", f.Destination, err)
		}
		if replaced {
			changed = append(changed, f)
		}
	}
	m.publish(changed)
	m.dropUnused()
	return nil
}

// noteNews starts or extends the wait of each file whose watches have changed.
func (m *Manager) noteNews(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.files {
		for w, version := range f.used {
			if w.version == version {
				continue
			}
			if f.used[w], f.last = w.version, now; f.first.IsZero() {
				f.first = now
			}
		}
	}
}

func (m *Manager) dropUnused() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, w := range m.watches {
		if !slices.ContainsFunc(m.files, func(f *file) bool { _, uses := f.used[w]; return uses }) {
			w.stop()
			m.watched -= w.size
			delete(m.watches, key)
		}
	}
}

// publish makes the files' state known to Wait, and adds the changed ones to what the task must be told.
func (m *Manager) publish(changed []*file) {
	env := map[string]string{}
	for _, f := range m.files {
		maps.Copy(env, f.env)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.env = env
	var splay time.Duration
	for _, f := range changed {
		if m.running && f.Change != model.ChangeNoop {
			m.change.add(f.Template)
			splay = max(splay, f.Splay, 1)
		}
	}
	if splay > 0 && m.tellAt.IsZero() {
		m.tellAt = time.Now().Add(rand.N(splay))
	}
	select {
	case <-m.ready:
	default:
		if !slices.ContainsFunc(m.files, func(f *file) bool { return !f.rendered }) {
			close(m.ready)
		}
	}
}

func (c *Change) add(t *model.Template) {
	switch {
	case c.Restart:
	case t.Change == model.ChangeSignal:
		if !slices.Contains(c.Signals, t.Signal) {
			c.Signals = append(c.Signals, t.Signal)
		}
	case t.Change == model.ChangeScript:
		if !slices.Contains(c.Scripts, t.Script) {
			c.Scripts = append(c.Scripts, t.Script)
		}
	default:
		*c = Change{Restart: true}
	}
}

func (m *Manager) tell() {
	m.mu.Lock()
	change, due := m.change, !m.tellAt.IsZero() && !m.tellAt.After(time.Now())
	if due {
		m.change, m.tellAt = Change{}, time.Time{}
	}
	m.mu.Unlock()
	if due {
		m.task.Changed(change)
	}
}

// alarm fires when a wait or a splay ends. It is nil if there is none.
func (m *Manager) alarm() <-chan time.Time {
	m.mu.Lock()
	next := m.tellAt
	m.mu.Unlock()
	now := time.Now()
	for _, f := range m.files {
		if due := f.dueAt(now); !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	if next.IsZero() {
		return nil
	}
	return time.After(next.Sub(now))
}

// sayWhatLacks speaks only of files that hold up the task, and not of answers that are on their way.
func (m *Manager) sayWhatLacks() {
	const most = 5
	var all []string
	for _, f := range m.files {
		for label, why := range f.missing {
			if why != "" && !f.rendered {
				all = append(all, label+" ("+why+")")
			}
		}
	}
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > most {
		all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	if lacking := strings.Join(all, ", "); lacking != m.lacking {
		if m.lacking = lacking; lacking != "" {
			m.task.Waiting("Missing: " + lacking)
		}
	}
}
