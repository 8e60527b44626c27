// Package model holds what the scheduler, the state store and the client agree
// on: jobs, allocations, evaluations and nodes.
//
// A value that has been stored or sent is immutable: change a copy. Field names
// and constants' values are part of the stored formats (see package pack).
package model

import (
	"encoding/binary"

	"github.com/google/uuid"
)

// ID names a node, allocation, evaluation or token. Users see it as a UUID.
type ID [16]byte

// NewID returns a random ID.
func NewID() ID { return ID(uuid.New()) }

// ParseID reads an ID as String writes it.
func ParseID(s string) (ID, error) {
	id, err := uuid.Parse(s)
	return ID(id), err
}

// String returns the ID as a UUID, or "" for the zero ID.
func (id ID) String() string {
	if id.IsZero() {
		return ""
	}
	return uuid.UUID(id).String()
}

// IsZero reports whether the ID names nothing.
func (id ID) IsZero() bool { return id == ID{} }

// Less orders IDs as their strings sort.
func (id ID) Less(other ID) bool {
	a, b := binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(other[:8])
	if a != b {
		return a < b
	}
	return binary.BigEndian.Uint64(id[8:]) < binary.BigEndian.Uint64(other[8:])
}

// NamespaceID is the Raft index that created a namespace, so it is never reused.
type NamespaceID uint64

// PoolID is the Raft index that created a node pool, so it is never reused.
type PoolID uint64

// The built-in objects take indexes that Raft spends on its own first entries.
const (
	DefaultNamespace NamespaceID = 1
	DefaultPool      PoolID      = 1
	AllPools         PoolID      = 2
)
