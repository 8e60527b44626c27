package httpapi

import (
	"cmp"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/login"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/httperr"
	"drover/tenancy"
)

const maxMethodBody = 64 << 10

// The api package's decoders drop unknown keys, and a misspelt BoundAudiences
// would let anyone in. These have its fields, and none of its methods.
type (
	methodFields api.ACLAuthMethod
	configFields api.ACLAuthMethodConfig
)

type methodRequest struct {
	methodFields
	MaxTokenTTL spelledDuration
	Config      *configRequest
}

type configRequest struct {
	configFields
	ExpirationLeeway, NotBeforeLeeway, ClockSkewLeeway spelledDuration
}

// spelledDuration is text such as "5m", or a number of nanoseconds.
type spelledDuration struct{ value time.Duration }

func (d *spelledDuration) UnmarshalJSON(raw []byte) (err error) {
	text, notText := strconv.Unquote(string(raw))
	if notText != nil && string(raw) != "null" {
		text = string(raw) + "ns"
	}
	if d.value, err = time.ParseDuration(cmp.Or(text, "0")); err != nil {
		return errors.New(`expected a duration such as "15m"`)
	}
	return nil
}

func (in *configRequest) config() (acl.MethodConfig, error) {
	switch {
	case in.OIDCClientAssertion != nil:
		return acl.MethodConfig{}, refusal.Invalid.Errorf("OIDCClientAssertion is not supported: use OIDCClientSecret, or OIDCEnablePKCE alone")
	case in.VerboseLogging:
		return acl.MethodConfig{}, refusal.Invalid.Errorf("VerboseLogging is not supported: a caller who manages the method is told why a login failed")
	}
	return acl.MethodConfig{
		PublicKeys: in.JWTValidationPubKeys, JWKSURL: in.JWKSURL, JWKSCACert: in.JWKSCACert,
		DiscoveryURL: in.OIDCDiscoveryURL, DiscoveryCAs: in.DiscoveryCaPem,
		ClientID: in.OIDCClientID, EnablePKCE: in.OIDCEnablePKCE, DisableUserInfo: in.OIDCDisableUserInfo,
		Scopes: in.OIDCScopes, RedirectURIs: in.AllowedRedirectURIs,
		BoundAudiences: in.BoundAudiences, BoundIssuers: in.BoundIssuer, SigningAlgs: in.SigningAlgs,
		ExpirationLeeway: in.ExpirationLeeway.value, NotBeforeLeeway: in.NotBeforeLeeway.value, ClockSkewLeeway: in.ClockSkewLeeway.value,
		ClaimMappings: in.ClaimMappings, ListClaimMappings: in.ListClaimMappings,
	}, nil
}

// editMethod lays a request over a method. As in Nomad, what is empty is kept, but for Default.
func (c *call) editMethod(m *acl.AuthMethod, in *methodRequest) (err error) {
	was := *m
	m.Type, m.Default, m.MaxTokenTTL = cmp.Or(in.Type, m.Type), in.Default, cmp.Or(in.MaxTokenTTL.value, m.MaxTokenTTL)
	m.TokenNameFormat = cmp.Or(in.TokenNameFormat, m.TokenNameFormat, login.DefaultTokenName)
	switch in.TokenLocality {
	case "":
	case api.ACLAuthMethodTokenLocalityLocal, api.ACLAuthMethodTokenLocalityGlobal:
		m.Global = in.TokenLocality == api.ACLAuthMethodTokenLocalityGlobal
	default:
		return refusal.Invalid.Errorf("TokenLocality must be local or global, not %.20q", in.TokenLocality)
	}
	switch bounds := c.config.TokenTTL; {
	case m.MaxTokenTTL > 0 && m.MaxTokenTTL < bounds.Min:
		return refusal.Invalid.Errorf("MaxTokenTTL is below the servers' acl.token_min_expiration_ttl of %v", bounds.Min)
	case bounds.Max > 0 && m.MaxTokenTTL > bounds.Max:
		return refusal.Invalid.Errorf("MaxTokenTTL is above the servers' acl.token_max_expiration_ttl of %v", bounds.Max)
	}
	if in.Config != nil {
		if m.Config, err = in.Config.config(); err != nil {
			return err
		}
		if err := c.logins.SealSecret(m, &was, in.Config.OIDCClientSecret); err != nil {
			return err
		}
	}
	return c.logins.Check(m)
}

func putAuthMethod(c *call, in *methodRequest) (*api.ACLAuthMethod, error) {
	name := cmp.Or(c.name, in.Name)
	switch {
	case len(c.body) > maxMethodBody:
		return nil, httperr.Errorf(http.StatusRequestEntityTooLarge, "an auth method is at most %d KiB", maxMethodBody>>10)
	case name == "" || cmp.Or(in.Name, name) != name:
		return nil, refusal.Invalid.Errorf("an auth method needs a Name, which must be that in the path")
	}
	command, err := administer(c, func(r tenancy.Request) (*state.PutACL, error) {
		return r.PutAuthMethod(name, func(m *acl.AuthMethod) error { return c.editMethod(m, in) })
	})
	if err != nil {
		return nil, err
	}
	return c.view.AuthMethod(cmp.Or(c.state.AuthMethod(command.Method.ID), command.Method)), nil
}

func deleteAuthMethod(c *call) (nothing, error) {
	return change(c, func(r tenancy.Request) (*state.DeleteACL, error) { return r.DeleteAuthMethod(c.name) })
}

func theAuthMethod(c *call) (*acl.AuthMethod, mark, error) {
	at := c.tableMark(state.AuthMethods)
	method, err := c.request().AuthMethod(c.name)
	if err == nil {
		at.index = method.ModifyIndex
	}
	return method, at, err
}

func showAuthMethod(c *call, m *acl.AuthMethod) (*api.ACLAuthMethod, error) {
	return c.view.AuthMethod(m), nil
}

// listAuthMethods shows the cluster's to anyone, so a filter too sees no more than the stub.
func listAuthMethods(c *call, _ state.Table) (listing[api.ACLAuthMethodListStub], error) {
	type stub = api.ACLAuthMethodListStub
	var stubs []*stub
	for m := range c.state.AuthMethods() {
		if m.Owner == 0 || c.request().SeesAuth(m.Owner) {
			stubs = append(stubs, c.view.AuthMethodStub(m))
		}
	}
	slices.SortFunc(stubs, func(a, b *stub) int { return strings.Compare(a.Name, b.Name) })
	l := listByName(c, func(from string) iter.Seq[*stub] {
		return where(slices.Values(stubs), func(s *stub) bool { return s.Name >= from })
	}, func(s *stub) string { return s.Name })
	l.item = shown(func(s *stub) *stub { return s })
	return l, nil
}
