package pki

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
)

const tokenPrefix = "drover1."

var tokenPattern = regexp.MustCompile(`^` + regexp.QuoteMeta(tokenPrefix) + `([\w-]{43})\.([\w-]{1,256})$`)

// Token lets a node join. The pin proves the cluster to the node, and the secret
// the node to the cluster.
type Token struct {
	Pin    [32]byte
	Secret string
}

// NewToken returns a token with a random secret for the cluster whose CA has this pin.
func NewToken(pin [32]byte) Token { return Token{Pin: pin, Secret: rand.Text()} }

// String returns the token as one word that needs no quoting in a shell.
func (t Token) String() string {
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(t.Pin[:]) + "." + t.Secret
}

// ParseToken reads a token as String writes it. Its errors never quote the text.
func ParseToken(text string) (Token, error) {
	parts := tokenPattern.FindStringSubmatch(trim(text))
	if parts == nil {
		return Token{}, errors.New(`not a whole join token: "drover node pool join-token" prints one word that starts with "` + tokenPrefix + `"`)
	}
	token := Token{Secret: parts[2]}
	_, err := base64.RawURLEncoding.Decode(token.Pin[:], []byte(parts[1]))
	return token, err
}

// trim drops what an editor leaves around a word saved in a file.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }
