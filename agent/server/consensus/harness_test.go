package consensus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"drover/internal/pki"
	"drover/internal/refusal"
)

// words is a state machine that keeps each entry's first word.
type words struct {
	mu   sync.Mutex
	list []string
}

func (w *words) Apply(log *raft.Log) any {
	w.mu.Lock()
	defer w.mu.Unlock()
	if log.Type == raft.LogCommand {
		word, _, _ := bytes.Cut(log.Data, []byte(" "))
		w.list = append(w.list, string(word))
	}
	return nil
}

func (w *words) ApplyBatch(logs []*raft.Log) []any {
	for _, log := range logs {
		w.Apply(log)
	}
	return make([]any, len(logs))
}

func (w *words) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.list, " ")
}

func (w *words) Restore(r io.ReadCloser) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return json.NewDecoder(r).Decode(&w.list)
}

func (w *words) Snapshot() (raft.FSMSnapshot, error) {
	return wordsSnapshot(strings.Fields(w.String())), nil
}

type wordsSnapshot []string

func (s wordsSnapshot) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(s) }
func (wordsSnapshot) Release()                               {}

// transcript collects a server's log.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type server struct {
	*Cluster
	t     testing.TB
	given Config
	state *words
	said  *transcript
}

func start(t testing.TB, config Config) *server {
	t.Helper()
	s := &server{t: t, given: config, state: &words{}, said: &transcript{}}
	config.FSM, config.ScratchFSM = s.state, func() raft.FSM { return &words{} }
	config.Logger = slog.New(slog.NewTextHandler(s.said, nil))
	var err error
	s.Cluster, err = Start(config)
	check(t, err)
	t.Cleanup(func() {
		check(t, s.Close())
		if t.Failed() {
			t.Logf("the log of %s:\n%s", config.Name, s.said)
		}
	})
	return s
}

// startCluster returns n voters on disk, the leader first.
func startCluster(t testing.TB, n int, config Config) []*server {
	t.Helper()
	config.BootstrapExpect, config.Secret = n, new(pki.NewSecret())
	config.Autopilot.ServerStabilizationTime = 100 * time.Millisecond
	var servers []*server
	for i := range n {
		config.Name, config.DataDir = fmt.Sprint("s", i), t.TempDir()
		servers = append(servers, start(t, config))
		config.RetryJoin = []string{servers[0].gossipAddr()}
	}
	return leaderFirst(t, servers...)
}

// leaderFirst waits until the servers agree that one of them leads.
func leaderFirst(t testing.TB, servers ...*server) []*server {
	t.Helper()
	servers = slices.Clone(servers)
	eventually(t, "one leader", func() bool {
		i := max(0, slices.IndexFunc(servers, (*server).leading))
		servers[0], servers[i] = servers[i], servers[0]
		return !slices.ContainsFunc(servers, func(s *server) bool {
			return string(s.raft.Leader()) != servers[0].RPCAddr() || len(s.servers()) == 0
		})
	})
	return servers
}

func (s *server) gossipAddr() string {
	m := s.LocalMember()
	return fmt.Sprint(m.Addr, ":", m.Port)
}

// restart starts the server again on new ports, with no retry_join to help it.
func (s *server) restart() *server {
	s.t.Helper()
	check(s.t, s.Close())
	s.given.RetryJoin = nil
	return start(s.t, s.given)
}

// restartInPlace starts the server again on the same ports.
func (s *server) restartInPlace() *server {
	s.t.Helper()
	s.given.RPCBind, s.given.GossipBind = s.RPCAddr(), s.gossipAddr()
	return s.restart()
}

// joiner starts a new server that only joins this one.
func (s *server) joiner(name string) *server {
	s.t.Helper()
	return start(s.t, Config{Name: name, Secret: new(s.Secret()), RetryJoin: []string{s.gossipAddr()}})
}

func (s *server) write(entry string) {
	s.t.Helper()
	check(s.t, s.raft.Apply([]byte(entry), 0).Error())
}

func (s *server) awaitState(want string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%s to hold %q", s.given.Name, want), func() bool { return s.state.String() == want })
}

func (s *server) awaitVoters(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(n, " voters"), func() bool { return len(s.voters()) == n && len(s.servers()) == n })
}

func (s *server) statusOf(other *server) Status {
	for _, m := range s.Members() {
		if m.ID == other.ID() {
			return m.Status
		}
	}
	return ""
}

// eventually polls, since Raft has no event for what a follower holds.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, kind refusal.Kind, text string) {
	t.Helper()
	if err == nil || refusal.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (kind %d), want an error of kind %d with %q", err, refusal.KindOf(err), kind, text)
	}
}
