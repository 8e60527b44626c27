package httpapi

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/nodepool"
)

func poolName(pool *nodepool.Pool) string { return pool.Name }

func inPool(pool *nodepool.Pool, id model.PoolID) bool {
	return pool.ID == model.AllPools || pool.ID == id
}

func (c *call) poolNamed(name string) (*nodepool.Pool, error) {
	if pool := c.state.PoolNamed(name); pool != nil {
		return pool, nil
	}
	return nil, refusal.NotFound.Errorf("node pool not found: there is none named %.64q", name)
}

// thePool is the pool in the path, and changes with a table: its own or its members'.
func thePool(t state.Table) subject[*nodepool.Pool] {
	return func(c *call) (*nodepool.Pool, mark, error) {
		pool, err := c.poolNamed(c.name)
		return pool, c.tableMark(t), err
	}
}

func showPool(_ *call, pool *nodepool.Pool) (*api.NodePool, error) { return view.Pool(pool), nil }

func listPools(c *call, _ state.Table) (listing[nodepool.Pool], error) {
	l := listByName(c, c.state.Pools, poolName)
	l.item, l.whole = shown(view.Pool), shown(view.Pool)
	return l, nil
}

func listPoolNodes(c *call, pool *nodepool.Pool) (listing[model.Node], error) {
	l, err := listNodes(c, state.Nodes)
	if !c.caller.Can(acl.ReadNode) {
		return l, errDenied
	}
	l.rows = where(l.rows, func(n *model.Node) bool { return inPool(pool, n.Pool) })
	return l, err
}

// listPoolJobs lists the jobs that name the pool, in every namespace unless one is asked for.
func listPoolJobs(c *call, pool *nodepool.Pool) (listing[state.JobRecord], error) {
	in := scope{call: c, need: acl.ListJobs, all: cmp.Or(c.params.Get("namespace"), allNamespaces) == allNamespaces}
	if ns := c.state.NamespaceNamed(c.params.namespace()); ns != nil {
		in.only = ns.ID
	}
	l := c.jobListing(in)
	l.rows = where(l.rows, func(r *state.JobRecord) bool { return r.Job.Pool == pool.ID })
	return l, nil
}

// poolBody is api.NodePool without its own decoder, which passes over unknown fields.
type poolBody struct {
	Name, Description        string
	Meta                     map[string]string
	NodeIdentityTTL          jsontext.Value // a duration, as text or as a number
	SchedulerConfiguration   *api.NodePoolSchedulerConfiguration
	CreateIndex, ModifyIndex uint64
}

func (b *poolBody) setsTTL() bool {
	return !slices.Contains([]string{"", "null", `""`, "0"}, string(b.NodeIdentityTTL))
}

func putPool(c *call, in *poolBody) (nothing, error) {
	pool := nodepool.Pool{Name: cmp.Or(in.Name, c.name), Description: in.Description, Meta: in.Meta}
	err := cmp.Or(c.checkName(pool.Name), pool.Validate(), checkMeta(pool.Meta),
		unsupported("SchedulerConfiguration", in.SchedulerConfiguration),
		unsupported("NodeIdentityTTL", in.setsTTL()))
	if err != nil {
		return nothing{}, err
	}
	return c.write(&state.PutPool{Pool: pool})
}

func deletePool(c *call) (nothing, error) {
	pool, err := c.poolNamed(c.name)
	if err != nil {
		return nothing{}, err
	}
	return c.write(&state.DeletePool{ID: pool.ID})
}
