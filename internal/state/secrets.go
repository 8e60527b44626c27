package state

import (
	"iter"

	"drover/internal/model"
	"drover/namespace"
)

// secrets is the variables and the keys that seal them.
type secrets struct {
	variables index[childKey, model.Variable]
	locked    index[model.ID, model.Variable] // by their locks' IDs
	rootKeys  index[model.ID, model.RootKey]
}

func emptySecrets() secrets {
	return secrets{newIndex(byChild[model.Variable]), newIndex(byID[model.Variable]), newIndex(byID[model.RootKey])}
}

func (x *secrets) freeze() secrets {
	return secrets{x.variables.freeze(), x.locked.freeze(), x.rootKeys.freeze()}
}

func (x *secrets) save(w *rowWriter) {
	writeTable(w, RootKeys, x.rootKeys.all())
	writeTable(w, Variables, x.variables.all())
}

func (l *loader) variable() error {
	return readRow(l, func(v *model.Variable) { l.indexVariable(nil, v) })
}

func (l *loader) rootKey() error {
	return readRow(l, func(key *model.RootKey) { l.rootKeys.set(key.ID, key) })
}

// Variable finds a variable.
func (x *secrets) Variable(key model.VariableKey) *model.Variable {
	return x.variables.get(childKey{key.Namespace, key.Path})
}

// Variables lists the variables of every namespace.
func (x *secrets) Variables() iter.Seq[*model.Variable] { return x.variables.all() }

// NamespaceVariables lists the variables of from's namespace by path.
func (x *secrets) NamespaceVariables(from model.VariableKey) iter.Seq[*model.Variable] {
	return x.variables.from(childKey{from.Namespace, from.Path}, func(k childKey) bool { return k.parent == from.Namespace })
}

// LockedVariables lists the variables that have a lock.
func (x *secrets) LockedVariables() iter.Seq[*model.Variable] { return x.locked.all() }

// RootKey finds a root key.
func (x *secrets) RootKey(id model.ID) *model.RootKey { return x.rootKeys.get(id) }

// RootKeys lists root keys by ID.
func (x *secrets) RootKeys(from model.ID) iter.Seq[*model.RootKey] { return x.rootKeys.from(from, nil) }

// ActiveKey returns the root key that seals and signs what is new, or nil.
func (x *secrets) ActiveKey() *model.RootKey {
	for key := range x.rootKeys.all() {
		if key.State == model.KeyActive {
			return key
		}
	}
	return nil
}

func variableTally(v *model.Variable) namespace.Tally {
	if v == nil {
		return namespace.Tally{}
	}
	return namespace.Tally{VariableBytes: len(v.Path) + len(v.Sealed)}
}

func (db *db) putVariable(was, now *model.Variable) {
	if now != nil {
		now.CreateIndex, now.CreateTime, now.ModifyIndex, now.ModifyTime = db.Index, db.Time, db.Index, db.Time
		if was != nil {
			now.CreateIndex, now.CreateTime = was.CreateIndex, was.CreateTime
		}
	}
	note(db, Variables, &db.changes.Variables, was, now)
	db.indexVariable(was, now)
}

func (db *db) indexVariable(was, now *model.Variable) {
	row := Change[model.Variable]{was, now}.Row()
	db.variables.set(childKey{row.Namespace, row.Path}, now)
	if was != nil && was.Lock != nil {
		db.locked.set(was.Lock.ID, nil)
	}
	if now != nil && now.Lock != nil {
		db.locked.set(now.Lock.ID, now)
	}
	db.addToTally(row.Namespace, 1, variableTally(now).Plus(-1, variableTally(was)))
}
