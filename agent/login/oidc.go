package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"drover/acl"
)

const pendingTTL = 10 * time.Minute

// Flow is what a client sends in both steps of an OIDC login.
type Flow struct{ RedirectURI, ClientNonce string }

// Callback is what the provider sent to the redirect URI.
type Callback struct{ State, Code, Issuer string }

// pending is a login between its two steps. It travels sealed in the state
// parameter, so it costs the servers no memory and survives a change of leader.
type pending struct {
	Nonce, Verifier string
	Expires         int64
}

// binding is what a pending login opens with, so only the client that began it can finish it.
func (f Flow) binding(m *acl.AuthMethod) []byte {
	return fmt.Appendf(nil, "%s %d %q %q", m.ID, m.ModifyIndex, f.RedirectURI, f.ClientNonce)
}

var loopbackPort = regexp.MustCompile(`^(http://(?:localhost|127\.0\.0\.1|\[::1\])):[0-9]+/`)

// redirectsTo compares whole URIs, but for a loopback port, which a native client chooses (RFC 8252, 7.3).
func (f Flow) redirectsTo(uri string) bool {
	return loopbackPort.ReplaceAllString(f.RedirectURI, "$1/") == loopbackPort.ReplaceAllString(uri, "$1/")
}

// client returns the method's provider, and this cluster as a client of it, with no secret yet.
func (s *Service) client(ctx context.Context, m *acl.AuthMethod, flow Flow) (*provider, *oauth2.Config, error) {
	switch {
	case m.Type != OIDC:
		return nil, nil, errors.New("this method needs a login token")
	case flow.ClientNonce == "":
		return nil, nil, errors.New("ClientNonce is missing")
	case !slices.ContainsFunc(m.Config.RedirectURIs, flow.redirectsTo):
		return nil, nil, fmt.Errorf("%q is not in AllowedRedirectURIs", flow.RedirectURI)
	}
	p, err := s.providerOf(m)
	if err != nil {
		return nil, nil, err
	}
	if err := p.discover(ctx); err != nil {
		return nil, nil, err
	}
	scopes := slices.DeleteFunc(slices.Clone(m.Config.Scopes), func(s string) bool { return s == oidc.ScopeOpenID })
	return p, &oauth2.Config{
		ClientID: m.Config.ClientID, Endpoint: p.endpoint(), RedirectURL: flow.RedirectURI,
		Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}, nil
}

