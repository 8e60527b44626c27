package view

import (
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/wire/rest"
)

// Name returns the whole name of a policy, role or auth method.
func (v *View) Name(o *acl.Object) string { return v.state.NameIn(o.Owner, o.Name) }

// Policy renders a policy.
func (v *View) Policy(p *acl.Policy) *api.ACLPolicy {
	return &api.ACLPolicy{Name: v.Name(&p.Object), Description: p.Description, Rules: p.Text, JobACL: v.jobACL(p.Tasks), CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex}
}

// jobACL renders an attachment, unless its namespace has been deleted.
func (v *View) jobACL(t *acl.Tasks) *api.JobACL {
	if t == nil || v.state.Namespace(t.Namespace) == nil {
		return nil
	}
	return &api.JobACL{Namespace: v.NamespaceName(t.Namespace), JobID: t.Job, Group: t.Group, Task: t.Task}
}

// Workload renders a task's identity as the token that it acts as.
func (v *View) Workload(w *acl.Workload, policies []*acl.Policy) *rest.ACLToken {
	out := &rest.ACLToken{ACLToken: api.ACLToken{Name: "Identity of task " + w.Task + " of allocation " + w.Alloc.String(), Type: "client"}}
	if w.Expires != 0 {
		out.ExpirationTime = new(w.Expires.Std())
	}
	for _, p := range policies {
		out.Policies = append(out.Policies, v.Name(&p.Object))
	}
	return out
}

// PolicyStub renders a policy for a list.
func (v *View) PolicyStub(p *acl.Policy) *api.ACLPolicyListStub {
	return &api.ACLPolicyListStub{Name: v.Name(&p.Object), Description: p.Description, JobACL: v.jobACL(p.Tasks), CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex}
}

// Role renders a role, without its dead links.
func (v *View) Role(r *acl.Role) *api.ACLRole {
	out := &api.ACLRole{ID: r.ID.String(), Name: v.Name(&r.Object), Description: r.Description, CreateIndex: r.CreateIndex, ModifyIndex: r.ModifyIndex}
	for _, p := range acl.Linked(v.state, nil, []model.ID{r.ID}) {
		out.Policies = append(out.Policies, &api.ACLRolePolicyLink{Name: v.Name(&p.Object)})
	}
	return out
}

// Token renders a token, without its dead links. No secret is stored, so it has none.
func (v *View) Token(t *acl.Token) *rest.ACLToken {
	out := &rest.ACLToken{Scope: v.NamespaceName(t.Scope), Issuer: t.Issuer.String(), ACLToken: api.ACLToken{
		AccessorID: t.Accessor.String(), Name: t.Name, Type: "client", Global: t.Global,
		CreateTime: t.CreateTime.Std(), CreateIndex: t.CreateIndex, ModifyIndex: t.ModifyIndex,
	}}
	if t.Management {
		out.Type = "management"
	}
	if t.Expires != 0 {
		out.ExpirationTime = new(t.Expires.Std())
	}
	for _, p := range acl.Linked(v.state, t.Policies, nil) {
		out.Policies = append(out.Policies, v.Name(&p.Object))
	}
	out.Policies = append(out.Policies, t.Awaited...)
	for _, id := range t.Roles {
		if role := v.state.Role(id); role != nil {
			out.Roles = append(out.Roles, &api.ACLTokenRoleLink{ID: id.String(), Name: v.Name(&role.Object)})
		}
	}
	if method := v.state.AuthMethod(t.Method); method != nil {
		out.AuthMethod = v.Name(&method.Object)
	}
	return out
}

// TokenFields is what a filter may ask of a token. Filters do not look into embedded structs.
type TokenFields struct {
	AccessorID, Name, Type    string
	Scope, Issuer, AuthMethod string
	Policies                  []string
	Roles                     []*api.ACLTokenRoleLink
	Global                    bool
	CreateIndex, ModifyIndex  uint64
}

// Filterable returns the fields of a token that a filter may ask about.
func Filterable(t *rest.ACLToken) *TokenFields {
	return &TokenFields{t.AccessorID, t.Name, t.Type, t.Scope, t.Issuer, t.AuthMethod, t.Policies, t.Roles, t.Global, t.CreateIndex, t.ModifyIndex}
}

// Audit renders an audit record.
func Audit(r *acl.AuditRecord) *rest.AuditRecord {
	return &rest.AuditRecord{
		Index: r.Index, Time: r.Time.Std(), ActorID: r.Actor.String(), ActorName: r.ActorName,
		Action: r.Action, Object: r.Object, Details: r.Detail, Namespace: r.Namespace,
	}
}
