package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// selfSigned writes cert.pem and key.pem, for 127.0.0.1, to a new working folder.
func selfSigned(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	write(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	write(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestTLSAdmitsOnlyWhatItShould(t *testing.T) {
	selfSigned(t)
	config, err := TLS{HTTP: true, CAFile: "cert.pem", CertFile: "cert.pem", KeyFile: "key.pem", VerifyHTTPSClient: true, MinVersion: "tls13"}.ServerConfig()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	admits := func(client *tls.Config) bool {
		client.RootCAs = config.ClientCAs
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: client}}).Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		return err == nil
	}
	equal(t, "with a certificate", admits(&tls.Config{Certificates: config.Certificates}), true)
	equal(t, "with none", admits(&tls.Config{}), false)
	equal(t, "over TLS 1.2", admits(&tls.Config{Certificates: config.Certificates, MaxVersion: tls.VersionTLS12}), false)
}

func TestTLSNamesTheBadFile(t *testing.T) {
	selfSigned(t)
	_, err := TLS{HTTP: true, CertFile: "cert.pem", KeyFile: "absent.pem"}.ServerConfig()
	wantError(t, "no key", err, "absent.pem: no such file")
	_, err = TLS{HTTP: true, CertFile: "cert.pem", KeyFile: "key.pem", CAFile: "key.pem", VerifyHTTPSClient: true}.ServerConfig()
	wantError(t, "a key for a CA", err, "tls.ca_file: key.pem holds no PEM certificate")
}
