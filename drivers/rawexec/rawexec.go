// Package rawexec runs tasks as plain processes of the host, with no isolation.
// Each run has a supervisor process, which keeps it going without the agent.
package rawexec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"drover/drivers"
	"drover/internal/model"
)

// Config is the operator's settings for the driver.
type Config struct {
	Enabled bool
	// DeniedEnvvars are kept from every task. A * matches any run of characters.
	DeniedEnvvars []string
	// No task may run as one of these users, or with one of these groups.
	DeniedHostUIDs []IDRange
	DeniedHostGIDs []IDRange
}

// IDRange is the user or group IDs from First to Last, both included.
type IDRange = drivers.IDRange

// Driver is the raw_exec driver.
type Driver struct {
	config    Config
	processes processCache

	// One supervisor is started ahead of need, since starting it takes longer than
	// all the rest of a task's way to running.
	mu      sync.Mutex
	spare   *child
	filling bool
	closed  bool
}

// New returns the driver. A disabled one starts nothing, but still attaches.
func New(config Config) *Driver {
	d := &Driver{config: config}
	if config.Enabled {
		go d.refill()
	}
	return d
}

// Fingerprint implements drivers.Driver.
func (d *Driver) Fingerprint() model.Driver {
	if !d.config.Enabled {
		return model.Driver{Description: "disabled"}
	}
	return model.Driver{Healthy: true, Description: "Healthy"}
}

// Start implements drivers.Driver.
func (d *Driver) Start(_ context.Context, task drivers.Task) (drivers.Run, error) {
	if !d.config.Enabled {
		return nil, errors.New("the raw_exec driver is disabled on this node")
	}
	spec, err := d.config.prepare(task)
	if err != nil {
		return nil, err
	}
	defer func() { time.AfterFunc(refillDelay, d.refill) }()
	supervisor, err := d.dispatch(spec)
	if err != nil {
		return nil, fmt.Errorf("%w: starting the task's supervisor: %w", drivers.ErrTemporary, err)
	}
	r := d.newRun(task.StateDir, supervisor.conn, supervisor.process)
	if err := r.readStatus(); err != nil {
		supervisor.release()
		return nil, fmt.Errorf("%w: the task's supervisor did not answer: %w", drivers.ErrTemporary, err)
	}
	if r.first.Error != "" {
		supervisor.release()
		return nil, errors.New(r.first.Error)
	}
	return r, nil
}

// Close implements drivers.Driver.
func (d *Driver) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.spare != nil {
		d.spare.release()
		d.spare = nil
	}
}
