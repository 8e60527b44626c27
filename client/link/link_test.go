package link_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/client/internal/leadertest"
	"drover/client/link"
	"drover/internal/model"
	"drover/internal/pki"
	"drover/internal/wire"
)

// node records the assignments that reach it.
type node struct {
	*link.Session
	link     *link.Link
	assigned chan *wire.Assignment
	stop     func()
}

func (*node) Welcomed(*wire.Welcome)        {}
func (*node) Disconnected(time.Time)        {}
func (n *node) Assigned(a *wire.Assignment) { n.assigned <- a }

func configFor(t *testing.T, leader *leadertest.Leader) link.Config {
	return link.Config{Dir: t.TempDir(), Servers: []string{leader.Address}, JoinToken: token(leader.Token), Logger: slog.New(slog.DiscardHandler)}
}

func token(text string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return text, nil }
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config link.Config) *node {
	t.Helper()
	l, err := link.New(config)
	check(t, err)
	check(t, l.Join(t.Context()))
	n := &node{link: l, assigned: make(chan *wire.Assignment, 16)}
	n.Session = l.NewSession(model.ID{}, &model.NodeInfo{}, n)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- n.Run(ctx) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		l.Close()
		check(t, leadertest.Receive(t, done, "the session to end"))
	})
	t.Cleanup(n.stop)
	return n
}

// welcome answers the node's next session with message, and waits until it has taken that in.
func (n *node) welcome(t *testing.T, s *leadertest.Session, welcome wire.Welcome, certificate []byte) {
	s.Send(wire.ServerMessage{Welcome: &welcome, Assignment: &wire.Assignment{}, Certificate: certificate})
	leadertest.Receive(t, n.assigned, "the assignment")
}

var patient = wire.Welcome{Heartbeat: time.Hour}

func TestJoinsOnce(t *testing.T) {
	leader := leadertest.New(t)
	leader.LoseJoinReplies(2)
	config := configFor(t, leader)
	first := start(t, config)
	first.stop()
	config.JoinToken = nil
	if again := start(t, config); again.link.ID() != first.link.ID() || leader.Joins() != 1 {
		t.Errorf("node %v came back as %v after %d joins", first.link.ID(), again.link.ID(), leader.Joins())
	}
	if info, err := os.Stat(filepath.Join(config.Dir, "node-key.pem")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key file is %v, %v", info, err)
	}
}

func TestJoinRefused(t *testing.T) {
	leader := leadertest.New(t)
	genuine, err := pki.ParseToken(leader.Token)
	check(t, err)
	for text, want := range map[string]string{
		"nonsense":                         "token",
		pki.NewToken(genuine.Pin).String(): "not valid",
		leadertest.New(t).Token:            "different cluster",
	} {
		config := configFor(t, leader)
		config.JoinToken = token(text)
		l, err := link.New(config)
		check(t, err)
		err = l.Join(t.Context())
		if _, refused := errors.AsType[*link.RefusedError](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want a refusal with %q", err, want)
		}
	}
}

func TestReplacesAnIdentityThatIsNoGood(t *testing.T) {
	for name, spoil := range map[string]func(*node, *leadertest.Leader, *link.Config) *leadertest.Leader{
		"expired": func(n *node, leader *leadertest.Leader, _ *link.Config) *leadertest.Leader {
			s := leader.Accept()
			n.welcome(t, s, patient, leader.Issue(s.Hello.Node, s.Certificate.PublicKey, time.Now().Add(-time.Minute)))
			return leader
		},
		"of another cluster": func(_ *node, _ *leadertest.Leader, config *link.Config) *leadertest.Leader {
			other := leadertest.New(t)
			config.Servers, config.JoinToken = []string{other.Address}, token(other.Token)
			return other
		},
		"damaged": func(_ *node, leader *leadertest.Leader, config *link.Config) *leadertest.Leader {
			leader.Accept()
			check(t, os.Truncate(filepath.Join(config.Dir, "node.pem"), 100))
			return leader
		},
	} {
		leader := leadertest.New(t)
		config := configFor(t, leader)
		old := start(t, config)
		leader = spoil(old, leader, &config)
		old.stop()
		start(t, config)
		if s := leader.Accept(); s.Hello.Node == old.link.ID() || s.Hello.Node != s.Certificate.ID {
			t.Errorf("%s: node %v came back as %v with the certificate of %v", name, old.link.ID(), s.Hello.Node, s.Certificate.ID)
		}
	}
}

