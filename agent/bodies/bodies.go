// Package bodies bounds the memory that the bodies of requests take, in the API and in the console.
package bodies

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"drover/internal/wire/httperr"
)

const (
	// Small is the largest body that needs no room. The limit on connections bounds those.
	Small = 64 << 10
	// roomEach is what the larger bodies of one tenant may take at once.
	roomEach = 32 << 20
	patience = 30 * time.Second
)

// ErrNoRoom is what reading a body returns when it has waited in vain.
var ErrNoRoom = httperr.Errorf(http.StatusTooManyRequests,
	"too many large requests: a top-level namespace and all below it may have %d MiB under way; nothing was written, so try again", roomEach>>20)

// Rooms gives each tenant room of its own, so one that sends slowly keeps only itself waiting. The zero Rooms is ready.
type Rooms[Tenant comparable] struct {
	mu sync.Mutex
	of map[Tenant]*room
}

type room struct {
	*semaphore.Weighted
	users int // holding or waiting
}

// Open returns a request's body, cut off at limit as by http.MaxBytesReader. Once more than Small has
// been read, it asks whose the request is and waits for room, which it keeps until it is closed.
func (rs *Rooms[Tenant]) Open(w http.ResponseWriter, r *http.Request, limit int64, whose func() Tenant) io.ReadCloser {
	return &body[Tenant]{from: http.MaxBytesReader(w, r.Body, limit), rooms: rs, w: w, r: r, limit: limit, whose: whose}
}

type body[Tenant comparable] struct {
	from  io.Reader
	rooms *Rooms[Tenant]
	w     http.ResponseWriter
	r     *http.Request
	limit int64
	whose func() Tenant

	read  int
	leave func() // nil while it has no room
}

func (b *body[Tenant]) Read(p []byte) (int, error) {
	if b.leave == nil && b.read <= Small {
		p = p[:min(len(p), Small+1-b.read)]
	} else if b.leave == nil {
		if err := b.enter(); err != nil {
			return 0, err
		}
	}
	n, err := b.from.Read(p)
	b.read += n
	return n, err
}

// enter takes room for the whole body at once, or several that each had a part could wait for one another.
func (b *body[Tenant]) enter() error {
	size := min(b.r.ContentLength, b.limit)
	if size < 0 { // unknown
		size = b.limit
	}
	ctx, cancel := context.WithTimeout(b.r.Context(), patience)
	defer cancel()
	tenant := b.whose()
	own := b.rooms.count(tenant, 1)
	if own.Acquire(ctx, size) != nil {
		b.rooms.count(tenant, -1)
		b.w.Header().Set("Retry-After", "1")
		return ErrNoRoom
	}
	b.leave = func() {
		own.Release(size)
		b.rooms.count(tenant, -1)
	}
	return nil
}

func (b *body[Tenant]) Close() error {
	if b.leave != nil {
		b.leave()
		b.leave = nil
	}
	return nil
}

// count changes how many use a tenant's room, which exists only while some do.
func (rs *Rooms[Tenant]) count(tenant Tenant, by int) *room {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.of == nil {
		rs.of = map[Tenant]*room{}
	}
	own := rs.of[tenant]
	if own == nil {
		own = &room{Weighted: semaphore.NewWeighted(roomEach)}
		rs.of[tenant] = own
	}
	if own.users += by; own.users == 0 {
		delete(rs.of, tenant)
	}
	return own
}
