package httpapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestAnyServerAnswers(t *testing.T) {
	t.Parallel()
	leader, followers := startThree(t, Config{ACL: true})
	one, two := followers[0], followers[1]
	token := one.bootstrap()
	leader.token, one.token, two.token = token, token, token

	// The token may not have reached this server yet.
	stale := two.get("/v1/namespaces?stale")
	equal(t, "known leader", stale.header.Get("X-Nomad-KnownLeader"), "true")
	one.ok("PUT /v1/namespace/first", nil)
	seen := two.get("/v1/namespaces").want(200, "first")
	two.call("DELETE /v1/namespace/default", nil).want(400, "cannot be deleted")

	// Blocking queries, on the leader and through a follower, outlive its leadership.
	waiting := "GET /v1/namespaces?index=" + seen.index()
	onLeader, onFollower := leader.later(waiting), two.later(waiting)
	two.ok("PUT /v1/operator/raft/transfer-leadership?id="+one.server.Cluster().ID(), nil)
	leader.ok("PUT /v1/namespace/second", nil)
	(<-onLeader).want(200, "second")
	(<-onFollower).want(200, "second")

	saved := two.get("/v1/operator/snapshot")
	if !strings.HasPrefix(saved.header.Get("Digest"), "sha-256=") {
		t.Errorf("Digest is %q", saved.header.Get("Digest"))
	}
	two.ok("DELETE /v1/namespace/first", nil)
	two.call("PUT /v1/operator/snapshot", "no snapshot").want(400, "")
	two.ok("PUT /v1/operator/snapshot", saved.body)
	two.get("/v1/namespaces").want(200, "first")

	// A read carries on through the loss of the leader.
	afterLoss := two.later("GET /v1/namespace/third?index=" + two.get("/v1/namespaces").index())
	one.stop()
	two.get("/v1/namespaces")
	two.ok("PUT /v1/namespace/third", nil)
	(<-afterLoss).want(200, "third")

	leader.stop()
	two.get("/v1/namespaces?stale").want(200, "second")
	two.call("GET /v1/namespaces?index=1000000", nil).want(503, "No cluster leader")
	equal(t, "known leader", two.get("/v1/namespaces?stale").header.Get("X-Nomad-KnownLeader"), "false")
}

func TestPeersNeverForward(t *testing.T) {
	t.Parallel()
	_, followers := startThree(t, Config{})
	got := httptest.NewRecorder()
	New(Config{Server: followers[0].server}).Peers().ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/v1/jobs", nil))
	equal(t, "status", got.Code, http.StatusMisdirectedRequest)
}

func TestNodesGetNoTokenAndServeInertData(t *testing.T) {
	t.Parallel()
	a := start(t, Config{ACL: true})
	a.token = a.bootstrap()
	a.simulate(1)
	a.run("default", job("web", 1))
	alloc := a.ids("/v1/allocations")[0]

	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Set-Cookie", "a=b")
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.RequestURI+" token="+r.Header.Get(tokenHeader)+" body="+string(body))
	}))
	defer node.Close()
	handler := New(Config{Server: a.server, ACL: true})
	handler.nodes.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", node.Listener.Addr().String())
	}
	front := serve(t, handler)
	front.token = a.token

	got := front.get("/v1/client/fs/cat/" + strings.ToUpper(alloc) + "?path=a.html")
	equal(t, "what the node saw", got.body, "/v1/client/fs/cat/"+alloc+"?path=a.html token= body=")
	equal(t, "headers", []string{got.header.Get("Content-Type"), got.header.Get("X-Content-Type-Options"), got.header.Get("Set-Cookie")},
		[]string{"text/plain; charset=utf-8", "nosniff", ""})
	front.ok("POST /v1/client/allocation/"+alloc+"/signal", api.AllocSignalRequest{Signal: "HUP"}).want(200, `"Signal":"HUP"`)
	front.call("GET /v1/client/fs/cat/"+someID, nil).want(404, "alloc not found")
}

func TestOnlyReadsAreSentTwice(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if arrived.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Connection", "close")
	}))
	defer flaky.Close()
	client := clientOf(t, &agent{url: flaky.URL}, Config{})
	client.get("/v1/jobs")
	client.call("PUT /v1/jobs", "{}").want(502, "may have taken effect")
	equal(t, "requests that arrived", arrived.Load(), 3)
}
