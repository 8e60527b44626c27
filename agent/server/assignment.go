package server

import (
	"drover/internal/model"
	"drover/internal/state"
	"drover/internal/wire"
)

// assignment builds a message for a node, with each group's specification once.
type assignment struct {
	wire.Assignment
	snap  *state.Snapshot
	specs map[specKey]int
}

type specKey struct {
	job   *model.Job
	group *model.Group
}

func newAssignment(snap *state.Snapshot) *assignment {
	return &assignment{snap: snap, specs: map[specKey]int{}}
}

func (m *assignment) add(a *model.Allocation) {
	assigned := wire.Assigned{
		ID: a.ID, Spec: -1, Index: a.Index, Ports: a.Ports, Previous: a.Previous,
		Stop: a.Stop != model.NotStopped, Ended: a.Status.Terminal(),
		Hardware: a.Hardware, Gang: a.Gang, Canary: a.Canary, SkipDelay: a.Hurried,
	}
	if !assigned.Ended {
		key := specKey{a.Job, a.Group}
		spec, sent := m.specs[key]
		if !sent {
			ns := m.snap.Namespace(a.Job.Namespace)
			if ns == nil {
				return // it went with its namespace, which the next message says
			}
			job := *a.Job
			job.Groups, job.Source = []*model.Group{a.Group}, nil
			spec = len(m.Specs)
			m.specs[key], m.Specs = spec, append(m.Specs, wire.Spec{Namespace: ns.Name, Job: &job})
		}
		assigned.Spec = spec
	}
	m.Allocs = append(m.Allocs, assigned)
}

// concernsNode reports whether a change is one that the node did not itself report.
func concernsNode(c state.Change[model.Allocation]) bool {
	was, now := c.Old, c.New
	if was == nil || now == nil {
		return true
	}
	return !was.Status.Terminal() && (was.Stop != now.Stop || was.Hurried != now.Hurried || was.Job != now.Job || was.Canary != now.Canary || now.Status == model.AllocLost)
}
