package rawexec

import (
	"time"

	"drover/drivers/supervised"
)

// refillDelay keeps the next supervisor's start from taking the CPU while the
// last task starts up and is reported.
const refillDelay = 10 * time.Millisecond

// supervisor returns the spare one if that will do, or else a new one.
func (d *Driver) supervisor(networkPath string) (*supervised.Child, error) {
	if networkPath != "" {
		return supervised.Spawn(supervised.Namespaces{NetworkPath: networkPath})
	}
	d.mu.Lock()
	spare := d.spare
	d.spare = nil
	d.mu.Unlock()
	if spare != nil {
		if spare.Alive() {
			return spare, nil
		}
		spare.Release()
	}
	return supervised.Spawn(supervised.Namespaces{})
}

func (d *Driver) refill() {
	d.mu.Lock()
	if d.spare != nil || d.filling || d.closed {
		d.mu.Unlock()
		return
	}
	d.filling = true
	d.mu.Unlock()

	spare, _ := supervised.Spawn(supervised.Namespaces{}) // the next Start meets the error itself, if it lasts

	d.mu.Lock()
	defer d.mu.Unlock()
	d.filling = false
	if !d.closed {
		d.spare = spare
	} else if spare != nil {
		spare.Release()
	}
}
