package httpapi

import (
	"errors"
	"slices"
	"sync"

	"drover/internal/model"
	"drover/internal/state"
	"drover/tenancy"
)

// maxAttempts bounds how often one request is authorised again. Under the leader's
// lock, only a write whose own request has given up can make that necessary.
const maxAttempts = 8

// request returns the caller at the call's state and time.
func (c *call) request() tenancy.Request {
	return tenancy.Request{State: c.state, Caller: c.caller, Now: c.now}
}

// administer commits the command that an operation returns. The call then sees the
// state after it. The operation is asked again whenever the state has moved on, at
// times under a lock, so it must be quick and have no effects: fetch or verify before.
func administer[C state.Administrative](c *call, operation func(tenancy.Request) (C, error)) (C, error) {
	asked := c.state
	command, err := operation(c.request())
	if err != nil {
		return command, err
	}
	defer c.turns.take(command)()
	err = c.whileStale(func() (err error) {
		if c.state != asked {
			if command, err = operation(c.request()); err != nil {
				return err
			}
		}
		_, tenant := homeOf(command)
		_, err = c.apply(tenant, command)
		return err
	})
	return command, err
}

// change is administer for an endpoint that answers with no body.
func change[C state.Administrative](c *call, operation func(tenancy.Request) (C, error)) (nothing, error) {
	_, err := administer(c, operation)
	return nothing{}, err
}

// whileStale authenticates the caller afresh and tries a write, until that is not refused as stale.
func (c *call) whileStale(write func() error) error {
	for range maxAttempts {
		if err := c.refresh(); err != nil {
			return err
		}
		if err := write(); !errors.Is(err, state.ErrStaleRights) {
			return err
		}
	}
	return unavailablef("rights keep changing, and nothing was written: try again")
}

// homeOf returns the top-level namespace that a command concerns and the deepest that exists, or zeros.
func homeOf(command state.Administrative) (top, tenant model.NamespaceID) {
	path := command.Authority().Record.Path
	if ghost := slices.Index(path, 0); ghost >= 0 {
		path = path[:ghost]
	}
	if len(path) == 0 {
		return 0, 0
	}
	return path[0], path[len(path)-1]
}

// turns orders a leader's administrative writes. A write that changes rights makes
// all others in flight stale, so without it a busy tenant could starve the rest.
type turns struct {
	rights sync.RWMutex
	// A top-level subtree has one write at a time waiting for rights, however many it sends.
	subtrees [61]sync.Mutex
}

func (t *turns) take(command state.Administrative) (release func()) {
	if leavesRights(command) {
		t.rights.RLock()
		return t.rights.RUnlock
	}
	top, _ := homeOf(command)
	queue := &t.subtrees[uint64(top)%uint64(len(t.subtrees))]
	queue.Lock()
	t.rights.Lock()
	return func() {
		t.rights.Unlock()
		queue.Unlock()
	}
}

// leavesRights reports whether a command changes nothing that an existing token may do.
func leavesRights(command state.Administrative) bool {
	switch command := command.(type) {
	case *state.PutACL:
		return command.OneTimeToken != nil || command.Token != nil && command.Token.CreateIndex == 0
	case *state.DeleteACL:
		return command.OneTimeToken != nil
	}
	return false
}
