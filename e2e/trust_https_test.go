package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"
)

// selfSigned writes a certificate for the agent's address that is its own CA, and its key.
func (a *agent) selfSigned(name string) (certFile, keyFile string) {
	a.t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(a.t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(a.ip)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = name
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(a.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(a.t, err)
	return writeFile(a.t, a.dir, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		writeFile(a.t, a.dir, name+"-key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	for _, verify := range []bool{false, true} {
		t.Run(fmt.Sprint("verify_https_client=", verify), func(t *testing.T) {
			a := newAgent(t, "server")
			cert, key := a.selfSigned("agent")
			userCert, userKey := a.selfSigned("user")
			a.configure(noACL + withServer + fmt.Sprintf(`tls { http = true, cert_file = %q, key_file = %q, ca_file = %q, verify_https_client = %t }`,
				cert, key, userCert, verify))
			a.start()
			members := func(want int, flags ...string) string {
				return a.exits(want, append([]string{"server", "members", "-address", "https://" + a.ip + ":4646"}, flags...)...)
			}

			shows(t, a.exits(1, "server", "members"), "start DROVER_ADDR with https://")
			shows(t, members(1), "unknown authority.*DROVER_CACERT")
			shows(t, members(0, "-ca-cert", cert, "-client-cert", userCert, "-client-key", userKey), "server.global")
			if verify {
				members(1, "-ca-cert", cert)
				members(1, "-ca-cert", cert, "-client-cert", cert, "-client-key", key)
			} else {
				shows(t, members(0, "-ca-cert", cert), "server.global")
			}
		})
	}
}
