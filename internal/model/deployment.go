package model

import (
	"slices"
	"time"
)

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

// DeploymentStatus says how far a deployment has come.
type DeploymentStatus string

// The statuses. The last three are final.
const (
	DeploymentRunning    DeploymentStatus = "running"
	DeploymentPaused     DeploymentStatus = "paused"
	DeploymentSuccessful DeploymentStatus = "successful"
	DeploymentFailed     DeploymentStatus = "failed"
	DeploymentCancelled  DeploymentStatus = "cancelled"
)

// Deployment is the rollout of one version of a service.
type Deployment struct {
	ID             ID
	Job            JobKey
	JobIndex       uint64 // the job's CreateIndex
	JobVersion     uint64
	JobModifyIndex uint64
	Groups         []DeploymentGroup `codec:",allownil"`

	Status     DeploymentStatus
	Outcome    string  // why it ended
	RevertedTo *uint64 // the stable version that its failure brought back

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  Time
	ModifyTime  Time
}

// DeploymentGroup is one group's part of a deployment. Its counts stand still once that has ended.
type DeploymentGroup struct {
	Name             string
	Desired          int
	DesiredCanaries  int
	AutoPromote      bool
	AutoRevert       bool
	ProgressDeadline time.Duration // 0: the first unhealthy allocation fails the deployment

	Promoted   bool
	ProgressBy Time // when one more allocation must be healthy
	Canaries   []ID `codec:",allownil"` // all that were placed

	Placed, Unhealthy        int // so far
	Healthy, HealthyCanaries int // and still running
}

// Active reports whether the deployment, which may be nil, has yet to end.
func (d *Deployment) Active() bool {
	return d != nil && (d.Status == DeploymentRunning || d.Status == DeploymentPaused)
}

// Group returns the named group's part, or nil. d may be nil.
func (d *Deployment) Group(name string) *DeploymentGroup {
	if d != nil {
		for i := range d.Groups {
			if d.Groups[i].Name == name {
				return &d.Groups[i]
			}
		}
	}
	return nil
}

// OnTrial reports whether the group, which may be nil, has canaries that are not promoted.
func (g *DeploymentGroup) OnTrial() bool { return g != nil && g.DesiredCanaries > 0 && !g.Promoted }

// Satisfied reports whether the group has all the healthy allocations that it may have for now.
func (g *DeploymentGroup) Satisfied() bool {
	if g.OnTrial() {
		return g.HealthyCanaries >= g.DesiredCanaries
	}
	return g.Healthy >= g.Desired
}

// OnTrial reports whether any group waits to be promoted.
func (d *Deployment) OnTrial() bool {
	return slices.ContainsFunc(d.Groups, func(g DeploymentGroup) bool { return g.OnTrial() })
}

// PromotesItself reports whether every group that waits to be promoted has auto_promote.
func (d *Deployment) PromotesItself() bool {
	return !slices.ContainsFunc(d.Groups, func(g DeploymentGroup) bool { return g.OnTrial() && !g.AutoPromote })
}

// Deadline returns when the deployment, which may be nil, fails unless it makes progress, or 0.
func (d *Deployment) Deadline() (first Time) {
	if d == nil || d.Status != DeploymentRunning {
		return 0
	}
	for _, g := range d.Groups {
		if g.ProgressBy != 0 && !g.Satisfied() && (first == 0 || g.ProgressBy < first) {
			first = g.ProgressBy
		}
	}
	return first
}

// Description explains the status, in the words that Nomad's tools look for.
func (d *Deployment) Description() string {
	switch {
	case !d.Active():
		return d.Outcome
	case d.Status == DeploymentPaused:
		return "Deployment is paused"
	case !d.OnTrial():
		return "Deployment is running"
	case d.PromotesItself():
		return "Deployment is running pending automatic promotion"
	}
	return "Deployment is running but requires manual promotion"
}
