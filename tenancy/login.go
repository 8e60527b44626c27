package tenancy

import (
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// Binding is a rule whose selector matched a login's claims, and its Name with them filled in.
type Binding struct {
	Rule *acl.BindingRule
	Name string
}

// Login issues the token of someone whom an auth method has vouched for.
func (r Request) Login(method *acl.AuthMethod, name string, bindings []Binding) (command *state.PutACL, secret string, err error) {
	token, secret := newToken()
	token.Name, token.Global, token.Scope, token.Method = strings.ToValidUTF8(name[:min(len(name), maxDescription)], ""), method.Global, method.Owner, method.ID
	authorities := []acl.Issuance{method.Issuance}
	for _, b := range bindings {
		if r.bind(token, b) {
			authorities = append(authorities, b.Rule.Issuance)
		} else { // or else deleting what the rule names would lengthen the login's authority
			authorities = append(authorities, acl.Issuance{ManageUntil: b.Rule.ManageUntil})
		}
	}
	if token.Management {
		token.Policies, token.Roles = nil, nil
	} else if len(token.Policies)+len(token.Roles) == 0 {
		return nil, "", refusal.Denied.Errorf("Permission denied: no role or policy bindings matched")
	}
	scope := r.State.Namespace(method.Owner)
	token.Issuance, token.Expires = r.joined(authorities...), r.Now.Add(method.MaxTokenTTL)
	if longest, _ := r.State.Chain(scope).MaxTokenTTL(); longest > 0 {
		token.Expires = min(token.Expires, r.Now.Add(longest))
	}
	r.endWithIssuer(token)
	act := r.Act("token.login", tokenLabel(token), r.describe(token), scope)
	act.Record.Actor, act.Record.ActorName = model.ID{}, "auth method "+r.Name(&method.Object)
	return &state.PutACL{Act: act, Token: token}, secret, nil
}

// bind gives a token what a binding names, if that exists and is owned where the rule is.
// Like a glob, a template matches no alias: freeing one would then lift the denies found through it.
func (r Request) bind(t *acl.Token, b Binding) bool {
	if owner := r.State.Namespace(b.Rule.Owner); owner != nil && namespace.Covers(b.Rule.OwnerName, b.Name) {
		b.Name = owner.Name + b.Name[len(b.Rule.OwnerName):]
	}
	give := func(o *acl.Object, links *[]model.ID) bool {
		owned := acl.OwnedWithin(r.State, o.Owner, b.Rule.Owner) && (o.ID == b.Rule.Target || r.Name(o) == b.Name)
		if owned {
			*links = appendNew(*links, o.ID)
		}
		return owned
	}
	switch target := b.Rule.Target; b.Rule.Type {
	case acl.BindManagement:
		t.Management = true
		return true
	case acl.BindPolicy:
		policy := r.State.Policy(target)
		if target.IsZero() {
			policy = named(r.State, b.Name, r.State.PolicyNamed)
		}
		return policy != nil && give(&policy.Object, &t.Policies)
	default:
		role := r.State.Role(target)
		if target.IsZero() {
			role = named(r.State, b.Name, r.State.RoleNamed)
		}
		return role != nil && give(&role.Object, &t.Roles)
	}
}
