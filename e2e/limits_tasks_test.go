package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/nomad/api"
)

func TestLimitsOnTasksSockets(t *testing.T) {
	t.Parallel()
	const own, shared, connections, streams = 2, 128, 32, 512
	const tasks = (streams-shared)/own + 1
	a := startCapped(t, `log_level = "debug"`)
	client, _ := a.joinCapped()
	j := sleeperJob("j", tasks)
	j.TaskGroups[0].Tasks[0].Resources = &api.Resources{CPU: new(1), MemoryMB: new(10)}
	j.TaskGroups[0].Tasks[0].LogConfig, j.TaskGroups[0].EphemeralDisk = &api.LogConfig{Disabled: new(true)}, &api.EphemeralDisk{SizeMB: new(10)}
	check(t, a.send(j))
	var sockets []string
	for _, alloc := range a.awaitAllocs("j", "running", tasks) {
		sockets = append(sockets, client.taskSocket(alloc.ID))
	}
	hold := func(task, n int) (last net.Conn) {
		for range n {
			last = a.dial("unix", sockets[task])
			a.followEvents(last)()
		}
		return last
	}

	const greedy = shared / (connections - own) // they hold all that they can
	for task := range greedy {
		hold(task, connections)
	}
	a.demandTurnAfter(hold(greedy, own+shared%(connections-own)), "unix", sockets[greedy])

	var last net.Conn
	for task := greedy + 1; task < tasks-1; task++ {
		last = hold(task, own)
	}
	a.demandTurnAfter(last, "unix", sockets[tasks-1])
	a.demandOneConnection(client)
}

// taskSocket returns a way to the socket of an allocation's task "t", whose own path is too long.
func (a *agent) taskSocket(alloc string) string {
	secrets, err := os.Open(filepath.Join(a.dataDir(), "alloc", alloc, "t", "secrets"))
	check(a.t, err)
	a.t.Cleanup(func() { secrets.Close() })
	return fmt.Sprintf("/proc/self/fd/%d/api.sock", secrets.Fd())
}

func (a *agent) demandOneConnection(client *agent) {
	a.t.Helper()
	if strings.Contains(a.output(), "too many streams") {
		a.t.Error("the leader ended the node's connection")
	}
	a.demandNeverDown(client)
}

// failsWith demands that a job's task fails, and that an event says why.
func (a *agent) failsWith(j job, want string) {
	a.t.Helper()
	j.kind, j.inGroup = "batch", "reschedule { attempts = 0 }\nrestart { attempts = 0 }"
	a.submit(j)
	shows(a.t, a.cli("alloc", "status", a.awaitAllocs(j.name, "failed", 1)[0].ID), want)
}

func TestLimitsOnWhatATaskIsGiven(t *testing.T) {
	t.Parallel()
	a := startCapped(t, withClient)
	large := fmt.Sprintf("meta { k = %q }\n", x(64<<10))
	a.failsWith(job{name: "swelling", inTask: large + `env { V = "` + strings.Repeat("${NOMAD_META_k}", 20_000) + `" }`}, "more than 16 MiB")

	a.submit(job{name: "tagged", inTask: large + "service {\nname = \"s\"\ntags = [\"${NOMAD_META_k}\"]\n}"})
	alloc := "/v1/client/allocation/" + a.awaitAllocs("tagged", "running", 1)[0].ID
	await(a, alloc+"/checks", func(checks api.AllocCheckStatuses) bool {
		return strings.Contains(fmt.Sprint(checks), "more than 64 KiB")
	})

	address := "ws://" + a.ip + ":4646" + alloc + "/exec?task=t&command=" + url.QueryEscape(`["/bin/cat"]`)
	session, _, err := new(websocket.Dialer).Dial(address, http.Header{"X-Nomad-Token": {a.token}}) //nolint:bodyclose // the session owns it
	check(t, err)
	defer session.Close()
	check(t, session.NetConn().SetDeadline(time.Now().Add(patience)))
	_ = session.WriteMessage(websocket.TextMessage, []byte(x(1<<20+1))) // the read will tell
	if _, _, err := session.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseMessageTooBig) {
		t.Errorf("an exec message past 1 MiB got %v", err)
	}
}
