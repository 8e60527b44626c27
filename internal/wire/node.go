// Package wire is the protocol between nodes and servers.
//
// A node dials any server's RPC port with TLS 1.3. Followers relay the
// connection unread, so its far end is always the leader. Messages are pack frames.
//
// Under ProtocolJoin, which needs no client certificate, the node sends one
// JoinRequest and reads one JoinResponse.
//
// Under ProtocolNode the connection carries yamux. A stream that the node opens
// starts with one StreamKind byte. A stream that the server opens carries
// HTTP/1.1 requests for /v1/client/..., which the server has authorised, with
// whole allocation IDs.
package wire

import (
	"time"

	"drover/internal/model"
)

// The ALPN names of the two kinds of connection. They carry the protocol's version.
const (
	ProtocolJoin = "drover-join/1"
	ProtocolNode = "drover-node/1"
)

// StreamKind says what a node opened a stream for.
type StreamKind byte

const (
	// StreamSession is a Hello, then NodeMessages up and ServerMessages down.
	StreamSession StreamKind = 1
	// StreamAPI is HTTP/1.1 to the servers' API, on behalf of the agent's callers.
	// The node's certificate lends them no rights.
	StreamAPI StreamKind = 2
	// StreamSign is one SignRequest and one SignResponse.
	StreamSign StreamKind = 3
	// StreamDisk is one DiskRequest. The leader answers with what the node of the
	// allocation's predecessor serves at GET /v1/client/allocation/ID/snapshot.
	StreamDisk StreamKind = 4
)

// Limits on what a node sends.
const (
	MaxJoinFrame = 4 << 10
	MaxNodeFrame = 4 << 20
	// MaxPackedTasks bounds the task states of one AllocUpdate.
	MaxPackedTasks = 1 << 20
)

// AckTimeout is how long a node with a message in flight bears the leader's silence. It is half of
// the default heartbeat_grace, which leaves it the time to reach another server.
const AckTimeout = 5 * time.Second

// AutoPool, as a JoinRequest's Pool, leaves the choice among the token's pools to the node's hardware.
const AutoPool = "auto"

// JoinRequest trades a join token for a certificate.
type JoinRequest struct {
	Secret    string // of the join token
	PublicKey []byte // PKIX DER. Asking again with the same key spends no further use.
	Pool      string // from the node's configuration; empty: the token's
	// Describes says that the node would answer a JoinResponse that has Describe.
	Describes bool `codec:",omitempty"`
}

// JoinResponse is the node's identity, or why it gets none.
type JoinResponse struct {
	Refusal     string
	Node        model.ID
	Certificate []byte // DER
	Authority   []byte // DER
	// Describe, sent alone, asks for the node's model.NodeInfo, after which another JoinResponse
	// follows. So only the holder of a good token may send more than MaxJoinFrame.
	Describe bool `codec:",omitempty"`
}

// SignRequest asks for an identity of a task that the node runs.
type SignRequest struct {
	Alloc model.ID
	Task  string
	Name  string // of one of its Identities; empty: the one for Drover's API, which every task has
}

// SignResponse is the identity, or why there is none.
type SignResponse struct {
	Refusal string
	JWT     string
	Expires model.Time // 0: never
}

// DiskRequest asks for the files that one of the node's allocations inherits.
type DiskRequest struct{ Alloc model.ID }

// Hello opens a session.
type Hello struct {
	// Node is the certificate's ID. Only a simulator's certificate may name others,
	// with one session each.
	Node model.ID
	Info *model.NodeInfo
}

// NodeMessage goes from a node to the leader. An empty one is a heartbeat, and
// any other counts as one. The node has one message in flight: it sends the next
// after the Ack, with all that has changed meanwhile.
type NodeMessage struct {
	Updates []model.AllocUpdate `codec:",omitempty"`
	Info    *model.NodeInfo     `codec:",omitempty"` // when it has changed
}

// ServerMessage goes from the leader to a node. The first has a Refusal, or a
// Welcome and the full Assignment. An empty one says that an Ack is yet to come.
type ServerMessage struct {
	// Refusal ends the session. With an empty Assignment, it says that the node has
	// been purged and must stop everything. With KeepIdentity, the fault is in what
	// the node said and not in who it is, so joining afresh would not help.
	Refusal      string `codec:",omitempty"`
	KeepIdentity bool   `codec:",omitempty"`

	Welcome    *Welcome    `codec:",omitempty"` // sent again when it may have changed
	Assignment *Assignment `codec:",omitempty"`
	// Ack answers the NodeMessage in flight, once what it said is durable.
	Ack bool `codec:",omitempty"`
	// Certificate renews the node's, for the same key. It is DER.
	Certificate []byte `codec:",omitempty"`
}

// Welcome tells a node where it stands.
type Welcome struct {
	Region    string
	Pool      string
	Servers   []string      // RPC addresses
	Heartbeat time.Duration // the longest that the node may stay silent
	// InstallGPUDriver lets the node run its own install command, if its cards have no driver.
	InstallGPUDriver bool `codec:",omitempty"`
}

// Assignment says what a node should run. Sequence 0 is the whole of it, and any
// allocation that it leaves out counts as removed. Later ones hold what changed.
// A node that sees a gap in Sequence opens a new session.
type Assignment struct {
	Sequence uint64
	Specs    []PackedSpec
	Allocs   []Assigned
	// Removed allocations are gone from the servers: stop them and delete their files.
	Removed []model.ID
}

// Assigned is one allocation of a node.
type Assigned struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID    model.ID
	Spec  int // an index into Specs; -1 when Ended
	Index int
	Ports []uint16 // for each of the group's Ports
	// Previous is the allocation it replaces. On the same node, that one exits first.
	Previous model.ID
	Stop     bool
	// Ended means that the servers hold a final status, lost included. The node
	// stops whatever is left of it, never starts it, and need not report it.
	Ended bool

	Hardware  *model.Hardware
	Gang      *model.Gang
	Canary    bool
	SkipDelay bool // with Stop: no shutdown_delay is waited out
}
