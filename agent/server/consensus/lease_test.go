package consensus

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

func TestLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = time.Second
		l := newLease(t.Context(), timeout)
		hear := func(term uint64, age time.Duration, from ...raft.ServerID) {
			for _, id := range from {
				l.acknowledge(id, term, time.Now().Add(-age), []raft.Server{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}})
			}
		}
		want := func(held bool, when string) {
			t.Helper()
			if l.held() != held {
				t.Errorf("%s, held is %t", when, !held)
			}
		}
		hear(1, 0, "a", "no vote", "no vote either")
		want(false, "with two voters of five")
		hear(1, timeout, "b")
		want(false, "with a late answer from a third")
		hear(1, 0, "b")
		want(true, "with three")
		time.Sleep(timeout)
		want(false, "a timeout later")

		hear(1, 0, "a", "b")
		l.surrender(1)
		hear(1, 0, "a", "b")
		want(false, "while handing over")
		time.Sleep(2 * timeout)
		hear(1, 0, "a", "b")
		want(true, "after a hand-over that failed")
		l.surrender(1)
		hear(3, 0, "c", "d")
		want(true, "when elected again")

		asked := time.Now()
		l.surrender(3)
		l.renewAlone(asked)
		want(false, "alone just before a hand-over")
		time.Sleep(2 * timeout)
		l.renewAlone(time.Now())
		want(true, "alone")
		time.Sleep(timeout)
		want(false, "a timeout after it was last alone")
	})
}
