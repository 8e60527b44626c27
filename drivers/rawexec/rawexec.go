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
	"drover/drivers/supervised"
	"drover/internal/model"
)

// Config is the operator's settings for the driver.
type Config struct {
	Enabled bool
	// DeniedEnvvars are kept from every task. A * matches any run of characters.
	DeniedEnvvars []string
	// No task may run as one of these users, or with one of these groups.
	DeniedHostUIDs []drivers.IDRange
	DeniedHostGIDs []drivers.IDRange
}

// Driver is the raw_exec driver.
type Driver struct {
	config Config
	runs   supervised.Runs

	// One supervisor is started ahead of need, since starting it takes longer than
	// all the rest of a task's way to running.
	mu      sync.Mutex
	spare   *supervised.Child
	filling bool
	closed  bool
}

// New returns the driver. A disabled one starts nothing, but still attaches.
func New(config Config) *Driver {
	d := &Driver{config: config, runs: supervised.Runs{Confine: confine, Measure: new(processCache).measure}}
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
	child, err := d.supervisor(task.NetworkPath)
	if err != nil {
		return nil, err
	}
	cores := d.runs.Cores(task)
	if set := cpuSet(cores); len(cores) > 0 && !hasAffinity(child.PID(), set) {
		// A task with no cores of its own may run where the agent does.
		if err := setAffinity(child.PID(), set); err != nil && spec.OwnCores {
			child.Release()
			return nil, fmt.Errorf("moving to the reserved cores %v: %w", cores, err)
		}
	}
	return d.runs.Start(child, spec, cores)
}

// Isolated implements drivers.Driver.
func (d *Driver) Isolated() bool { return false }

// Attach implements drivers.Driver.
func (d *Driver) Attach(stateDir string) (drivers.Run, error) { return d.runs.Attach(stateDir) }

// Destroy implements drivers.Driver. A task leaves nothing outside its folders.
func (d *Driver) Destroy(string) error { return nil }

// ShareCores implements drivers.Driver, by CPU affinity.
func (d *Driver) ShareCores(cores []uint16) { d.runs.ShareCores(cores) }

// Close implements drivers.Driver.
func (d *Driver) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.spare != nil {
		d.spare.Release()
		d.spare = nil
	}
}
