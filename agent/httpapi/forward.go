package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/raft"

	"drover/agent/server"
	"drover/internal/wire/httperr"
)

const (
	leaderPatience = 5 * time.Second // how long a request waits for there to be a leader
	retryPause     = 20 * time.Millisecond
	// answerGrace lets a leader that steps down still say what became of a write.
	answerGrace = 500 * time.Millisecond
)

var errNoLeader = unavailablef("No cluster leader")

// viaLeader calls here if this server leads, and otherwise there with the leader's address.
func (c *call) viaLeader(here func() error, there func(ctx context.Context, leader string) error) error {
	return c.retrying(func(giveUp time.Time) error {
		changed := c.config.Server.Cluster().LeaderChanged()
		leader, self, err := c.awaitLeader(giveUp)
		switch {
		case err != nil:
			return err
		case closed(changed): // while we waited, so it would not tell of the next change
			return notSent{server.ErrNotLeader}
		case self:
			c.deposed = changed
			defer func() { c.deposed = nil }()
			return here()
		case c.fromPeer:
			return httperr.Errorf(http.StatusMisdirectedRequest, "this server is not the leader")
		}
		return c.untilLeaderChanges(changed, func(ctx context.Context) error { return there(ctx, leader) })
	})
}

// retrying repeats an attempt to reach the leader for as long as nothing can have been written.
func (c *call) retrying(attempt func(giveUp time.Time) error) error {
	giveUp := time.Now().Add(leaderPatience)
	for {
		began := time.Now()
		err := attempt(giveUp)
		if !c.mayRetry(err) {
			return err
		}
		if _, unsent := errors.AsType[notSent](err); !unsent {
			giveUp = giveUp.Add(time.Since(began)) // a blocking query's wait is not spent patience
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("%w: %w", errNoLeader, err)
		}
		select {
		case <-time.After(retryPause):
		case <-c.ctx.Done():
			return c.abandoned()
		}
	}
}

// noWait has ended already.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (c *call) awaitLeader(giveUp time.Time) (addr string, self bool, err error) {
	if addr, self, err = c.config.Server.AwaitLeader(noWait); err == nil {
		return addr, self, nil // as nearly always, and with no timer
	}
	ctx, cancel := context.WithDeadline(c.ctx, giveUp)
	defer cancel()
	if addr, self, err = c.config.Server.AwaitLeader(ctx); err != nil {
		return "", false, errNoLeader
	}
	return addr, self, nil
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// untilLeaderChanges abandons a request to a leader that is one no longer, since
// one that is cut off never answers.
func (c *call) untilLeaderChanges(changed <-chan struct{}, request func(context.Context) error) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	grace := answerGrace
	if c.route.repeatable() {
		grace = 0
	}
	go func() {
		select {
		case <-changed:
			time.AfterFunc(grace, cancel)
		case <-ctx.Done():
		}
	}()
	return request(ctx)
}

func (c *call) mayRetry(err error) bool {
	if err == nil || c.w.status != 0 || c.ctx.Err() != nil {
		return false
	}
	if _, unsent := errors.AsType[notSent](err); unsent {
		return true
	}
	if _, lost := errors.AsType[noAnswer](err); lost {
		return c.route.repeatable()
	}
	return errors.Is(err, server.ErrNotLeader)
}

// forward has the leader answer the call.
func (c *call) forward(ctx context.Context, leader string) error {
	body := io.Reader(bytes.NewReader(c.body))
	if c.route.rawBody {
		body = c.r.Body
	}
	return c.spentIfRaw(c.relay(ctx, c.upstream, leader, body))
}

// spentIfRaw keeps an unbuffered request from being tried again with what is left of its body.
func (c *call) spentIfRaw(err error) error {
	if c.route.rawBody && errors.Is(err, server.ErrNotLeader) {
		return unavailablef("the leader changed, and nothing was written: try again")
	}
	return err
}

// leaderContact says how stale this server's state may be.
func (c *call) leaderContact() (known bool, since time.Duration) {
	r := c.config.Server.Cluster().Raft()
	if r.State() == raft.Leader {
		return true, 0
	}
	leader, _ := r.LeaderWithID()
	last := r.LastContact()
	if last.IsZero() {
		last = c.started
	}
	return leader != "", time.Since(last)
}
