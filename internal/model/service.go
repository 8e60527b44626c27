package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
)

// ServiceSpec is an entry that a group's allocations make in the catalogue. Its text,
// and that of its checks, may hold ${...} references.
type ServiceSpec struct {
	Name        string
	Task        string            // the task that declared it; empty: the group
	Port        string            // a label or a number
	Address     string            // overrides the one that AddressMode picks
	AddressMode string            // auto, host, alloc or driver
	Tags        []string          `codec:",allownil"`
	CanaryTags  []string          `codec:",allownil"` // if any, they replace Tags in a canary
	Meta        map[string]string `codec:",allownil"`
	CanaryMeta  map[string]string `codec:",allownil"`
	Checks      []Check           `codec:",allownil"`
}

// CheckType is how a check probes.
type CheckType string

// The check types.
const (
	CheckHTTP   CheckType = "http"
	CheckTCP    CheckType = "tcp"
	CheckScript CheckType = "script"
)

// Check is a probe of a service's health.
type Check struct {
	Name        string
	Type        CheckType
	Task        string // where a script runs, and what Restart restarts; empty: every task
	Port        string // a label or a number; empty: the service's
	AddressMode string
	Interval    time.Duration
	Timeout     time.Duration

	Protocol      string // http or https
	Method        string
	Path          string
	Header        map[string][]string `codec:",allownil"`
	Body          string
	TLSServerName string
	TLSSkipVerify bool

	Command string
	Args    []string `codec:",allownil"`

	InitialStatus          string // empty, passing, warning or critical
	SuccessBeforePassing   int
	FailuresBeforeCritical int
	OnUpdate               string // require_healthy, ignore_warnings or ignore
	Restart                *CheckRestart
}

// CheckRestart restarts a task whose check keeps failing.
type CheckRestart struct {
	Limit          int
	Grace          time.Duration
	IgnoreWarnings bool
}

// Instance is a service as one allocation offers it, with its references resolved.
type Instance struct {
	Name    string
	Task    string
	Address string
	Port    int
	Tags    []string
	Meta    map[string]string
	Passing bool // all its checks pass
}

// MaxServicesSize bounds the ServicesSize of one allocation.
const MaxServicesSize = 64 << 10

// ServicesSize returns about how many bytes instances take in a message.
func ServicesSize(instances ...Instance) (size int) {
	const perInstance, perString = 64, 4
	for _, in := range instances {
		size += perInstance + len(in.Name) + len(in.Task) + len(in.Address)
		for _, tag := range in.Tags {
			size += perString + len(tag)
		}
		for key, value := range in.Meta {
			size += 2*perString + len(key) + len(value)
		}
	}
	return size
}

// Validate says why the instance cannot be in the catalogue.
func (in *Instance) Validate() error {
	const maxName = 255
	switch {
	case in.Name == "" || len(in.Name) > maxName || strings.ContainsFunc(in.Name, notInHost):
		return fmt.Errorf("%.64q is not a service name: use 1 to %d characters, with no spaces or slashes", in.Name, maxName)
	case len(in.Address) > maxName || strings.ContainsFunc(in.Address, notInHost):
		return fmt.Errorf("%.64q is not an address", in.Address)
	case in.Port < 0 || in.Port > math.MaxUint16:
		return fmt.Errorf("%d is not a port", in.Port)
	}
	return nil
}

func notInHost(r rune) bool { return r == ' ' || r == '/' || !unicode.IsPrint(r) }

// Same reports whether two instances are one registration, whatever their tags and health.
func (in *Instance) Same(other *Instance) bool {
	return in.Name == other.Name && in.Task == other.Task && in.Port == other.Port
}

// Equal reports whether two instances are alike in everything.
func (in Instance) Equal(other Instance) bool {
	return in.Same(&other) && in.Address == other.Address && in.Passing == other.Passing &&
		slices.Equal(in.Tags, other.Tags) && maps.Equal(in.Meta, other.Meta)
}
