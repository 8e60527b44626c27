package consensus

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"drover/internal/pack"
)

const (
	maxCallFrame = 64 << 10
	callTimeout  = 2 * time.Second
)

// request is what one server asks of another. The answer is always its report.
type request struct {
	Dismiss raft.ServerID // if set, a member that an operator has forced to leave
	Prune   bool
}

// report is what a server says of itself.
type report struct {
	ID       raft.ServerID
	Cluster  string          // empty until it is part of one
	Founders []raft.ServerID // whom it would form a cluster with
	Stats    autopilot.ServerStats
}

func (c *Cluster) report() report {
	c.founding.Lock()
	r := report{ID: c.store.id, Cluster: c.store.clusterID(), Founders: idsOf(c.founders())}
	c.founding.Unlock()
	r.Stats.LastIndex = c.raft.LastIndex()
	r.Stats.LastTerm, _ = strconv.ParseUint(c.raft.Stats()["last_log_term"], 10, 64) // 0 counts as unhealthy
	if last := c.raft.LastContact(); c.leading() {
		r.Stats.LastContact = 0
	} else if last.IsZero() {
		r.Stats.LastContact = never
	} else {
		r.Stats.LastContact = time.Since(last)
	}
	return r
}

func (c *Cluster) answer(conn net.Conn) {
	defer conn.Close()
	var asked request
	_ = conn.SetDeadline(time.Now().Add(callTimeout)) // fails only once closed, as will the read
	err := pack.ReadFrame(conn, &asked, maxCallFrame)
	if err == nil {
		err = pack.WriteFrame(conn, c.handle(asked))
	}
	if err != nil {
		c.log.Debug("cannot answer a server", "from", conn.RemoteAddr().String(), "error", err)
	}
}

func (c *Cluster) handle(asked request) report {
	if asked.Dismiss != "" {
		c.dismiss(asked.Dismiss, asked.Prune)
	}
	return c.report()
}

// call asks one member. It fails if another server has taken the member's address.
func (c *Cluster) call(ctx context.Context, m member, asked request) (r report, err error) {
	if m.ID == c.store.id {
		return c.handle(asked), nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := c.dial(ctx, string(m.Tags.RPC), protocolCall)
	if err != nil {
		return r, err
	}
	conn = closeWith(ctx, conn)
	defer conn.Close()
	if err := pack.WriteFrame(conn, asked); err != nil {
		return r, err
	}
	if err := pack.ReadFrame(conn, &r, maxCallFrame); err != nil {
		return r, err
	}
	if r.ID != m.ID {
		return r, fmt.Errorf("server %s answers at %s in place of %s", r.ID, m.Tags.RPC, m.ID)
	}
	return r, nil
}

// callAll asks the members at once, and returns the reports of those that answer.
func (c *Cluster) callAll(ctx context.Context, members []member, asked request) map[raft.ServerID]report {
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		reports = map[raft.ServerID]report{}
	)
	for _, m := range members {
		calls.Go(func() {
			r, err := c.call(ctx, m, asked)
			if err != nil {
				c.log.Debug("a server does not answer", "server", m.Tags.Name, "error", err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			reports[m.ID] = r
		})
	}
	calls.Wait()
	return reports
}

// answers reports whether a member is running, which gossip takes seconds to doubt.
func (c *Cluster) answers(m member) bool {
	return m.Up && len(c.callAll(c.ctx, []member{m}, request{})) == 1
}
