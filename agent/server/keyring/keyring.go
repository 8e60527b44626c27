// Package keyring uses a cluster's root keys: it seals and opens variables, and signs
// and checks workload identities. The keys themselves are in the state, wrapped, so
// any server can do all of this, and none of it is part of applying a command.
package keyring

import (
	"encoding/binary"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/pki"
	"drover/internal/refusal"
	"drover/internal/state"
)

// How many unwrapped keys and checked identities are remembered.
const (
	cachedKeys       = 64
	cachedIdentities = 1 << 16
)

// Keyring is safe for concurrent use.
type Keyring struct {
	secret   pki.Secret
	region   string
	issuer   string
	opened   *lru.Cache[model.ID, *pki.RootKey]
	verified *lru.Cache[acl.SecretHash, Identity]
}

// New returns the keyring of the servers that share a secret. issuer may be empty.
func New(secret pki.Secret, region, issuer string) *Keyring {
	k := &Keyring{secret: secret, region: region, issuer: issuer}
	k.opened, _ = lru.New[model.ID, *pki.RootKey](cachedKeys) // only a size below 1 fails
	k.verified, _ = lru.New[acl.SecretHash, Identity](cachedIdentities)
	return k
}

// Issuer returns the URL that identities name as their issuer, or "".
func (k *Keyring) Issuer() string { return k.issuer }

// Generate makes a root key, yet to be stored. It takes a good part of a second.
func (k *Keyring) Generate() (key model.RootKey, err error) {
	key.ID = model.NewID()
	key.Public, key.Wrapped, err = k.secret.NewRootKey(key.ID[:])
	return key, err
}

// Usable reports whether a key exists and these servers can unwrap it.
func (k *Keyring) Usable(key *model.RootKey) bool {
	if key == nil {
		return false
	}
	_, err := k.unwrap(key)
	return err == nil
}

func (k *Keyring) unwrap(key *model.RootKey) (*pki.RootKey, error) {
	if opened, ok := k.opened.Get(key.ID); ok {
		return opened, nil
	}
	opened, err := k.secret.OpenRootKey(key.ID[:], key.Wrapped)
	if err != nil {
		return nil, fmt.Errorf("root key %s cannot be used: %w", key.ID, err)
	}
	k.opened.Add(key.ID, opened)
	return opened, nil
}

// boundTo keeps a ciphertext from being passed off as another variable's.
func boundTo(at model.VariableKey) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(at.Namespace)), at.Path...)
}

// Seal encrypts the items of the variable at a path.
func (k *Keyring) Seal(key *model.RootKey, at model.VariableKey, items map[string]string) ([]byte, error) {
	opened, err := k.unwrap(key)
	if err != nil {
		return nil, err
	}
	return opened.Seal(pack.Append(nil, items), boundTo(at)), nil
}

// Open decrypts the items of a variable of that state.
func (k *Keyring) Open(s *state.Snapshot, v *model.Variable) (map[string]string, error) {
	const cannot = "variable %q cannot be decrypted: %w; restore its snapshot on servers that have the key and its server.encrypt, or write it anew"
	key := s.RootKey(v.Key)
	if key == nil {
		return nil, refusal.Conflict.Errorf(cannot, v.Path, fmt.Errorf("root key %s has been removed", v.Key))
	}
	opened, err := k.unwrap(key)
	if err != nil {
		return nil, refusal.Conflict.Errorf(cannot, v.Path, err)
	}
	plain, err := opened.Open(v.Sealed, boundTo(v.VariableKey))
	if err != nil {
		return nil, refusal.Conflict.Errorf(cannot, v.Path, err)
	}
	var items map[string]string
	err = pack.Unmarshal(plain, &items)
	return items, err
}
