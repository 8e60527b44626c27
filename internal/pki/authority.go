package pki

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire"
)

// clockSkew is how far behind the issuing server's clock a later leader's may be.
const clockSkew = 24 * time.Hour

// Authority is the cluster's CA. It vouches for nodes, and for the leader towards them.
type Authority struct{ root issuer }

// NewAuthority makes a CA with a random key.
func NewAuthority() (*Authority, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	root, err := selfSigned(key, "Drover cluster")
	if err != nil {
		return nil, err
	}
	return &Authority{root}, nil
}

// Seal returns the certificate and key, encrypted so that only OpenAuthority
// with the same secret reads them.
func (a *Authority) Seal(secret Secret) []byte {
	return secret.box("seal").Seal(slices.Concat(a.root.key.Seed(), a.root.cert.Raw), nil)
}

// OpenAuthority undoes Seal.
func OpenAuthority(sealed []byte, secret Secret) (*Authority, error) {
	plain, err := secret.box("seal").Open(sealed, nil)
	if err != nil {
		return nil, fmt.Errorf("opening the cluster's CA: %w", err)
	}
	if len(plain) < ed25519.SeedSize {
		return nil, errors.New("the cluster's CA is damaged")
	}
	cert, err := x509.ParseCertificate(plain[ed25519.SeedSize:])
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's CA: %w", err)
	}
	return &Authority{issuer{cert, ed25519.NewKeyFromSeed(plain[:ed25519.SeedSize])}}, nil
}

// Certificate returns the CA's certificate as DER.
func (a *Authority) Certificate() []byte { return a.root.cert.Raw }

// Pin returns the SHA-256 of the certificate, by which a join token names the cluster.
func (a *Authority) Pin() [32]byte { return sha256.Sum256(a.root.cert.Raw) }

// IssueNode returns a DER certificate, good only for a TLS client, that binds an
// Ed25519 key in PKIX form to a node and its pool.
func (a *Authority) IssueNode(id model.ID, pool model.PoolID, publicKeyDER []byte, expires time.Time) ([]byte, error) {
	parsed, err := x509.ParsePKIXPublicKey(publicKeyDER)
	key, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok {
		return nil, refusal.Invalid.Errorf("a node's public key must be Ed25519, in PKIX form")
	}
	return a.root.issue(x509.Certificate{
		Subject: pkix.Name{
			CommonName:         id.String(),
			OrganizationalUnit: []string{strconv.FormatUint(uint64(pool), 10)},
		},
		NotBefore:   time.Now().Add(-clockSkew),
		NotAfter:    expires,
		ExtKeyUsage: []x509.ExtKeyUsage{clientAuth},
	}, key)
}

// ServerTLS returns the leader's settings towards nodes. wire.ProtocolNode needs
// a node certificate, wire.ProtocolJoin needs none, and nothing else is spoken.
func (a *Authority) ServerTLS() (*tls.Config, error) {
	own, err := a.root.issueServer(leaderName, serverAuth)
	if err != nil {
		return nil, err
	}
	join, node, either := baseTLS(own), baseTLS(own), baseTLS()
	join.NextProtos = []string{wire.ProtocolJoin}
	node.NextProtos = []string{wire.ProtocolNode}
	node.ClientAuth, node.ClientCAs = tls.RequireAndVerifyClientCert, poolOf(a.root.cert)
	either.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		switch {
		case slices.Contains(hello.SupportedProtos, wire.ProtocolNode):
			return node, nil
		case slices.Contains(hello.SupportedProtos, wire.ProtocolJoin):
			return join, nil
		}
		return nil, errors.New("the client offers no node protocol that this server speaks")
	}
	return either, nil
}

// NodeCertificate is what a node proved in its handshake.
type NodeCertificate struct {
	ID        model.ID
	Pool      model.PoolID
	PublicKey []byte // PKIX DER
	NotAfter  time.Time
}

// NodeOf returns the node at the far end of a connection accepted under ServerTLS.
func NodeOf(state tls.ConnectionState) (NodeCertificate, error) {
	if len(state.VerifiedChains) == 0 {
		return NodeCertificate{}, errors.New("the connection has no verified certificate")
	}
	cert := state.VerifiedChains[0][0]
	id, err := model.ParseID(cert.Subject.CommonName)
	if err != nil || len(cert.Subject.OrganizationalUnit) != 1 {
		return NodeCertificate{}, fmt.Errorf("the certificate of %q is not a node's", cert.Subject)
	}
	pool, err := strconv.ParseUint(cert.Subject.OrganizationalUnit[0], 10, 64)
	if err != nil {
		return NodeCertificate{}, fmt.Errorf("the certificate of node %s names no pool: %w", id, err)
	}
	return NodeCertificate{id, model.PoolID(pool), cert.RawSubjectPublicKeyInfo, cert.NotAfter}, nil
}
