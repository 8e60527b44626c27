package model

import "time"

// HealthCheck is what shows an allocation to be healthy.
type HealthCheck string

// The choices.
const (
	ByChecks     HealthCheck = "" // its tasks run and its services' checks pass
	ByTaskStates HealthCheck = "task_states"
	ByHand       HealthCheck = "manual"
)

// Rollout paces the replacement of running allocations, in an update or a drain.
type Rollout struct {
	MaxParallel     int           // replacements not yet healthy; 0: no limit
	MinHealthyTime  time.Duration // how long all tasks must run to be healthy
	HealthyDeadline time.Duration // counted from placement
	HealthCheck     HealthCheck   `codec:",omitempty"`

	// The rest belong to updates alone.
	ProgressDeadline time.Duration `codec:",omitempty"`
	Canary           int           `codec:",omitempty"`
	AutoPromote      bool          `codec:",omitempty"`
	AutoRevert       bool          `codec:",omitempty"`
}

// Deployment is the rollout of one version of a job.
type Deployment struct {
	ID  ID
	Job JobKey
}
