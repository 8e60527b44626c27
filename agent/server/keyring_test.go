package server

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"drover/agent/server/consensus"
	"drover/internal/model"
	"drover/internal/state"
)

func TestTheLeaderReplacesKeysAndReleasesLocks(t *testing.T) {
	s, err := New(Config{
		Consensus: consensus.Config{Name: "one", BootstrapExpect: 1, RPCBind: "127.0.0.1:0", GossipBind: "127.0.0.1:0"},
		Keyring:   KeyringConfig{Interval: time.Millisecond, KeepFor: time.Nanosecond},
		Logger:    slog.New(slog.DiscardHandler),
	})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer s.Close()
	await := func(table state.Table, done func(*state.Snapshot) bool) {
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
	_, _, err = s.AwaitLeader(t.Context())
	must(err)
	snap, err := s.WithKey(t.Context())
	must(err)
	first, at := snap.ActiveKey().ID, model.VariableKey{Namespace: model.DefaultNamespace, Path: "l"}

	lock := &model.VariableLock{ID: model.NewID(), TTL: time.Millisecond}
	_, err = s.Apply(t.Context(), 0, &state.PutVariable{Variable: model.Variable{VariableKey: at, Key: first, Lock: lock}})
	must(err)
	await(state.Variables, func(snap *state.Snapshot) bool { return snap.Variable(at).Lock == nil })
	_, err = s.Apply(t.Context(), 0, &state.DeleteVariable{Key: at})
	must(err)

	must(s.addKey(t.Context(), model.Now()))
	await(state.RootKeys, func(snap *state.Snapshot) bool {
		keys := slices.Collect(snap.RootKeys(model.ID{}))
		return len(keys) == 1 && keys[0].ID != first && keys[0].State == model.KeyActive
	})
}
