package login

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"

	"drover/acl"
)

const (
	defaultClockSkew = time.Minute
	maxRSABits       = 8192
)

// provider is the identity provider of one version of a method.
type provider struct {
	method *acl.AuthMethod
	made   time.Time
	// go-oidc fetches keys again at each bad signature, so it gets a client with a rate limit.
	metadata, sessions *http.Client

	mu         sync.Mutex
	verifier   *oidc.IDTokenVerifier // nil until discovery has succeeded, if the method uses that
	discovered *oidc.Provider
	infoKeys   oidc.KeySet // for signed user info
}

func newProvider(m *acl.AuthMethod, allowed Hosts) (*provider, error) {
	roots, err := rootsOf(&m.Config)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeys(m.Config.PublicKeys)
	if err != nil {
		return nil, err
	}
	p := &provider{
		method: m, made: time.Now(),
		metadata: newClient(reach{m, allowed}, roots, rate.Every(refetchEvery)),
		sessions: newClient(reach{m, allowed}, roots, rate.Inf),
	}
	p.metadata.Transport = keyGuard{p.metadata.Transport}
	switch {
	case len(keys) > 0:
		p.verifier = oidc.NewVerifier("", &oidc.StaticKeySet{PublicKeys: keys}, p.checks())
	case m.Config.JWKSURL != "":
		remote := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), p.metadata), m.Config.JWKSURL)
		p.verifier = oidc.NewVerifier("", remote, p.checks())
	}
	return p, nil
}

// checks says what go-oidc is to check. It knows no leeways, so times are left to checkTimes.
func (p *provider) checks() *oidc.Config {
	c := &p.method.Config
	return &oidc.Config{
		SupportedSigningAlgs: c.SigningAlgs, ClientID: c.ClientID,
		SkipClientIDCheck: p.method.Type == JWT, SkipIssuerCheck: c.DiscoveryURL == "", SkipExpiryCheck: true,
	}
}

// discover sets verifier, discovered and infoKeys, if it has not. They do not change afterwards.
func (p *provider) discover(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier != nil {
		return nil
	}
	discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, p.metadata), p.method.Config.DiscoveryURL)
	if err != nil {
		return fmt.Errorf("discovery: %w", err)
	}
	var keys struct {
		URL string `json:"jwks_uri"`
	}
	_ = discovered.Claims(&keys)                // go-oidc has read the same
	switch endpoint := discovered.Endpoint(); { // go-oidc demands none, and the answer would be kept
	case keys.URL == "":
		return errors.New("discovery: the provider names no jwks_uri")
	case p.method.Type == OIDC && (endpoint.AuthURL == "" || endpoint.TokenURL == ""):
		return errors.New("discovery: the provider names no authorization_endpoint or no token_endpoint")
	}
	p.discovered, p.verifier = discovered, discovered.Verifier(p.checks())
	p.infoKeys = oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), p.metadata), keys.URL)
	return nil
}

// verify checks a token's signature, issuer, audience and times.
func (p *provider) verify(ctx context.Context, raw string) (token *oidc.IDToken, said claims, err error) {
	if err := p.discover(ctx); err != nil {
		return nil, nil, err
	}
	if token, err = p.verifier.Verify(ctx, raw); err != nil {
		return nil, nil, err
	}
	var registered jwt.Claims
	if err := cmp.Or(token.Claims(&registered), token.Claims(&said)); err != nil {
		return nil, nil, fmt.Errorf("reading the token's claims: %w", err)
	}
	c := &p.method.Config
	switch {
	case len(c.BoundIssuers) > 0 && !slices.Contains(c.BoundIssuers, token.Issuer):
		return nil, nil, fmt.Errorf("the token's issuer %q is not in BoundIssuer", token.Issuer)
	case len(c.BoundAudiences) > 0 && !slices.ContainsFunc(c.BoundAudiences, registered.Audience.Contains):
		return nil, nil, fmt.Errorf("the token's audience %q is not in BoundAudiences", token.Audience)
	}
	return token, said, checkTimes(&registered, c, time.Now())
}

func checkTimes(t *jwt.Claims, c *acl.MethodConfig, now time.Time) error {
	skew := max(cmp.Or(c.ClockSkewLeeway, defaultClockSkew), 0)
	earliest, latest := now.Add(-skew-max(c.ExpirationLeeway, 0)), now.Add(skew+max(c.NotBeforeLeeway, 0))
	switch {
	case t.Expiry == nil:
		return errors.New("the token has no expiry (exp)")
	case t.Expiry.Time().Before(earliest):
		return fmt.Errorf("the token expired at %s", t.Expiry.Time().UTC().Format(time.RFC3339))
	case t.NotBefore.Time().After(latest), t.IssuedAt.Time().After(latest):
		return errors.New("the token is not valid yet (nbf or iat)")
	}
	return nil
}

func parseKeys(texts []string) (keys []crypto.PublicKey, err error) {
	for i, text := range texts {
		key, err := parseKey(text)
		if err != nil {
			return nil, fmt.Errorf("JWTValidationPubKeys[%d]: %w", i, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func parseKey(text string) (key crypto.PublicKey, err error) {
	switch block, rest := pem.Decode([]byte(text)); {
	case block == nil:
		return nil, errors.New("it is not PEM")
	case slices.Contains(rest, '-'):
		return nil, errors.New("it holds more than one PEM block: list each key by itself")
	case block.Type == "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "RSA PUBLIC KEY":
		key, err = x509.ParsePKCS1PublicKey(block.Bytes)
	case block.Type == "CERTIFICATE":
		var certificate *x509.Certificate
		if certificate, err = x509.ParseCertificate(block.Bytes); err == nil {
			key = certificate.PublicKey
		}
	}
	if err != nil {
		return nil, err
	}
	switch key := key.(type) {
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return key, nil
	case *rsa.PublicKey:
		if key.N.BitLen() <= maxRSABits {
			return key, nil
		}
	}
	return nil, fmt.Errorf("it must be a public key or certificate, of ECDSA, Ed25519, or RSA up to %d bits", maxRSABits)
}
