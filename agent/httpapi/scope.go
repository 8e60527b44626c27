package httpapi

import (
	"iter"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

const (
	allNamespaces = "*"
	subtreeSuffix = "/**"
)

// Nomad's CLI looks names up by prefix, and would then act on what it found in the wrong namespace.
var errSubtreeWithPrefix = refusal.Invalid.Errorf("a namespace that ends in /** cannot be searched by prefix: name one namespace, or *")

// scope is the namespaces that a list covers.
type scope struct {
	state *state.Snapshot
	may   func(model.NamespaceID) bool
	root  *namespace.Namespace // nil: all; it may be a ghost
	below bool
}

func isSingle(name string) bool {
	return name != allNamespaces && !strings.HasSuffix(name, subtreeSuffix)
}

// scope returns what ?namespace asks for, as far as the caller holds the route's permission there.
func (c *call) scope() (scope, error) {
	name := c.params.namespace()
	in, err := c.scopeOf(name, c.may)
	if isSingle(name) {
		_, err = c.namespaceNamed(name)
	}
	return in, err
}

// scopeOf returns the part of NAME, NAME/** or * that may admits.
func (c *call) scopeOf(name string, may func(model.NamespaceID) bool) (scope, error) {
	if name == allNamespaces {
		return scope{state: c.state, may: may, root: c.state.Namespace(c.caller.Scope()), below: true}, nil
	}
	name, below := strings.CutSuffix(name, subtreeSuffix)
	in := scope{state: c.state, may: may, root: c.state.Locate(name), below: below}
	if below && c.params.Get("prefix") != "" {
		return in, errSubtreeWithPrefix
	}
	return in, nil
}

// needSomeOf checks for one of several permissions, all of one kind: in the named
// namespace if they are held in one, and otherwise anywhere.
func (c *call) needSomeOf(name string, some ...acl.Permission) error {
	if isSingle(name) && some[0].InNamespace() {
		if !slices.ContainsFunc(some, c.caller.In(c.state.Locate(name)).Has) {
			return acl.DeniedIn(name, some[0])
		}
	} else if !slices.ContainsFunc(some, c.caller.CanSomewhere) {
		return acl.Denied(some[0])
	}
	return nil
}

// covers reports whether a namespace was asked for, whatever the caller's rights.
func (s scope) covers(id model.NamespaceID) bool {
	if s.root == nil || s.root.ID == id {
		return true
	}
	return s.below && s.root.ID != 0 && acl.OwnedWithin(s.state, id, s.root.ID)
}

func (s scope) has(id model.NamespaceID) bool { return s.covers(id) && s.may(id) }

// namespaces yields those in the scope by name, starting at from.
func (s scope) namespaces(from string) iter.Seq[*namespace.Namespace] {
	var all iter.Seq[*namespace.Namespace]
	switch {
	case s.root == nil:
		all = s.state.Namespaces(from)
	case s.below:
		all = s.state.Subtree(s.root)
	default:
		all = slices.Values([]*namespace.Namespace{s.root})
	}
	return where(all, func(ns *namespace.Namespace) bool { return ns.ID != 0 && ns.Name >= from && s.may(ns.ID) })
}
