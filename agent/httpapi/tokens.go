package httpapi

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/httpapi/view"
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
	case c.caller.Workload != nil:
		return c.view.Workload(c.caller.Workload, c.caller.Policies()), nil
	case c.caller.Token == nil:
		return nil, acl.Denied(acl.Known)
	}
	c.setQueryMeta(c.caller.Token.ModifyIndex)
	return c.view.Token(c.caller.Token), nil
}

func theToken(c *call) (*acl.Token, mark, error) {
	accessor, err := c.id("ACL token")
	if err != nil {
		return nil, mark{}, err
	}
	token, err := c.request().Token(accessor)
	return token, c.rightsMark(state.Tokens), err
}

func showToken(c *call, t *acl.Token) (*rest.ACLToken, error) { return c.view.Token(t), nil }

func listTokens(c *call, _ state.Table) (listing[acl.Token], error) {
	asked := cmp.Or(c.params.Get("scope"), allNamespaces)
	in, onlyGlobal, r := scope{state: c.state, below: true}, c.params.flag("global"), c.request()
	if asked != allNamespaces {
		in.root = c.state.Locate(asked)
	}
	l := listByID(c, c.state.Tokens, func(t *acl.Token) model.ID { return t.Accessor })
	l.rows = where(l.rows, func(t *acl.Token) bool { return (t.Global || !onlyGlobal) && in.covers(t.Scope) && r.SeesToken(t) })
	l.item = func(t *acl.Token) (any, error) { return c.view.Token(t).Flat(), nil }
	l.whole = func(t *acl.Token) (any, error) { return view.Filterable(c.view.Token(t)), nil }
	return l, nil
}

func tokenSpec(in *rest.FlatToken) (tenancy.TokenSpec, error) {
	spec := tenancy.TokenSpec{Name: in.Name, Management: in.Type == "management", Policies: in.Policies, Global: in.Global, Scope: in.Scope}
	if !spec.Management && in.Type != "client" {
		return spec, refusal.Invalid.Errorf("token type must be client or management, not %.32q", in.Type)
	}
	for _, link := range in.Roles {
		if role := deref(link); role.ID == "" {
			spec.RoleNames = append(spec.RoleNames, role.Name)
		} else if id, err := model.ParseID(role.ID); err == nil {
			spec.RoleIDs = append(spec.RoleIDs, id)
		} else {
			return spec, refusal.Invalid.Errorf("cannot find role %.64q: that is not a whole ID", role.ID)
		}
	}
	return spec, nil
}

// askedTTL returns how long a new token is to live, or 0 if the request does not say.
func (c *call) askedTTL(in *rest.FlatToken, now model.Time) (time.Duration, error) {
	ttl, bounds := time.Duration(in.ExpirationTTL), c.config.TokenTTL
	switch {
	case in.ExpirationTime == nil && ttl == 0:
		return 0, nil
	case in.ExpirationTime != nil && ttl != 0:
		return 0, refusal.Invalid.Errorf("give a token ExpirationTTL or ExpirationTime, not both")
	case in.ExpirationTime != nil:
		ttl = in.ExpirationTime.Sub(now.Std())
	}
	switch {
	case ttl <= 0:
		return 0, refusal.Invalid.Errorf("a token's expiration time must be in the future")
	case ttl < bounds.Min:
		return 0, refusal.Invalid.Errorf("expiration time cannot be less than %v in the future: see acl.token_min_expiration_ttl", bounds.Min)
	case bounds.Max > 0 && ttl > bounds.Max:
		return 0, refusal.Invalid.Errorf("expiration time cannot be more than %v in the future: see acl.token_max_expiration_ttl", bounds.Max)
	}
	return ttl, nil
}

func createToken(c *call, in *rest.FlatToken) (*rest.ACLToken, error) {
	if in.AccessorID != "" || in.SecretID != "" {
		return nil, refusal.Invalid.Errorf("AccessorID and SecretID cannot be chosen for a new token: leave them out")
	}
	spec, err := tokenSpec(in)
	if err != nil {
		return nil, err
	}
	var secret string
	command, err := administer(c, func(r tenancy.Request) (command *state.PutACL, err error) {
		if spec.TTL, err = c.askedTTL(in, r.Now); err == nil {
			command, secret, err = r.CreateToken(spec)
		}
		return command, err
	})
	if err != nil {
		return nil, err
	}
	return c.issued(command.Token, secret), nil
}

func updateToken(c *call, in *rest.FlatToken) (*rest.ACLToken, error) {
	accessor, err := c.updatedID("ACL token", "AccessorID", in.AccessorID)
	spec, invalid := tokenSpec(in)
	if err := cmp.Or(err, invalid); err != nil {
		return nil, err
	}
	command, err := administer(c, func(r tenancy.Request) (*state.PutACL, error) {
		command, err := r.UpdateToken(accessor, spec)
		if err != nil {
			return nil, err
		}
		return command, checkUnchanged(r.State.TokenByAccessor(accessor), in)
	})
	if err != nil {
		return nil, err
	}
	return c.issued(command.Token, ""), nil
}

// checkUnchanged lets an update repeat what cannot change, as one that was read and edited does.
func checkUnchanged(was *acl.Token, in *rest.FlatToken) error {
	switch {
	case in.SecretID != "" && acl.HashSecret(in.SecretID) != was.SecretHash:
		return refusal.Invalid.Errorf("a token's SecretID cannot change: issue another")
	case in.ExpirationTTL != 0 || in.ExpirationTime != nil && !in.ExpirationTime.Equal(was.Expires.Std()):
		return refusal.Invalid.Errorf("a token's expiration time cannot change: issue another")
	case in.Global != was.Global:
		return refusal.Invalid.Errorf("cannot toggle global mode of a token: issue another")
	}
	return nil
}

func deleteToken(c *call) (nothing, error) {
	accessor, err := c.id("ACL token")
	if err != nil {
		return nothing{}, err
	}
	descendants := c.params.flag("descendants")
	return change(c, func(r tenancy.Request) (*state.DeleteACL, error) { return r.DeleteToken(accessor, descendants) })
}

func createOneTimeToken(c *call) (*api.OneTimeTokenUpsertResponse, error) {
	var secret string
	command, err := administer(c, func(r tenancy.Request) (command *state.PutACL, err error) {
		command, secret, err = r.CreateOneTimeToken(c.secret())
		return command, err
	})
	if err != nil {
		return nil, err
	}
	made := command.OneTimeToken
	return &api.OneTimeTokenUpsertResponse{OneTimeToken: &api.OneTimeToken{
		OneTimeSecretID: secret, AccessorID: made.Accessor.String(), ExpiresAt: made.Expires.Std(),
	}}, nil
}

// exchanged is api.OneTimeTokenExchangeResponse with our fields.
type exchanged struct{ Token *rest.ACLToken }

func exchangeOneTimeToken(c *call, in *api.OneTimeTokenExchangeRequest) (*exchanged, error) {
	var token *acl.Token
	var secret string
	_, err := administer(c, func(r tenancy.Request) (command *state.DeleteACL, err error) {
		command, secret, err = r.ExchangeOneTimeToken(in.OneTimeSecretID)
		token = r.State.Token(secret)
		return command, err
	})
	if err != nil {
		return nil, err
	}
	return &exchanged{c.issued(token, secret)}, nil
}
