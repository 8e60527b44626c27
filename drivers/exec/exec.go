// Package exec runs the host's programs in containers.
package exec

import (
	"context"
	"errors"

	"drover/drivers"
	"drover/internal/model"
)

// Driver is the exec driver.
type Driver struct{ config Config }

// New returns the driver. One that is disabled or unavailable starts nothing, but still attaches.
func New(config Config) *Driver { return &Driver{config: config} }

func (d *Driver) Fingerprint() model.Driver { return model.Driver{Description: "not built yet"} }
func (d *Driver) Isolated() bool            { return true }
func (d *Driver) Start(context.Context, drivers.Task) (drivers.Run, error) {
	return nil, errors.ErrUnsupported
}
func (d *Driver) Attach(string) (drivers.Run, error) { return nil, drivers.ErrNoRun }
func (d *Driver) Destroy(string) error               { return nil }
func (d *Driver) ShareCores([]uint16)                {}
func (d *Driver) Close()                             {}