// endpoint says how to present the client, where that can be known. Otherwise oauth2
// tries one way and then the other, and a provider may spend the code on the first.
func (p *provider) endpoint() oauth2.Endpoint {
	var offers struct {
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	_ = p.discovered.Claims(&offers) // a malformed list is as good as none
	basic, post := slices.Contains(offers.Methods, "client_secret_basic"), slices.Contains(offers.Methods, "client_secret_post")
	endpoint := p.discovered.Endpoint()
	switch {
	case len(p.method.Config.SealedSecret) == 0, post && !basic:
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	case basic && !post:
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return endpoint
}

// AuthURL begins an OIDC login, and returns where to send the browser.
func (s *Service) AuthURL(ctx context.Context, m *acl.AuthMethod, flow Flow) (string, error) {
	_, client, err := s.client(ctx, m, flow)
	if err != nil {
		return "", err
	}
	// A client hands this to whatever opens URLs on its machine.
	if u, err := url.Parse(client.Endpoint.AuthURL); err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return "", errors.New("the provider's authorization_endpoint is not an http or https URL")
	}
	login := pending{Nonce: rand.Text(), Expires: time.Now().Add(pendingTTL).Unix()}
	options := []oauth2.AuthCodeOption{oidc.Nonce(login.Nonce)}
	if m.Config.EnablePKCE {
		login.Verifier = oauth2.GenerateVerifier()
		options = append(options, oauth2.S256ChallengeOption(login.Verifier))
	}
	plain, err := json.Marshal(login)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(base64.RawURLEncoding.EncodeToString(s.pending.Seal(plain, flow.binding(m))), options...), nil
}

func (s *Service) resume(m *acl.AuthMethod, flow Flow, state string) (login pending, err error) {
	sealed, malformed := base64.RawURLEncoding.DecodeString(state)
	plain, err := s.pending.Open(sealed, flow.binding(m))
	switch {
	case malformed != nil || err != nil || json.Unmarshal(plain, &login) != nil:
		return login, errors.New("the state is not that of a login which this client began, or the method has changed since")
	case time.Now().Unix() > login.Expires:
		return login, fmt.Errorf("the login took more than %s", pendingTTL)
	}
	return login, nil
}

// Complete ends an OIDC login, and returns who logged in. The provider accepts each code only once.
func (s *Service) Complete(ctx context.Context, m *acl.AuthMethod, flow Flow, back Callback) (*Identity, error) {
	login, err := s.resume(m, flow, back.State)
	if err != nil {
		return nil, err
	}
	// RFC 9207 would refuse a missing one if the provider says that it sends it. That would lock out clients
	// that do not pass it on, and stop no mix-up, in which this method's provider is the one that lies.
	if back.Issuer != "" && back.Issuer != m.Config.DiscoveryURL {
		return nil, fmt.Errorf("the code comes from another provider, %q", back.Issuer)
	}
	p, client, err := s.client(ctx, m, flow)
	if err != nil {
		return nil, err
	}
	if len(m.Config.SealedSecret) > 0 {
		secret, err := s.secrets.Open(m.Config.SealedSecret, nil)
		if err != nil {
			return nil, fmt.Errorf("the method needs its OIDCClientSecret again: %w", err)
		}
		client.ClientSecret = string(secret)
	}
	said, err := p.redeem(oidc.ClientContext(ctx, p.sessions), client, login, back.Code)
	if err != nil {
		return nil, err
	}
	return said.identity(&m.Config)
}

// redeem exchanges a code for the claims of the ID token and of the user info.
func (p *provider) redeem(ctx context.Context, client *oauth2.Config, login pending, code string) (claims, error) {
	var options []oauth2.AuthCodeOption
	if login.Verifier != "" {
		options = append(options, oauth2.VerifierOption(login.Verifier))
	}
	tokens, err := client.Exchange(ctx, code, options...)
	if err != nil {
		return nil, withoutSecret(err, client.ClientSecret)
	}
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, errors.New("the provider sent no ID token: it must grant this client the openid scope")
	}
	token, said, err := p.verify(ctx, raw)
	switch {
	case err != nil:
		return nil, err
	case token.Nonce != login.Nonce:
		return nil, errors.New("the ID token belongs to another login")
	case token.Subject == "":
		return nil, errors.New("the ID token has no subject (sub)")
	case said["azp"] != nil && said["azp"] != client.ClientID:
		return nil, errors.New("the ID token was issued to another client (azp)")
	case said["azp"] == nil && slices.ContainsFunc(token.Audience, p.distrusts):
		return nil, errors.New("the ID token names no client (azp), and has an audience that is not in BoundAudiences")
	case p.method.Config.DisableUserInfo || p.discovered.UserInfoEndpoint() == "":
		return said, nil
	}
	more, err := p.userInfo(ctx, tokens.AccessToken, token)
	if err != nil {
		return nil, fmt.Errorf("user info: %w", err)
	}
	said.complete(more) // what is signed wins
	return said, nil
}

// distrusts reports whether an audience of an ID token is a stranger (OpenID Connect Core, 3.1.3.7).
func (p *provider) distrusts(audience string) bool {
	return audience != p.method.Config.ClientID && !slices.Contains(p.method.Config.BoundAudiences, audience)
}

// withoutSecret words a failed exchange. Some providers quote the request in their answer.
func withoutSecret(err error, secret string) error {
	text := err.Error()
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text = cmp.Or(answer.ErrorCode, answer.Response.Status)
	}
	if secret != "" {
		text = strings.ReplaceAll(text, secret, Redacted)
	}
	return fmt.Errorf("exchanging the code: %s", text)
}
