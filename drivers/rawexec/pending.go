package rawexec

import (
	"context"
	"errors"

	"drover/drivers"
)

func (d *Driver) Isolated() bool       { return false }
func (d *Driver) Destroy(string) error { return nil }
func (d *Driver) ShareCores([]uint16)  {}
func (r *run) Address() string         { return "" }
func (r *run) Exec(context.Context, drivers.Exec) (drivers.Exit, error) {
	return drivers.Exit{}, errors.ErrUnsupported
}
func (r ended) Address() string { return "" }
func (r ended) Exec(context.Context, drivers.Exec) (drivers.Exit, error) {
	return drivers.Exit{}, errors.ErrUnsupported
}
