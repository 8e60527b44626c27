// Package login checks who a person or a machine is, on the word of an auth
// method's identity provider, and works out what binding rules make of that. It
// stores nothing and grants nothing: package tenancy makes the token.
//
// Anyone may try to log in, so whatever an attempt can cost has a bound.
package login

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/pki"
)

// The types of auth method.
const (
	OIDC = "OIDC"
	JWT  = "JWT"
)

const (
	maxLogins       = 256 // at once
	maxTenantLogins = 16  // so that one tenant's slow provider holds up no other's
	turnTimeout     = 5 * time.Second
	loginTimeout    = 20 * time.Second

	maxProviders = 256
	providerTTL  = 10 * time.Minute // and so how long a key that its provider withdrew may still pass
)

// ErrBusy means that an attempt did not get its turn in time.
var ErrBusy = errors.New("too many logins are under way: try again")

// Service serves the logins of one server. It is safe for concurrent use.
type Service struct {
	secrets, pending pki.Box
	allowed          Hosts
	providers        *lru.Cache[methodVersion, *provider]
	turns            *semaphore.Weighted

	mu          sync.Mutex
	tenantTurns map[model.NamespaceID]*semaphore.Weighted
}

type methodVersion struct {
	id    model.ID
	index uint64
}

// New returns a service that fetches delegated methods' URLs only from the allowed hosts.
func New(secret pki.Secret, allowed Hosts) *Service {
	providers, _ := lru.New[methodVersion, *provider](maxProviders) // it fails only on a size below 1
	return &Service{
		secrets: secret.ClientSecrets(), pending: secret.PendingLogins(), allowed: allowed, providers: providers,
		turns: semaphore.NewWeighted(maxLogins), tenantTurns: map[model.NamespaceID]*semaphore.Weighted{},
	}
}

// Attempt runs one login, or one step of it, in its turn and within a time limit.
// The tenant is the top-level namespace that the method is under, or 0.
func (s *Service) Attempt(ctx context.Context, tenant model.NamespaceID, attempt func(context.Context) error) error {
	waiting, stopWaiting := context.WithTimeout(ctx, turnTimeout)
	defer stopWaiting()
	for _, turns := range []*semaphore.Weighted{s.turnsOf(tenant), s.turns} {
		if turns.Acquire(waiting, 1) != nil {
			return ErrBusy
		}
		defer turns.Release(1)
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return attempt(ctx)
}

func (s *Service) turnsOf(tenant model.NamespaceID) *semaphore.Weighted {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenantTurns[tenant] == nil {
		s.tenantTurns[tenant] = semaphore.NewWeighted(maxTenantLogins)
	}
	return s.tenantTurns[tenant]
}

// providerOf returns what is known of a method's provider. It fetches nothing.
func (s *Service) providerOf(m *acl.AuthMethod) (*provider, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := methodVersion{m.ID, m.ModifyIndex}
	if p, ok := s.providers.Get(version); ok && time.Since(p.made) < providerTTL {
		return p, nil
	}
	p, err := newProvider(m, s.allowed)
	if err == nil {
		s.providers.Add(version, p)
	}
	return p, err
}

// VerifyJWT returns whom a token speaks for, if a JWT method accepts it.
func (s *Service) VerifyJWT(ctx context.Context, m *acl.AuthMethod, token string) (*Identity, error) {
	if m.Type != JWT {
		return nil, errors.New("this method takes no login token: log in through a browser")
	}
	p, err := s.providerOf(m)
	if err != nil {
		return nil, err
	}
	_, said, err := p.verify(ctx, token)
	if err != nil {
		return nil, err
	}
	return said.identity(&m.Config)
}
