package model

import (
	"maps"
	"time"
	_ "time/tzdata" // a server with no zone files must still launch what another accepted

	"github.com/hashicorp/cronexpr"
)

// Periodic launches a child of a job on a schedule.
type Periodic struct {
	Crons           []string `codec:",allownil"`
	TimeZone        string
	ProhibitOverlap bool
	Disabled        bool
}

// Next returns the first launch after a time, or 0 if there is none. Compiling
// has shown that the crons and the zone can be read.
func (p *Periodic) Next(after Time) (next Time) {
	zone, err := time.LoadLocation(p.TimeZone)
	if err != nil {
		return 0
	}
	for _, cron := range p.Crons {
		if due := nextOf(cron, after.Std().In(zone)); due > after && (next == 0 || due < next) {
			next = due
		}
	}
	return next
}

func nextOf(cron string, after time.Time) Time {
	defer func() { _ = recover() }() // cronexpr panics on some odd ranges, and no job may end a server
	if expression, err := cronexpr.Parse(cron); err == nil {
		if due := expression.Next(after); !due.IsZero() {
			return TimeOf(due)
		}
	}
	return 0
}

// Parameterized launches a child of a job for each dispatch.
type Parameterized struct {
	Payload      string   // optional, required or forbidden
	MetaRequired []string `codec:",allownil"`
	MetaOptional []string `codec:",allownil"`
	// Fixed is those keys that a group or task sets itself, and a dispatch therefore leaves alone there.
	Fixed []FixedMeta `codec:",omitempty"`
}

// FixedMeta is a meta key of a task, or with no Task of a whole group.
type FixedMeta struct {
	Group, Task, Key string
}

// Launch is what a child has beyond its parent's pattern.
type Launch struct {
	Parent           string // its ID, in the same namespace
	Dispatched       bool
	Payload          []byte `codec:",allownil"`
	IdempotencyToken string
	Meta             map[string]string `codec:",omitempty"` // it joins the job's
}

// IsPattern reports whether the job only launches children.
func (j *Job) IsPattern() bool { return j.Periodic != nil || j.Parameterized != nil }

// OnSchedule reports whether the job is launched as time passes. One that is
// parameterized too is not: each of its dispatches is.
func (j *Job) OnSchedule() bool {
	return j.Periodic != nil && !j.Periodic.Disabled && j.Parameterized == nil && !j.Stop
}

// PeriodicChild returns a launch of a periodic job. It shares the job's groups and source.
func (j *Job) PeriodicChild(id string) *Job {
	child := *j
	child.ID, child.Name, child.Periodic, child.Launch = id, id, nil, &Launch{Parent: j.ID}
	if j.Launch != nil {
		child.Launch.Payload, child.Launch.Meta = j.Launch.Payload, j.Launch.Meta
	}
	return &child
}

// DispatchedChild returns a dispatch of a parameterized job.
func (j *Job) DispatchedChild(id string, launch Launch) *Job {
	child := *j
	launch.Parent, launch.Dispatched = j.ID, true
	child.ID, child.Name, child.Parameterized, child.Launch = id, id, nil, &launch
	if len(launch.Meta)+len(j.Parameterized.MetaOptional) == 0 {
		return &child
	}
	fixed := make(map[FixedMeta]bool, len(j.Parameterized.Fixed))
	for _, f := range j.Parameterized.Fixed {
		fixed[f] = true
	}
	joined := func(meta map[string]string, group, task string) map[string]string {
		out := make(map[string]string, len(meta)+len(launch.Meta))
		for _, key := range j.Parameterized.MetaOptional {
			out[key] = "" // so that a reference to one that was left out resolves
		}
		maps.Copy(out, meta)
		for key, value := range launch.Meta {
			if !fixed[FixedMeta{group, "", key}] && !fixed[FixedMeta{group, task, key}] {
				out[key] = value
			}
		}
		return out
	}
	child.Groups = make([]*Group, len(j.Groups))
	for i, g := range j.Groups {
		group := *g
		group.Meta, group.Tasks = joined(g.Meta, g.Name, ""), make([]*Task, len(g.Tasks))
		for k, t := range g.Tasks {
			group.Tasks[k] = new(*t)
			group.Tasks[k].Meta = joined(t.Meta, g.Name, t.Name)
		}
		child.Groups[i] = &group
	}
	return &child
}
