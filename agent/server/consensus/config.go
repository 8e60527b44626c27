package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"drover/internal/pki"
)

// Config describes one server. Only FSM is required.
type Config struct {
	Name, Region, Datacenter, Version string

	// DataDir is the server's own folder, the "server" folder of the agent's
	// data_dir. If it is empty, everything is kept in memory.
	DataDir string

	// Addresses are host:port. A bind port of 0 picks a free one. What an
	// advertised address leaves out is taken from the bound one.
	RPCBind, RPCAdvertise       string
	GossipBind, GossipAdvertise string

	// Secret is server.encrypt. If it is nil the stored one is used, and a lone
	// server makes its own.
	Secret *pki.Secret

	// BootstrapExpect is how many servers form a new cluster. With 0 this server only joins one.
	BootstrapExpect int
	RetryJoin       []string // gossip addresses
	RetryInterval   time.Duration
	RetryMax        int // 0: no limit

	RaftMultiplier    int // stretches Raft's timeouts
	SnapshotThreshold uint64
	SnapshotInterval  time.Duration
	TrailingLogs      uint64
	Autopilot         Autopilot
	// StoredAutopilot may be nil. What it returns, unless that is nil, replaces Autopilot.
	StoredAutopilot func() *Autopilot

	FSM raft.BatchingFSM
	// ScratchFSM returns an empty state machine, used up by a recovery from peers.json.
	ScratchFSM func() raft.FSM
	// Nodes serves a node's connection on the leader, from its TLS ClientHello on.
	// The connection is closed when Nodes returns or the leader changes.
	Nodes  func(net.Conn)
	Logger *slog.Logger
}

// Autopilot says when the leader promotes and removes servers.
type Autopilot struct {
	CleanupDeadServers   *bool // nil: true
	LastContactThreshold time.Duration
	MaxTrailingLogs      uint64
	// MinQuorum is the size below which cleanup does not shrink the cluster. It
	// defaults to 3, since two voters survive no more than two of three do.
	MinQuorum uint
	// ServerStabilizationTime is how long a server must be healthy before it
	// votes, and failed before it is cleaned up.
	ServerStabilizationTime time.Duration
}

func (c Config) withDefaults() Config {
	c.Region = cmp.Or(c.Region, "global")
	c.Datacenter = cmp.Or(c.Datacenter, "dc1")
	c.RPCBind = cmp.Or(c.RPCBind, "127.0.0.1:0")
	c.GossipBind = cmp.Or(c.GossipBind, "127.0.0.1:0")
	c.RetryInterval = cmp.Or(c.RetryInterval, 2*time.Second)
	c.RaftMultiplier = cmp.Or(c.RaftMultiplier, 1)
	c.SnapshotThreshold = cmp.Or(c.SnapshotThreshold, 8192)
	c.SnapshotInterval = cmp.Or(c.SnapshotInterval, 2*time.Minute)
	if c.DataDir == "" {
		c.TrailingLogs = cmp.Or(c.TrailingLogs, 32)
	}
	c.TrailingLogs = cmp.Or(c.TrailingLogs, 10240)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Autopilot = c.Autopilot.withDefaults()
	return c
}

func (a Autopilot) withDefaults() Autopilot {
	a.CleanupDeadServers = cmp.Or(a.CleanupDeadServers, new(true))
	a.LastContactThreshold = cmp.Or(a.LastContactThreshold, 200*time.Millisecond)
	a.MaxTrailingLogs = cmp.Or(a.MaxTrailingLogs, 250)
	a.MinQuorum = cmp.Or(a.MinQuorum, 3)
	a.ServerStabilizationTime = cmp.Or(a.ServerStabilizationTime, 10*time.Second)
	return a
}

func (c Config) validate() error {
	switch {
	case c.FSM == nil:
		return errors.New("a server needs a state machine")
	case c.BootstrapExpect < 0 || c.RetryMax < 0 || c.RetryInterval < 0 || c.RaftMultiplier < 0:
		return errors.New("bootstrap_expect, retry_max, retry_interval and raft_multiplier cannot be negative")
	case len(c.Name)+len(c.Region)+len(c.Datacenter)+len(c.Version) > maxTagText:
		return fmt.Errorf("the server's name, region, datacenter and version pass %d bytes together", maxTagText)
	}
	return nil
}

// lone reports whether the server starts without looking for any other.
func (c Config) lone() bool { return c.BootstrapExpect == 1 && len(c.RetryJoin) == 0 }

// advertised completes an advertised address from the bound one.
func advertised(address string, bound *net.TCPAddr) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(address, ":0"))
	if err != nil {
		return nil, err
	}
	if addr.IP == nil {
		addr.IP = bound.IP
	}
	addr.Port = cmp.Or(addr.Port, bound.Port)
	if addr.IP == nil || addr.IP.IsUnspecified() {
		return nil, fmt.Errorf("other servers cannot dial %s: name an address in the advertise block", addr)
	}
	return addr, nil
}
