package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// Certificates name a role and not a host, since any server may be at any address.
const (
	peerName   = "peer.drover.invalid"
	leaderName = "leader.drover.invalid"
)

const (
	serverAuth = x509.ExtKeyUsageServerAuth
	clientAuth = x509.ExtKeyUsageClientAuth
)

// Roots and servers' certificates are valid whatever a clock says. Expiry would
// protect nothing: a server's key lives only in the memory of a process that can
// issue itself another. The end is RFC 5280's "no well-defined expiration".
var (
	beginning = time.Unix(0, 0)
	forever   = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// issuer is a root certificate and its key.
type issuer struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

func selfSigned(key ed25519.PrivateKey, name string) (issuer, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             beginning,
		NotAfter:              forever,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return issuer{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return issuer{cert, key}, err
}

// issue signs a leaf certificate.
func (i issuer) issue(template x509.Certificate, key ed25519.PublicKey) ([]byte, error) {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.BasicConstraintsValid = true
	return x509.CreateCertificate(rand.Reader, &template, i.cert, key, i.key)
}

// issueServer makes a key and a chain for it that ends in the root.
func (i issuer) issueServer(name string, usages ...x509.ExtKeyUsage) (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := i.issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		NotBefore:   beginning,
		NotAfter:    forever,
		ExtKeyUsage: usages,
	}, public)
	return tls.Certificate{Certificate: [][]byte{der, i.cert.Raw}, PrivateKey: private}, err
}

// baseTLS allows no resumption, so that every connection proves its certificate anew.
func baseTLS(own ...tls.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: own, SessionTicketsDisabled: true}
}

func poolOf(root *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(root)
	return pool
}