func TestRefusedNodeJoinsAgainOnlyIfItCan(t *testing.T) {
	t.Parallel()
	leader := leadertest.New(t)
	config, tokens := configFor(t, leader), make(chan string, 3)
	tokens <- leader.Token
	tokens <- "spent"
	tokens <- leader.Token
	config.JoinToken = func(context.Context) (string, error) { return <-tokens, nil }
	n := start(t, config)
	id := n.link.ID()
	s := leader.Accept()
	n.welcome(t, s, patient, nil)
	for _, same := range []bool{true, false} {
		s.Send(wire.ServerMessage{Refusal: "purged"})
		if s = leader.Accept(); (s.Hello.Node == id) != same {
			t.Fatalf("node %v came back as %v; want the same: %v", id, s.Hello.Node, same)
		}
	}
}

func TestRemembersServersAndCertificate(t *testing.T) {
	leader := leadertest.New(t)
	configured, config := leader.Listen(), configFor(t, leader)
	config.Servers = []string{configured.Addr().String()}
	n := start(t, config)
	s := leader.Accept()
	expires := time.Now().Add(48 * time.Hour).Truncate(time.Second)
	n.welcome(t, s, wire.Welcome{Heartbeat: time.Hour, Servers: []string{leader.Address}}, leader.Issue(s.Hello.Node, s.Certificate.PublicKey, expires))

	configured.Close()
	for _, interrupt := range []func(){leader.HangUp, func() { n.stop(); start(t, config) }} {
		interrupt()
		if got := leader.Accept().Certificate.NotAfter; !got.Equal(expires) {
			t.Errorf("its certificate ends at %v, want %v", got, expires)
		}
	}
}

func TestBatchesBehindTheMessageInFlight(t *testing.T) {
	leader := leadertest.New(t)
	n := start(t, configFor(t, leader))
	s := leader.Accept()
	n.welcome(t, s, patient, nil)
	a, b := model.NewID(), model.NewID()
	n.Report(model.AllocUpdate{ID: a})
	s.Next()
	n.Report(model.AllocUpdate{ID: a, Status: model.AllocRunning}, model.AllocUpdate{ID: b})
	n.Report(model.AllocUpdate{ID: a, Status: model.AllocComplete})
	n.SetInfo(&model.NodeInfo{Name: "renamed"})
	s.Send(wire.ServerMessage{Ack: true})
	if m := s.AwaitMessage(); len(m.Updates) != 2 || m.Updates[0].Status != model.AllocComplete || m.Info.Name != "renamed" {
		t.Errorf("the batch is %+v", m)
	}

	// More than a frame holds arrives in several, which the leader checks the size of.
	large := make([]model.AllocUpdate, 10)
	for i := range large {
		large[i] = model.AllocUpdate{ID: model.NewID(), Tasks: make([]byte, wire.MaxPackedTasks)}
	}
	n.Report(large...)
	for len(s.Reports) < 2+len(large) {
		s.AwaitMessage()
	}
}

func TestOpensANewSession(t *testing.T) {
	t.Parallel()
	leader := leadertest.New(t)
	n := start(t, configFor(t, leader))

	s := leader.Accept()
	n.welcome(t, s, patient, nil)
	s.Send(wire.ServerMessage{Assignment: &wire.Assignment{Sequence: 2}})

	s = leader.Accept() // after the gap
	n.welcome(t, s, wire.Welcome{Heartbeat: time.Millisecond}, nil)
	s.AwaitMessage()
	s.Next()

	leader.Accept() // after a heartbeat that got no answer
	if len(n.assigned) != 0 {
		t.Error("the assignment after the gap was passed on")
	}
}

func TestDialAPI(t *testing.T) {
	conn, err := start(t, configFor(t, leadertest.New(t))).link.DialAPI(t.Context())
	check(t, err)
	_, err = conn.Write([]byte("ping"))
	check(t, err)
	if echo, err := io.ReadAll(io.LimitReader(conn, 4)); err != nil || !bytes.Equal(echo, []byte("ping")) {
		t.Errorf("the leader echoed %q, %v", echo, err)
	}
}
