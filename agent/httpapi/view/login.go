package view

import (
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/login"
)

// AuthMethod renders an auth method, without its client secret.
func (v *View) AuthMethod(m *acl.AuthMethod) *api.ACLAuthMethod {
	c := &m.Config
	out := &api.ACLAuthMethod{
		Name: v.Name(&m.Object), Type: m.Type, Default: m.Default, MaxTokenTTL: m.MaxTokenTTL,
		TokenLocality: api.ACLAuthMethodTokenLocalityLocal, TokenNameFormat: m.TokenNameFormat,
		CreateTime: m.CreateTime.Std(), ModifyTime: m.ModifyTime.Std(), CreateIndex: m.CreateIndex, ModifyIndex: m.ModifyIndex,
		Config: &api.ACLAuthMethodConfig{
			JWTValidationPubKeys: c.PublicKeys, JWKSURL: c.JWKSURL, JWKSCACert: c.JWKSCACert,
			OIDCDiscoveryURL: c.DiscoveryURL, DiscoveryCaPem: c.DiscoveryCAs,
			OIDCClientID: c.ClientID, OIDCEnablePKCE: c.EnablePKCE, OIDCDisableUserInfo: c.DisableUserInfo,
			OIDCScopes: c.Scopes, AllowedRedirectURIs: c.RedirectURIs,
			BoundAudiences: c.BoundAudiences, BoundIssuer: c.BoundIssuers, SigningAlgs: c.SigningAlgs,
			ExpirationLeeway: c.ExpirationLeeway, NotBeforeLeeway: c.NotBeforeLeeway, ClockSkewLeeway: c.ClockSkewLeeway,
			ClaimMappings: c.ClaimMappings, ListClaimMappings: c.ListClaimMappings,
		},
	}
	if m.Global {
		out.TokenLocality = api.ACLAuthMethodTokenLocalityGlobal
	}
	if len(c.SealedSecret) > 0 {
		out.Config.OIDCClientSecret = login.Redacted
	}
	return out
}

// AuthMethodStub renders an auth method for a list.
func (v *View) AuthMethodStub(m *acl.AuthMethod) *api.ACLAuthMethodListStub {
	return &api.ACLAuthMethodListStub{Name: v.Name(&m.Object), Type: m.Type, Default: m.Default, CreateIndex: m.CreateIndex, ModifyIndex: m.ModifyIndex}
}

// BindingRule renders a binding rule. One that is tied to a role or policy shows
// that object's present name, unless it has left the rule's subtree.
func (v *View) BindingRule(r *acl.BindingRule) *api.ACLBindingRule {
	out := &api.ACLBindingRule{
		ID: r.ID.String(), Description: r.Description, Selector: r.Selector, BindType: string(r.Type), BindName: r.Name,
		CreateTime: r.CreateTime.Std(), ModifyTime: r.ModifyTime.Std(), CreateIndex: r.CreateIndex, ModifyIndex: r.ModifyIndex,
	}
	if method := v.state.AuthMethod(r.Method); method != nil {
		out.AuthMethod = v.Name(&method.Object)
	}
	var target *acl.Object
	if policy := v.state.Policy(r.Target); policy != nil {
		target = &policy.Object
	} else if role := v.state.Role(r.Target); role != nil {
		target = &role.Object
	}
	if target != nil && acl.OwnedWithin(v.state, target.Owner, r.Owner) {
		out.BindName = v.Name(target)
	}
	return out
}

// BindingRuleStub renders a binding rule for a list.
func (v *View) BindingRuleStub(r *acl.BindingRule) *api.ACLBindingRuleListStub {
	whole := v.BindingRule(r)
	return &api.ACLBindingRuleListStub{
		ID: whole.ID, Description: r.Description, AuthMethod: whole.AuthMethod, CreateIndex: r.CreateIndex, ModifyIndex: r.ModifyIndex,
	}
}
