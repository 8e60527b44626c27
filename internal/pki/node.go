package pki

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"drover/internal/wire"
)

// ErrWrongCluster is the handshake error of a join token shown to another cluster.
var ErrWrongCluster = errors.New("the server belongs to a different cluster than the join token")

// NewKey returns a random key for a node.
func NewKey() (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	return key, err
}

// JoinTLS returns the settings of a node that has no certificate yet. It accepts
// only a leader of the cluster whose CA has this pin.
func JoinTLS(pin [32]byte) *tls.Config {
	config := baseTLS()
	config.NextProtos = []string{wire.ProtocolJoin}
	// The root arrives in the server's chain, so the usual check cannot run before this one.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		for _, root := range state.PeerCertificates {
			if sha256.Sum256(root.Raw) == pin {
				_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{DNSName: leaderName, Roots: poolOf(root)})
				return err
			}
		}
		return ErrWrongCluster
	}
	return config
}

// NodeTLS returns the settings of a node that has joined.
func NodeTLS(key ed25519.PrivateKey, certDER, authorityDER []byte) (*tls.Config, error) {
	root, err := x509.ParseCertificate(authorityDER)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's CA: %w", err)
	}
	cert, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, fmt.Errorf("reading the node's certificate: %w", err)
	}
	public, ok := cert.PublicKey.(ed25519.PublicKey)
	if !ok || len(key) != ed25519.PrivateKeySize || !public.Equal(key.Public()) {
		return nil, errors.New("the node's certificate is for a different key")
	}
	config := baseTLS(tls.Certificate{Certificate: [][]byte{certDER}, PrivateKey: key, Leaf: cert})
	config.NextProtos = []string{wire.ProtocolNode}
	config.ServerName, config.RootCAs = leaderName, poolOf(root)
	return config, nil
}
