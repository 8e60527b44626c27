package httpapi

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/tenancy"
)

// listOwned lists policies or roles by their whole names, which no index is in order of.
func listOwned[Row any](c *call, rows iter.Seq[*Row], head func(*Row) *acl.Object, prefix string) listing[Row] {
	names := map[*Row]string{}
	var sorted []*Row
	for row := range rows {
		names[row], sorted = c.view.Name(head(row)), append(sorted, row)
	}
	slices.SortFunc(sorted, func(a, b *Row) int { return strings.Compare(names[a], names[b]) })
	from := func(first string) iter.Seq[*Row] {
		return where(slices.Values(sorted), func(row *Row) bool { return names[row] >= first })
	}
	name := func(row *Row) string { return names[row] }
	return listing[Row]{rows: byName(from, name, prefix, c.params.Get("next_token")), token: name}
}

func (c *call) policyListing(keep func(*acl.Policy) bool) listing[acl.Policy] {
	l := listOwned(c, where(c.state.Policies(), keep), (*acl.Policy).Head, c.params.Get("prefix"))
	l.item, l.whole = shown(c.view.PolicyStub), shown(c.view.Policy)
	return l
}

func listPolicies(c *call, _ state.Table) (listing[acl.Policy], error) {
	return c.policyListing(c.request().SeesPolicy), nil
}

func listOwnPolicies(c *call, _ state.Table) (listing[acl.Policy], error) {
	return c.policyListing(func(p *acl.Policy) bool { return c.caller.Holds(p.ID) }), nil
}

func thePolicy(c *call) (*acl.Policy, mark, error) {
	policy, err := c.request().Policy(c.name)
	return policy, c.rightsMark(state.Policies), err
}

func showPolicy(c *call, p *acl.Policy) (*api.ACLPolicy, error) { return c.view.Policy(p), nil }

func putPolicy(c *call, in *api.ACLPolicy) (*rest.PolicyResponse, error) {
	name, out := cmp.Or(in.Name, c.name), new(rest.PolicyResponse)
	if err := c.checkName(name); err != nil {
		return nil, err
	}
	parse := sync.OnceValues(func() (rules acl.Rules, err error) {
		rules, out.Warnings, err = acl.ParseRules(name, in.Rules)
		return rules, err
	})
	_, err := administer(c, func(r tenancy.Request) (*state.PutACL, error) {
		return r.PutPolicy(name, in.Description, in.Rules, tenancy.JobSpec(deref(in.JobACL)), parse)
	})
	return out, err
}

func deletePolicy(c *call) (nothing, error) {
	return change(c, func(r tenancy.Request) (*state.DeleteACL, error) { return r.DeletePolicy(c.name) })
}

// listRoles takes ?prefix for the start of an ID, as Nomad does, or of a name.
func listRoles(c *call, _ state.Table) (listing[acl.Role], error) {
	prefix, r := c.params.Get("prefix"), c.request()
	asked := where(c.state.Roles(), func(role *acl.Role) bool {
		return r.SeesRole(role) && (strings.HasPrefix(role.ID.String(), prefix) || strings.HasPrefix(r.Name(&role.Object), prefix))
	})
	l := listOwned(c, asked, (*acl.Role).Head, "")
	l.item, l.whole = shown(c.view.Role), shown(c.view.Role)
	return l, nil
}

func theRole(c *call) (*acl.Role, mark, error) {
	id, err := c.id("ACL role")
	if err != nil {
		return nil, mark{}, err
	}
	role, err := c.request().Role(id)
	return role, c.rightsMark(state.Roles), err
}

func theRoleNamed(c *call) (*acl.Role, mark, error) {
	role, err := c.request().RoleNamed(c.name)
	return role, c.rightsMark(state.Roles), err
}

func showRole(c *call, role *acl.Role) (*api.ACLRole, error) { return c.view.Role(role), nil }

func putRole(c *call, in *api.ACLRole) (*api.ACLRole, error) {
	id, err := c.updatedID("ACL role", "ID", in.ID)
	if err != nil {
		return nil, err
	}
	spec := tenancy.RoleSpec{ID: id, Name: in.Name, Description: in.Description}
	for _, link := range in.Policies {
		spec.Policies = append(spec.Policies, deref(link).Name)
	}
	command, err := administer(c, func(r tenancy.Request) (*state.PutACL, error) { return r.PutRole(spec) })
	if err != nil {
		return nil, err
	}
	return c.view.Role(cmp.Or(c.state.Role(command.Role.ID), command.Role)), nil
}

// updatedID returns the ID in the path, which the body may repeat, or zero for a route that creates.
func (c *call) updatedID(kind, field, inBody string) (model.ID, error) {
	switch {
	case c.name == "" && inBody != "":
		return model.ID{}, refusal.Invalid.Errorf("%s cannot be chosen for a new %s: leave it out, or put it in the path to update one", field, kind)
	case c.name == "":
		return model.ID{}, nil
	case inBody != "" && inBody != c.name:
		return model.ID{}, refusal.Invalid.Errorf("%s %.64q does not match the one in the path", field, inBody)
	}
	id, err := c.id(kind)
	if err == nil && id.IsZero() {
		err = notFound(kind)
	}
	return id, err
}

func deleteRole(c *call) (nothing, error) {
	id, err := c.id("ACL role")
	if err != nil {
		return nothing{}, err
	}
	return change(c, func(r tenancy.Request) (*state.DeleteACL, error) { return r.DeleteRole(id) })
}
