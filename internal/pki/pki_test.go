package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire"
)

// handshake returns what the server saw, and the errors of both ends.
func handshake(t *testing.T, client, server *tls.Config) (tls.ConnectionState, error) {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := must(net.Dial("tcp", listener.Addr().String()))
	defer near.Close()
	far := tls.Server(must(listener.Accept()), server)
	defer far.Close()
	served := make(chan error)
	go func() { served <- far.Handshake() }()
	err := errors.Join(tls.Client(near, client).Handshake(), <-served)
	return far.ConnectionState(), err
}

func joinedNode(ca *Authority, id model.ID, expires time.Time) *tls.Config {
	key := must(NewKey())
	cert := must(ca.IssueNode(id, 7, must(x509.MarshalPKIXPublicKey(key.Public())), expires))
	return must(NodeTLS(key, cert, ca.Certificate()))
}

func TestWhoMaySpeakToWhom(t *testing.T) {
	secret, ca, otherCA := NewSecret(), must(NewAuthority()), must(NewAuthority())
	tomorrow := time.Now().Add(24 * time.Hour)
	leader, peer, node := must(ca.ServerTLS()), must(secret.PeerTLS()), joinedNode(ca, model.NewID(), tomorrow)

	// showing trusts any server and shows these certificates whatever is asked for.
	showing := func(own *tls.Config, protocols ...string) *tls.Config {
		return &tls.Config{
			InsecureSkipVerify:   true,
			NextProtos:           protocols,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificates[0], nil },
		}
	}
	nothing := baseTLS(tls.Certificate{})
	nodeAsServer := baseTLS(node.Certificates[0])
	nodeAsServer.Certificates[0].Certificate = [][]byte{node.Certificates[0].Certificate[0], ca.Certificate()}

	for name, test := range map[string]struct {
		client, server *tls.Config
		want           string // in the error; empty: accepted
	}{
		"joining node":             {JoinTLS(ca.Pin()), leader, ""},
		"joined node":              {node, leader, ""},
		"two servers":              {must(secret.PeerTLS()), peer, ""},
		"token of another cluster": {JoinTLS(otherCA.Pin()), leader, "different cluster"},
		"node of another cluster":  {showing(joinedNode(otherCA, model.NewID(), tomorrow), wire.ProtocolNode), leader, "unknown authority"},
		"leader of another":        {node, must(otherCA.ServerTLS()), "unknown authority"},
		"expired node":             {joinedNode(ca, model.NewID(), time.Now().Add(-time.Minute)), leader, "expired"},
		"node without certificate": {showing(nothing, wire.ProtocolJoin, wire.ProtocolNode), leader, "didn't provide a certificate"},
		"no protocol":              {showing(nothing), leader, "no node protocol"},
		"node serves a joiner":     {JoinTLS(ca.Pin()), nodeAsServer, "not valid for any names"},
		"node serves a node":       {node, nodeAsServer, "not valid for any names"},
		"node serves a server":     {peer, nodeAsServer, "not valid for any names"},
		"node dials as a server":   {showing(node), peer, "unknown authority"},
		"server dials as a node":   {showing(peer, wire.ProtocolNode), leader, "unknown authority"},
		"wrong secret dials":       {showing(must(NewSecret().PeerTLS())), peer, "unknown authority"},
		"wrong secret serves":      {peer, must(NewSecret().PeerTLS()), "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := handshake(t, test.client, test.server)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestNodeOf(t *testing.T) {
	ca, id, expires := must(NewAuthority()), model.NewID(), time.Now().Add(time.Hour).Truncate(time.Second)
	node, leader := joinedNode(ca, id, expires), must(ca.ServerTLS())
	want := NodeCertificate{id, 7, node.Certificates[0].Leaf.RawSubjectPublicKeyInfo, expires}
	if diff := cmp.Diff(want, must(NodeOf(must(handshake(t, node, leader))))); diff != "" {
		t.Error(diff)
	}
	if got, err := NodeOf(must(handshake(t, JoinTLS(ca.Pin()), leader))); err == nil {
		t.Errorf("a joining node passed as %v", got)
	}
	if _, err := ca.IssueNode(id, 7, []byte("no key"), expires); refusal.KindOf(err) != refusal.Invalid {
		t.Errorf("issuing for a bad key: got %v, want a refusal", err)
	}
	if _, err := NodeTLS(must(NewKey()), node.Certificates[0].Leaf.Raw, ca.Certificate()); err == nil {
		t.Error("a certificate was accepted with another key")
	}
}

func TestSeal(t *testing.T) {
	secret, ca := NewSecret(), must(NewAuthority())
	sealed := ca.Seal(secret)
	if _, err := handshake(t, JoinTLS(ca.Pin()), must(must(OpenAuthority(sealed, secret)).ServerTLS())); err != nil {
		t.Errorf("the opened CA is not the sealed one: %v", err)
	}
	if bytes.Contains(sealed, ca.root.key.Seed()) {
		t.Error("the key is in the clear")
	}
	if _, err := OpenAuthority(sealed, NewSecret()); err == nil {
		t.Error("another secret opened it")
	}
	for _, damaged := range [][]byte{nil, sealed[:1], sealed[:len(sealed)-1], append([]byte{2}, sealed[1:]...)} {
		if _, err := OpenAuthority(damaged, secret); err == nil {
			t.Errorf("opened %x", damaged)
		}
	}
}

func TestParseSecret(t *testing.T) {
	const short = "AAECAwQFBgcICQoLDA0ODw=="
	if got := must(ParseSecret("\ufeff " + short + "\r\n")).String(); got != short {
		t.Errorf("got %s, want %s", got, short)
	}
	for _, bad := range []string{"", "not base64!", "AAEC"} {
		if _, err := ParseSecret(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
	secret := NewSecret()
	if must(ParseSecret(secret.String())) != secret {
		t.Error("a secret changed on its way through text")
	}
	if hex.EncodeToString(secret.GossipKey()) == secret.LocalJoinSecret() {
		t.Error("two purposes share a key")
	}
}

func TestParseToken(t *testing.T) {
	token := NewToken(must(NewAuthority()).Pin())
	text := token.String()
	if got := must(ParseToken("\ufeff" + text + "\r\n")); got != token {
		t.Errorf("got %v, want %v", got, token)
	}
	for _, bad := range []string{"", token.Secret, text[:30], strings.TrimSuffix(text, token.Secret), "drover2" + text[7:], text + " x"} {
		if _, err := ParseToken(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
