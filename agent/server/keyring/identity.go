package keyring

import (
	"cmp"
	"crypto/x509"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

// Algorithm is how identities are signed.
const Algorithm = jose.RS256

const (
	defaultName     = "default"
	defaultAudience = "nomadproject.io"
	maxIdentitySize = 16 << 10
)

// claims are Nomad's, and one of ours.
type claims struct {
	jwt.Claims
	Namespace string `json:"nomad_namespace"`
	Job       string `json:"nomad_job_id"`
	Alloc     string `json:"nomad_allocation_id"`
	Task      string `json:"nomad_task"`
	// API marks a token for Drover's API. A job chooses audiences and names, so those cannot.
	API bool `json:"drover_api,omitempty"`
}

// Sign issues one identity to a task of an allocation in that state.
func (k *Keyring) Sign(s *state.Snapshot, a *model.Allocation, task string, spec model.Identity, now model.Time) (token string, expires model.Time, err error) {
	key := s.ActiveKey()
	opened, err := k.unwrap(key)
	if err != nil {
		return "", 0, err
	}
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: Algorithm, Key: jose.JSONWebKey{Key: opened.Signer, KeyID: key.ID.String()}},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", 0, err
	}
	w, issued := acl.WorkloadOf(a, task), jwt.NewNumericDate(now.Std())
	c := claims{
		Claims:    jwt.Claims{ID: model.NewID().String(), Issuer: k.issuer, Audience: spec.Audience, IssuedAt: issued, NotBefore: issued},
		Namespace: s.Namespace(w.Namespace).Name, Job: w.Job, Alloc: a.ID.String(), Task: task, API: spec.Name == "",
	}
	c.Subject = strings.Join([]string{k.region, c.Namespace, w.Job, w.Group, task, cmp.Or(spec.Name, defaultName)}, ":")
	if c.API && len(c.Audience) == 0 {
		c.Audience = jwt.Audience{defaultAudience}
	}
	if spec.TTL > 0 {
		c.Expiry = jwt.NewNumericDate(now.Add(spec.TTL).Std())
		expires = model.TimeOf(c.Expiry.Time())
	}
	token, err = jwt.Signed(signer).Claims(c).Serialize()
	return token, expires, err
}

// Identity is what a token with a good signature says. It names the task by its
// allocation, so it holds whatever becomes of the namespace's name.
type Identity struct {
	Key     model.ID
	Alloc   model.ID
	Task    string
	Expires model.Time // 0: never
}

// IsIdentity tells an identity from the secret of an ACL token, by its form.
func IsIdentity(token string) bool { return strings.Contains(token, ".") }

var errUnknown = refusal.Denied.Errorf("Permission denied")

// Verify checks that a token is an identity for Drover's API, signed by a key of that state.
func (k *Keyring) Verify(s *state.Snapshot, token string) (Identity, error) {
	if len(token) > maxIdentitySize {
		return Identity{}, errUnknown
	}
	hash := acl.HashSecret(token)
	if known, ok := k.verified.Get(hash); ok && s.RootKey(known.Key) != nil {
		return known, nil
	}
	key, c := checkSignature(s, token)
	if key == nil {
		return Identity{}, errUnknown
	} else if !c.API {
		return Identity{}, refusal.Denied.Errorf("Permission denied: a named identity is for other services; use the task's default one")
	}
	id := Identity{Key: key.ID, Task: c.Task}
	id.Alloc, _ = model.ParseID(c.Alloc) // Sign wrote it
	if c.Expiry != nil {
		id.Expires = model.TimeOf(c.Expiry.Time())
	}
	k.verified.Add(hash, id)
	return id, nil
}

// checkSignature returns the key that signed a token, or nil.
func checkSignature(s *state.Snapshot, token string) (key *model.RootKey, c claims) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{Algorithm})
	if err != nil {
		return nil, c
	}
	id, _ := model.ParseID(parsed.Headers[0].KeyID) // a malformed one names no key
	if key = s.RootKey(id); key == nil {
		return nil, c
	}
	public, err := x509.ParsePKIXPublicKey(key.Public)
	if err != nil || parsed.Claims(public, &c) != nil {
		return nil, c
	}
	return key, c
}

// Workload returns the task that an identity stands for, for as long as that may run.
func (id Identity) Workload(s *state.Snapshot, now model.Time) (*acl.Workload, error) {
	a := s.Alloc(id.Alloc)
	switch {
	case a == nil || a.Status.Terminal():
		return nil, refusal.Denied.Errorf("Permission denied: the identity's allocation has ended")
	case id.Expires != 0 && now >= id.Expires:
		return nil, refusal.Denied.Errorf("Permission denied: the identity has expired")
	}
	w := acl.WorkloadOf(a, id.Task)
	w.Expires = id.Expires
	return w, nil
}

// PublicKeys returns what checks the identities that have been signed, and those that soon will be.
func PublicKeys(s *state.Snapshot) (*jose.JSONWebKeySet, error) {
	set := &jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for key := range s.RootKeys(model.ID{}) {
		public, err := x509.ParsePKIXPublicKey(key.Public)
		if err != nil {
			return nil, err
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: public, KeyID: key.ID.String(), Algorithm: string(Algorithm), Use: "sig"})
	}
	return set, nil
}
