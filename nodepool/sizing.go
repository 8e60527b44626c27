package nodepool

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"drover/internal/refusal"
)

// GPUDriver is what a pool's nodes do about an NVIDIA card with no working driver.
type GPUDriver string

// The modes. A pool stores GPUDriverNone as the empty string.
const (
	GPUDriverNone    GPUDriver = "none"
	GPUDriverInstall GPUDriver = "install"
)

// Machines says how the servers make a pool's nodes.
type Machines struct {
	Provider string            // declared in the servers' configuration
	Options  map[string]string `codec:",omitempty"` // passed to the provider as data
	// A pool has Count machines, or with a Max above 0, from Min to Max as its work needs.
	Count    int `codec:",omitempty"`
	Min, Max int `codec:",omitempty"`
	// MaxSurge and MaxUnavailable bound a roll-out: how many machines there
	// may be beyond the pool's size, and how many short of it.
	MaxSurge, MaxUnavailable int `codec:",omitempty"`
	// IdleDelay is how long a machine has no work before autoscaling removes it. 0 is defaultIdleDelay.
	IdleDelay time.Duration `codec:",omitempty"`
}

// Defaults and limits of a pool's machines.
const (
	defaultIdleDelay = 10 * time.Minute
	maxMachines      = 10_000
	maxOptions       = 64
	maxOptionBytes   = 4096
)

var validOption = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,128}$`)

// Autoscaled reports whether the pool follows its work. m may be nil.
func (m *Machines) Autoscaled() bool { return m != nil && m.Max > 0 }

// Most returns the largest size that the pool is meant to have.
func (m *Machines) Most() int { return max(m.Count, m.Max) }

// Idle returns how long a machine has no work before autoscaling removes it.
func (m *Machines) Idle() time.Duration { return cmp.Or(m.IdleDelay, defaultIdleDelay) }

// Validate checks what a user wrote. m may be nil.
func (m *Machines) Validate() error {
	if m == nil {
		return nil
	}
	sizes := []int{m.Count, m.Min, m.Max, m.MaxSurge, m.MaxUnavailable}
	switch {
	case m.Provider == "":
		return refusal.Invalid.Errorf("machines need a provider: name one that the servers' configuration declares")
	case slices.Min(sizes) < 0 || slices.Max(sizes) > maxMachines:
		return refusal.Invalid.Errorf("count, min, max, max_surge and max_unavailable are from 0 to %d", maxMachines)
	case m.Count > 0 && m.Min+m.Max > 0:
		return refusal.Invalid.Errorf("machines have a count, or a min and a max, but not both")
	case m.Min > m.Max:
		return refusal.Invalid.Errorf("min (%d) is above max (%d)", m.Min, m.Max)
	case m.MaxSurge+m.MaxUnavailable == 0:
		return refusal.Invalid.Errorf("max_surge and max_unavailable cannot both be 0: no change could roll through the pool")
	case m.IdleDelay < 0:
		return refusal.Invalid.Errorf("idle_delay cannot be negative")
	case m.IdleDelay > 0 && !m.Autoscaled():
		return refusal.Invalid.Errorf("idle_delay needs a max: a pool with a count does not shrink by itself")
	case len(m.Options) > maxOptions:
		return refusal.Invalid.Errorf("machines have at most %d options", maxOptions)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Options)) {
		if !validOption.MatchString(key) || len(m.Options[key]) > maxOptionBytes {
			return refusal.Invalid.Errorf("invalid option %.128q: its name is 1 to 128 letters, digits, dots, dashes and underscores, and its value at most %d bytes", key, maxOptionBytes)
		}
	}
	return nil
}
