package login

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"drover/acl"
	"drover/internal/refusal"
)

// Redacted stands for a client secret wherever one would be shown.
const Redacted = "redacted"

const (
	maxListed = 64
	maxLeeway = 24 * time.Hour
)

// algorithms has neither none nor those of a shared secret, for which a public key could pass.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

var validClaimName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

// SealSecret puts a client secret in a method that is about to replace old, which
// may be nil. With none given the old one stays, unless it would then go to another URL.
func (s *Service) SealSecret(m, old *acl.AuthMethod, secret string) error {
	switch {
	case secret != "" && secret != Redacted:
		m.Config.SealedSecret = s.secrets.Seal([]byte(secret), nil)
	case old != nil && m.Type == old.Type && start(&m.Config) == start(&old.Config):
		m.Config.SealedSecret = old.Config.SealedSecret
	case secret == Redacted:
		return refusal.Invalid.Errorf("OIDCClientSecret is %q, but a new method or a new OIDCDiscoveryURL needs the secret itself", Redacted)
	}
	return nil
}

// Check says what is wrong with a method that is about to be stored. It fetches nothing.
func (s *Service) Check(m *acl.AuthMethod) error {
	c := &m.Config
	_, badKeys := parseKeys(c.PublicKeys)
	_, badRoots := rootsOf(c)
	err := cmp.Or(checkType(m), checkValues(c), badKeys, badRoots, s.checkURL(m), checkMappings(m))
	if err != nil {
		return refusal.Invalid.Errorf("invalid auth method: %w", err)
	}
	return nil
}

// present returns the names of the fields that are set, in order.
func present(lengths map[string]int) []string {
	maps.DeleteFunc(lengths, func(_ string, n int) bool { return n == 0 })
	return slices.Sorted(maps.Keys(lengths))
}

func checkType(m *acl.AuthMethod) error {
	c := &m.Config
	sources := present(map[string]int{"JWTValidationPubKeys": len(c.PublicKeys), "JWKSURL": len(c.JWKSURL), "OIDCDiscoveryURL": len(c.DiscoveryURL)})
	forOIDC := present(map[string]int{
		"OIDCClientID": len(c.ClientID), "OIDCClientSecret": len(c.SealedSecret), "OIDCScopes": len(c.Scopes), "AllowedRedirectURIs": len(c.RedirectURIs),
	})
	switch {
	case m.Type != JWT && m.Type != OIDC:
		return fmt.Errorf("the type must be OIDC or JWT, not %.20q", m.Type)
	case c.JWKSCACert != "" && c.JWKSURL == "", len(c.DiscoveryCAs) > 0 && c.DiscoveryURL == "":
		return errors.New("JWKSCACert goes with JWKSURL, and DiscoveryCaPem with OIDCDiscoveryURL")
	case m.Type == JWT && len(sources) != 1:
		return errors.New("a JWT method needs exactly one of JWTValidationPubKeys, JWKSURL and OIDCDiscoveryURL")
	case m.Type == JWT && len(forOIDC) > 0:
		return fmt.Errorf("a JWT method has no use for %s", strings.Join(forOIDC, ", "))
	case m.Type == JWT && (c.EnablePKCE || c.DisableUserInfo):
		return errors.New("a JWT method has no use for OIDCEnablePKCE or OIDCDisableUserInfo")
	case m.Type == JWT:
		return nil
	case len(sources) != 1 || c.DiscoveryURL == "":
		return errors.New("an OIDC method needs OIDCDiscoveryURL, and takes neither JWTValidationPubKeys nor JWKSURL")
	case c.ClientID == "" || len(c.RedirectURIs) == 0:
		return errors.New("an OIDC method needs OIDCClientID and AllowedRedirectURIs")
	case len(c.SealedSecret) == 0 && !c.EnablePKCE:
		return errors.New("an OIDC method needs OIDCClientSecret, again if OIDCDiscoveryURL changes, or else OIDCEnablePKCE")
	}
	return nil
}

func checkValues(c *acl.MethodConfig) error {
	switch {
	case max(len(c.PublicKeys), len(c.ClaimMappings), len(c.ListClaimMappings)) > maxListed:
		return fmt.Errorf("JWTValidationPubKeys, ClaimMappings and ListClaimMappings hold at most %d each", maxListed)
	case max(c.ExpirationLeeway, c.NotBeforeLeeway, c.ClockSkewLeeway) > maxLeeway:
		return fmt.Errorf("a leeway is at most %s", maxLeeway)
	}
	for _, name := range c.SigningAlgs {
		if !slices.Contains(algorithms, name) {
			return fmt.Errorf("SigningAlgs: %.20q is not one of %s", name, strings.Join(algorithms, ", "))
		}
	}
	for _, text := range c.RedirectURIs {
		if u, err := url.Parse(text); err != nil || !u.IsAbs() {
			return fmt.Errorf("AllowedRedirectURIs: %.200q is not an absolute URL", text)
		}
	}
	return nil
}

func (s *Service) checkURL(m *acl.AuthMethod) error {
	text := start(&m.Config)
	if text == "" {
		return nil
	}
	if strings.HasSuffix(m.Config.DiscoveryURL, "/.well-known/openid-configuration") {
		return errors.New("OIDCDiscoveryURL is the issuer's URL, without /.well-known/openid-configuration")
	}
	u, err := url.Parse(text)
	if err != nil {
		return fmt.Errorf("the provider's URL is malformed: %w", errors.Unwrap(err))
	}
	return reach{m, s.allowed}.check(u)
}

func checkMappings(m *acl.AuthMethod) error {
	for _, mappings := range []map[string]string{m.Config.ClaimMappings, m.Config.ListClaimMappings} {
		names := slices.Sorted(maps.Values(mappings))
		for i, name := range names {
			if !validClaimName.MatchString(name) || i > 0 && name == names[i-1] {
				return fmt.Errorf("a claim is mapped to %.130q: each needs a name of its own, of letters, digits, _ and -", name)
			}
		}
	}
	if err := checkTemplate(m.TokenNameFormat, tokenVariables(m, "", nil)); err != nil {
		return fmt.Errorf("TokenNameFormat: %w", err)
	}
	return nil
}
