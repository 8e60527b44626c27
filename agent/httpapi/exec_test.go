package httpapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

func (v *victim) execProbes() []probe {
	return []probe{
		{request: "GET /v1/client/allocation/$ALLOC/exec?command=[%22sh%22]", ends: "is a WebSocket"},
		{request: "GET /v1/job/zzjob/action?namespace=eng/ml2&allocID=$ALLOC&action=a", ends: "has no action"},
	}
}

// closing opens a WebSocket, sends any messages, and returns why it was refused or closed.
func (a *agent) closing(path, origin string, messages ...string) string {
	header := http.Header{tokenHeader: {a.token}}
	if origin != "" {
		header.Set("Origin", origin)
	}
	conn, resp, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(a.url, "http")+path, header)
	if resp == nil {
		a.t.Fatal(err)
	}
	defer resp.Body.Close()
	if err != nil {
		return resp.Status
	}
	defer conn.Close()
	for _, message := range messages {
		must(a.t, conn.WriteMessage(websocket.TextMessage, []byte(message)))
	}
	_, _, err = conn.ReadMessage()
	return fmt.Sprint(err)
}

func TestWhoMayExec(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "closed", "open")
	root.ok("PUT /v1/namespace/open", `{"Capabilities": {"EnabledTaskDrivers": ["raw_exec"]}}`)
	root.simulate(1)
	allocs := map[string]string{}
	for _, name := range []string{"closed", "open"} {
		root.run(name, job("web", 1))
		allocs[name] = root.ids("/v1/allocations?namespace=" + name)[0]
	}
	in := func(name string) string { return "/v1/client/allocation/" + allocs[name] + "/exec?command=[%22sh%22]" }
	action := "/v1/job/web/action?namespace=open&action=none&allocID="
	nobody, delegate := root.as(""), root.delegate("open")
	operator := root.holding("", "operator", rule("closed", "alloc-exec", "alloc-node-exec"))
	hello := func(a *agent) string { return fmt.Sprintf(`{"version": 1, "auth_token": %q}`, a.token) }

	const admitted = "is simulated"
	for i, c := range []struct{ got, want string }{
		{root.closing(in("closed"), ""), admitted},
		{operator.closing(in("closed"), ""), admitted},
		{delegate.closing(in("open"), ""), admitted},
		{nobody.closing(in("open")+"&ws_handshake=true", root.url, hello(delegate)), admitted},

		{nobody.closing(in("open"), ""), "Permission denied"},
		{nobody.closing(in("closed")+"&ws_handshake=true", "", hello(delegate)), "Permission denied"},
		{nobody.closing(in("open")+"&ws_handshake=true", "", `{}`), "the first message must be"},
		{root.closing(in("open"), "http://example.com"), "403"},
		{operator.closing(in("open"), ""), "Permission denied"},
		{root.holding("", "writer", rule("open", "write")).closing(in("open"), ""), "alloc-node-exec"},
		{root.delegate("closed").closing(in("closed"), ""), "delegated rights reach"},
		{delegate.closing(action+allocs["closed"], ""), "has no allocation"},
		{delegate.closing(action+allocs["open"], ""), `has no action "none"`},
		{root.closing(in("open")+"&task=none", ""), `has no task "none"`},
		{root.closing(strings.Replace(in("open"), "%22", "", 1), ""), "invalid parameter command"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("case %d: got %q, want %q", i, c.got, c.want)
		}
	}
}
