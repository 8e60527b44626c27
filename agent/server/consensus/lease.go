package consensus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// lease keeps a leader that was paused or cut off from answering out of a state that others
// have moved on from: followers that have just acknowledged it elect no other for a timeout.
//
// It is reckoned from when each acknowledged message was sent. Raft's VerifyLeader will not do:
// it counts servers that have no vote, and answers to messages from before it was called.
type lease struct {
	timeout time.Duration
	renewed *epoch
	until   atomic.Pointer[time.Time]

	mu   sync.Mutex
	term uint64
	sent map[raft.ServerID]time.Time // the latest acknowledged message to each voter in this term
	// An election that the leader asks for respects no lease, so acknowledgements
	// of the term that it would end count only if sent after this.
	handedOver time.Time
}

func newLease(ctx context.Context, timeout time.Duration) *lease {
	return &lease{timeout: timeout, renewed: newEpoch(ctx), sent: map[raft.ServerID]time.Time{}}
}

// acknowledge notes that a follower accepted a message. followers is the voters but the leader.
func (l *lease) acknowledge(follower raft.ServerID, term uint64, sent time.Time, followers []raft.Server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if term > l.term {
		l.term, l.handedOver = term, time.Time{}
		clear(l.sent)
	}
	if term < l.term || sent.Before(l.handedOver) || sent.Before(l.sent[follower]) {
		return
	}
	l.sent[follower] = sent
	for _, candidate := range followers {
		since, backers := l.sent[candidate.ID], 1 // the leader
		for _, other := range followers {
			if !l.sent[other.ID].Before(since) {
				backers++
			}
		}
		if 2*backers > len(followers)+1 {
			l.extend(since)
		}
	}
}

// renewAlone notes that this server was the sole voter after a time. Any voter that is added
// later hears from it later, and so waits at least as long before it elects another.
func (l *lease) renewAlone(since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !since.Before(l.handedOver) {
		l.extend(since)
	}
}

func (l *lease) extend(since time.Time) {
	until := since.Add(l.timeout * 9 / 10) // clocks may run at slightly different rates
	if old := l.until.Load(); old == nil || until.After(*old) {
		l.until.Store(&until)
		l.renewed.advance()
	}
}

// surrender ends the lease for as long as the election that the leader is asking for may take.
func (l *lease) surrender(term uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term, l.handedOver = max(l.term, term), time.Now().Add(2*l.timeout)
	clear(l.sent)
	l.until.Store(nil)
}

func (l *lease) held() bool {
	until := l.until.Load()
	return until != nil && time.Until(*until) > 0
}

// awaitLease reports whether this server holds the lease. It gives up when the reign or ctx ends.
func (c *Cluster) awaitLease(ctx, reign context.Context) bool {
	for {
		renewed := c.lease.renewed.current()
		if c.lease.held() {
			return true
		}
		if asked := time.Now(); c.soleVoter() {
			c.lease.renewAlone(asked) // which spares the next calls a copy of the configuration
			return true
		}
		select {
		case <-renewed.Done():
		case <-time.After(c.timeout()): // it may have become the sole voter
		case <-reign.Done():
		case <-ctx.Done():
		}
		if reign.Err() != nil || ctx.Err() != nil {
			return false
		}
	}
}
