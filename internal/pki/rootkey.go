package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
)

const (
	sealingKeySize = 32
	signingKeyBits = 2048 // RSA, since RS256 is what every relying party accepts
)

// RootKey is the private part of a key that seals variables and signs identities.
type RootKey struct {
	Box
	Signer *rsa.PrivateKey
}

// NewRootKey makes a random root key. It returns its public part as PKIX DER, and
// its private part wrapped so that it opens only with this secret and the same id.
func (s Secret) NewRootKey(id []byte) (public, wrapped []byte, err error) {
	signer, err := rsa.GenerateKey(rand.Reader, signingKeyBits)
	if err != nil {
		return nil, nil, err
	}
	if public, err = x509.MarshalPKIXPublicKey(&signer.PublicKey); err != nil {
		return nil, nil, err
	}
	sealing := make([]byte, sealingKeySize)
	rand.Read(sealing)
	return public, s.box("root keys").Seal(append(sealing, x509.MarshalPKCS1PrivateKey(signer)...), id), nil
}

// OpenRootKey unwraps what NewRootKey returned.
func (s Secret) OpenRootKey(id, wrapped []byte) (*RootKey, error) {
	plain, err := s.box("root keys").Open(wrapped, id)
	if err != nil {
		return nil, err
	}
	if len(plain) < sealingKeySize {
		return nil, errors.New("it is cut short")
	}
	signer, err := x509.ParsePKCS1PrivateKey(plain[sealingKeySize:])
	if err != nil {
		return nil, err
	}
	return &RootKey{newBox(plain[:sealingKeySize]), signer}, nil
}

func newBox(key []byte) Box { return Box{must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))} }
