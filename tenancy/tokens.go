package tenancy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// TokenSpec is a token as a user writes it.
type TokenSpec struct {
	Name       string
	Management bool
	Policies   []string
	RoleIDs    []model.ID
	RoleNames  []string

	// These cannot change.
	Global bool
	Scope  string        // empty: the default
	TTL    time.Duration // 0: as long as is allowed
}

func tokenLabel(t *acl.Token) string { return fmt.Sprintf("%s (%s)", t.Name, t.Accessor) }

func newToken() (token *acl.Token, secret string) {
	secret = model.NewID().String()
	return &acl.Token{Accessor: model.NewID(), SecretHash: acl.HashSecret(secret)}, secret
}

// CreateToken issues a token, and returns its secret, which is not kept.
func (r Request) CreateToken(spec TokenSpec) (command *state.PutACL, secret string, err error) {
	scope, err := r.chooseScope(spec.Scope)
	if err != nil {
		return nil, "", err
	}
	token, secret := newToken()
	token.Global, token.Scope = spec.Global, idOf(scope)
	if token.Issuance, err = r.issuance(acl.Issuance{}); err != nil {
		return nil, "", err
	}
	longest, setBy := r.State.Chain(scope).MaxTokenTTL()
	switch ttl := cmp.Or(spec.TTL, longest); {
	case ttl < 0:
		return nil, "", refusal.Invalid.Errorf("a token's TTL cannot be negative")
	case longest > 0 && ttl > longest:
		return nil, "", refusal.Invalid.Errorf("a TTL of %v passes the max_token_ttl of %v, which namespace %q sets", ttl, longest, setBy)
	case ttl > 0:
		token.Expires = r.Now.Add(ttl)
	}
	command, err = r.putToken("token.create", nil, token, spec)
	return command, secret, err
}

// chooseScope authorises the scope of a new token. The default is the caller's own
// or, where they may not manage tokens in all of that, the one subtree where they may.
func (r Request) chooseScope(name string) (*namespace.Namespace, error) {
	if name != "" {
		scope, err := r.need(name, acl.ManageTokens)
		if err == nil && scope.ID == 0 {
			err = refusal.Invalid.Errorf("the scope %.255q is not a namespace", name)
		}
		return scope, err
	}
	if own := r.State.Namespace(r.Caller.Scope()); r.manages(own, acl.ManageTokens) {
		return own, nil
	}
	var roots []*namespace.Namespace
	for ns := range r.State.Namespaces("") {
		if r.manages(ns, acl.ManageTokens) && !r.Caller.CanIn(ns.Parent(), acl.ManageTokens) {
			if roots = append(roots, ns); len(roots) > 1 {
				return nil, refusal.Invalid.Errorf("you may manage tokens in %q and %q: choose a scope with `drover acl token create -scope`", roots[0].Name, ns.Name)
			}
		}
	}
	if len(roots) == 0 {
		return nil, acl.Denied(acl.ManageTokens)
	}
	return roots[0], nil
}

// issuance adds the caller's authority to what an object had.
func (r Request) issuance(was acl.Issuance) (acl.Issuance, error) {
	issuer := r.Caller.Token
	if issuer == nil {
		return was, nil
	}
	own := acl.Issuance{Lineage: append([]model.ID{issuer.Accessor}, issuer.Lineage...), ManageUntil: r.authorityEnds()}
	now := r.joined(own, acl.Issuance{Lineage: was.Lineage})
	if now.Issuer = issuer.Accessor; len(now.Lineage) > maxLineage {
		return now, refusal.Invalid.Errorf("a line of tokens that issued each other is at most %d long: use one nearer its start", maxLineage)
	}
	return now, nil
}

// authorityEnds returns when a delegate ceases to manage anything, or 0.
func (r Request) authorityEnds() model.Time {
	if t := r.Caller.Token; t != nil && !t.Management {
		return earliest(t.Expires, t.ManageUntil)
	}
	return 0
}

// joined returns the authority of something that rests on all the others. It forgets tokens that are gone.
func (r Request) joined(all ...acl.Issuance) (joint acl.Issuance) {
	for _, i := range all {
		joint.ManageUntil = earliest(joint.ManageUntil, i.ManageUntil)
		for _, id := range i.Lineage {
			if r.State.TokenByAccessor(id) != nil && !slices.Contains(joint.Lineage, id) {
				joint.Lineage = append(joint.Lineage, id)
			}
		}
	}
	return joint
}

