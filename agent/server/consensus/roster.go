package consensus

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Members that have failed or left are remembered this long, and this many of them.
const (
	departedTTL = 72 * time.Hour
	maxDeparted = 64
)

// Status says whether a member takes part.
type Status string

// The statuses of a member.
const (
	Alive  Status = "alive"
	Failed Status = "failed"
	Left   Status = "left"
)

// member is what this server knows of one server. It is stored, in members.json.
type member struct {
	ID     raft.ServerID
	Gossip netip.AddrPort
	Tags   tags

	Up     bool      // as gossip sees it
	Since  time.Time // when gossip last had news of it
	Forced bool      // to leave, by an operator
	Pruned bool      // from the list that users see
}

func (m member) status() Status {
	switch {
	case m.Tags.Leaving || m.Forced:
		return Left
	case m.Up:
		return Alive
	}
	return Failed
}

func idsOf(members []member) []raft.ServerID {
	ids := make([]raft.ServerID, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

// roster is every server that gossip has told of, this one included. Gossip itself
// forgets a server half a minute after it fails.
type roster struct {
	changes *epoch

	mu      sync.Mutex
	members map[raft.ServerID]member
}

func newRoster(ctx context.Context, remembered []member) *roster {
	r := &roster{changes: newEpoch(ctx), members: map[raft.ServerID]member{}}
	for _, m := range remembered {
		if m.Up {
			m.Up, m.Since = false, time.Now()
		}
		r.members[m.ID] = m
	}
	return r
}

func (r *roster) get(id raft.ServerID) (member, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, ok := r.members[id]
	return m, ok
}

// list returns the members with any of these statuses, or with none given all of them, by ID.
func (r *roster) list(statuses ...Status) []member {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := slices.SortedFunc(maps.Values(r.members), func(a, b member) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(members, func(m member) bool {
		return len(statuses) > 0 && !slices.Contains(statuses, m.status())
	})
}

func (r *roster) put(m member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[m.ID] = m
	r.changes.advance()
}

// edit changes a member, if it is known.
func (r *roster) edit(id raft.ServerID, change func(*member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m, ok := r.members[id]; ok {
		change(&m)
		r.members[id] = m
		r.changes.advance()
	}
}

// forget drops the departed members that are too old or too many, and those whose
// address a running server has taken.
func (r *roster) forget(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var departed []member
	taken := map[raft.ServerAddress]bool{}
	for _, m := range r.members {
		if m.Up {
			taken[m.Tags.RPC] = true
		} else {
			departed = append(departed, m)
		}
	}
	slices.SortFunc(departed, func(a, b member) int { return b.Since.Compare(a.Since) })
	for i, m := range departed {
		if i >= maxDeparted || now.Sub(m.Since) > departedTTL || taken[m.Tags.RPC] {
			delete(r.members, m.ID)
			r.changes.advance()
		}
	}
}
