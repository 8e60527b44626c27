package tenancy

import (
	"strings"

	"drover/acl"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

var errNoNamespace = refusal.NotFound.Errorf("namespace not found")

// Namespace finds a namespace that the caller may see.
func (r Request) Namespace(name string) (*namespace.Namespace, error) {
	ns := r.State.Locate(name)
	switch {
	case !r.Caller.Sees(ns):
		return nil, refusal.Denied.Errorf("Permission denied: this needs some capability in namespace %.255q", name)
	case ns.ID == 0:
		return nil, errNoNamespace
	}
	return ns, nil
}

// managesFromAbove checks manage-namespaces on ns, which the caller called name, and on its parent.
func (r Request) managesFromAbove(ns *namespace.Namespace, name string) error {
	if !r.manages(ns, acl.ManageNamespaces) {
		return acl.DeniedIn(name, acl.ManageNamespaces)
	}
	parent, _ := namespace.Split(ns.Name)
	if _, err := r.need(parent, acl.ManageNamespaces); err != nil {
		return refusal.Denied.Errorf("%w: a namespace is made, limited and deleted from above", err)
	}
	return nil
}

// PutNamespace creates a namespace or changes it. edit is given a copy of what is
// stored, or an empty one, and sets its description, meta and limits.
func (r Request) PutNamespace(name string, edit func(*namespace.Namespace) error) (*state.PutNamespace, error) {
	if err := namespace.CheckName(name); err != nil {
		return nil, err
	}
	was, err := r.need(name, acl.ManageNamespaces)
	if err != nil {
		return nil, err
	}
	now := new(*was)
	if err := edit(now); err != nil {
		return nil, err
	}
	now.ID, now.Name, now.Path, now.Limits.Granted = was.ID, was.Name, was.Path, was.Limits.Granted
	action, detail := "namespace.update", ""
	if was.ID == 0 {
		action = "namespace.create"
	}
	relimits := !now.Limits.Equal(was.Limits) || now.Limits.Sharing.ProtectedFromTop != was.Limits.Sharing.ProtectedFromTop
	if relimits || was.ID == 0 {
		if err := r.setLimits(was, now, name); err != nil {
			return nil, err
		}
		if relimits {
			detail = "limits changed"
		}
	}
	if attached, changed := r.describeAttached(was, now); changed {
		detail = strings.TrimPrefix(detail+"; "+attached, "; ")
	}
	if err := now.Validate(); err != nil {
		return nil, err
	}
	return &state.PutNamespace{Act: r.Act(action, now.Name, detail, now), Namespace: *now}, nil
}

func (r Request) setLimits(was, now *namespace.Namespace, name string) error {
	if err := r.managesFromAbove(was, name); err != nil {
		return err
	}
	if was.ID != 0 {
		if err := r.Caller.CheckSubtree(was, acl.SetOf(acl.ManageNamespaces), "its limits bind all below it"); err != nil {
			return err
		}
	}
	now.Limits.Granted = was.Limits.Granted.StillNamedIn(now.Limits)
	if r.Caller.Can(acl.ManageAllNamespaces) {
		now.Limits.Granted = now.Limits.NamedHostAccess()
	}
	if err := r.State.Chain(now).CheckChild(); err != nil {
		return err
	}
	return r.setSharing(was, now)
}

// DeleteNamespace deletes a namespace or, with recursive, a subtree with its ACL objects and variables.
func (r Request) DeleteNamespace(name string, recursive bool) (*state.DeleteNamespace, error) {
	ns := r.State.Locate(name)
	if err := r.managesFromAbove(ns, name); err != nil {
		return nil, err
	}
	if ns.ID == 0 {
		return nil, errNoNamespace
	} else if ns.Name != name {
		return nil, refusal.Invalid.Errorf("%q is an old name of namespace %q: delete it by that name, or free the old one with `drover namespace unalias`", name, ns.Name)
	}
	need, why := acl.SetOf(acl.ManageNamespaces), ""
	if recursive && r.State.Holds(ns.ID).ACLObjects > 0 {
		need, why = acl.Admin, "its policies, roles and tokens would go with it"
	} else if r.holdsBack(ns) {
		need, why = acl.Admin, "a policy's rule for it may hold rights back, and would not in a new namespace of the same name"
	}
	if err := r.Caller.CheckSubtree(ns, need, why); err != nil {
		return nil, err
	}
	variables := recursive && r.Caller.CheckSubtree(ns, acl.SetOf(acl.DestroyVariables), "") == nil
	detail := ""
	if recursive {
		detail = "recursive"
	}
	return &state.DeleteNamespace{Act: r.Act("namespace.delete", ns.Name, detail, ns), ID: ns.ID, Recursive: recursive, Variables: variables}, nil
}

// holdsBack reports whether a rule that is tied to a namespace of the subtree may keep a right
// from someone: one of the cluster's displaces globs, a deny outlasts it only under the name
// as written, and that of a variable's path not at all.
func (r Request) holdsBack(root *namespace.Namespace) bool {
	for policy := range r.State.Policies() {
		for _, rule := range policy.Rules.Namespaces {
			ns := r.State.Namespace(rule.Namespace)
			if ns != nil && ns.Within(root.ID) && (rule.Deny && rule.Pattern != ns.Name || !rule.Deny && policy.Owner == 0 || rule.DeniesPaths()) {
				return true
			}
		}
	}
	return false
}

// Unalias frees the old name of a moved namespace.
func (r Request) Unalias(name string) (*state.Unalias, error) {
	above, segment := namespace.Split(name)
	parent, err := r.need(above, acl.ManageNamespaces)
	if err != nil {
		return nil, err
	}
	if r.State.Alias(parent, segment) == nil {
		return nil, refusal.NotFound.Errorf("%.255q is not the old name of a namespace", name)
	}
	return &state.Unalias{Act: r.Act("namespace.unalias", parent.Child(segment).Name, "", parent), Parent: idOf(parent), Segment: segment}, nil
}
