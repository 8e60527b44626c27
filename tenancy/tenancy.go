// Package tenancy is the rules of administering a cluster: who may change or see
// namespaces, policies, roles, tokens and logins.
//
// An operation is a pure function of a state, a caller and a time. It returns the
// command to commit, or a refusal. The command remembers the state that allowed
// it, and is refused with state.ErrStaleRights if rights have changed since; the
// operation is then asked again.
//
// Rights are checked on a name before anything is looked up under it, so that a
// refusal is the same whether or not what the caller may not see exists.
package tenancy

import (
	"regexp"
	"slices"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// Limits on ACL objects.
const (
	maxDescription = 256
	maxLinks       = 64 // the policies of a role or token, and the roles of a token
	maxLineage     = 32
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

// checkGrant is a variable so that a test can show what happens without it.
var checkGrant = (*acl.Caller).CheckGrant

// Request is a caller at one state and time.
type Request struct {
	State  *state.Snapshot
	Caller *acl.Caller
	Now    model.Time
}

// Act returns the authority and audit record of a change in a namespace or, with nil, in the cluster.
func (r Request) Act(action, object, detail string, in *namespace.Namespace) state.Act {
	record := &acl.AuditRecord{Action: action, Object: object, Detail: detail, ActorName: "anonymous"}
	if token := r.Caller.Token; token != nil {
		record.Actor, record.ActorName = token.Accessor, token.Name
	} else if w := r.Caller.Workload; w != nil {
		record.ActorName = "task " + w.Task + " of allocation " + w.Alloc.String()
	}
	if in != nil {
		record.Namespace, record.Path = in.Name, in.Path
	}
	return state.Act{AuthorisedAt: max(r.State.Index, 1), Record: record}
}

// clusterWide is what stands, on the cluster, for a right to manage something in a namespace.
func clusterWide(p acl.Permission) acl.Permission {
	if p == acl.ManageNamespaces {
		return acl.ManageAllNamespaces
	}
	return acl.ManageAllACLs
}

// manages reports whether the caller holds p in a namespace or, with nil, on the cluster.
func (r Request) manages(ns *namespace.Namespace, p acl.Permission) bool {
	if ns == nil {
		return r.Caller.Can(clusterWide(p))
	}
	return r.Caller.In(ns).Has(p)
}

// need is manages, for the namespace that the caller called name.
func (r Request) need(name string, p acl.Permission) (*namespace.Namespace, error) {
	if name == "" {
		if !r.manages(nil, p) {
			return nil, acl.Denied(clusterWide(p))
		}
		return nil, nil
	}
	ns := r.State.Locate(name)
	if !r.manages(ns, p) {
		return nil, acl.DeniedIn(name, p)
	}
	return ns, nil
}

func idOf(ns *namespace.Namespace) model.NamespaceID {
	if ns == nil {
		return 0
	}
	return ns.ID
}

// home is where an object of some name belongs.
type home struct {
	owner *namespace.Namespace // nil: the cluster
	name  string               // the last segment
}

func (h home) whole() string { return h.owner.Child(h.name).Name }

// homeOf authorises p on the owner in an object's name, and checks the name.
func (r Request) homeOf(kind, name, description string, p acl.Permission) (home, error) {
	parent, last := namespace.Split(name)
	owner, err := r.need(parent, p)
	switch {
	case err != nil:
		return home{}, err
	case !validName.MatchString(last) || name[0] == '/':
		return home{}, refusal.Invalid.Errorf("invalid name %.64q: a %s's name is a namespace and a slash, if it has an owner, then 1 to 128 letters, digits, dashes and underscores", name, kind)
	case owner != nil && owner.ID == 0:
		return home{}, refusal.Invalid.Errorf("%s %q would belong to namespace %q, which does not exist", kind, name, parent)
	case len(description) > maxDescription:
		return home{}, refusal.Invalid.Errorf("the description of %s %q is longer than %d bytes", kind, name, maxDescription)
	}
	return home{owner, last}, nil
}

// Name returns the whole name of a policy, role or auth method.
func (r Request) Name(o *acl.Object) string { return r.State.NameIn(o.Owner, o.Name) }

// named looks an object up by its whole name.
func named[T any](s *state.Snapshot, name string, find func(model.NamespaceID, string) *T) *T {
	parent, last := namespace.Split(name)
	if parent == "" {
		return find(0, name)
	} else if owner := s.NamespaceNamed(parent); owner != nil {
		return find(owner.ID, last)
	}
	return nil
}

// unseen is the refusal for an object that does not exist or that the caller may
// not see: "not found" if they could have seen one of that name, by p or by one of the others.
func (r Request) unseen(kind, name string, p acl.Permission, others ...acl.Permission) error {
	parent, _ := namespace.Split(name)
	holds := func(p acl.Permission) bool { return parent != "" && r.manages(r.State.Locate(parent), p) }
	if _, err := r.need(parent, p); err != nil && !slices.ContainsFunc(others, holds) {
		return err
	}
	return notFound(kind)
}

// notFound is also the answer for an ID that the caller may not see. IDs are random, so it hides them.
func notFound(kind string) error { return refusal.NotFound.Errorf("ACL %s not found", kind) }
