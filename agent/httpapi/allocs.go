package httpapi

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

func allocID(a *model.Allocation) model.ID { return a.ID }

// rowByID finds the row whose ID is in the path.
func rowByID[Row any](c *call, kind string, t state.Table, get func(model.ID) *Row, modified func(*Row) uint64) (*Row, mark, error) {
	id, err := c.id(kind)
	if err != nil {
		return nil, mark{}, err
	}
	row := get(id)
	if row == nil {
		return nil, mark{c.state.TableIndex(t), state.Topic{ID: id}}, notFound(kind)
	}
	return row, mark{modified(row), state.Topic{ID: id}}, nil
}

func theAlloc(c *call) (*model.Allocation, mark, error) {
	a, at, err := rowByID(c, "alloc", state.Allocs, c.state.Alloc, func(a *model.Allocation) uint64 { return a.ModifyIndex })
	if err != nil {
		return nil, at, err
	}
	return a, at, c.allow(a.Job.Namespace)
}

func showAlloc(c *call, a *model.Allocation) (*api.Allocation, error) { return c.view.Alloc(a) }

func stopAlloc(c *call) (*written, error) {
	a, _, err := theAlloc(c)
	if err != nil {
		return nil, err
	}
	command := &state.StopAlloc{Alloc: a.ID, Eval: model.NewID(), NoShutdownDelay: c.params.flag("no_shutdown_delay")}
	return c.schedule(a.Job.Namespace, command, command.Eval)
}

// asAllocStubs finishes a listing of allocations.
func (c *call) asAllocStubs(l listing[model.Allocation]) listing[model.Allocation] {
	with := view.Detail{Resources: c.params.flag("resources"), TaskStates: !c.params.Has("task_states") || c.params.flag("task_states")}
	l.item = func(a *model.Allocation) (any, error) { return c.view.AllocStub(a, with) }
	l.whole = c.wholeAlloc
	return l
}

func (c *call) wholeAlloc(a *model.Allocation) (any, error) { return c.view.Alloc(a) }

func listAllocs(c *call, _ state.Table) (listing[model.Allocation], error) {
	in, err := c.scope()
	if c.params.Get("prefix") == "" {
		return c.asAllocStubs(c.allocsByJob(in)), err
	}
	l := listByID(c, c.state.Allocs, allocID)
	l.rows = where(l.rows, func(a *model.Allocation) bool { return in.has(a.Job.Namespace) })
	return c.asAllocStubs(l), err
}

// allocsByJob is in order of namespace, the job's age and ID, and its tokens are NAMESPACE.INDEX.ID.
func (c *call) allocsByJob(in scope) listing[model.Allocation] {
	fromNamespace, rest, _ := strings.Cut(c.params.Get("next_token"), ".")
	fromJob, fromID := c.params.indexToken(rest)
	return listing[model.Allocation]{
		rows: each(in.namespaces(fromNamespace), func(ns *namespace.Namespace) iter.Seq[*model.Allocation] {
			if ns.Name == fromNamespace {
				return c.state.NamespaceAllocs(ns.ID, fromJob, fromID)
			}
			return c.state.NamespaceAllocs(ns.ID, 0, model.ID{})
		}),
		token: func(a *model.Allocation) string {
			return fmt.Sprintf("%s.%d.%s", c.view.NamespaceName(a.Job.Namespace), a.Job.CreateIndex, a.ID)
		},
	}
}

func listJobAllocs(c *call, jobs runs) (listing[model.Allocation], error) {
	return c.asAllocStubs(listMembers(c, membersOf(jobs, c.state.JobAllocs, allocID), allocID)), nil
}

func listEvalAllocs(c *call, e *model.Evaluation) (listing[model.Allocation], error) {
	placed := where(c.state.JobAllocs(jobOf(e)), func(a *model.Allocation) bool { return a.Eval == e.ID })
	return c.asAllocStubs(listMembers(c, placed, allocID)), nil
}
