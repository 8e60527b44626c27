package server

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"drover/internal/model"
	"drover/internal/state"
	"drover/internal/wire"
)

// assignment builds a message for a node, with each group's specification once.
type assignment struct {
	wire.Assignment
	snap   *state.Snapshot
	specs  map[versionedGroup]int
	packed packedSpecs
}

type versionedGroup struct {
	job   *model.Job
	group *model.Group
}

type specKey struct {
	versionedGroup
	namespace string // a move changes it, and not the job
}

// A job that takes whole nodes goes to thousands of them at once, so its spec is packed once.
// Only so many are remembered, and only small ones.
const (
	keptSpecs   = 256
	maxKeptSpec = 16 << 10
)

// packedSpecs remembers the specs that were last sent.
type packedSpecs struct {
	*lru.Cache[specKey, wire.PackedSpec]
}

func newPackedSpecs() packedSpecs {
	cache, _ := lru.New[specKey, wire.PackedSpec](keptSpecs) // it fails only for a size below 1
	return packedSpecs{cache}
}

func (known packedSpecs) get(key specKey) wire.PackedSpec {
	if key.group.Count == 1 && !key.job.Type.PerNode() { // no other node will want it
		return wire.PackSpec(key.namespace, key.job, key.group)
	}
	if spec, found := known.Get(key); found {
		return spec
	}
	spec := wire.PackSpec(key.namespace, key.job, key.group)
	if len(spec) <= maxKeptSpec {
		known.Add(key, spec)
	}
	return spec
}

func (h *hub) newAssignment(snap *state.Snapshot) *assignment {
	return &assignment{snap: snap, packed: h.specs, specs: map[versionedGroup]int{}}
}

func (m *assignment) add(a *model.Allocation) {
	assigned := wire.Assigned{
		ID: a.ID, Spec: -1, Index: a.Index, Ports: a.Ports, Previous: a.Previous,
		Stop: a.Stop != model.NotStopped, Ended: a.Status.Terminal(),
		Hardware: a.Hardware, Gang: a.Gang, Canary: a.Canary, SkipDelay: a.Hurried,
	}
	if !assigned.Ended {
		key := versionedGroup{a.Job, a.Group}
		spec, sent := m.specs[key]
		if !sent {
			ns := m.snap.Namespace(a.Job.Namespace)
			if ns == nil {
				return // it went with its namespace, which the next message says
			}
			spec = len(m.Specs)
			m.specs[key], m.Specs = spec, append(m.Specs, m.packed.get(specKey{key, ns.Name}))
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
