package leadertest

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/pki"
	"drover/internal/wire"
)

// Session is the leader's end of a node's session.
type Session struct {
	Hello       wire.Hello
	Certificate pki.NodeCertificate
	// Reports has every update that the Await methods have read, in order.
	Reports map[model.ID][]model.AllocUpdate

	t        testing.TB
	mux      *yamux.Session
	stream   net.Conn
	sequence uint64
}

// Alloc is an allocation to assign.
type Alloc struct {
	wire.Assigned
	Job *model.Job
}

// NewAlloc returns an allocation of a job of these tasks.
func NewAlloc(kind model.JobType, tasks ...*model.Task) Alloc {
	job := &model.Job{JobKey: model.JobKey{ID: "job"}, Name: "job", Type: kind, Groups: []*model.Group{{Name: "group", Tasks: tasks}}}
	return Alloc{wire.Assigned{ID: model.NewID()}, job}
}

// Stopped returns the allocation as the servers send it when they no longer want it.
func (a Alloc) Stopped() Alloc {
	a.Stop = true
	return a
}

// Lost returns the allocation as the servers send it when they hold a final status.
func (a Alloc) Lost() Alloc {
	a.Ended = true
	return a
}

// Send sends one message.
func (s *Session) Send(message wire.ServerMessage) {
	s.t.Helper()
	// A node that is refused may hang up before the write has returned.
	if err := pack.WriteFrame(s.stream, message); err != nil && message.Refusal == "" {
		s.t.Fatal(err)
	}
}

// Assign sends the next assignment. The first is the full one, and comes with a welcome.
func (s *Session) Assign(allocs ...Alloc) *Session {
	s.t.Helper()
	message := wire.ServerMessage{Assignment: &wire.Assignment{Sequence: s.sequence}}
	if s.sequence == 0 {
		message.Welcome = &wire.Welcome{Region: "global", Pool: "default", Heartbeat: time.Minute}
	}
	for _, alloc := range allocs {
		if alloc.Spec = -1; !alloc.Ended {
			alloc.Spec = len(message.Assignment.Specs)
			message.Assignment.Specs = append(message.Assignment.Specs, pack.Append(nil, wire.Spec{Namespace: "default", Job: alloc.Job}))
		}
		message.Assignment.Allocs = append(message.Assignment.Allocs, alloc.Assigned)
	}
	s.sequence++
	s.Send(message)
	return s
}

// Remove sends an assignment that removes allocations.
func (s *Session) Remove(ids ...model.ID) {
	s.t.Helper()
	s.Send(wire.ServerMessage{Assignment: &wire.Assignment{Sequence: s.sequence, Removed: ids}})
	s.sequence++
}

// Next reads a message, and does not acknowledge it.
func (s *Session) Next() (message wire.NodeMessage) {
	s.t.Helper()
	_ = s.stream.SetReadDeadline(time.Now().Add(patience))
	if err := pack.ReadFrame(s.stream, &message, wire.MaxNodeFrame); err != nil {
		s.t.Fatalf("waiting for a message from the node: %v; so far: %v", err, s.Reports)
	}
	return message
}

// AwaitMessage reads, records and acknowledges a message.
func (s *Session) AwaitMessage() wire.NodeMessage {
	s.t.Helper()
	message := s.Next()
	if s.Reports == nil {
		s.Reports = map[model.ID][]model.AllocUpdate{}
	}
	for _, update := range message.Updates {
		s.Reports[update.ID] = append(s.Reports[update.ID], update)
	}
	s.Send(wire.ServerMessage{Ack: true})
	return message
}

// AwaitUpdate waits until the latest report of an allocation passes a test, and returns its tasks.
func (s *Session) AwaitUpdate(alloc Alloc, test func(model.AllocUpdate) bool) []model.TaskState {
	s.t.Helper()
	for {
		if reports := s.Reports[alloc.ID]; len(reports) > 0 && test(reports[len(reports)-1]) {
			return must(reports[len(reports)-1].Tasks.Unpack())
		}
		s.AwaitMessage()
	}
}

// Await waits until an allocation has a status, and returns its tasks.
func (s *Session) Await(alloc Alloc, status model.AllocStatus) []model.TaskState {
	s.t.Helper()
	return s.AwaitUpdate(alloc, func(update model.AllocUpdate) bool {
		s.t.Helper()
		if update.Status != status && update.Status.Terminal() {
			s.t.Fatalf("the allocation is %v, want %v: %+v", update.Status, status, must(update.Tasks.Unpack()))
		}
		return update.Status == status
	})
}

// HTTP returns a client whose requests go down the node's connection, whatever their host.
func (s *Session) HTTP() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return s.mux.Open() },
	}}
}
