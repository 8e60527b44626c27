package httpapi

import (
	"cmp"
	"slices"

	"drover/acl"
	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/nodepool"
	"drover/tenancy"
)

func poolName(pool *nodepool.Pool) string { return pool.Name }

func inPool(pool *nodepool.Pool, id model.PoolID) bool {
	return pool.ID == model.AllPools || pool.ID == id
}

func (c *call) mayOnPool(name string) bool { return c.route.satisfied(c.caller.OnPool(name).Has) }

func (c *call) allowOnPool(name string) error {
	if !c.mayOnPool(name) {
		return refusal.Denied.Errorf("%w on node pool %.128q", acl.Denied(c.route.need), name)
	}
	return nil
}

// poolNamed finds a pool on which the caller holds the route's permission.
func (c *call) poolNamed(name string) (*nodepool.Pool, error) {
	if err := c.allowOnPool(name); err != nil {
		return nil, err
	}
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

func showPool(_ *call, pool *nodepool.Pool) (*rest.NodePool, error) { return view.Pool(pool), nil }

func listPools(c *call, _ state.Table) (listing[nodepool.Pool], error) {
	l := listByName(c, c.state.Pools, poolName)
	l.rows = where(l.rows, func(pool *nodepool.Pool) bool { return c.mayOnPool(pool.Name) })
	l.item, l.whole = shown(view.Pool), shown(view.Pool)
	return l, nil
}

func listPoolNodes(c *call, pool *nodepool.Pool) (listing[model.Node], error) {
	l, err := listNodes(c, state.Nodes)
	if !c.caller.CanSomewhere(acl.ReadNode) {
		return l, acl.Denied(acl.ReadNode)
	}
	l.rows = where(l.rows, func(n *model.Node) bool { return inPool(pool, n.Pool) })
	return l, err
}

// listPoolJobs lists the jobs that name the pool, in every namespace unless one is asked for.
func listPoolJobs(c *call, pool *nodepool.Pool) (listing[state.JobRecord], error) {
	in, err := c.scopeOf(cmp.Or(c.params.Get("namespace"), allNamespaces), func(ns model.NamespaceID) bool {
		return c.caller.CanIn(ns, acl.ListJobs) || c.caller.CanIn(ns, acl.ReadJob)
	})
	l := c.jobListing(in)
	l.rows = where(l.rows, func(r *state.JobRecord) bool { return r.Job.Pool == pool.ID })
	return l, err
}

func putPool(c *call, in *rest.NodePool) (nothing, error) {
	in.Name = cmp.Or(in.Name, c.name)
	setsTTL := !slices.Contains([]string{"", "null", `""`, "0"}, string(in.NodeIdentityTTL))
	invalid := cmp.Or(c.checkName(in.Name), checkMeta(in.Meta), unsupported("NodeIdentityTTL", setsTTL))
	return change(c, func(r tenancy.Request) (*state.PutPool, error) {
		stored := r.State.PoolNamed(in.Name)
		pool, err := view.WrittenPool(in, stored)
		if in.Name == nodepool.DefaultName {
			err = cmp.Or(err, checkDefaultPool(in, stored))
			pool.Description = stored.Description
		}
		return &state.PutPool{Act: r.Act("node-pool.write", pool.Name, "", nil), Pool: pool}, cmp.Or(c.allowOnPool(pool.Name), invalid, err, pool.Validate())
	})
}

// checkDefaultPool lets a write set the terms of the default pool, and nothing else of it.
func checkDefaultPool(in *rest.NodePool, stored *nodepool.Pool) error {
	setsTerms := in.Price.Given || in.Preemption.Given || in.SchedulerConfiguration != nil
	if !setsTerms || len(in.Meta) > 0 || in.Description != "" && in.Description != stored.Description {
		return refusal.Invalid.Errorf("modifying node pool %q is not allowed: it is built in, and takes only a price and a scheduler_config", in.Name)
	}
	return nil
}

func deletePool(c *call) (nothing, error) {
	return change(c, func(r tenancy.Request) (*state.DeletePool, error) {
		pool, err := c.poolNamed(c.name)
		if err != nil {
			return nil, err
		}
		return &state.DeletePool{Act: r.Act("node-pool.delete", pool.Name, "", nil), ID: pool.ID}, nil
	})
}
