package model

import "strconv"

// AllocStatus is what is known to have become of an allocation.
type AllocStatus uint8

// The statuses. The last three are final.
const (
	AllocPending AllocStatus = iota
	AllocRunning
	AllocUnknown // its node is disconnected
	AllocComplete
	AllocFailed
	AllocLost
)

// String returns the API's word for the status.
func (s AllocStatus) String() string {
	return [...]string{"pending", "running", "unknown", "complete", "failed", "lost"}[s]
}

// Terminal reports whether the allocation will never run again.
func (s AllocStatus) Terminal() bool { return s == AllocComplete || s == AllocFailed || s == AllocLost }

// StopReason is why the servers no longer want an allocation. Zero: they want it.
type StopReason uint8

// The reasons.
const (
	NotStopped StopReason = iota
	StopNotNeeded
	StopUpdated
	StopRescheduled
	StopMigrated
	StopLost
	StopByUser
	StopUnsuitable
	StopReconnected
	StopEvicted
	StopFaultyGPU
)

// String describes the reason.
func (r StopReason) String() string {
	return [...]string{
		"",
		"alloc not needed due to job update",
		"alloc is being updated due to job update",
		"alloc was rescheduled because it failed",
		"alloc is being migrated",
		"alloc is lost since its node is down",
		"alloc was stopped by a user",
		"alloc not needed as its node no longer suits the job",
		"alloc not needed due to disconnected client reconnect",
		"alloc was evicted for other work",
		"alloc is being moved off a faulty GPU",
	}[r]
}

// Health is the verdict on an allocation that is part of a deployment or an update.
type Health uint8

// The verdicts, and the wait for one.
const (
	HealthNotJudged Health = iota
	HealthAwaited
	Healthy
	Unhealthy
)

// Allocation is one copy of a group on one node.
type Allocation struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID   ID
	Node ID
	Eval ID
	// A snapshot stores these two as references, so that each job version is there once.
	Job   *Job   `codec:"-"`
	Group *Group `codec:"-"`
	Index int
	Ports []uint16 // the node's port for each of Group.Ports

	// What the servers want.
	Stop     StopReason
	Health   Health
	GaveUp   bool // it ended badly and will not be replaced
	Previous ID
	Next     ID
	Followup ID // the evaluation that will reschedule it
	// Attempts are the latest reschedules that led to it, oldest first.
	Attempts []Attempt

	// What the node reports.
	Status     AllocStatus
	Tasks      PackedTasks
	Restarts   int
	ReadySince Time // since when all its tasks have run without a restart
	EndedAt    Time // when Status became terminal
	UnknownAt  Time // when its node disconnected; kept until its return is settled

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  Time
	ModifyTime  Time

	Hardware   *Hardware
	Gang       *Gang
	Deployment ID   // the one that judges it
	Canary     bool // until it is promoted
	Eviction   *Eviction

	// The node reports these too.
	Failing     bool // a check that counts toward its health does not pass
	RecoveredAt Time // when Failing last ended
	Services    []Instance

	Pool    PoolID // its node's, when it was placed
	Shadow  bool   // it stands beside the live allocation that it replaces, which quotas count instead
	Hurried bool   // it was stopped with no shutdown_delay

	// MicroCores is its CPU in millionths of a core, as its node's cores were when it was placed.
	MicroCores int64
}

// Eviction says what an allocation had to give way to.
type Eviction struct {
	By    JobKey
	Alloc ID // that took its room
	Cause EvictionCause
	// The priorities of the two, as they counted.
	Priority, ByPriority int
}

// EvictionCause is the rule that allowed an eviction.
type EvictionCause string

// The causes.
const (
	EvictedByPriority EvictionCause = "priority"
	EvictedAsBorrower EvictionCause = "guarantee"
	EvictedAsFree     EvictionCause = "free"
)

// HealthySince returns since when the allocation has shown what check asks for, or 0.
func (a *Allocation) HealthySince(check HealthCheck) Time {
	switch {
	case check == ByTaskStates || a.ReadySince == 0:
		return a.ReadySince
	case a.Failing:
		return 0
	}
	return max(a.ReadySince, a.RecoveredAt)
}

// Attempt records one reschedule.
type Attempt struct {
	Time  Time
	Alloc ID // the allocation that failed
	Node  ID
	Step  int // how many reschedules in a row came before, for the back-off
}

// Live reports whether the allocation holds its claim. A stopped one gives it up
// at once, and its node starts nothing that needs the claim until it has exited.
func (a *Allocation) Live() bool { return a.Stop == NotStopped && !a.Status.Terminal() }

// Unsettled reports whether the allocation has ended and the scheduler has yet
// to replace it or give up.
func (a *Allocation) Unsettled() bool {
	return a.Status.Terminal() && a.Stop == NotStopped && !a.GaveUp && !a.Done()
}

// Done reports whether the allocation is batch work that has run to its end.
func (a *Allocation) Done() bool { return a.Status == AllocComplete && a.Job.Type.Finishes() }

// Claim returns what the allocation holds while it is live.
func (a *Allocation) Claim() Claim { return a.Group.Claim(a.Ports, a.Hardware) }

// Name returns the name users see, such as web.app[2].
func (a *Allocation) Name() string { return AllocName(a.Job.ID, a.Group.Name, a.Index) }

// AllocName names copy number index of a group.
func AllocName(job, group string, index int) string {
	return job + "." + group + "[" + strconv.Itoa(index) + "]"
}

// AllocUpdate is a node's whole present view of one allocation.
type AllocUpdate struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID ID
	// Status is pending, running, complete or failed; the last two only once
	// every process of the allocation has exited.
	Status   AllocStatus
	Ready    bool // its main tasks and sidecars are running
	Restarts int  // over all its tasks
	Tasks    PackedTasks
	Failing  bool       // a check that counts toward its health does not pass
	Services []Instance // those that it offers now
}
