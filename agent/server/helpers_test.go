package server

import (
	"log/slog"
	"testing"
	"time"

	"drover/agent/server/consensus"
	"drover/internal/pki"
	"drover/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer starts a server that founds a cluster once it knows expect servers, and never with 0.
func startServer(t *testing.T, config Config, expect int) *Server {
	config.Consensus = consensus.Config{Name: "one", BootstrapExpect: expect, Secret: new(pki.NewSecret()), RPCBind: "127.0.0.1:0", GossipBind: "127.0.0.1:0"}
	config.Logger = slog.New(slog.DiscardHandler)
	s, err := New(config)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func startLeader(t *testing.T, config Config) *Server {
	s := startServer(t, config, 1)
	_, _, err := s.AwaitLeader(t.Context())
	must(t, err)
	return s
}

func awaitState(t *testing.T, s *Server, table state.Table, done func(*state.Snapshot) bool) {
	t.Helper()
	changed, stop := s.State().Watch(state.Topic{Table: table})
	defer stop()
	for !done(s.State().Snapshot()) {
		select {
		case <-changed:
		case <-time.After(time.Minute):
			t.Fatalf("table %d never changed as it should", table)
		}
	}
}
