// Package leadertest is a leader for the tests of nodes. It speaks the node
// protocol on loopback, and says only what the test tells it to.
package leadertest

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/pki"
	"drover/internal/wire"
)

// patience is how long a test waits for something that should happen.
const patience = 30 * time.Second

// Receive returns the next value of ch, or fails the test.
func Receive[T any](t testing.TB, ch <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Leader is a cluster's leader, reached at any number of addresses.
type Leader struct {
	Address string // the first
	Token   string
	// Streams serves the streams of a kind other than a session. Set it before a node connects.
	Streams map[wire.StreamKind]func(net.Conn)

	t         testing.TB
	authority *pki.Authority
	secret    string
	sessions  chan *Session

	mu          sync.Mutex
	nodes       map[string]model.ID // by public key
	conns       []net.Conn
	lostReplies int
}

// New starts the leader of a new cluster, until the test ends. It echoes API streams.
func New(t testing.TB) *Leader {
	l := &Leader{t: t, authority: must(pki.NewAuthority()), sessions: make(chan *Session, 1<<14), nodes: map[string]model.ID{}}
	l.Streams = map[wire.StreamKind]func(net.Conn){wire.StreamAPI: func(stream net.Conn) { _, _ = io.Copy(stream, stream) }}
	token := pki.NewToken(l.authority.Pin())
	l.Token, l.secret = token.String(), token.Secret
	l.Address = l.Listen().Addr().String()
	t.Cleanup(l.HangUp)
	return l
}

// Listen adds an address.
func (l *Leader) Listen() net.Listener {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", must(l.authority.ServerTLS())))
	l.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			l.mu.Lock()
			l.conns = append(l.conns, conn)
			l.mu.Unlock()
			go l.serve(conn.(*tls.Conn))
		}
	}()
	return listener
}

// HangUp ends every connection, as a change of leader does.
func (l *Leader) HangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns = nil
}

// LoseJoinReplies makes the next n joins take effect but go unanswered.
func (l *Leader) LoseJoinReplies(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lostReplies = n
}

// Joins returns how many uses of the token have been spent.
func (l *Leader) Joins() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.nodes)
}

// Issue returns a certificate.
func (l *Leader) Issue(node model.ID, publicKey []byte, expires time.Time) []byte {
	return must(l.authority.IssueNode(node, model.DefaultPool, publicKey, expires))
}

// Accept returns the next session that a node opens. It has not been answered.
func (l *Leader) Accept() *Session {
	l.t.Helper()
	return Receive(l.t, l.sessions, "a session")
}

func (l *Leader) serve(conn *tls.Conn) {
	defer conn.Close()
	if conn.Handshake() != nil {
		return
	}
	if conn.ConnectionState().NegotiatedProtocol == wire.ProtocolJoin {
		l.join(conn)
		return
	}
	certificate := must(pki.NodeOf(conn.ConnectionState()))
	mux := must(yamux.Server(conn, wire.MuxConfig()))
	for {
		stream, err := mux.Accept()
		if err != nil {
			return
		}
		go l.serveStream(&Session{Certificate: certificate, t: l.t, mux: mux, stream: stream})
	}
}

func (l *Leader) serveStream(s *Session) {
	var kind [1]byte
	if _, err := io.ReadFull(s.stream, kind[:]); err != nil {
		return
	}
	if serve := l.Streams[wire.StreamKind(kind[0])]; serve != nil {
		defer s.stream.Close()
		serve(s.stream)
	} else if pack.ReadFrame(s.stream, &s.Hello, wire.MaxNodeFrame) == nil {
		l.sessions <- s
	}
}

func (l *Leader) join(conn net.Conn) {
	var request wire.JoinRequest
	if pack.ReadFrame(conn, &request, wire.MaxJoinFrame) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	response := wire.JoinResponse{Refusal: "the join token is not valid"}
	if request.Secret == l.secret {
		if l.nodes[string(request.PublicKey)].IsZero() {
			l.nodes[string(request.PublicKey)] = model.NewID()
		}
		id := l.nodes[string(request.PublicKey)]
		response = wire.JoinResponse{Node: id, Certificate: l.Issue(id, request.PublicKey, time.Now().Add(time.Hour)), Authority: l.authority.Certificate()}
	}
	if l.lostReplies--; l.lostReplies < 0 {
		_ = pack.WriteFrame(conn, response)
	}
}
