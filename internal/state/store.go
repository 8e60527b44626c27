package state

import (
	"sync/atomic"

	"drover/internal/model"
	"drover/ledger"
	"drover/namespace"
	"drover/nodepool"
)

// Change is one row before and after. Old is nil for a new row, New for a deleted one.
type Change[T any] struct{ Old, New *T }

// Row returns the row as it last was.
func (c Change[T]) Row() *T {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Changes is what one log entry did, in order within each table.
type Changes struct {
	Index       uint64
	Namespaces  []Change[namespace.Namespace]
	Pools       []Change[nodepool.Pool]
	Nodes       []Change[model.Node]
	Jobs        []Change[JobRecord]
	Allocs      []Change[model.Allocation]
	Evals       []Change[model.Evaluation]
	Credentials []Change[nodepool.Credential]
	Deployments []Change[model.Deployment]
	Variables   []Change[model.Variable]
	Usage       []ledger.Posting
	Operations  []Change[nodepool.Operation]
	Machines    []Change[nodepool.Machine]
}

// Commit is what happened between two snapshots.
type Commit struct {
	Before, After *Snapshot
	Entries       []*Changes
	// Restored means that the state was replaced whole, so there are no Entries.
	Restored bool
}

// Store holds the state. One goroutine calls Apply, Publish and Restore; any
// may call Snapshot and Watch, and none of them waits for the writer.
type Store struct {
	db      *db
	applied []*Changes
	latest  atomic.Pointer[Snapshot]
	watches watches
}

// New returns the state of a new cluster.
func New() *Store {
	s := &Store{db: newDB()}
	s.db.putNamespace(nil, namespace.Default())
	for _, pool := range nodepool.BuiltIn() {
		s.db.putPool(nil, pool)
	}
	s.latest.Store(s.db.freeze())
	return s
}

// Snapshot returns the state as last published.
func (s *Store) Snapshot() *Snapshot { return s.latest.Load() }

// Apply carries out a log entry. The error is an UnreadableError, or the
// command's refusal. Readers see nothing until Publish.
func (s *Store) Apply(index uint64, entry []byte) error { return s.ApplyTwin(index, entry, nil) }

// ApplyTwin is Apply, given the Twin of the entry's command if there is one.
func (s *Store) ApplyTwin(index uint64, entry []byte, command Command) (err error) {
	if command == nil {
		if command, err = decode(entry); err != nil {
			return UnreadableError{index, err}
		}
	}
	db := s.db
	db.Index, db.Time = index, max(db.Time, stampOf(entry))
	db.changes = &Changes{Index: index}
	if err := db.carryOut(command); err != nil {
		return err
	}
	db.settleBooks()
	db.settleNodes()
	db.settleDeployments()
	db.settleParents()
	db.settleJobs()
	db.settleMeters()
	s.applied = append(s.applied, db.changes)
	return nil
}

// Publish shows readers what has been applied, and returns it.
func (s *Store) Publish() Commit {
	commit := Commit{Before: s.Snapshot(), After: s.db.freeze(), Entries: s.applied}
	s.applied = nil
	s.latest.Store(commit.After)
	s.watches.notify(commit)
	return commit
}
