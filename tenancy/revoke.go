package tenancy

import (
	"cmp"
	"slices"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

// DeleteToken revokes a token and, with descendants, all that was issued on its
// authority. Anyone may revoke their own.
func (r Request) DeleteToken(accessor model.ID, descendants bool) (*state.DeleteACL, error) {
	was, err := r.Token(accessor)
	if err != nil {
		return nil, err
	}
	if err := r.checkRevoke(was); err != nil {
		return nil, err
	}
	detail := ""
	if descendants {
		detail = "with its descendants"
		if r.checkLine(accessor) != nil { // the cause may name what the caller cannot see
			return nil, refusal.Denied.Errorf("Permission denied: the token's descendants include a token, auth method or binding rule that you may not delete: " +
				"delete the token alone, or ask an admin above you")
		}
	}
	act := r.Act("token.delete", tokenLabel(was), detail, r.State.Namespace(was.Scope))
	return &state.DeleteACL{Act: act, Token: accessor, Descendants: descendants}, nil
}

func (r Request) checkRevoke(t *acl.Token) error {
	if r.isOwn(t) {
		return nil
	}
	if _, err := r.manageable(t.Accessor); err != nil {
		return err
	}
	return checkGrant(r.Caller, acl.Grant{Scope: r.State.Namespace(t.Scope), Before: acl.Linked(r.State, t.Policies, t.Roles)})
}

// checkLine checks what goes with a token, since others may have given it more than
// the token held, and a binding rule may be all that denies later logins something.
func (r Request) checkLine(accessor model.ID) (err error) {
	inLine := func(i acl.Issuance) bool { return slices.Contains(i.Lineage, accessor) }
	for t := range r.State.Tokens(model.ID{}) {
		if inLine(t.Issuance) && !t.Expired(r.Now) {
			err = cmp.Or(err, r.checkRevoke(t))
		}
	}
	for rule := range r.State.BindingRules(model.ID{}) {
		if inLine(rule.Issuance) || inLine(r.State.AuthMethod(rule.Method).Issuance) {
			err = cmp.Or(err, r.checkGoing(rule))
		}
	}
	return err
}
