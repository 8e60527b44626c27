package view

import (
	"drover/internal/state"
	"drover/internal/wire/rest"
)

// Registration renders an instance of a service.
func (v *View) Registration(r *state.Registration) *rest.Registration {
	a := r.Alloc
	out := &rest.Registration{
		ID: r.ID(), ServiceName: r.Name, Namespace: v.NamespaceName(a.Job.Namespace), NodeID: a.Node.String(),
		JobID: a.Job.ID, AllocID: a.ID.String(), Tags: append([]string{}, r.Tags...), Address: r.Address, Port: r.Port,
		CreateIndex: a.CreateIndex, ModifyIndex: a.ModifyIndex, Meta: r.Meta, Passing: r.Passing,
	}
	if node := v.state.Node(a.Node); node != nil {
		out.Datacenter, out.NodeName, out.NodeAddress = node.Info.Datacenter, node.Info.Name, node.Info.Address
	}
	return out
}
