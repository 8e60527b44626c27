package client

import (
	"maps"
	"slices"
	"sync"
	"time"

	"drover/client/localstate"
	"drover/client/runner"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

// allocs is the allocations of the node. Its lock is taken before theirs.
//
// One is remembered until the servers remove it, even when it has finished and
// its files are gone. So no assignment, however late or repeated, runs it again.
type allocs struct {
	config *Config
	store  *localstate.Store
	host   *runner.Host

	changed    nudge // for supervise
	garbage    nudge // for collectGarbage
	collecting sync.Mutex

	mu      sync.Mutex
	all     map[model.ID]*runner.Alloc
	live    []*runner.Alloc // those not known to have finished, in order of arrival
	removed map[model.ID]bool
	// traces is the allocations that drivers know and the database had lost. The
	// first full assignment says which to adopt and which to stop.
	traces    map[model.ID]localstate.Alloc
	synced    bool      // the servers have been heard since the agent started
	lastHeard time.Time // zero while connected
}

// nudge wakes a loop, and never blocks.
type nudge chan struct{}

func (n nudge) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}

func newAllocs(config *Config, store *localstate.Store, host *runner.Host) *allocs {
	s := &allocs{
		config: config, store: store, host: host,
		changed: make(nudge, 1), garbage: make(nudge, 1),
		all: map[model.ID]*runner.Alloc{}, removed: map[model.ID]bool{},
		lastHeard: time.Now(),
	}
	host.Find = s.get
	host.Finished = func() {
		s.changed.send()
		s.garbage.send()
	}
	return s
}

func (s *allocs) restore(saved []localstate.Alloc) (err error) {
	if s.traces, err = s.host.Traces(); err != nil {
		return err
	}
	for _, record := range saved {
		s.add(record)
	}
	return nil
}

func (s *allocs) add(record localstate.Alloc) {
	alloc := runner.New(s.host, record)
	s.all[record.ID] = alloc
	s.live = append(s.live, alloc)
	delete(s.traces, record.ID)
}

func (s *allocs) get(id model.ID) *runner.Alloc {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[id]
}

func (s *allocs) list() []*runner.Alloc {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.all))
}

// assign applies all of an assignment before it starts anything, so that what
// is new sees what is stopping.
func (s *allocs) assign(assignment *wire.Assignment) {
	specs := make([]wire.Spec, len(assignment.Specs))
	for i, packed := range assignment.Specs {
		if err := pack.Unmarshal(packed, &specs[i]); err != nil {
			s.host.Log.Error("cannot read a job that the servers sent", "error", err)
			specs[i].Job = nil // so its allocations stay as they are
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[model.ID]bool{}
	for _, assigned := range assignment.Allocs {
		listed[assigned.ID] = true
		s.assignOne(assigned, specs)
	}
	for _, id := range assignment.Removed {
		s.remove(id)
	}
	if assignment.Sequence == 0 {
		for _, trace := range s.traces {
			s.add(trace)
		}
		for id := range s.all {
			if !listed[id] {
				s.remove(id)
			}
		}
		s.synced, s.lastHeard = true, time.Time{}
	}
	s.admit()
}

func (s *allocs) assignOne(assigned wire.Assigned, specs []wire.Spec) {
	var spec *wire.Spec
	if !assigned.Ended {
		if !wellFormed(assigned, specs) {
			s.host.Log.Error("the servers sent an allocation without its group or ports", "alloc", assigned.ID)
			return
		}
		spec = &specs[assigned.Spec]
	}
	delete(s.removed, assigned.ID)
	if alloc := s.all[assigned.ID]; alloc != nil {
		alloc.Assign(assigned, spec)
	} else if spec != nil {
		_, running := s.traces[assigned.ID]
		s.add(localstate.Alloc{
			ID: assigned.ID, Namespace: spec.Namespace, Job: spec.Job,
			Index: assigned.Index, Ports: assigned.Ports, Previous: assigned.Previous, Stop: assigned.Stop,
			Hardware: assigned.Hardware, Gang: assigned.Gang, Canary: assigned.Canary,
		})
		if running { // its record was lost or never saved, and its tasks need their sockets and templates again
			s.all[assigned.ID].Assign(assigned, spec)
		}
		if assigned.Hardware != nil {
			s.changed.send() // its cores are no longer shared
		}
	}
}

func wellFormed(assigned wire.Assigned, specs []wire.Spec) bool {
	if assigned.Spec < 0 || assigned.Spec >= len(specs) {
		return false
	}
	job := specs[assigned.Spec].Job
	return job != nil && len(job.Groups) == 1 && len(job.Groups[0].Ports) == len(assigned.Ports)
}

// remove stops an allocation. It is deleted once it has finished.
func (s *allocs) remove(id model.ID) {
	if alloc := s.all[id]; alloc != nil {
		s.removed[id] = true
		alloc.Assign(wire.Assigned{Ended: true}, nil)
		s.garbage.send()
	}
}

func (s *allocs) disconnected(lastHeard time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastHeard = lastHeard
	s.changed.send()
}

func (s *allocs) close() {
	all := s.list()
	for _, alloc := range all {
		alloc.Close(s.config.StopTasksOnClose)
	}
	var waits sync.WaitGroup
	for _, alloc := range all {
		waits.Go(alloc.Wait)
	}
	waits.Wait()
}
