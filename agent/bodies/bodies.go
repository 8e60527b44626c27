// Package bodies bounds the memory that large requests and answers take, in the API and in the console.
package bodies

import (
	"context"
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
	// Patience is how long a request that can still be refused waits for room.
	Patience = 30 * time.Second
)

// ErrNoRoom is for a request that finds none.
var ErrNoRoom = httperr.Errorf(http.StatusTooManyRequests,
	"too many large requests or answers: a tenant may have %d MiB under way; nothing was written, so try again", roomEach>>20)

// Rooms gives each tenant room of its own, so one that is slow keeps only itself waiting. The zero Rooms is ready.
type Rooms[Tenant comparable] struct {
	mu sync.Mutex
	of map[Tenant]*room
}

type room struct {
	*semaphore.Weighted
	users int // holding or waiting
}

// Enter waits until the tenant has room for size bytes, or for more than a room holds until it is empty.
// A request enters once, with all that it needs, or several that each had a part could wait for one another.
func (rs *Rooms[Tenant]) Enter(ctx context.Context, w http.ResponseWriter, tenant Tenant, size int64) (leave func(), err error) {
	return rs.enter(w, tenant, size, func(own *semaphore.Weighted, size int64) bool { return own.Acquire(ctx, size) == nil })
}

// TryEnter is Enter for bytes that are held already, which waiting would only hold for longer.
func (rs *Rooms[Tenant]) TryEnter(w http.ResponseWriter, tenant Tenant, size int64) (leave func(), err error) {
	return rs.enter(w, tenant, size, (*semaphore.Weighted).TryAcquire)
}

func (rs *Rooms[Tenant]) enter(w http.ResponseWriter, tenant Tenant, size int64, acquire func(*semaphore.Weighted, int64) bool) (leave func(), err error) {
	own, size := rs.count(tenant, 1), min(size, roomEach)
	if !acquire(own.Weighted, size) {
		rs.count(tenant, -1)
		w.Header().Set("Retry-After", "1")
		return nil, ErrNoRoom
	}
	return func() {
		own.Release(size)
		rs.count(tenant, -1)
	}, nil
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
