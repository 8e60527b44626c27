package bodies

import (
	"context"
	"io"
	"net/http"
)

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

func (b *body[Tenant]) Read(p []byte) (n int, err error) {
	if b.leave == nil && b.read <= Small {
		p = p[:min(len(p), Small+1-b.read)]
	} else if b.leave == nil {
		size := min(b.r.ContentLength, b.limit)
		if size < 0 { // unknown
			size = b.limit
		}
		ctx, cancel := context.WithTimeout(b.r.Context(), Patience)
		defer cancel()
		if b.leave, err = b.rooms.Enter(ctx, b.w, b.whose(), size); err != nil {
			return 0, err
		}
	}
	n, err = b.from.Read(p)
	b.read += n
	return n, err
}

func (b *body[Tenant]) Close() error {
	if b.leave != nil {
		b.leave()
		b.leave = nil
	}
	return nil
}
