package server

import (
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

func TestNewsIsKeptOnlyWhileMoreIsComingAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		snap := state.New().Snapshot()
		h := newHub(snap, nil, 0)
		h.couriers.out = couriersAtOnce // so that deliveries stay in line, to be counted
		post := func(more bool, sessions ...*session) {
			var notices []notice
			for _, s := range sessions {
				notices = append(notices, notice{s, model.NamespaceID(1)})
			}
			h.outbox.post(snap, notices, more)
		}
		node := func() *session { return &session{conn: &nodeConn{term: &term{nodes: h}}} }
		expect := func(want int, when string) {
			t.Helper()
			synctest.Wait()
			h.couriers.mu.Lock()
			defer h.couriers.mu.Unlock()
			if h.couriers.waiting.Len() != want {
				t.Errorf("%d deliveries were ordered %s, not %d", h.couriers.waiting.Len(), when, want)
			}
		}

		post(false, node())
		expect(1, "with nothing to follow")
		packed := node()
		post(true, packed)
		post(true, packed, node())
		expect(1, "while more was coming")
		post(false)
		expect(3, "once the run of commits had ended")

		post(true, node())
		time.Sleep(gatherFor - time.Nanosecond)
		post(true, node())
		expect(3, "just before the oldest was due")
		time.Sleep(time.Nanosecond)
		expect(5, "when it was due, with no further commit")
	})
}
