package model

import "time"

// VariableKey is how users name a variable.
type VariableKey struct {
	Namespace NamespaceID
	Path      string
}

// Variable is a set of secrets.
type Variable struct {
	VariableKey
	Key    ID            // the root key that Sealed opens with
	Sealed []byte        // its items
	Lock   *VariableLock `codec:",omitempty"`

	CreateIndex uint64
	ModifyIndex uint64 // sealing it again under another key is no modification
	CreateTime  Time
	ModifyTime  Time
}

// VariableLock keeps a variable for one writer. Only the leader knows when it was last renewed.
type VariableLock struct {
	ID    ID
	TTL   time.Duration
	Delay time.Duration // how long it stays taken after its TTL has run out
}

// KeyState is where a root key is in its life.
type KeyState string

// The states, in order. One key at most is active.
const (
	KeyPrepublished KeyState = "prepublished"
	KeyActive       KeyState = "active"
	KeyRekeying     KeyState = "rekeying" // its variables are being sealed again
	KeyInactive     KeyState = "inactive"
)

// RootKey seals variables and signs identities.
type RootKey struct {
	ID      ID
	Public  []byte // PKIX DER: what checks its signatures
	Wrapped []byte // the private part, sealed with the servers' secret
	State   KeyState

	PublishTime Time // when a prepublished key becomes active
	// Retired is the entry that ended its time as the active key, and RetireTime that entry's time.
	Retired    uint64
	RetireTime Time

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  Time
}
