package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

// certificate returns a client's certificate and key, as they are on its disk.
func (a *agent) certificate() tls.Certificate {
	a.t.Helper()
	dir := filepath.Join(a.dataDir(), "client")
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "node.pem"), filepath.Join(dir, "node-key.pem"))
	check(a.t, err)
	return pair
}

// dialRPC shows a certificate to the server's RPC port, whether or not it asks for one of that CA.
func (a *agent) dialRPC(protocol string, certificate tls.Certificate) *tls.Conn {
	a.t.Helper()
	conn, err := tls.Dial("tcp", a.rpcAddress(), &tls.Config{
		NextProtos: []string{protocol}, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	})
	check(a.t, err)
	a.t.Cleanup(func() { conn.Close() })
	check(a.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// hello opens a session as the given node, and returns it with the server's answer.
func (a *agent) hello(certificate tls.Certificate, node string) (session net.Conn, answer wire.ServerMessage) {
	a.t.Helper()
	mux, err := yamux.Client(a.dialRPC(wire.ProtocolNode, certificate), wire.MuxConfig())
	check(a.t, err)
	session, err = mux.Open()
	check(a.t, err)
	id, err := model.ParseID(node)
	check(a.t, err)
	_, err = session.Write([]byte{byte(wire.StreamSession)})
	check(a.t, err)
	check(a.t, pack.WriteFrame(session, wire.Hello{Node: id, Info: &model.NodeInfo{Name: "impostor", Datacenter: "dc1"}}))
	check(a.t, pack.ReadFrame(session, &answer, pack.MaxFrame))
	return session, answer
}

func TestNodeCertificateIsNoServers(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	certificate := server.joinClients("c1")[0].certificate()

	// In TLS 1.3 the verdict on a client's certificate comes with its first read.
	for _, protocol := range []string{"drover-raft/1", "drover-peer/1", "drover-call/1", "drover-relay/1"} {
		_, err := server.dialRPC(protocol, certificate).Read(make([]byte, 1))
		shows(t, fmt.Sprint(protocol, ": ", err), "remote error: tls: unknown certificate authority")
	}
	_, err := server.dialRPC(wire.ProtocolNode, tls.Certificate{}).Read(make([]byte, 1))
	shows(t, fmt.Sprint(err), "remote error: tls: certificate required")
}

func TestNodeCertificateSpeaksOnlyForItsNode(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	clients := server.joinClients("c1", "c2")
	server.run(job{name: "web"})
	alloc := server.awaitAllocs("web", "running", 1)[0]
	victim, others := hosting(alloc, clients)
	own, certificate := server.awaitNodeStatus(others[0], "ready"), others[0].certificate()
	others[0].kill()

	for _, node := range []string{alloc.NodeID, "11111111-2222-4333-8444-555555555555"} {
		_, answer := server.hello(certificate, node)
		shows(t, answer.Refusal, "cannot act as node "+node)
	}

	session, answer := server.hello(certificate, own)
	if answer.Assignment == nil || len(answer.Assignment.Allocs) != 0 {
		t.Fatalf("as itself, the node was told %+v", answer)
	}
	id, err := model.ParseID(alloc.ID)
	check(t, err)
	check(t, pack.WriteFrame(session, wire.NodeMessage{Updates: []model.AllocUpdate{{ID: id, Status: model.AllocFailed}}}))
	check(t, pack.ReadFrame(session, &answer, pack.MaxFrame))
	if status := get[api.Allocation](server, "/v1/allocation/"+alloc.ID).ClientStatus; !answer.Ack || status != "running" {
		t.Errorf("after another node's report, which was answered with %+v, the allocation is %s", answer, status)
	}
	server.demandNeverDown(victim)
}
