package tenancy

import (
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

// PutPolicy creates or replaces a policy, which is attached to the tasks that job names,
// if it names any. parse is called, once the caller has a right to the name, to turn text into rules.
func (r Request) PutPolicy(name, description, text string, job JobSpec, parse func() (acl.Rules, error)) (*state.PutACL, error) {
	at, err := r.homeOf("policy", name, description, acl.ManagePolicies)
	if err != nil {
		return nil, err
	}
	now := &acl.Policy{Object: acl.Object{ID: model.NewID(), Owner: idOf(at.owner), Name: at.name, Description: description}, Text: text}
	if now.Rules, err = parse(); err != nil {
		return nil, err
	}
	if err := r.bindRules(at, &now.Rules); err != nil {
		return nil, err
	}

	grant := acl.Grant{Scope: at.owner, After: []*acl.Policy{now}}
	was := r.State.PolicyNamed(now.Owner, now.Name)
	if was != nil {
		now.ID, grant.Before, grant.Shared = was.ID, []*acl.Policy{was}, true
	} else if at.owner == nil && !r.Caller.IsManagement() {
		// Tokens and logins may be waiting for a policy of this name.
		grant.Shared = r.lookedUp(acl.BindPolicy, 0)
		for range r.State.Awaiting(at.name) {
			grant.Shared = true
		}
	}
	if err := checkGrant(r.Caller, grant); err != nil {
		return nil, err
	}
	if now.Tasks, err = r.tasksOf(job, now); err != nil {
		return nil, err
	}
	if err := r.checkAsAttached(was, now); err != nil {
		return nil, err
	}
	return &state.PutACL{Act: r.Act("policy.write", at.whole(), job.String(), at.owner), Policy: now}, nil
}

// bindRules ties each exact rule to the namespace that it names now.
func (r Request) bindRules(at home, rules *acl.Rules) error {
	if at.owner != nil && (len(rules.Pools)+len(rules.HostVolumes) > 0 || !rules.Cluster.Or(rules.ClusterDeny).Empty()) {
		return refusal.Invalid.Errorf("policy %q belongs to a namespace, so it can have only namespace blocks", at.whole())
	}
	rules.Namespaces = slices.Clone(rules.Namespaces)
	for i := range rules.Namespaces {
		rule := &rules.Namespaces[i]
		isGlob, ns := strings.Contains(rule.Pattern, "*"), r.State.Locate(rule.Pattern)
		switch {
		case at.owner != nil && (isGlob || !ns.Within(at.owner.ID)):
			return refusal.Invalid.Errorf("policy %q can name only %q and exact namespaces below it, not %q; a rule covers all below its namespace", at.whole(), at.owner.Name, rule.Pattern)
		case isGlob:
		case ns.ID != 0:
			rule.Namespace, rule.Pattern = ns.ID, ns.Name
		case at.owner != nil || !r.Caller.IsManagement():
			if !r.Caller.Sees(ns) {
				return acl.DeniedIn(rule.Pattern, acl.ManagePolicies)
			}
			return refusal.Invalid.Errorf("policy %q names namespace %q, which does not exist: create it first", at.whole(), rule.Pattern)
		default:
			rule.Pattern = ns.Name
		}
	}
	return nil
}

// DeletePolicy deletes a policy. Whatever linked to it keeps a dead link.
func (r Request) DeletePolicy(name string) (*state.DeleteACL, error) {
	at, err := r.homeOf("policy", name, "", acl.ManagePolicies)
	if err != nil {
		return nil, err
	}
	was := r.State.PolicyNamed(idOf(at.owner), at.name)
	if was == nil {
		return nil, notFound("policy")
	}
	if err := checkGrant(r.Caller, acl.Grant{Scope: at.owner, Before: []*acl.Policy{was}, Shared: true}); err != nil {
		return nil, err
	}
	return &state.DeleteACL{Act: r.Act("policy.delete", at.whole(), "", at.owner), Policy: was.ID}, nil
}

// RoleSpec is a role as a user writes it.
type RoleSpec struct {
	ID          model.ID // zero for a new one
	Name        string
	Description string
	Policies    []string
}

// PutRole creates or changes a role.
func (r Request) PutRole(spec RoleSpec) (*state.PutACL, error) {
	at, err := r.homeOf("role", spec.Name, spec.Description, acl.ManageRoles)
	if err != nil {
		return nil, err
	}
	now := &acl.Role{Object: acl.Object{ID: model.NewID(), Owner: idOf(at.owner), Name: at.name, Description: spec.Description}}
	grant := acl.Grant{Scope: at.owner, Shared: r.lookedUp(acl.BindRole, now.Owner)}
	if !spec.ID.IsZero() {
		was, err := r.Role(spec.ID)
		if err != nil {
			return nil, err
		} else if was.Owner != now.Owner {
			return nil, refusal.Invalid.Errorf("a role can be renamed, but not handed to another owner")
		}
		now.ID, grant.Before = was.ID, r.policiesOf(was)
		if grant.Shared && was.Name != now.Name {
			// To logins that find it by name, it is deleted and another is made.
			if err := checkGrant(r.Caller, grant); err != nil {
				return nil, err
			}
			grant.Before = nil
		}
		grant.Shared = true
	}
	if other := r.State.RoleNamed(now.Owner, now.Name); other != nil && other.ID != now.ID {
		return nil, refusal.Conflict.Errorf("role with name %s already exists", at.whole())
	}
	if len(spec.Policies) == 0 || len(spec.Policies) > maxLinks {
		return nil, refusal.Invalid.Errorf("a role needs at least one policy, and takes at most %d", maxLinks)
	}
	for _, name := range spec.Policies {
		policy, err := r.linkPolicy(name, now.Owner)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(now.Policies, policy.ID) {
			now.Policies, grant.After = append(now.Policies, policy.ID), append(grant.After, policy)
		}
	}
	if err := checkGrant(r.Caller, grant); err != nil {
		return nil, err
	}
	return &state.PutACL{Act: r.Act("role.write", at.whole(), "policies: "+strings.Join(spec.Policies, ", "), at.owner), Role: now}, nil
}

func (r Request) policiesOf(role *acl.Role) []*acl.Policy {
	return acl.Linked(r.State, nil, []model.ID{role.ID})
}

// linkPolicy finds a policy for an object of owner's to link to.
func (r Request) linkPolicy(name string, owner model.NamespaceID) (*acl.Policy, error) {
	policy, err := r.Policy(name)
	if err != nil {
		return nil, badLink("policy", name, err)
	}
	return policy, r.checkOwned("policy", &policy.Object, owner)
}

// badLink makes "not found" a fault of the request, since it is not what was asked for that is missing.
func badLink(kind, name string, err error) error {
	if refusal.KindOf(err) == refusal.NotFound {
		return refusal.Invalid.Errorf("cannot find %s %.255s", kind, name)
	}
	return err
}

func (r Request) checkOwned(kind string, o *acl.Object, owner model.NamespaceID) error {
	if !acl.OwnedWithin(r.State, o.Owner, owner) {
		return refusal.Invalid.Errorf("%s %q is not owned in namespace %q, so nothing owned there can link to it", kind, r.Name(o), r.State.Namespace(owner).Name)
	}
	return nil
}

// DeleteRole deletes a role.
func (r Request) DeleteRole(id model.ID) (*state.DeleteACL, error) {
	was, err := r.Role(id)
	if err != nil {
		return nil, err
	}
	at, err := r.homeOf("role", r.Name(&was.Object), "", acl.ManageRoles)
	if err != nil {
		return nil, err
	}
	if err := checkGrant(r.Caller, acl.Grant{Scope: at.owner, Before: r.policiesOf(was), Shared: true}); err != nil {
		return nil, err
	}
	return &state.DeleteACL{Act: r.Act("role.delete", at.whole(), "", at.owner), Role: id}, nil
}
