package state

import (
	"errors"

	"drover/acl"
)

// ErrStaleRights refuses a command that was authorised before rights last changed.
// Two writes that are each legal can together break a rule, so it must be authorised again.
var ErrStaleRights = errors.New("rights have changed since the request was authorised")

// Act is part of each command that changes ACLs, namespaces or pools.
type Act struct {
	AuthorisedAt uint64 // the index of the state that allowed it; 0: it needs no rights
	Record       *acl.AuditRecord
}

// Administrative is a command that has an Act.
type Administrative interface {
	Command
	Authority() *Act
}

// Authority returns a.
func (a *Act) Authority() *Act { return a }

func (db *db) carryOut(command Command) error {
	administrative, ok := command.(Administrative)
	if !ok {
		return command.apply(db)
	}
	act := administrative.Authority()
	if act.AuthorisedAt != 0 && act.AuthorisedAt < db.Cluster.RightsIndex {
		return ErrStaleRights
	}
	if err := command.apply(db); err != nil {
		return err
	}
	if record := act.Record; record != nil {
		record.Index, record.Time = db.Index, db.Time
		for i, id := range record.Path {
			if id == 0 { // the namespace that this entry made
				record.Path[i] = db.newNamespaceID()
			}
		}
		db.changed[Audit] = db.Index
		db.audit.set(db.Index, record)
	}
	return nil
}
