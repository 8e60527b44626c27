package simulate_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/client/internal/leadertest"
	"drover/client/simulate"
	"drover/internal/model"
	"drover/internal/wire"
)

type simulation struct {
	*leadertest.Leader
	ready chan struct{}
	done  chan error
}

func start(t testing.TB, nodes int) simulation {
	s := simulation{leadertest.New(t), make(chan struct{}), make(chan error, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		s.done <- simulate.Run(ctx, simulate.Config{
			Servers: []string{s.Address}, Token: s.Token, Nodes: nodes,
			Logger: slog.New(slog.DiscardHandler), OnReady: func() { close(s.ready) },
		})
	}()
	t.Cleanup(func() {
		cancel()
		if err := leadertest.Receive(t, s.done, "the simulator to stop"); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s simulation) welcomeAll(nodes int) map[string]*leadertest.Session {
	sessions := map[string]*leadertest.Session{}
	for range nodes {
		session := s.Accept().Assign()
		sessions[session.Hello.Info.Name] = session
	}
	return sessions
}

func TestNodesJoinAndReturn(t *testing.T) {
	const nodes = 500
	s := start(t, nodes)
	before := s.welcomeAll(nodes)
	leadertest.Receive(t, s.ready, "the simulator to be ready")
	for name, want := range map[string]map[string]string{
		"sim-0000": {"rack": "r0", "tier": "fast"},
		"sim-0023": {"rack": "r3", "tier": "standard"},
		"sim-0059": {"rack": "r19", "tier": "fast"},
	} {
		info := before[name].Hello.Info
		if !cmp.Equal(info.Meta, want) || info.Capacity() != (model.Resources{CPU: 100_000, MemoryMB: 262_144, DiskMB: 1_000_000, Cores: 32}) ||
			info.Cores != 32 || !info.Drivers["docker"].Healthy || info.Attributes["simulated"] != "true" {
			t.Errorf("%s is %+v", name, info)
		}
	}

	s.HangUp()
	after := s.welcomeAll(nodes)
	for name, session := range before {
		if after[name].Hello.Node != session.Hello.Node {
			t.Errorf("%s came back with another ID", name)
		}
	}
	if len(after) != nodes || s.Joins() != 1 {
		t.Errorf("%d nodes came back after %d joins", len(after), s.Joins())
	}
}

func task(name, runFor string) *model.Task {
	if runFor == "" {
		return &model.Task{Name: name}
	}
	return &model.Task{Name: name, Meta: map[string]string{"simulate_run_for": runFor}}
}

func TestAllocations(t *testing.T) {
	s := start(t, 1)
	forever := leadertest.NewAlloc(model.Service, task("a", ""))
	timed := leadertest.NewAlloc(model.Batch, task("a", "1ms"), task("b", "5ms"))
	mistaken := leadertest.NewAlloc(model.Batch, task("a", "soon"))
	session := s.Accept().Assign(forever, timed, mistaken)
	running := session.Await(forever, model.AllocRunning)
	finished := session.Await(timed, model.AllocComplete)
	if a, b := finished[0], finished[1]; a.FinishedAt-a.StartedAt != 1e6 || b.FinishedAt-b.StartedAt != 5e6 {
		t.Errorf("the timed tasks are %+v", finished)
	}
	if state := session.Await(mistaken, model.AllocFailed)[0]; !strings.Contains(state.Events[1].Message, "simulate_run_for") {
		t.Errorf("the failure does not name its cause: %+v", state)
	}

	// A new leader that has heard nothing is told the same again.
	s.HangUp()
	session = s.Accept().Assign(forever, timed, mistaken.Lost())
	if session.Await(forever, model.AllocRunning)[0].StartedAt != running[0].StartedAt ||
		session.Await(timed, model.AllocComplete)[0].StartedAt != finished[0].StartedAt {
		t.Error("an allocation was started over")
	}
	if state := session.Assign(forever.Stopped()).Await(forever, model.AllocComplete)[0]; state.Phase != model.TaskDead {
		t.Errorf("the stopped task is %+v", state)
	}
	if len(session.Reports[mistaken.ID]) != 0 {
		t.Error("an ended allocation was reported")
	}
}

func TestRefused(t *testing.T) {
	s := start(t, 3)
	s.Accept().Send(wire.ServerMessage{Refusal: "simulated nodes are not allowed"})
	if err := leadertest.Receive(t, s.done, "the simulator to give up"); err == nil || !strings.Contains(err.Error(), "not allowed") {
		t.Errorf("the error is %v", err)
	}
}

// BenchmarkReconnect measures how long 10,000 nodes take to return after a change of leader.
func BenchmarkReconnect(b *testing.B) {
	const nodes = 10_000
	s := start(b, nodes)
	s.welcomeAll(nodes)
	for b.Loop() {
		s.HangUp()
		s.welcomeAll(nodes)
	}
}
