package model

// EvalStatus says how far an evaluation has come.
type EvalStatus string

// The statuses.
const (
	EvalPending  EvalStatus = "pending"
	EvalBlocked  EvalStatus = "blocked"
	EvalComplete EvalStatus = "complete"
	EvalCanceled EvalStatus = "canceled"
)

// Open reports whether the scheduler still owes the evaluation something.
func (s EvalStatus) Open() bool { return s == EvalPending || s == EvalBlocked }

// Trigger is what made the scheduler look at a job.
type Trigger string

// The triggers.
const (
	TriggerRegister   Trigger = "job-register"
	TriggerDeregister Trigger = "job-deregister"
	TriggerAllocStop  Trigger = "alloc-stop"
	TriggerFailure    Trigger = "alloc-failure"
	TriggerNode       Trigger = "node-update"
	TriggerDrain      Trigger = "node-drain"
	TriggerQueued     Trigger = "queued-allocs"
	TriggerRollout    Trigger = "rolling-update"
	TriggerReconnect  Trigger = "reconnect"
	TriggerScheduled  Trigger = "scheduled"
	TriggerPreemption Trigger = "preemption"
	TriggerDeployment Trigger = "deployment-watcher"
)

// Evaluation is a request to schedule a job, and then the record of how that went.
type Evaluation struct {
	ID       ID
	Job      JobKey
	JobIndex uint64 // the job's CreateIndex
	// JobModifyIndex is that of the version it was made for.
	JobModifyIndex uint64
	Type           JobType
	Priority       int
	Trigger        Trigger

	Status     EvalStatus
	WaitUntil  Time        `codec:",omitempty"` // of a delayed reschedule
	Previous   ID          `codec:",omitempty,omitzero"`
	Blocked    ID          `codec:",omitempty,omitzero"` // the evaluation that waits with what this one could not place
	Deployment ID          `codec:",omitempty,omitzero"` // that of the job's version, if it has one
	Shortfalls []Shortfall `codec:",omitempty"`

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  Time
	ModifyTime  Time
}

// Shortfall says why some allocations of a group have no node.
type Shortfall struct {
	Group   string
	Missing int
	Ask     Resources
	Pool    string

	InPool      int            // ready, eligible nodes of the pool
	Datacenters map[string]int `codec:",allownil"` // those of them in each of the job's datacenters
	Filtered    map[string]int `codec:",allownil"` // of these, how many each constraint ruled out
	Exhausted   map[string]int `codec:",allownil"` // of the rest, how many lacked each resource

	// Barred is what holds them back other than a lack of room, such as a quota.
	Barred string `codec:",omitempty"`
}
