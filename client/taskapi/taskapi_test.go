package taskapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestGreedyTasksLeaveAnotherItsRequests(t *testing.T) {
	const greedy = maxSocketStreams / maxTaskConnections
	held := make(chan struct{}, maxSocketStreams)
	servers := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/block" {
			held <- struct{}{}
			<-r.Context().Done()
		}
	}))
	defer servers.Close()
	api := New(func(context.Context) (net.Conn, error) { return net.Dial("tcp", servers.Listener.Addr().String()) }, slog.New(slog.DiscardHandler))

	ctx, stop := context.WithCancel(t.Context())
	var requests sync.WaitGroup
	defer requests.Wait()
	defer stop()
	ask := func(s socket, path string) int {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
		r.Header.Set("X-Nomad-Token", "identity")
		s.ServeHTTP(w, r)
		return w.Code
	}
	for range greedy {
		s := socket{api, make(chan struct{}, ownRequests)}
		for range maxTaskConnections {
			requests.Go(func() { ask(s, "/block") })
		}
	}
	for range sharedRequests + ownRequests {
		<-held
	}
	if status := ask(socket{api, make(chan struct{}, ownRequests)}, "/"); status != http.StatusOK {
		t.Errorf("the modest task got %d", status)
	}
}

func TestEachUseKeepsToItsShareOfStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streams atomic.Int32
		api := New(func(context.Context) (net.Conn, error) {
			streams.Add(1)
			<-t.Context().Done()
			return nil, net.ErrClosed
		}, slog.New(slog.DiscardHandler))
		for use, via := range map[string]http.RoundTripper{"templates": api.Transport, "sockets": api.proxy.Transport} {
			for range 600 {
				go via.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)) //nolint:errcheck // none is answered
			}
			synctest.Wait()
			if n := streams.Swap(0); n != 512 {
				t.Errorf("%s took %d streams", use, n)
			}
		}
	})
}
