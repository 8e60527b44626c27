package consensus

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"drover/internal/refusal"
)

func checkWords(state io.Reader) error { return new(words).Restore(io.NopCloser(state)) }

func (s *server) save() []byte {
	s.t.Helper()
	file, digest, index, err := s.SaveSnapshot()
	check(s.t, err)
	defer file.Close()
	saved := must(io.ReadAll(file))
	if sum := sha256.Sum256(saved); digest != "sha-256="+base64.StdEncoding.EncodeToString(sum[:]) || index == 0 {
		s.t.Errorf("got digest %s at index %d", digest, index)
	}
	return saved
}

func TestRestoreIntoANewCluster(t *testing.T) {
	t.Parallel()
	old := leaderFirst(t, start(t, Config{BootstrapExpect: 1}))[0]
	old.write("one")
	old.save()
	saved := old.save() // with nothing new

	all := startCluster(t, 3, Config{})
	all[0].write("other")
	wantError(t, all[0].RestoreSnapshot(bytes.NewReader(saved[:len(saved)-20]), checkWords), refusal.Invalid, "damaged")
	wantError(t, all[0].RestoreSnapshot(bytes.NewReader(saved), func(io.Reader) error { return errors.New("too new") }), refusal.Invalid, "too new")
	all[0].awaitState("other")

	check(t, all[0].RestoreSnapshot(bytes.NewReader(saved), checkWords))
	all[0].write("two")
	for _, s := range all {
		s.awaitState("one two")
	}
	all[1].restartInPlace().awaitState("one two")
}

func TestRecoverFromLostQuorum(t *testing.T) {
	t.Parallel()
	all := startCluster(t, 3, Config{})
	all[0].write("one")
	all[1].awaitState("one")
	all[1].save()
	for _, s := range all {
		check(t, s.Close())
	}
	stuck := all[1].restart()
	stuck.save() // with no quorum, and nothing applied since the start
	check(t, stuck.Close())

	peers := stuck.store.path(peersFile)
	listing := fmt.Sprintf("\ufeff[{\"id\": %q,\r\n \"address\": %q, \"non_voter\": false}]\r\n", stuck.ID(), stuck.RPCAddr())
	check(t, os.WriteFile(peers, []byte(listing), 0o600))
	survivor := leaderFirst(t, stuck.restart())[0]
	survivor.write("two")
	if _, err := os.Stat(peers); err == nil {
		t.Error("peers.json is still there")
	}
	survivor.joiner("new").awaitState("one two")

	_, err := all[0].restart().Join([]string{survivor.gossipAddr()})
	wantError(t, err, refusal.Invalid, "different cluster")
}

func TestQuietServerRestartsWithItsStateAndNoQuorum(t *testing.T) {
	t.Parallel()
	all := startCluster(t, 2, Config{SnapshotInterval: 10 * time.Millisecond})
	all[0].write("one")
	index := all[0].raft.LastIndex()
	eventually(t, "a snapshot", func() bool { return must(all[1].store.latestSnapshot()).Index >= index })
	check(t, all[0].Close())
	all[1].restart().awaitState("one")
}

func TestBadPeersFiles(t *testing.T) {
	const self, other = "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"
	for text, want := range map[string]string{
		`["10.0.0.1:4647"]`:                           "want a list like",
		`[{"id": "` + self + `", "addr": "a:1"}]`:     `unknown field "addr"`,
		`[{"id": "web1", "address": "a:1"}]`:          "not a UUID",
		`[{"id": "` + self + `", "address": "a"}]`:    "needs an address",
		`[{"id": "` + other + `", "address": "a:1"}]`: "does not list this server",
		`[] []`: "more text",
	} {
		_, err := parsePeers(text, self)
		wantError(t, err, refusal.None, want)
	}
}

func TestLogInMemoryStaysBounded(t *testing.T) {
	t.Parallel()
	s := leaderFirst(t, start(t, Config{BootstrapExpect: 1}))[0]
	for range 200 {
		s.write("big " + strings.Repeat("x", maxMemoryLog/190))
	}
	eventually(t, "compaction", func() bool { return must(s.store.logs.FirstIndex()) > 100 })
}
