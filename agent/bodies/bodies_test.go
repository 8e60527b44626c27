package bodies

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestATenantWaitsOnlyForItsOwnBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, unknown = roomEach / 2, -1
		var rooms Rooms[string]
		send := func(tenant string, size int, declared int64, wait time.Duration, want error) io.Closer {
			t.Helper()
			r, began := httptest.NewRequest(http.MethodPut, "/", bytes.NewReader(make([]byte, size))), time.Now()
			r.ContentLength = declared
			body := rooms.Open(httptest.NewRecorder(), r, limit, func() string { return tenant })
			if n, err := io.Copy(io.Discard, body); !errors.Is(err, want) || time.Since(began) != wait || err == nil && n != int64(size) {
				t.Fatalf("of %d bytes of %s, %d came after %v, want %v: %v", size, tenant, n, time.Since(began), wait, err)
			}
			return body
		}

		// Each of these takes the limit, so the room is full.
		first, second := send("a", 2*Small, unknown, 0, nil), send("a", 2*Small, 1<<40, 0, nil)
		send("a", Small, unknown, 0, nil).Close()
		send("b", limit, limit, 0, nil).Close()
		send("a", 2*Small, 2*Small, Patience, ErrNoRoom).Close()
		time.AfterFunc(time.Second, func() { first.Close() })
		send("a", 2*Small, 2*Small, time.Second, nil).Close()
		if second.Close(); len(rooms.of) > 0 {
			t.Errorf("%d rooms are left", len(rooms.of))
		}
	})
}
