package state

import (
	"errors"

	"drover/internal/model"
	"drover/internal/refusal"
)

// ErrKeyRetired refuses a variable that was sealed with a key which is no longer the active one.
var ErrKeyRetired = errors.New("the root key was rotated during the write")

// VariableConflict refuses a write whose condition does not hold.
type VariableConflict struct {
	Current *model.Variable // nil if there is none
	Locked  bool            // the cause is its lock, not its index
}

func (VariableConflict) Error() string { return "the variable has changed, or is locked" }

// Condition is what must hold of a variable for it to be written.
type Condition struct {
	Index *uint64  // its ModifyIndex, or 0 if it must not exist; nil: any
	Lock  model.ID // its lock; zero: it has none
}

// Check says why the condition does not hold of a variable, which is nil if it does not exist.
func (c Condition) Check(v *model.Variable) error {
	var index uint64
	var lock model.ID
	if v != nil {
		if index = v.ModifyIndex; v.Lock != nil {
			lock = v.Lock.ID
		}
	}
	if lock != c.Lock || c.Index != nil && *c.Index != index {
		return VariableConflict{v, lock != c.Lock}
	}
	return nil
}

// PutVariable creates or replaces a variable. It keeps the lock that it has, or takes the one given.
type PutVariable struct {
	Variable model.Variable
	If       Condition
	// KeepItems leaves the items of a variable that exists as they are.
	KeepItems bool
}

func (c *PutVariable) apply(db *db) error {
	now, was := &c.Variable, db.Variable(c.Variable.VariableKey)
	if db.Namespace(now.Namespace) == nil {
		return errNoNamespace
	}
	if err := c.If.Check(was); err != nil {
		return err
	}
	if key := db.RootKey(now.Key); key == nil || key.State != model.KeyActive {
		return ErrKeyRetired
	}
	if was != nil && was.Lock != nil {
		now.Lock = was.Lock
	}
	if was != nil && c.KeepItems {
		now.Key, now.Sealed = was.Key, was.Sealed
	}
	if err := db.checkCaps(now.Namespace, variableTally(now).Plus(-1, variableTally(was))); err != nil {
		return err
	}
	db.putVariable(was, now)
	return nil
}

// DeleteVariable deletes a variable, if there is one.
type DeleteVariable struct {
	Key model.VariableKey
	If  Condition
}

func (c *DeleteVariable) apply(db *db) error {
	was := db.Variable(c.Key)
	if err := c.If.Check(was); err != nil || was == nil {
		return err
	}
	db.putVariable(was, nil)
	return nil
}

// ReleaseLock frees a variable, and keeps its items.
type ReleaseLock struct {
	Key  model.VariableKey
	Lock model.ID
}

func (c *ReleaseLock) apply(db *db) error {
	was := db.Variable(c.Key)
	switch {
	case was == nil:
		return refusal.NotFound.Errorf("variable not found")
	case was.Lock == nil || was.Lock.ID != c.Lock:
		return VariableConflict{was, true}
	}
	now := *was
	now.Lock = nil
	db.putVariable(was, &now)
	return nil
}
