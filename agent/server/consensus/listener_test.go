package consensus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/pki"
	"drover/internal/refusal"
)

func nodeTLS(ca *pki.Authority, id model.ID) *tls.Config {
	key := must(pki.NewKey())
	cert := must(ca.IssueNode(id, 1, must(x509.MarshalPKIXPublicKey(key.Public())), time.Now().Add(time.Hour)))
	return must(pki.NodeTLS(key, cert, ca.Certificate()))
}

func TestNodesReachTheLeaderThroughAnyServer(t *testing.T) {
	t.Parallel()
	ca, id := must(pki.NewAuthority()), model.NewID()
	leaderTLS := must(ca.ServerTLS())
	all := startCluster(t, 3, Config{Nodes: func(raw net.Conn) {
		conn := tls.Server(raw, leaderTLS)
		if conn.Handshake() == nil {
			node, _ := pki.NodeOf(conn.ConnectionState()) // a joining node has no ID
			_ = pack.WriteFrame(conn, fmt.Sprint(node.ID, conn.RemoteAddr(), conn.LocalAddr()))
			_, _ = io.Copy(io.Discard, conn)
		}
	}})
	var conns []net.Conn
	for _, s := range all {
		for id, config := range map[model.ID]*tls.Config{id: nodeTLS(ca, id), {}: pki.JoinTLS(ca.Pin())} {
			conn := must(tls.Dial("tcp", s.RPCAddr(), config))
			defer conn.Close()
			var got string
			check(t, pack.ReadFrame(conn, &got, 1024))
			if want := fmt.Sprint(id, conn.LocalAddr(), all[0].addr); got != want {
				t.Errorf("through %s: got %q, want %q", s.given.Name, got, want)
			}
			conns = append(conns, conn)
		}
	}

	twice := must(all[1].dial(t.Context(), all[2].RPCAddr(), protocolRelay))
	check(t, pack.WriteFrame(twice, "127.0.0.1:1"))
	if tls.Client(twice, nodeTLS(ca, id)).Handshake() == nil {
		t.Error("a follower relayed what was relayed to it")
	}

	check(t, all[0].TransferLeadership(all[1].ID()))
	for _, conn := range conns {
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			t.Error("a connection outlived its leader")
		}
	}
}

func TestPeersSpeakHTTP(t *testing.T) {
	t.Parallel()
	all := startCluster(t, 2, Config{})
	go http.Serve(all[0].PeerListener(), http.NotFoundHandler()) //nolint:errcheck // it ends with the server
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
		return all[1].DialPeer(ctx, addr)
	}}}
	response, err := client.Get("http://" + all[0].RPCAddr())
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound {
		t.Errorf("got %s", response.Status)
	}
}

func TestOnlyServersSpeakAsServers(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1, Config{})[0]
	for name, own := range map[string]tls.Certificate{
		"no certificate": {},
		"a node":         nodeTLS(must(pki.NewAuthority()), model.NewID()).Certificates[0],
		"a wrong secret": must(pki.NewSecret().PeerTLS()).Certificates[0],
	} {
		for _, protocol := range s.tls.NextProtos {
			t.Run(name+" "+protocol, func(t *testing.T) {
				conn := must(tls.Dial("tcp", s.RPCAddr(), &tls.Config{
					InsecureSkipVerify:   true,
					NextProtos:           []string{protocol},
					GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil },
				}))
				defer conn.Close()
				_, err := conn.Read(make([]byte, 1))
				wantError(t, err, refusal.None, "certificate")
			})
		}
	}

	foreign := must(s.dial(t.Context(), s.RPCAddr(), protocolRaft))
	check(t, pack.WriteFrame(foreign, "another cluster"))
	if _, err := foreign.Read(make([]byte, 1)); err == nil {
		t.Error("Raft from another cluster was let in")
	}
}

func TestIdleConnectionsShutNoServerOut(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1, Config{})[0]
	for range maxHandshakes + 10 {
		defer must(net.Dial("tcp", s.RPCAddr())).Close()
	}
	conn, err := s.dial(t.Context(), s.RPCAddr(), protocolCall)
	check(t, err)
	conn.Close()
}
