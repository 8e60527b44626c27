package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// If all their queries blocked, the tasks would pass the 2,048 streams at which the leader ends a node's connection.
func TestLimitsOnWhatTemplatesFollow(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "enable_debug = true\n"+`log_level = "debug"`)
	client, _ := a.joinCapped()
	const blocked = `httpapi\.\(\*watch\)\.next`
	all := a.watchServices("one", 1, 400)
	a.awaitGoroutines(blocked, 64)
	all = append(all, a.watchServices("more", 6, 400)...)
	a.awaitGoroutines(blocked, 384)
	a.demandRendered(client, all, "s399") // whether each follows that one or polls it
}

// The leader's answers are held back, so every query of 600 wants a stream of its own.
func TestLimitsOnTemplatesRequests(t *testing.T) {
	t.Parallel()
	const round = time.Second
	a := startCapped(t, "enable_debug = true\n"+`log_level = "debug"`+"\n"+`server { min_heartbeat_ttl = "5m" }`)
	client, server, answers := newAgent(t, "client"), a.rpcAddress(), new(sync.RWMutex)
	relay := forward(t, func() (net.Conn, error) {
		conn, err := net.Dial("tcp", server)
		return gated{conn, answers}, err
	})
	client.token, client.wrap = a.token, a.wrap
	client.configureClient(relay, a.mintJoinToken("default"), fmt.Sprintf(`client { template { block_query_wait = "%v" } }`, round))
	a.awaitNodeStatus(client.launch(), "ready")
	all := a.watchServices("j", 6, 100)

	const streams, withSession = `yamux\.\(\*Stream\)\.Read`, 512 + 1
	func() {
		answers.Lock()
		defer answers.Unlock()
		a.awaitGoroutines(streams, withSession)
		time.Sleep(round) // in which any other would have come
		a.awaitGoroutines(streams, withSession)
	}()
	a.demandRendered(client, all, "s99")
}

// watchServices runs tasks whose template reads so many services, from s0 on.
func (a *agent) watchServices(job string, tasks, services int) allocs {
	a.t.Helper()
	template := fmt.Sprintf(`{{ range %d }}{{ range nomadService (print "s" .) }}{{ .Name }}{{ end }}{{ end }}`, services)
	j := sleeperJob(job, tasks)
	j.TaskGroups[0].Tasks[0].Templates = []*api.Template{{EmbeddedTmpl: &template, DestPath: new("local/f"), ChangeMode: new("noop")}}
	check(a.t, a.send(j))
	return a.awaitAllocs(job, "running", tasks)
}

// demandRendered starts a service, and demands that every watcher sees it over the node's first connection.
func (a *agent) demandRendered(client *agent, watchers allocs, service string) {
	a.t.Helper()
	j := sleeperJob("served", 1)
	j.TaskGroups[0].Services = []*api.Service{{Name: service, Provider: "nomad"}}
	check(a.t, a.send(j))
	for _, alloc := range watchers {
		poll(a.t, func() error {
			if text, _ := os.ReadFile(filepath.Join(client.dataDir(), "alloc", alloc.ID, "t", "local", "f")); string(text) != service {
				return fmt.Errorf("the file holds %q", text)
			}
			return nil
		})
	}
	a.demandOneConnection(client)
}

// awaitGoroutines waits until just so many of the agent's are blocked in a function.
func (a *agent) awaitGoroutines(in string, want int) {
	a.t.Helper()
	blocked := regexp.MustCompile(`(?m)^(\d+) @.*\n#.*` + in)
	poll(a.t, func() error {
		got := 0
		for _, match := range blocked.FindAllSubmatch(get[[]byte](a, "/debug/pprof/goroutine?debug=1"), -1) {
			n, _ := strconv.Atoi(string(match[1])) // it is digits
			got += n
		}
		if got != want {
			return fmt.Errorf("%d goroutines are in %s, want %d", got, in, want)
		}
		return nil
	})
}

// gated gives nothing that it reads while its gate is locked.
type gated struct {
	net.Conn
	gate *sync.RWMutex
}

func (g gated) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	g.gate.RLock()
	defer g.gate.RUnlock()
	return n, err
}
