package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
)

const maxMetaBytes = 16 << 10

func nodeID(n *model.Node) model.ID { return n.ID }

func (c *call) seesNode(n *model.Node) bool {
	return c.caller.Can(acl.ReadNode) || c.caller.SeesNodesOf(c.view.PoolName(n.Pool))
}

func theNode(c *call) (*model.Node, mark, error) {
	n, at, err := rowByID(c, "node", state.Nodes, c.state.Node, func(n *model.Node) uint64 { return n.ModifyIndex })
	if err == nil && !c.seesNode(n) {
		return nil, at, acl.Denied(acl.ReadNode)
	}
	return n, at, err
}

// theNodesWork changes with the allocations on a node, which may outlast it.
func theNodesWork(c *call) (model.ID, mark, error) {
	id, err := c.id("node")
	at := mark{topic: state.Topic{ID: id}}
	if err != nil {
		return id, at, err
	}
	if n := c.state.Node(id); n != nil && !c.seesNode(n) {
		return id, at, acl.Denied(acl.ReadNode)
	}
	for a := range c.state.NodeAllocs(id) {
		at.index = max(at.index, a.ModifyIndex)
	}
	if at.index == 0 {
		at.index = c.state.TableIndex(state.Allocs)
	}
	return id, at, nil
}

func showNode(c *call, n *model.Node) (*rest.Node, error) { return c.node(n), nil }

func (c *call) node(n *model.Node) *rest.Node {
	out := c.view.Node(n)
	c.hideDrainer(out.LastDrain)
	return out
}

// hideDrainer keeps from a scoped token whose token it was that drained a node.
func (c *call) hideDrainer(drain *api.DrainMetadata) {
	if drain != nil && !c.caller.Can(acl.ReadNode) {
		drain.AccessorID = ""
	}
}

func listNodes(c *call, _ state.Table) (listing[model.Node], error) {
	withResources, withOS := c.params.flag("resources"), c.params.flag("os")
	l := listByID(c, c.state.Nodes, nodeID)
	l.rows = where(l.rows, c.seesNode)
	l.item = func(n *model.Node) (any, error) {
		stub := c.view.NodeStub(n, withResources, withOS)
		c.hideDrainer(stub.LastDrain)
		return stub, nil
	}
	l.whole = func(n *model.Node) (any, error) { return &c.node(n).Node, nil }
	return l, nil
}

func listNodeAllocs(c *call, node model.ID) (listing[model.Allocation], error) {
	visible := where(c.state.NodeAllocs(node), func(a *model.Allocation) bool { return c.caller.CanIn(a.Job.Namespace, acl.ReadJob) })
	l := listMembers(c, visible, allocID)
	l.item, l.whole = c.wholeAlloc, c.wholeAlloc
	return l, nil
}

// nodeWritten answers a change to a node.
type nodeWritten struct{ NodeModifyIndex, Index uint64 }

// writeNode commits the command for the node in the path. The body may name it again.
func (c *call) writeNode(inBody string, command func(model.ID) state.Command) (nodeWritten, error) {
	id, err := c.id("node")
	if err != nil {
		return nodeWritten{}, err
	}
	if inBody != "" && inBody != c.name {
		return nodeWritten{}, refusal.Invalid.Errorf("NodeID %.64q does not match the node in the path", inBody)
	}
	index, err := c.apply(0, command(id))
	out := nodeWritten{index, index}
	if node := c.state.Node(id); node != nil {
		out.NodeModifyIndex = node.ModifyIndex
	}
	return out, err
}

func drainNode(c *call, in *api.NodeUpdateDrainRequest) (nodeWritten, error) {
	if err := checkMeta(in.Meta); err != nil {
		return nodeWritten{}, err
	}
	out, err := c.writeNode(in.NodeID, func(id model.ID) state.Command {
		command := &state.SetDrain{Node: id, MarkEligible: in.MarkEligible, Meta: in.Meta, Accessor: deref(c.caller.Token).Accessor}
		if spec := in.DrainSpec; spec != nil {
			command.Drain = &model.Drain{Deadline: spec.Deadline, IgnoreSystemJobs: spec.IgnoreSystemJobs}
		}
		return command
	})
	if err == nil && in.DrainSpec != nil {
		// Nomad's drain monitor blocks on this index, and an empty node's drain ends at the write's own.
		c.w.setIndex(out.Index - 1)
	}
	return out, err
}

func setEligibility(c *call, in *api.NodeUpdateEligibilityRequest) (nodeWritten, error) {
	eligible := in.Eligibility == api.NodeSchedulingEligible
	if !eligible && in.Eligibility != api.NodeSchedulingIneligible {
		return nodeWritten{}, refusal.Invalid.Errorf("invalid Eligibility %.64q: want eligible or ineligible", in.Eligibility)
	}
	return c.writeNode(in.NodeID, func(id model.ID) state.Command { return &state.SetEligibility{Node: id, Eligible: eligible} })
}

func purgeNode(c *call) (nodeWritten, error) {
	return c.writeNode("", func(id model.ID) state.Command { return &state.PurgeNode{ID: id} })
}

// checkMeta bounds the free-form part of a drain, a namespace or a node pool.
func checkMeta(meta map[string]string) error {
	size := 0
	for key, value := range meta {
		size += len(key) + len(value)
	}
	if size > maxMetaBytes {
		return refusal.Invalid.Errorf("Meta holds %d bytes; the limit is %d", size, maxMetaBytes)
	}
	return nil
}
