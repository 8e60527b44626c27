package pki

import (
	"crypto/cipher"
	"errors"
	"slices"
)

// boxVersion is the first byte of what a Box seals. The rest is AES-256-GCM.
const boxVersion = 1

// Box seals values for one purpose, so that only the cluster's servers can read or alter them.
type Box struct{ aead cipher.AEAD }

// ClientSecrets returns the box for the secrets that auth methods share with their providers.
func (s Secret) ClientSecrets() Box { return s.box("client secrets") }

// PendingLogins returns the box for what a browser carries through an OIDC login.
func (s Secret) PendingLogins() Box { return s.box("pending logins") }

func (s Secret) box(purpose string) Box { return newBox(s.derive(purpose)) }

// Seal encrypts plain. The result does not hold boundTo, and opens only with it.
func (b Box) Seal(plain, boundTo []byte) []byte {
	return b.aead.Seal([]byte{boxVersion}, nil, plain, slices.Concat([]byte{boxVersion}, boundTo))
}

// Open undoes Seal.
func (b Box) Open(sealed, boundTo []byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != boxVersion {
		return nil, errors.New("it is sealed in a format that this version cannot read")
	}
	plain, err := b.aead.Open(nil, nil, sealed[1:], slices.Concat(sealed[:1], boundTo))
	if err != nil {
		return nil, errors.New("it was sealed with a different server.encrypt secret, or is damaged")
	}
	return plain, nil
}
