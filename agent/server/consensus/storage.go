package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"drover/internal/pki"
)

const keptSnapshots = 2

// clusterKey is where the stable store keeps the ID of the server's cluster.
var clusterKey = []byte("DroverCluster")

// storage is all that a server keeps, on disk or in memory.
type storage struct {
	folder
	id     raft.ServerID
	secret pki.Secret

	wal       *wal.WAL // nil in memory
	logs      *logCache
	stable    raft.StableStore
	snapshots raft.SnapshotStore

	savedMembers string

	mu      sync.Mutex
	cluster string
}

func openStorage(config Config, log hclog.Logger) (*storage, error) {
	f, err := openFolder(config.DataDir)
	if err != nil {
		return nil, err
	}
	s := &storage{folder: f}
	if f.inMemory() {
		memory := raft.NewInmemStore()
		s.logs, s.stable, s.snapshots = newLogCache(memory), memory, raft.NewInmemSnapshotStore()
	} else if err = s.openDisk(log); err != nil {
		err = fmt.Errorf("opening the Raft log in %s: %w", f.path(raftDir), err)
	}
	if err == nil {
		err = errors.Join(s.loadID(), s.loadSecret(config))
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *storage) openDisk(log hclog.Logger) (err error) {
	if err := os.MkdirAll(s.path(walDir), 0o700); err != nil {
		return err
	}
	if s.snapshots, err = openSnapshots(s.path(raftDir), log); err != nil {
		return err
	}
	if err := errors.Join(s.sync(raftDir), s.sync("."), s.sync("..")); err != nil {
		return err
	}
	if s.wal, err = openWAL(s.path(walDir), segmentSize, log); err != nil {
		return err
	}
	if err := s.sync(walDir); err != nil { // raft-wal does so only for a file that it made since it was opened
		return err
	}
	s.logs, s.stable = newLogCache(s.wal), s.wal
	cluster, err := s.wal.Get(clusterKey)
	if err != nil {
		return err
	}
	s.cluster = string(cluster)
	return s.dropOvertakenLog()
}

// dropOvertakenLog finishes the install of a snapshot that a crash cut short. The
// log allows no gap, so with older entries left in it no newer could be added.
func (s *storage) dropOvertakenLog() error {
	snapshot, err := s.latestSnapshot()
	if err != nil {
		return err
	}
	last, err := s.logs.LastIndex()
	if err != nil || last == 0 || last >= snapshot.Index {
		return err
	}
	return s.logs.DeleteRange(0, last)
}

// latestSnapshot returns the zero value if there is none.
func (s *storage) latestSnapshot() (raft.SnapshotMeta, error) {
	all, err := s.snapshots.List()
	if len(all) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *all[0], nil
}

func (s *storage) loadID() error {
	id, err := s.read(idFile)
	switch {
	case err != nil:
	case id == "" && s.cluster != "":
		err = fmt.Errorf("%s is missing: write this server's Raft ID to it, or empty the folder to start as a new server", s.path(idFile))
	case id == "":
		id = uuid.NewString()
		err = s.write(idFile, id)
	case uuid.Validate(id) != nil:
		err = fmt.Errorf("%s does not hold a UUID", s.path(idFile))
	}
	s.id = raft.ServerID(id)
	return err
}

// loadSecret settles the secret. It may change only until the server is part of a
// cluster, which lets a mistyped one be corrected.
func (s *storage) loadSecret(config Config) error {
	text, err := s.read(secretFile)
	if err != nil {
		return err
	}
	if text != "" {
		if s.secret, err = pki.ParseSecret(text); err != nil {
			return fmt.Errorf("%s: %w", s.path(secretFile), err)
		}
		if config.Secret == nil || *config.Secret == s.secret {
			return nil
		}
		if s.cluster != "" {
			return fmt.Errorf("server.encrypt differs from the cluster's secret in %s, which cannot change: set it to that, or remove it", s.path(secretFile))
		}
	}
	switch {
	case config.Secret != nil:
		s.secret = *config.Secret
	case config.lone() && s.cluster == "":
		s.secret = pki.NewSecret()
	default:
		return errors.New(`server.encrypt is not set: give every server of a cluster the same one, such as the output of "drover operator gossip keyring generate". Only a new server with bootstrap_expect = 1 and no retry_join makes its own`)
	}
	return s.write(secretFile, s.secret.String())
}

func (s *storage) clusterID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cluster
}

// claim records the server's cluster, and reports whether it had none before.
func (s *storage) claim(cluster string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.cluster {
	case cluster:
		return false, nil
	case "":
		return true, s.setCluster(cluster)
	}
	return false, errOtherCluster
}

// setCluster needs mu, once the server has started.
func (s *storage) setCluster(cluster string) error {
	if err := s.stable.Set(clusterKey, []byte(cluster)); err != nil {
		return err
	}
	s.cluster = cluster
	return nil
}

func (s *storage) loadMembers() (members []member, err error) {
	if s.savedMembers, err = s.read(membersFile); s.savedMembers == "" {
		return nil, err
	}
	if err := json.Unmarshal([]byte(s.savedMembers), &members); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, and join this server again: %w", s.path(membersFile), err)
	}
	return members, nil
}

// saveMembers stores the other servers, if they have changed.
func (s *storage) saveMembers(members []member) error {
	others := slices.DeleteFunc(members, func(m member) bool { return m.ID == s.id })
	text, err := json.Marshal(others)
	if err != nil || string(text) == s.savedMembers {
		return err
	}
	if err := s.write(membersFile, string(text)); err != nil {
		return err
	}
	s.savedMembers = string(text)
	return nil
}

func (s *storage) close() error {
	var err error
	if s.wal != nil {
		err = s.wal.Close()
	}
	return errors.Join(err, s.unlock())
}
