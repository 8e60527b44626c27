// Package nodepool holds pools of nodes, and the tokens and credentials by which
// nodes belong to them.
package nodepool

import (
	"cmp"
	"regexp"

	"drover/internal/model"
	"drover/internal/refusal"
)

// The names of the built-in pools.
const (
	DefaultName = "default"
	AllName     = "all"
)

const maxDescription = 256

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

// Pool is a set of nodes that a job can target. Everything else refers to it by ID.
type Pool struct {
	ID          model.PoolID
	Name        string
	Description string
	Meta        map[string]string
	ModifyIndex uint64

	Scheduling Scheduling `codec:",omitempty"`
	Price      Price      `codec:",omitempty"`
}

// BuiltIn returns the pools that every cluster has.
func BuiltIn() []*Pool {
	return []*Pool{
		{ID: model.AllPools, Name: AllName, Description: "Node pool with all nodes in the cluster.", ModifyIndex: 1},
		{ID: model.DefaultPool, Name: DefaultName, Description: "Default node pool.", ModifyIndex: 1},
	}
}

// IsBuiltIn reports whether name is that of a pool which cannot be deleted.
func IsBuiltIn(name string) bool { return name == DefaultName || name == AllName }

// Validate checks what a user wrote.
func (p *Pool) Validate() error {
	switch {
	case !validName.MatchString(p.Name):
		return refusal.Invalid.Errorf("invalid name %q: a node pool's name is 1 to 128 letters, digits, dashes and underscores", p.Name)
	case p.Name == AllName:
		return refusal.Invalid.Errorf("modifying node pool %q is not allowed: it is built in", p.Name)
	case len(p.Description) > maxDescription:
		return refusal.Invalid.Errorf("the description of node pool %q is longer than %d bytes", p.Name, maxDescription)
	}
	return cmp.Or(p.Scheduling.Validate(), p.Price.Validate())
}
