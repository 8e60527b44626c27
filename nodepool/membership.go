package nodepool

import (
	"crypto/sha256"

	"drover/internal/model"
)

// JoinToken admits nodes to one pool.
type JoinToken struct {
	ID         model.ID
	SecretHash [sha256.Size]byte
	Pool       model.PoolID
	UsesLeft   int
	Expires    model.Time
	Simulated  bool // it admits a simulator, and nothing else

	CreateTime  model.Time
	CreateIndex uint64
	ModifyIndex uint64
}

// Credential is the servers' record of a certificate that they issued. A
// certificate without one opens nothing, so deleting it revokes at once.
type Credential struct {
	ID        model.ID // the node's, or the simulator's
	KeyHash   [sha256.Size]byte
	Pool      model.PoolID
	Simulator bool // it speaks for any number of simulated nodes
	Expires   model.Time
}
