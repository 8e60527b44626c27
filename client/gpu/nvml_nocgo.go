//go:build !cgo

package gpu

import "time"

const supported = false

type noNVML struct{}

func newNVML(host) library { return noNVML{} }

func (noNVML) scan() ([]card, error) { return nil, errNoCgo }

func (noNVML) awaitXID(timeout time.Duration) (string, uint64) {
	time.Sleep(timeout)
	return "", 0
}

func (noNVML) close() {}
