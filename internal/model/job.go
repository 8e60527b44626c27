package model

import "time"

// JobType chooses how a job is scheduled.
type JobType string

// The job types.
const (
	Service  JobType = "service"
	Batch    JobType = "batch"
	System   JobType = "system"
	Sysbatch JobType = "sysbatch"
)

// PerNode reports whether the job runs once on every node that suits it.
func (t JobType) PerNode() bool { return t == System || t == Sysbatch }

// Finishes reports whether a task that exits with 0 is done, rather than restarted.
func (t JobType) Finishes() bool { return t == Batch || t == Sysbatch }

// JobKey is how users name a job.
type JobKey struct {
	Namespace NamespaceID
	ID        string
}

// Job is one version of a job, compiled: every default is filled in, and what
// groups and tasks inherit has been handed down to them.
type Job struct {
	JobKey      `codec:",flatten"`
	Name        string
	Type        JobType
	Priority    int
	Pool        PoolID
	Datacenters []string `codec:",allownil"` // patterns, in which * matches any run of characters
	Groups      []*Group `codec:",allownil"`
	Stop        bool     `codec:",omitempty"`
	// Confined means that delegated rights submitted it, so it may reach the host
	// only where its namespace lets them.
	Confined bool `codec:",omitempty"`
	// Gang means that its allocations are placed together or not at all.
	Gang bool `codec:",omitempty"`

	// A job with one of these runs nothing itself: it is the pattern for its children.
	Periodic      *Periodic      `codec:",omitempty"`
	Parameterized *Parameterized `codec:",omitempty"`
	Launch        *Launch        `codec:",omitempty"` // set in a child

	// Source is the job as submitted, in the API's JSON, for compile.Source to read.
	// Equal sources are the same version. Nodes are not sent it.
	Source []byte `codec:",omitempty"`

	// The state store sets the rest.

	// CreateIndex is shared by all versions, and tells a job from a purged one of its name.
	CreateIndex uint64 `codec:",omitempty"`
	ModifyIndex uint64 `codec:",omitempty"`
	Version     uint64 `codec:",omitempty"`
	SubmitTime  Time   `codec:",omitempty"`
}

// Group returns the named group, or nil.
func (j *Job) Group(name string) *Group {
	for _, g := range j.Groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// Group is tasks that run together on one node, as one allocation.
type Group struct {
	Name  string
	Count int
	Tasks []*Task `codec:",allownil"`
	// Meta is the job's, then its own, if it has services or network options to refer to it.
	Meta map[string]string `codec:",omitempty"`

	// Resources is the sum over the tasks, and the ephemeral disk.
	Resources Resources
	Ports     []Port   `codec:",omitempty"`
	Network   Network  `codec:",omitempty,omitzero"`
	Volumes   []Volume `codec:",omitempty"` // by name
	Disk      Disk     `codec:",omitempty"`

	Services []ServiceSpec `codec:",omitempty"` // its own, then its tasks'
	// ShutdownDelay is the wait between leaving the catalogue and stopping any task.
	ShutdownDelay time.Duration `codec:",omitempty"`
	Scaling       *Scaling      `codec:",omitempty"`

	// These are the job's, the group's and its tasks' together.
	Constraints []Constraint `codec:",omitempty"`
	Affinities  []Affinity   `codec:",omitempty"`
	Spreads     []Spread     `codec:",omitempty"`
	Distinct    []Distinct   `codec:",omitempty"`

	Reschedule Reschedule `codec:",omitempty,omitzero"`
	Update     Rollout    `codec:",omitempty,omitzero"`
	Migrate    Rollout    `codec:",omitempty,omitzero"`
	Disconnect Disconnect `codec:",omitempty,omitzero"`

	// Digest is equal in two versions of a group when a running allocation can
	// go from one to the other without a restart. It covers Resources and Ports.
	Digest string
}

// Task returns the named task, or nil.
func (g *Group) Task(name string) *Task {
	for _, t := range g.Tasks {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Scaling bounds a group's count.
type Scaling struct {
	Min, Max int
	Enabled  bool // for an autoscaler to read
}

// Constraint compares two operands, each a literal or one ${...} reference to a node.
type Constraint struct{ Left, Operator, Right string }

// String writes the constraint as placement failures show it.
func (c Constraint) String() string {
	if c.Right == "" {
		return c.Left + " " + c.Operator
	}
	return c.Left + " " + c.Operator + " " + c.Right
}

// Affinity prefers, or with a negative weight avoids, the nodes that meet a constraint.
type Affinity struct {
	Constraint `codec:",flatten"`
	Weight     int
}

// Spread distributes a group over the values of an attribute: evenly, or by Targets.
type Spread struct {
	Attribute string
	Weight    int
	Targets   []SpreadTarget `codec:",allownil"`
}

// SpreadTarget is the share wanted on one value. The value * stands for all others.
type SpreadTarget struct {
	Value   string
	Percent int
}

// HostAttribute differs on every node.
const HostAttribute = "${node.unique.id}"

// Distinct limits how many allocations share a value of an attribute. It is
// distinct_property or, on HostAttribute, distinct_hosts.
type Distinct struct {
	Attribute string
	Limit     int
	WholeJob  bool // count the allocations of every group
}

// DelayFunction says how the wait grows from one reschedule to the next.
type DelayFunction string

// The delay functions.
const (
	DelayConstant    DelayFunction = "constant"
	DelayExponential DelayFunction = "exponential"
	DelayFibonacci   DelayFunction = "fibonacci"
)

// Reschedule says when a failed allocation is replaced. The zero value means never.
type Reschedule struct {
	Unlimited bool
	Attempts  int // in any Interval
	Interval  time.Duration
	Delay     time.Duration
	Function  DelayFunction
	MaxDelay  time.Duration
}

// Keep chooses between an allocation whose node came back and its replacement.
type Keep string

// The choices.
const (
	KeepBestScore      Keep = "best_score"
	KeepOriginal       Keep = "keep_original"
	KeepReplacement    Keep = "keep_replacement"
	KeepLongestRunning Keep = "longest_running"
)

// Disconnect says what becomes of an allocation whose node stops answering.
// The zero value marks it lost and replaces it at once.
type Disconnect struct {
	LostAfter time.Duration // it is unknown, and may come back, for this long
	StopAfter time.Duration // the node stops it after this long without servers
	NoReplace bool
	Keep      Keep
}
