package httpapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/tenancy"
)

func bootstrapACL(c *call, in *api.BootstrapRequest) (*rest.ACLToken, error) {
	secret := in.BootstrapSecret
	if secret == "" {
		secret = model.NewID().String()
	} else if id, err := model.ParseID(secret); err != nil || len(secret) != len(id.String()) {
		return nil, refusal.Invalid.Errorf("invalid acl token: BootstrapSecret must be a random UUID")
	}
	token := acl.Token{Accessor: model.NewID(), SecretHash: acl.HashSecret(secret), Name: "Bootstrap Token", Management: true, Global: true}
	_, err := administer(c, func(r tenancy.Request) (*state.BootstrapACL, error) {
		command := &state.BootstrapACL{
			Act: r.Act("acl.bootstrap", token.Accessor.String(), "", nil), Token: token, Reset: c.config.Server.BootstrapReset(),
		}
		return command, command.Check(r.State) // anyone may ask, so a refusal must not cost a log entry
	})
	if err != nil {
		return nil, err
	}
	return c.issued(&token, secret), nil
}

// issued shows a token that has just been committed, with its secret.
func (c *call) issued(t *acl.Token, secret string) *rest.ACLToken {
	out := c.view.Token(cmp.Or(c.state.TokenByAccessor(t.Accessor), t))
	out.SecretID = secret
	return out
}

func showOwnToken(c *call) (*rest.ACLToken, error) {
	switch {
	case !c.config.ACL:
		return &rest.ACLToken{ACLToken: api.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: "client"}}, nil
	case c.caller.Token == nil:
		return nil, acl.Denied(acl.Known)
	}
	c.setQueryMeta(c.caller.Token.ModifyIndex)
	return c.view.Token(c.caller.Token), nil
}
