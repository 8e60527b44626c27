// Package namespace holds the tenants of a cluster and the rules for naming them.
package namespace

import (
	"regexp"

	"drover/internal/model"
	"drover/internal/refusal"
)

// DefaultName names the namespace that always exists.
const DefaultName = "default"

const maxDescription = 256

var validName = regexp.MustCompile(`^[a-zA-Z0-9-]{1,128}$`)

// Namespace is a tenant. Everything else refers to it by ID.
type Namespace struct {
	ID          model.NamespaceID
	Name        string
	Description string
	Meta        map[string]string
	ModifyIndex uint64
}

// Default returns the namespace that a new cluster has.
func Default() *Namespace {
	return &Namespace{ID: model.DefaultNamespace, Name: DefaultName, Description: "Default shared namespace", ModifyIndex: 1}
}

// Validate checks what a user wrote.
func (n *Namespace) Validate() error {
	if !validName.MatchString(n.Name) {
		return refusal.Invalid.Errorf("invalid name %q: a namespace's name is 1 to 128 letters, digits and dashes", n.Name)
	}
	if len(n.Description) > maxDescription {
		return refusal.Invalid.Errorf("the description of namespace %q is longer than %d bytes", n.Name, maxDescription)
	}
	return nil
}
