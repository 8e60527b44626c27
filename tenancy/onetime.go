package tenancy

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

const oneTimeTTL = 10 * time.Minute

// oneTimeCipher seals a token's secret under a one-time secret, so that an
// exchange can return it though the servers keep neither.
func oneTimeCipher(oneTime string) cipher.AEAD {
	key := sha256.Sum256([]byte("drover one-time token\x00" + oneTime))
	block, _ := aes.NewCipher(key[:]) // it fails only on a key of the wrong size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// CreateOneTimeToken returns a secret that can be exchanged once for the caller's own, secret.
func (r Request) CreateOneTimeToken(secret string) (command *state.PutACL, oneTime string, err error) {
	own := r.Caller.Token
	if own == nil {
		return nil, "", refusal.Denied.Errorf("Permission denied: this needs a token")
	}
	oneTime = model.NewID().String()
	return &state.PutACL{
		Act: r.Act("token.onetime", tokenLabel(own), "", r.State.Namespace(own.Scope)),
		OneTimeToken: &acl.OneTimeToken{
			SecretHash: acl.HashSecret(oneTime), Accessor: own.Accessor, Expires: r.Now.Add(oneTimeTTL),
			Sealed: oneTimeCipher(oneTime).Seal(nil, nil, []byte(secret), nil),
		},
	}, oneTime, nil
}

// ExchangeOneTimeToken spends a one-time token. The secret may be given out once the command is committed.
func (r Request) ExchangeOneTimeToken(oneTime string) (command *state.DeleteACL, secret string, err error) {
	refused := refusal.Denied.Errorf("Permission denied: the one-time token is unknown, spent or expired")
	found := r.State.OneTimeToken(oneTime)
	if found == nil || r.Now >= found.Expires {
		return nil, "", refused
	}
	token := r.State.TokenByAccessor(found.Accessor)
	opened, err := oneTimeCipher(oneTime).Open(nil, nil, found.Sealed, nil)
	if err != nil || token == nil || token.Expired(r.Now) {
		return nil, "", refused
	}
	act := r.Act("token.exchange", tokenLabel(token), "", r.State.Namespace(token.Scope))
	return &state.DeleteACL{Act: act, OneTimeToken: &found.SecretHash}, string(opened), nil
}