// earliest takes 0 for never.
func earliest(a, b model.Time) model.Time {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// UpdateToken changes a token's name, type, policies and roles.
func (r Request) UpdateToken(accessor model.ID, spec TokenSpec) (*state.PutACL, error) {
	was, err := r.manageable(accessor)
	if err != nil {
		return nil, err
	}
	if spec.Scope != "" && idOf(r.State.NamespaceNamed(spec.Scope)) != was.Scope {
		return nil, refusal.Invalid.Errorf("a token's scope cannot change: issue another")
	}
	return r.putToken("token.update", was, new(*was), spec)
}

func (r Request) manageable(accessor model.ID) (*acl.Token, error) {
	t, err := r.Token(accessor)
	switch {
	case err != nil:
		return nil, err
	case !r.managesAny(t.Scope, acl.ManageTokens):
		return nil, acl.Denied(acl.ManageTokens)
	case t.Management && !r.Caller.IsManagement():
		return nil, acl.Denied(acl.Management)
	}
	return t, nil
}

func (r Request) putToken(action string, was, now *acl.Token, spec TokenSpec) (*state.PutACL, error) {
	links := len(spec.Policies) + len(spec.RoleIDs) + len(spec.RoleNames)
	switch {
	case spec.Management && !r.Caller.IsManagement():
		return nil, acl.Denied(acl.Management)
	case spec.Management && (links > 0 || now.Scope != 0):
		return nil, refusal.Invalid.Errorf("a management token cannot be associated with policies, roles or a scope")
	case !spec.Management && (links == 0 || links > maxLinks):
		return nil, refusal.Invalid.Errorf("client token missing policies or roles: it needs at least one, and takes at most %d", maxLinks)
	case len(spec.Name) > maxDescription:
		return nil, refusal.Invalid.Errorf("a token's name is at most %d bytes", maxDescription)
	}
	now.Name, now.Management = spec.Name, spec.Management
	if err := r.link(now, spec); err != nil {
		return nil, err
	}
	scope := r.State.Namespace(now.Scope)
	grant := acl.Grant{Scope: scope, After: acl.Linked(r.State, now.Policies, now.Roles)}
	if was != nil {
		grant.Before = acl.Linked(r.State, was.Policies, was.Roles)
	}
	if err := checkGrant(r.Caller, grant); err != nil {
		return nil, err
	}
	if was != nil && (!holdsAll(was.Policies, now.Policies) || !holdsAll(was.Roles, now.Roles)) {
		now.ManageUntil = earliest(was.ManageUntil, r.authorityEnds())
	}
	r.endWithIssuer(now)
	return &state.PutACL{Act: r.Act(action, tokenLabel(now), r.describe(now), scope), Token: now}, nil
}

func holdsAll(held, ids []model.ID) bool {
	return !slices.ContainsFunc(ids, func(id model.ID) bool { return !slices.Contains(held, id) })
}

// endWithIssuer makes a token that manages something expire with the authority that it rests on.
func (r Request) endWithIssuer(t *acl.Token) {
	if t.ManageUntil > r.Now && acl.Manages(acl.Linked(r.State, t.Policies, t.Roles)) {
		t.Expires = earliest(t.Expires, t.ManageUntil)
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (r Request) link(t *acl.Token, spec TokenSpec) error {
	t.Policies, t.Awaited, t.Roles = nil, nil, nil
	for _, name := range spec.Policies {
		switch policy, err := r.Policy(name); {
		case err == nil:
			t.Policies = appendNew(t.Policies, policy.ID)
		case r.Caller.IsManagement() && validName.MatchString(name): // as Nomad allows
			t.Awaited = appendNew(t.Awaited, name)
		default:
			return badLink("policy", name, err)
		}
	}
	for _, id := range spec.RoleIDs {
		if _, err := r.Role(id); err != nil {
			return badLink("role", id.String(), err)
		}
		t.Roles = appendNew(t.Roles, id)
	}
	for _, name := range spec.RoleNames {
		role, err := r.RoleNamed(name)
		if err != nil {
			return badLink("role", name, err)
		}
		t.Roles = appendNew(t.Roles, role.ID)
	}
	return nil
}

// describe says, for the audit trail, what a token holds.
func (r Request) describe(t *acl.Token) string {
	if t.Management {
		return "management"
	}
	var words []string
	for _, p := range acl.Linked(r.State, t.Policies, nil) {
		words = append(words, "policy "+r.Name(&p.Object))
	}
	for _, name := range t.Awaited {
		words = append(words, "policy "+name)
	}
	for _, id := range t.Roles {
		words = append(words, "role "+r.Name(&r.State.Role(id).Object))
	}
	return strings.Join(words, ", ")
}
