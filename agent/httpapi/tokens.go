package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

func bootstrapACL(c *call, in *api.BootstrapRequest) (*api.ACLToken, error) {
	if !c.config.ACL {
		return nil, refusal.Invalid.Errorf("ACL support disabled")
	}
	secret := in.BootstrapSecret
	if secret == "" {
		secret = model.NewID().String()
	} else if id, err := model.ParseID(secret); err != nil || len(secret) != len(id.String()) {
		return nil, refusal.Invalid.Errorf("invalid acl token: BootstrapSecret must be a random UUID")
	}
	command := &state.BootstrapACL{
		Token: acl.Token{Accessor: model.NewID(), SecretHash: acl.HashSecret(secret), Name: "Bootstrap Token", Management: true},
		Reset: c.config.Server.BootstrapReset(),
	}
	// Anyone may ask, so a refusal must not cost a log entry.
	if err := command.Check(c.state); err != nil {
		return nil, err
	}
	if _, err := c.apply(0, command); err != nil {
		return nil, err
	}
	return showToken(c.state.Token(secret), secret), nil
}

func showOwnToken(c *call) (*api.ACLToken, error) {
	switch {
	case !c.config.ACL:
		return &api.ACLToken{AccessorID: "acls-disabled", Name: "ACLs disabled token", Type: "client"}, nil
	case c.caller.Token == nil:
		return nil, errDenied
	}
	c.setQueryMeta(c.caller.Token.CreateIndex)
	return showToken(c.caller.Token, c.secret()), nil
}

// showToken takes the secret from the caller, since only its hash is stored.
func showToken(t *acl.Token, secret string) *api.ACLToken {
	out := &api.ACLToken{
		AccessorID: t.Accessor.String(), SecretID: secret, Name: t.Name, Type: "client", Global: true,
		CreateTime: t.CreateTime.Std(), CreateIndex: t.CreateIndex, ModifyIndex: t.CreateIndex,
	}
	if t.Management {
		out.Type = "management"
	}
	return out
}
