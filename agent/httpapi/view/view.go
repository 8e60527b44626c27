// Package view shows stored rows in the shapes of Nomad's HTTP API, and turns a
// node pool that is written in that shape back into a row.
package view

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// View renders rows against one snapshot, for one goroutine. What it returns
// shares memory with the rows and with its other results, so must not be changed.
type View struct {
	state    *state.Snapshot
	meter    Meter
	jobs     map[*model.Job]*api.Job
	jobBytes int // of their sources
	deleted  map[model.NamespaceID]string
}

// Meter is told, before a job is decoded, how many bytes of sources the View will then hold. It may refuse.
type Meter interface{ WillHold(bytes int) error }

// Of returns a View that takes names and statuses from s. meter may be nil.
func Of(s *state.Snapshot, meter Meter) *View { return &View{state: s, meter: meter} }

// Remember lets the View name a namespace that its snapshot no longer has.
func (v *View) Remember(ns *namespace.Namespace) {
	if v.deleted == nil {
		v.deleted = map[model.NamespaceID]string{}
	}
	v.deleted[ns.ID] = ns.Name
}

// NamespaceName names a namespace.
func (v *View) NamespaceName(id model.NamespaceID) string {
	if ns := v.state.Namespace(id); ns != nil {
		return ns.Name
	}
	return v.deleted[id]
}

// PoolName names a node pool or the one that has replaced it, or returns "" if it has been deleted.
func (v *View) PoolName(id model.PoolID) string {
	if pool := cmp.Or(v.state.Pool(id), v.state.Pool(v.state.Successor(id))); pool != nil {
		return pool.Name
	}
	return ""
}

func resources(r model.Resources) *api.Resources {
	return &api.Resources{
		CPU: new(int(r.CPU)), MemoryMB: new(int(r.MemoryMB)), DiskMB: new(int(r.DiskMB)),
		Cores: new(0), MemoryMaxMB: new(0),
	}
}
