package state

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/namespace"
	"drover/nodepool"
)

var errDangling = errors.New("a row refers to a job version that is not there")

// Restore replaces the state with a saved snapshot, and publishes it. On an error
// the state is as it was.
func (s *Store) Restore(in io.Reader) (Commit, error) {
	db, err := load(in)
	if err != nil {
		return Commit{}, err
	}
	s.db, s.applied = db, nil
	commit := Commit{Before: s.Snapshot(), After: db.freeze(), Restored: true}
	s.latest.Store(commit.After)
	s.watches.notify(commit)
	return commit, nil
}

// Inspect reads a saved snapshot whole, and counts its rows by kind.
func Inspect(in io.Reader) (format int, objects map[string]int, err error) {
	db, err := load(in)
	if err != nil {
		return 0, nil, err
	}
	return snapshotFormat, db.Counts(), nil
}

// Counts returns how many rows there are of each kind.
func (s *Snapshot) Counts() map[string]int {
	return map[string]int{
		"namespaces": s.namespaces.tree.Len(), "node_pools": s.pools.tree.Len(), "nodes": s.nodes.tree.Len(),
		"jobs": s.jobs.tree.Len(), "allocations": s.allocs.byJob.tree.Len(), "evaluations": s.evals.byJob.tree.Len(),
		"join_tokens": s.joinTokens.tree.Len(), "node_credentials": s.credentials.tree.Len(), "acl_tokens": s.tokens.tree.Len(),
		"acl_policies": s.policies.byID.tree.Len(), "acl_roles": s.roles.byID.tree.Len(), "auth_methods": s.methods.byID.tree.Len(),
		"binding_rules": s.bindingRules.tree.Len(), "audit_records": s.audit.tree.Len(), "deployments": s.deploymentIDs.tree.Len(),
		"variables": s.variables.tree.Len(), "root_keys": s.rootKeys.tree.Len(), "usage_lines": s.lines.tree.Len(),
		"pool_operations": s.operationIDs.tree.Len(), "machines": s.machines.tree.Len(),
	}
}

type loader struct {
	*db
	in       *bufio.Reader
	versions map[uint64]*model.Job
}

func load(in io.Reader) (*db, error) {
	l := &loader{newDB(), bufio.NewReaderSize(in, 1<<16), map[uint64]*model.Job{}}
	var h header
	if err := pack.ReadFrame(l.in, &h, pack.MaxFrame); err != nil {
		return nil, fmt.Errorf("reading the snapshot's header: %w", err)
	}
	if h.Format != snapshotFormat {
		return nil, fmt.Errorf("the snapshot has format %d, and this Drover reads format %d", h.Format, snapshotFormat)
	}
	for {
		mark, err := l.in.ReadByte()
		if err != nil {
			return nil, fmt.Errorf("the snapshot is cut short: %w", err)
		}
		if mark == endMark {
			break
		}
		if err := l.row(mark); err != nil {
			return nil, fmt.Errorf("reading the snapshot: %w", err)
		}
	}
	l.Index, l.Time, l.Cluster = h.Index, h.Time, h.Cluster
	copy(l.changed[:], h.Changed)
	return l.db, nil
}

func readRow[T any](l *loader, put func(*T)) error {
	row := new(T)
	if err := pack.ReadExactFrame(l.in, row); err != nil {
		return err
	}
	put(row)
	return nil
}

func (l *loader) row(mark byte) error {
	switch Table(mark) {
	case versionMark:
		return readRow(l, func(job *model.Job) { l.versions[job.ModifyIndex] = job })
	case Namespaces:
		return readRow(l, func(ns *namespace.Namespace) { l.putNamespace(nil, ns) })
	case Pools:
		return readRow(l, func(pool *nodepool.Pool) { l.putPool(nil, pool) })
	case Tokens:
		return readRow(l, func(t *acl.Token) { l.putToken(nil, t) })
	case Aliases:
		return readRow(l, func(a *namespace.Alias) { l.putAlias(aliasKey(a), a) })
	case Policies:
		return readRow(l, func(p *acl.Policy) { l.policies.put(l.db, nil, p) })
	case Roles:
		return readRow(l, func(r *acl.Role) { l.roles.put(l.db, nil, r) })
	case AuthMethods:
		return readRow(l, func(m *acl.AuthMethod) { l.methods.put(l.db, nil, m) })
	case BindingRules:
		return readRow(l, func(r *acl.BindingRule) { l.putBindingRule(nil, r) })
	case OneTimeTokens:
		return readRow(l, func(t *acl.OneTimeToken) { l.oneTimeTokens.set(oneTimeID(t.SecretHash), t) })
	case Audit:
		return readRow(l, func(r *acl.AuditRecord) { l.audit.set(r.Index, r) })
	case JoinTokens:
		return readRow(l, func(t *nodepool.JoinToken) { l.joinTokens.set(t.ID, t) })
	case Credentials:
		return readRow(l, func(c *nodepool.Credential) { l.credentials.set(c.ID, c) })
	case Nodes:
		return readRow(l, func(n *model.Node) { l.indexNode(n.ID, nil, n) })
	case Evals:
		return readRow(l, func(e *model.Evaluation) { l.indexEval(e, nil, e) })
	case Deployments:
		return l.deployment()
	case Variables:
		return l.variable()
	case RootKeys:
		return l.rootKey()
	case Usage:
		return l.usageRow()
	case Operations:
		return readRow(l, func(op *nodepool.Operation) { l.indexOperation(op, op) })
	case Machines:
		return readRow(l, func(m *nodepool.Machine) { l.indexMachine(m, nil, m) })
	case Jobs:
		return l.job()
	case Allocs:
		return l.alloc()
	}
	return fmt.Errorf("rows of kind %d are from a newer Drover", mark)
}

func (l *loader) job() error {
	row := jobRow{Record: new(JobRecord)}
	if err := pack.ReadExactFrame(l.in, &row); err != nil {
		return err
	}
	if row.Record == nil || len(row.Versions) == 0 {
		return errDangling
	}
	for i, ref := range row.Versions {
		switch job := l.versions[ref]; {
		case job == nil:
			return errDangling
		case i == 0:
			row.Record.Job = job
		default:
			row.Record.History = append(row.Record.History, job)
		}
	}
	l.indexJob(row.Record.Job, row.Record)
	l.addToTally(row.Record.Job.Namespace, 1, row.Record.tally())
	return nil
}

func (l *loader) alloc() error {
	var row allocRow
	if err := pack.ReadExactFrame(l.in, &row); err != nil {
		return err
	}
	a, job := row.Alloc, l.versions[row.Version]
	if a == nil || job == nil || job.Group(row.Group) == nil {
		return errDangling
	}
	a.Job, a.Group = job, job.Group(row.Group)
	a.Pool = cmp.Or(a.Pool, l.poolOf(a))
	l.indexAlloc(a, nil, a)
	return nil
}
