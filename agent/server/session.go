package server

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire"
	"drover/namespace"
	"drover/nodepool"
)

// maxPortRanges bounds a node's reserved ports, which the scheduler searches.
const maxPortRanges = 256

// session is one node's conversation with the leader. It costs one goroutine,
// which reads; another runs only while there are changes to send.
type session struct {
	conn   *nodeConn
	node   model.ID
	stream *yamux.Stream

	writing  sync.Mutex
	sequence uint64 // of the last Assignment

	mu      sync.Mutex
	unsent  map[model.ID]*model.Allocation // nil for one that was removed
	moved   bool                           // its Welcome may have changed
	sending bool
	queued  []model.NamespaceID // in whose turns a courier will come
	ousted  error               // see yieldTo
}

func (c *nodeConn) serveSession(stream *yamux.Stream) {
	defer stream.Close()
	var hello wire.Hello
	if err := pack.ReadFrame(stream, &hello, wire.MaxHello); err != nil {
		return
	}
	stream.Shrink()                         // what follows is far smaller
	_ = stream.SetReadDeadline(time.Time{}) // it cannot fail
	defer c.transport.Track(stream)()
	s := &session{conn: c, node: hello.Node, stream: stream, sending: true}
	err := s.run(hello.Info)
	s.mu.Lock()
	err = cmp.Or(s.ousted, err)
	s.mu.Unlock()
	if refusal.KindOf(err) == refusal.None {
		c.log.Debug("a node's session ended", "node", s.node, "error", err)
		return
	}
	c.log.Warn("refused a node", "node", s.node, "cause", err)
	last := &wire.ServerMessage{Refusal: err.Error(), KeepIdentity: refusal.KindOf(err) == refusal.Invalid}
	if errors.Is(err, nodepool.ErrRevoked) {
		last.Assignment = &wire.Assignment{} // its work has been replaced, and nothing else would stop it
	}
	_ = s.tell(last) // the session ends either way
}

func (s *session) run(info *model.NodeInfo) error {
	c := s.conn
	snap := c.State().Snapshot()
	credential := c.credential(snap)
	if err := credential.SpeaksFor(s.node, snap.Node(s.node)); err != nil {
		return err
	}
	if credential.Simulator && !c.config.AllowSimulated {
		return errNoSimulation
	}
	if err := s.register(info); err != nil {
		return err
	}
	c.heard(s.node)
	if snap = c.nodes.add(s); snap == nil {
		return fmt.Errorf("node %s went down as it connected", s.node)
	}
	defer c.nodes.remove(s)
	if err := s.greet(snap); err != nil {
		return err
	}
	for {
		var message wire.NodeMessage
		if err := pack.ReadFrame(s.stream, &message, wire.MaxNodeFrame); err != nil {
			return err
		}
		c.heard(s.node)
		if err := s.answer(&message); err != nil {
			return err
		}
	}
}

// register commits only what is news, so that a change of leader costs no writes.
func (s *session) register(info *model.NodeInfo) error {
	switch c := s.conn; {
	case info == nil || info.Name == "" || info.Datacenter == "":
		return refusal.Invalid.Errorf("a node needs a name and a datacenter")
	case !(model.Resources{}).Within(info.Reserved) || !info.Reserved.Within(info.Total):
		return refusal.Invalid.Errorf("node %q reserves %+v, but has only %+v", info.Name, info.Reserved, info.Total)
	case len(info.ReservedPorts) > maxPortRanges:
		return refusal.Invalid.Errorf("node %q reserves more than %d ranges of ports", info.Name, maxPortRanges)
	case len(pack.Append(nil, info)) > wire.MaxHello:
		return refusal.Invalid.Errorf("the attributes and meta of node %q pass %d bytes", info.Name, wire.MaxHello)
	default:
		if known := c.State().Snapshot().Node(s.node); known != nil && known.Status == model.NodeReady && reflect.DeepEqual(known.Info, info) {
			return nil
		}
		_, err := c.commits.apply(c.ctx, 0, &state.RegisterNode{ID: s.node, Credential: c.cert.ID, Info: info})
		return err
	}
}

