package state

import (
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
	"drover/nodepool"
)

// PutNamespace creates or changes the namespace of that name.
type PutNamespace struct{ Namespace namespace.Namespace }

func (c *PutNamespace) apply(db *db) error {
	now := &c.Namespace
	now.ID, now.ModifyIndex = model.NamespaceID(db.Index), db.Index
	was := db.NamespaceNamed(now.Name)
	if was != nil {
		now.ID = was.ID
	}
	db.putNamespace(was, now)
	return nil
}

// DeleteNamespace deletes a namespace whose jobs are all dead, and their history.
type DeleteNamespace struct{ ID model.NamespaceID }

func (c *DeleteNamespace) apply(db *db) error {
	ns := db.Namespace(c.ID)
	switch {
	case ns == nil:
		return refusal.NotFound.Errorf("namespace not found")
	case ns.ID == model.DefaultNamespace:
		return refusal.Invalid.Errorf("the default namespace cannot be deleted")
	}
	jobs := slices.Collect(db.NamespaceJobs(model.JobKey{Namespace: c.ID}))
	for _, record := range jobs {
		if record.Status != JobDead {
			return refusal.Conflict.Errorf("namespace %q has non-terminal jobs, such as %q: stop them first", ns.Name, record.Job.ID)
		}
	}

	for _, record := range jobs {
		db.putJob(record, nil)
	}
	for _, a := range slices.Collect(db.NamespaceAllocs(c.ID, 0, model.ID{})) {
		db.putAlloc(a, nil)
	}
	evals := db.jobEvals.from(memberKey{namespace: c.ID}, func(k memberKey) bool { return k.namespace == c.ID })
	for _, e := range slices.Collect(evals) {
		db.putEval(e, nil)
	}
	db.putNamespace(ns, nil)
	return nil
}

// PutPool creates or changes the node pool of that name.
type PutPool struct{ Pool nodepool.Pool }

func (c *PutPool) apply(db *db) error {
	now := &c.Pool
	now.ID, now.ModifyIndex = model.PoolID(db.Index), db.Index
	was := db.PoolNamed(now.Name)
	if was != nil {
		now.ID = was.ID
	}
	db.putPool(was, now)
	return nil
}

// DeletePool deletes a node pool that nothing uses, and the ways into it.
type DeletePool struct{ ID model.PoolID }

func (c *DeletePool) apply(db *db) error {
	pool := db.Pool(c.ID)
	switch {
	case pool == nil:
		return refusal.NotFound.Errorf("node pool not found")
	case nodepool.IsBuiltIn(pool.Name):
		return refusal.Invalid.Errorf("deleting node pool %q is not allowed: it is built in", pool.Name)
	}
	for node := range db.nodes.all() {
		if node.Pool == c.ID {
			return refusal.Conflict.Errorf("node pool %q has nodes, such as %q: purge them first", pool.Name, node.Info.Name)
		}
	}
	for record := range db.jobs.all() {
		if record.Job.Pool == c.ID && record.Status != JobDead {
			return refusal.Conflict.Errorf("node pool %q has non-terminal jobs: stop or move them first", pool.Name)
		}
	}

	for _, token := range slices.Collect(db.joinTokens.all()) {
		if token.Pool == c.ID {
			db.putJoinToken(token.ID, nil)
		}
	}
	for _, credential := range slices.Collect(db.credentials.all()) {
		if credential.Pool == c.ID {
			db.putCredential(credential, nil)
		}
	}
	db.putPool(pool, nil)
	return nil
}
