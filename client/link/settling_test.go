package link_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"drover/client/internal/leadertest"
	"drover/client/link"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

// reporter is a simulated node that reports each allocation that it is assigned.
type reporter struct{ *link.Session }

func (*reporter) Welcomed(*wire.Welcome) {}
func (*reporter) Disconnected(time.Time) {}
func (r *reporter) Assigned(a *wire.Assignment) {
	for _, alloc := range a.Allocs {
		r.Report(model.AllocUpdate{ID: alloc.ID})
	}
}

func TestNodesOfOneConnectionSettleAFewAtATime(t *testing.T) {
	const atOnce, nodes = 64, 4 * 64
	leader, opened := leadertest.New(t), make(chan net.Conn, nodes)
	ctx, cancel := context.WithCancel(t.Context())
	leader.Streams[wire.StreamSession] = func(stream net.Conn) {
		if pack.ReadFrame(stream, new(wire.Hello), wire.MaxNodeFrame) == nil {
			opened <- stream
		}
		<-ctx.Done()
	}
	l, err := link.New(configFor(t, leader))
	check(t, err)
	var sessions sync.WaitGroup
	t.Cleanup(func() { cancel(); l.Close(); sessions.Wait() })
	check(t, l.Join(ctx))
	for range nodes {
		r := new(reporter)
		r.Session = l.NewSession(model.NewID(), &model.NodeInfo{}, r)
		sessions.Go(func() { _ = r.Run(ctx) }) // it fails only if it is refused
	}

	// Each wave gets its turn only once the one before has ended its own in this way.
	ends := []func(net.Conn){
		func(s net.Conn) { check(t, pack.WriteFrame(s, wire.ServerMessage{Ack: true})) },
		func(s net.Conn) { // with nothing to report
			check(t, pack.WriteFrame(s, wire.ServerMessage{Welcome: &patient, Assignment: &wire.Assignment{}}))
		},
		func(s net.Conn) { check(t, pack.WriteFrame(s, wire.ServerMessage{Refusal: "no"})) },
		func(net.Conn) {},
	}
	for i, end := range ends {
		var wave [atOnce]net.Conn
		for j := range wave {
			if wave[j] = leadertest.Receive(t, opened, "a session"); i == 0 {
				held := &wire.Assignment{Allocs: []wire.Assigned{{ID: model.NewID()}}}
				check(t, pack.WriteFrame(wave[j], wire.ServerMessage{Welcome: &patient, Assignment: held}))
				check(t, pack.ReadFrame(wave[j], new(wire.NodeMessage), wire.MaxNodeFrame))
			}
		}
		if more := len(opened); more > 0 {
			t.Fatalf("in wave %d, %d sessions were opened beside the %d that had not settled", i, more, atOnce)
		}
		for _, stream := range wave {
			end(stream)
		}
	}
}
