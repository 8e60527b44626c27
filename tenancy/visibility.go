package tenancy

import (
	"cmp"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/namespace"
)

func (r Request) managesAny(owner model.NamespaceID, permissions ...acl.Permission) bool {
	ns := r.State.Namespace(owner)
	return slices.ContainsFunc(permissions, func(p acl.Permission) bool { return r.manages(ns, p) })
}

// SeesPolicy reports whether the caller holds a policy, or may manage it or link to it.
func (r Request) SeesPolicy(p *acl.Policy) bool { return r.Caller.SeesPolicy(p) }

// SeesRole reports whether the caller holds a role, or may manage it or link to it.
func (r Request) SeesRole(role *acl.Role) bool {
	own := r.Caller.Token != nil && slices.Contains(r.Caller.Token.Roles, role.ID)
	return own || r.managesAny(role.Owner, acl.ManageRoles, acl.ManageTokens, acl.ManageAuth)
}

// SeesToken reports whether a token is the caller's own, or one that they may manage.
func (r Request) SeesToken(t *acl.Token) bool {
	return r.isOwn(t) || r.managesAny(t.Scope, acl.ManageTokens)
}

func (r Request) isOwn(t *acl.Token) bool {
	return r.Caller.Token != nil && r.Caller.Token.Accessor == t.Accessor
}

// SeesAuth reports whether the caller may read the auth methods and binding rules of an owner.
func (r Request) SeesAuth(owner model.NamespaceID) bool { return r.managesAny(owner, acl.ManageAuth) }

// SeesAudit reports whether the caller may read a record: they hold read-audit on
// its namespace as that then was, or as what is left of its path now is.
func (r Request) SeesAudit(record *acl.AuditRecord) bool {
	segments := strings.Split(record.Namespace, "/")
	left := len(record.Path) - len(segments) // the ancestors that a move left
	if left < 0 {
		return r.Caller.Can(acl.ReadAllAudit)
	}
	path := record.Path[left:]
	var now *namespace.Namespace
	for i, id := range path {
		now = cmp.Or(r.State.Namespace(id), now.Child(segments[i]))
	}
	views := []*namespace.Namespace{now, {Name: record.Namespace, Path: path}}
	if left > 0 {
		views = append(views, &namespace.Namespace{Name: record.Object, Path: append(record.Path[:left:left], path[len(path)-1])})
	}
	return slices.ContainsFunc(views, func(ns *namespace.Namespace) bool { return r.Caller.In(ns).Has(acl.ReadAudit) })
}

// Policy finds a policy that the caller may see.
func (r Request) Policy(name string) (*acl.Policy, error) {
	if p := named(r.State, name, r.State.PolicyNamed); p != nil && r.SeesPolicy(p) {
		return p, nil
	}
	return nil, r.unseen("policy", name, acl.ManagePolicies, acl.ManageRoles, acl.ManageTokens, acl.ManageAuth)
}

// RoleNamed finds a role that the caller may see.
func (r Request) RoleNamed(name string) (*acl.Role, error) {
	if role := named(r.State, name, r.State.RoleNamed); role != nil && r.SeesRole(role) {
		return role, nil
	}
	return nil, r.unseen("role", name, acl.ManageRoles, acl.ManageTokens, acl.ManageAuth)
}

// Role finds a role that the caller may see.
func (r Request) Role(id model.ID) (*acl.Role, error) {
	if role := r.State.Role(id); role != nil && r.SeesRole(role) {
		return role, nil
	}
	return nil, notFound("role")
}

// Token finds a token that the caller may see.
func (r Request) Token(accessor model.ID) (*acl.Token, error) {
	if t := r.State.TokenByAccessor(accessor); t != nil && r.SeesToken(t) {
		return t, nil
	}
	return nil, notFound("token")
}

// AuthMethod finds an auth method that the caller may manage.
func (r Request) AuthMethod(name string) (*acl.AuthMethod, error) {
	if m := r.LoginMethod(name); m != nil && r.SeesAuth(m.Owner) {
		return m, nil
	}
	return nil, r.unseen("auth method", name, acl.ManageAuth)
}

// LoginMethod finds an auth method, whoever asks.
func (r Request) LoginMethod(name string) *acl.AuthMethod {
	return named(r.State, name, r.State.AuthMethodNamed)
}

// BindingRule finds a binding rule that the caller may manage.
func (r Request) BindingRule(id model.ID) (*acl.BindingRule, error) {
	if rule := r.State.BindingRule(id); rule != nil && r.SeesAuth(rule.Owner) {
		return rule, nil
	}
	return nil, notFound("binding rule")
}
