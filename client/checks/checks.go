// Package checks works out the services that an allocation offers, and probes
// their health. Checks are a tenant's input run by the agent, so they reach only
// the allocation's own addresses and ports.
package checks

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"drover/drivers"
	"drover/internal/model"
)

// Alloc is how an allocation stands.
type Alloc struct {
	Group  *model.Group
	Canary bool
	// Stopping withdraws every service.
	Stopping bool

	NodeAddress string
	Ports       []drivers.Port // for each of Group.Ports
	Address     string         // in the group's own network, if it has one

	// Running holds the runs of the tasks that are up and not about to be stopped.
	Running map[string]drivers.Run
	// Expand resolves ${...} references as a task sees them, or for "" as the group does.
	// It is called only during Update.
	Expand func(task, text string) string
}

// Hooks are called from the monitor's own goroutines, with no lock held.
type Hooks struct {
	// Changed says that Report has something new.
	Changed func()
	// Restart asks for a task to be restarted as if it had failed, or for "" all that run.
	Restart func(task, reason string)
}

// Monitor keeps the services of one allocation. Its methods never block or call a
// hook, and those that read it may be called on nil.
type Monitor struct {
	hooks Hooks

	mu         sync.Mutex
	alloc      Alloc
	services   []*service
	remembered []model.Instance // until the first Update
	begun      bool             // a main task has run, so the group's services are on offer
	closed     bool
}

type service struct {
	model.Instance
	refused bool // it cannot be offered, and its one check says why
	checks  []*check
}

// New returns a monitor with no services. After an agent's restart, remembered is
// what Report last returned: what passed then passes until a probe says otherwise.
func New(hooks Hooks, remembered []model.Instance) *Monitor {
	begun := slices.ContainsFunc(remembered, func(in model.Instance) bool { return in.Task == "" })
	return &Monitor{hooks: hooks, remembered: remembered, begun: begun}
}

// Update brings the services in line with the allocation, and costs little if that
// is as it was. A check whose definition is unchanged keeps its state.
func (m *Monitor) Update(alloc Alloc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || m.alloc.same(&alloc) {
		return
	}
	for name := range alloc.Running {
		if task := alloc.Group.Task(name); task != nil && task.Hook == "" {
			m.begun = true
		}
	}
	spare := m.allChecks()
	m.alloc, m.services = alloc, nil
	room := model.MaxServicesSize
	for i := range alloc.Group.Services {
		if spec := &alloc.Group.Services[i]; m.offers(spec) {
			m.services = append(m.services, m.build(spec, &room, &spare))
		}
	}
	for _, c := range spare {
		c.stop()
	}
	m.remembered = nil
}

func (a *Alloc) same(b *Alloc) bool {
	return a.Group == b.Group && a.Canary == b.Canary && a.Stopping == b.Stopping &&
		a.NodeAddress == b.NodeAddress && a.Address == b.Address && slices.Equal(a.Ports, b.Ports) &&
		maps.EqualFunc(a.Running, b.Running, func(x, y drivers.Run) bool { return x.StartedAt() == y.StartedAt() })
}

// offers keeps a group's service through restarts of its tasks: a task whose
// template lists that service would otherwise restart for ever.
func (m *Monitor) offers(spec *model.ServiceSpec) bool {
	if spec.Task == "" {
		return m.begun && !m.alloc.Stopping
	}
	return m.alloc.Running[spec.Task] != nil && !m.alloc.Stopping
}

// build takes the service's size out of room, and the checks that it can keep out of spare.
func (m *Monitor) build(spec *model.ServiceSpec, room *int, spare *[]*check) *service {
	instance, err := m.alloc.instance(spec)
	if err == nil && model.ServicesSize(instance) > *room {
		err = fmt.Errorf("the allocation's services come to more than %d KiB", model.MaxServicesSize>>10)
	}
	s := &service{Instance: instance, refused: err != nil}
	if s.refused {
		def := definition{Check: model.Check{Name: "registration"}, service: spec.Name, owner: spec.Task, fault: err.Error()}
		s.checks = []*check{m.start(def, false)}
		return s
	}
	*room -= model.ServicesSize(instance)
	passed := slices.ContainsFunc(m.remembered, func(in model.Instance) bool { return in.Passing && in.Same(&instance) })
	for _, c := range spec.Checks {
		def := m.alloc.define(spec, instance.Name, c)
		if i := slices.IndexFunc(*spare, func(c *check) bool { return reflect.DeepEqual(c.definition, def) }); i >= 0 {
			kept := (*spare)[i]
			*spare = slices.Delete(*spare, i, i+1)
			kept.follow(m.alloc.startedAt(def.Task))
			s.checks = append(s.checks, kept)
		} else {
			s.checks = append(s.checks, m.start(def, passed))
		}
	}
	return s
}

// startedAt returns when a task started, or for "" the latest of them; 0 if none runs.
func (a *Alloc) startedAt(task string) (at model.Time) {
	for name, run := range a.Running {
		if task == "" || task == name {
			at = max(at, run.StartedAt())
		}
	}
	return at
}

func (m *Monitor) start(def definition, passed bool) *check {
	ctx, stop := context.WithCancel(context.Background())
	c := newCheck(def, passed, stop)
	c.follow(m.alloc.startedAt(def.Task))
	if def.fault == "" {
		go m.watch(ctx, c)
	}
	return c
}

func (m *Monitor) allChecks() (all []*check) {
	for _, s := range m.services {
		all = append(all, s.checks...)
	}
	return all
}

// Report returns the services on offer, and whether a check that counts toward the
// allocation's health does not pass.
func (m *Monitor) Report() (instances []model.Instance, failing bool) {
	if m == nil {
		return nil, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.services {
		failing = failing || slices.ContainsFunc(s.checks, (*check).holdsUpdate)
		if !s.refused {
			instance := s.Instance
			instance.Passing = !slices.ContainsFunc(s.checks, func(c *check) bool { return c.status != passing })
			instances = append(instances, instance)
		}
	}
	return instances, failing
}

// Close ends every probe. Report goes on returning what it did.
func (m *Monitor) Close() {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for _, c := range m.allChecks() {
		c.stop()
	}
}
