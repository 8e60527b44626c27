// Package gpu finds a node's NVIDIA GPUs, watches their health, and says what a
// task needs in order to use some.
//
// One goroutine makes every call into NVML, and nothing waits for it for long:
// the rest of the agent reads what it last found.
package gpu

import (
	"time"
)

// Config is what the operator decides. Whatever is left zero has a default.
type Config struct {
	Disabled   bool
	Ignored    []string      // UUIDs of cards or slices that are not offered
	Period     time.Duration // between looks at the cards
	LibraryDir string        // of the driver's libraries; default: where ldconfig has NVML
	DeviceDir  string        // of the device files
	PCIDir     string        // where sysfs lists PCI devices

	// InstallCommand is a program and its arguments; default: that of the distribution.
	InstallCommand []string
	InstallTimeout time.Duration
}

// card is a physical GPU as NVML last described it.
type card struct {
	UUID  string
	PCI   string // as sysfs spells it
	Minor int    // of its device file
	NUMA  int
	Units []unit         // itself, or its MIG slices
	Links map[string]int // to other cards, by UUID

	Health health
}

// unit is what a task can be given.
type unit struct {
	UUID       string
	Model      string
	Share      int
	Attributes map[string]string
	MIG        *instance `json:",omitempty"`

	usage map[Measure]float64
}

// instance is where a MIG slice is on its card.
type instance struct{ GPU, Compute int }

// library is NVML.
type library interface {
	// scan returns the cards that answer, loading the library if need be.
	scan() ([]card, error)
	// awaitXID waits up to timeout for an XID error, and returns 0 if there is none.
	awaitXID(timeout time.Duration) (card string, xid uint64)
	close()
}
