package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"
)

// recoverPeers replaces Raft's configuration with the one in peers.json, if an
// operator has left that file, and then deletes it.
func (c *Cluster) recoverPeers(config *raft.Config, transport raft.Transport) error {
	s := c.store
	text, err := s.read(peersFile)
	if err != nil || text == "" {
		return err
	}
	peers, err := parsePeers(text, s.id)
	if err == nil && c.config.ScratchFSM == nil {
		err = errors.New("this server has no state machine to recover with")
	}
	if err == nil {
		err = raft.RecoverCluster(config, c.config.ScratchFSM(), s.logs, s.stable, s.snapshots, transport, peers)
	}
	if err != nil {
		return fmt.Errorf("recovering from %s: %w", s.path(peersFile), err)
	}
	if err := s.setCluster(recoveredCluster(peers)); err != nil {
		return err
	}
	if err := os.Remove(s.path(peersFile)); err != nil {
		return err
	}
	c.log.Warn("replaced the Raft configuration from peers.json, and deleted the file", "servers", len(peers.Servers))
	return s.sync(raftDir)
}

// recoveredCluster gives the survivors a new cluster ID, the same on each. Servers
// that were left out may hold a different history, and are shut out by it.
func recoveredCluster(peers raft.Configuration) string {
	var ids []string
	for _, server := range peers.Servers {
		ids = append(ids, string(server.ID))
	}
	slices.Sort(ids)
	return uuid.NewSHA1(uuid.Nil, []byte(strings.Join(ids, " "))).String()
}

func parsePeers(text string, self raft.ServerID) (config raft.Configuration, err error) {
	var peers []struct {
		ID       raft.ServerID `json:"id"`
		Address  string        `json:"address"`
		NonVoter bool          `json:"non_voter"`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&peers); err != nil {
		return config, fmt.Errorf(`want a list like [{"id": %q, "address": "HOST:4647"}]: %w`, self, err)
	}
	if decoder.InputOffset() < int64(len(text)) {
		return config, errors.New("there is more text after the list")
	}
	for _, peer := range peers {
		if uuid.Validate(string(peer.ID)) != nil {
			return config, fmt.Errorf("the id %q is not a UUID, as in a server's %s file", peer.ID, idFile)
		}
		if _, _, err := net.SplitHostPort(peer.Address); err != nil {
			return config, fmt.Errorf("server %s needs an address like HOST:4647: %w", peer.ID, err)
		}
		server := raft.Server{ID: peer.ID, Address: raft.ServerAddress(peer.Address)}
		if peer.NonVoter {
			server.Suffrage = raft.Nonvoter
		}
		config.Servers = append(config.Servers, server)
	}
	if !slices.ContainsFunc(config.Servers, func(s raft.Server) bool { return s.ID == self }) {
		return config, fmt.Errorf("it does not list this server, whose id is %s", self)
	}
	return config, nil
}
