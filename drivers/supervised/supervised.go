// Package supervised is the agent's end of package supervisor: what the
// raw_exec and exec drivers share of starting, finding and controlling a run.
package supervised

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"drover/drivers"
	"drover/drivers/supervisor"
)

// Handle names a run to its driver.
type Handle struct {
	StateDir   string
	Supervisor int // its process ID
}

// Runs is the runs of one driver, which sets both functions.
type Runs struct {
	Measure func(Handle) (drivers.Usage, error)
	// Confine moves runs to cores. Any of them may have just ended.
	Confine func(runs []Handle, cores []uint16)

	mu      sync.Mutex
	shared  []uint16
	sharing map[*run]bool
}

// Cores returns those that a task should start on. None means any.
func (s *Runs) Cores(task drivers.Task) []uint16 {
	if len(task.Cores) > 0 {
		return task.Cores
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shared
}

// Start gives a supervisor its task, which the driver has arranged to run on cores.
func (s *Runs) Start(child *Child, spec supervisor.Spec, cores []uint16) (drivers.Run, error) {
	r := s.newRun(spec.StateDir, child.conn, child.process)
	err := json.NewEncoder(child.conn).Encode(spec)
	if err == nil {
		err = r.readStatus()
	}
	if err != nil {
		child.Release()
		return nil, fmt.Errorf("%w: the task's supervisor did not answer: %w", drivers.ErrTemporary, err)
	}
	if r.first.Error != "" {
		child.Release()
		return nil, errors.New(r.first.Error)
	}
	s.track(r, cores)
	return r, nil
}

// ShareCores implements drivers.Driver. Tasks must run somewhere, so it ignores an empty list.
func (s *Runs) ShareCores(cores []uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(cores) == 0 || slices.Equal(cores, s.shared) {
		return
	}
	s.shared = slices.Clone(cores)
	var runs []Handle
	for r := range s.sharing {
		runs = append(runs, r.handle())
	}
	s.Confine(runs, s.shared)
}

// track keeps a run on the shared cores, unless it has its own. It is known to be on current.
func (s *Runs) track(r *run, current []uint16) {
	if r.first.OwnCores || r.first.Exit != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sharing == nil {
		s.sharing = map[*run]bool{}
	}
	s.sharing[r] = true
	if !slices.Equal(current, s.shared) {
		s.Confine([]Handle{r.handle()}, s.shared)
	}
}

func (s *Runs) forget(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sharing, r)
}