// greet sends the whole assignment as of snap, and lets the changes since then follow.
func (s *session) greet(snap *state.Snapshot) error {
	all := s.conn.nodes.newAssignment(snap)
	for a := range snap.NodeAllocs(s.node) {
		all.add(a)
	}
	if err := s.tell(&wire.ServerMessage{Welcome: s.welcome(), Assignment: &all.Assignment}); err != nil {
		return err
	}
	go s.sendChanges()
	return nil
}

func (s *session) welcome() *wire.Welcome {
	c, snap := s.conn, s.conn.State().Snapshot()
	welcome := &wire.Welcome{Region: c.Region(), Servers: c.nodes.servers(), Heartbeat: c.config.Heartbeat}
	if node := snap.Node(s.node); node != nil {
		pool := snap.Pool(node.Pool)
		welcome.Pool, welcome.InstallGPUDriver = pool.Name, pool.GPUDriver == nodepool.GPUDriverInstall && !node.AwaitsDriverTurn
	}
	return welcome
}

func (s *session) tell(message *wire.ServerMessage) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return pack.WriteFrame(s.stream, message)
}

func (s *session) answer(message *wire.NodeMessage) (err error) {
	c := s.conn
	if message.Info != nil {
		if err := s.register(message.Info); err != nil {
			return err
		}
	}
	if err := s.report(message.Updates); err != nil {
		return err
	}
	reply := &wire.ServerMessage{Ack: true}
	if reply.Certificate, err = c.renew(); err != nil {
		return err
	}
	return s.tell(reply)
}

// changed queues an allocation for the node, and never blocks.
func (s *session) changed(id model.ID, now *model.Allocation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent == nil {
		s.unsent = map[model.ID]*model.Allocation{}
	}
	s.unsent[id] = now
}

// standingChanged has the node told of its pool, its terms and its servers, and never blocks.
func (s *session) standingChanged() {
	s.mu.Lock()
	s.moved = true
	s.mu.Unlock()
	s.flush(nil)
}

// flush sends what changed has queued, in a turn of the tenant's, and never blocks.
func (s *session) flush(tenant namespace.Chain) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// It waits in each tenant's line, so that none is held up by another's.
	if id := tenant.Last().ID; !s.sending && !slices.Contains(s.queued, id) {
		s.queued = append(s.queued, id)
		s.conn.nodes.couriers.send(tenant, func() { s.takeTurn(id) })
	}
}

func (s *session) takeTurn(of model.NamespaceID) {
	s.mu.Lock()
	s.queued = slices.DeleteFunc(s.queued, func(id model.NamespaceID) bool { return id == of })
	idle := !s.sending
	s.sending = true
	s.mu.Unlock()
	if idle {
		s.sendChanges()
	}
}

func (s *session) sendChanges() {
	for {
		s.mu.Lock()
		changes, moved := s.unsent, s.moved
		due := changes != nil || moved
		s.unsent, s.moved, s.sending = nil, false, due
		s.mu.Unlock()
		if !due {
			return
		}
		delta := s.conn.nodes.newAssignment(s.conn.State().Snapshot())
		s.sequence++
		delta.Sequence = s.sequence
		for id, a := range changes {
			if a == nil {
				delta.Removed = append(delta.Removed, id)
			} else {
				delta.add(a)
			}
		}
		message := &wire.ServerMessage{Assignment: &delta.Assignment}
		if moved {
			message.Welcome = s.welcome()
		}
		if s.tell(message) != nil {
			s.end()
			return
		}
	}
}

// yieldTo ends the session for its node's next, and never blocks. Usually this one
// is dead already. If it is another host's, that host is told why, since two
// agents with one identity would otherwise oust each other for ever.
func (s *session) yieldTo(next *session) {
	if s.conn.host() == next.conn.host() {
		s.end()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ousted = refusal.Conflict.Errorf("its certificate is now in use at %s, as when a data_dir has been copied", next.conn.host())
	_ = s.stream.SetReadDeadline(time.Unix(1, 0)) // it cannot fail
}

// end makes the session's reads and writes fail, and never blocks.
func (s *session) end() { wire.Interrupt(s.stream) }
