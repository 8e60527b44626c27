//go:build !cgo

package gpu

import (
	"errors"
	"time"
)

// Supported reports whether this build can use GPUs.
const Supported = false

type noNVML struct{}

func newNVML(host) library { return noNVML{} }

func (noNVML) scan() ([]card, error) {
	return nil, errors.New("this binary has no GPU support: it was built without cgo")
}

func (noNVML) awaitXID(timeout time.Duration) (string, uint64) {
	time.Sleep(timeout)
	return "", 0
}

func (noNVML) close() {}
