package model

import "time"

// ServiceSpec is an entry that a group's allocations make in the catalogue. Its text,
// and that of its checks, may hold ${...} references.
type ServiceSpec struct {
	Name        string
	Task        string // the task that declared it; empty: the group
	Port        string // a label or a number
	Address     string // overrides the one that AddressMode picks
	AddressMode string // auto, host, alloc or driver
	Tags        []string
	CanaryTags  []string // if any, they replace Tags in a canary
	Meta        map[string]string
	CanaryMeta  map[string]string
	Checks      []Check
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
	Header        map[string][]string
	Body          string
	TLSServerName string
	TLSSkipVerify bool

	Command string
	Args    []string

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
