package state

import (
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// JobStatus sums a job up.
type JobStatus string

// The statuses.
const (
	JobPending JobStatus = "pending"
	JobRunning JobStatus = "running"
	JobDead    JobStatus = "dead"
)

// JobRecord is a job's versions, and running totals over its allocations and evaluations.
type JobRecord struct {
	// A snapshot stores these two as references.
	Job     *model.Job   `codec:"-"` // the current version
	History []*model.Job `codec:"-"` // earlier ones, newest first

	Status JobStatus
	Groups []GroupSummary

	Live      int // allocations
	Unsettled int // allocations
	OpenEvals int

	// Stable is the kept versions whose deployment succeeded, or that a user marked so.
	Stable []uint64 `codec:",omitempty"`
	// Older snapshots share these lists, so a change replaces them.
	Tags        []VersionTag   `codec:",omitempty"`
	Submissions []Submission   `codec:",omitempty"`
	Scalings    []ScalingEvent `codec:",omitempty"` // newest first

	Children ChildCounts `codec:",omitempty"`
	// A periodic job's launches are dealt with up to LaunchedTo. Skipped says why the last did not happen.
	LaunchedTo model.Time `codec:",omitempty"`
	Skipped    string     `codec:",omitempty"`

	StatusTime  model.Time
	StatusIndex uint64 // the last change of Job or Status
	PlanIndex   uint64 // the last plan
	ModifyIndex uint64 // the last change to it or to one of its allocations or evaluations
}

// GroupSummary counts a group's allocations.
type GroupSummary struct {
	Name   string
	Queued int
	// ByStatus is indexed by model.AllocStatus. The counts of the terminal
	// statuses outlast the allocations.
	ByStatus [model.AllocLost + 1]int
}

func (r *JobRecord) group(name string) *GroupSummary {
	for i := range r.Groups {
		if r.Groups[i].Name == name {
			return &r.Groups[i]
		}
	}
	r.Groups = append(r.Groups, GroupSummary{Name: name})
	return &r.Groups[len(r.Groups)-1]
}

// count moves the totals from was to now. Either may be nil.
func (r *JobRecord) count(was, now *model.Allocation) {
	if was != nil {
		r.Live -= model.OneIf(was.Live())
		r.Unsettled -= model.OneIf(was.Unsettled())
		if !was.Status.Terminal() {
			r.group(was.Group.Name).ByStatus[was.Status]--
		}
	}
	if now != nil {
		r.Live += model.OneIf(now.Live())
		r.Unsettled += model.OneIf(now.Unsettled())
		if was == nil || !was.Status.Terminal() {
			r.group(now.Group.Name).ByStatus[now.Status]++
		}
	}
}

// dropIdleGroups forgets the groups that the job no longer has and nothing runs for.
func (r *JobRecord) dropIdleGroups() {
	if len(r.Groups) == len(r.Job.Groups) {
		return
	}
	r.Groups = slices.DeleteFunc(r.Groups, func(g GroupSummary) bool {
		active := g.ByStatus[model.AllocPending] + g.ByStatus[model.AllocRunning] + g.ByStatus[model.AllocUnknown]
		return active == 0 && r.Job.Group(g.Name) == nil
	})
}

func (r *JobRecord) status() JobStatus {
	switch {
	case r.Live > 0:
		return JobRunning
	case r.Job.Stop:
		return JobDead
	case r.Job.Type == model.System || r.Job.IsPattern():
		return JobRunning // it waits for nodes, or for launches, for ever
	case r.OpenEvals > 0 || r.Unsettled > 0:
		return JobPending
	}
	return JobDead
}

// Queued returns how many allocations a group waits for.
func (r *JobRecord) Queued(group string) int {
	for _, g := range r.Groups {
		if g.Name == group {
			return g.Queued
		}
	}
	return 0
}

// tally returns what the job, which may be nil, counts for against its tenant's caps.
func (r *JobRecord) tally() (t namespace.Tally) {
	if r != nil {
		t.Jobs, t.JobBytes = 1, r.size()
		for _, g := range r.Groups {
			t.WaitingAllocs += g.Queued
		}
	}
	return t
}
