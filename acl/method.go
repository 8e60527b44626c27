package acl

import "time"

// MethodConfig is how an auth method checks what its provider signs.
type MethodConfig struct {
	PublicKeys   []string // PEM
	JWKSURL      string
	JWKSCACert   string
	DiscoveryURL string
	DiscoveryCAs []string

	ClientID        string
	SealedSecret    []byte // the client secret, under a key that no snapshot holds
	EnablePKCE      bool
	DisableUserInfo bool
	Scopes          []string
	RedirectURIs    []string

	BoundAudiences   []string
	BoundIssuers     []string
	SigningAlgs      []string
	ExpirationLeeway time.Duration
	NotBeforeLeeway  time.Duration
	ClockSkewLeeway  time.Duration

	ClaimMappings     map[string]string
	ListClaimMappings map[string]string
}
