package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v3/net"
)

func TestPartitionedMinorityAcceptsNoWriteAndHealsToExactCounts(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	c := l.startCluster(quickHeartbeats + `server { failover_heartbeat_ttl = "12s" }` + "\n")
	leader, majority := c.awaitLeader()
	cutOff := l.joinClient("cut-off", leader)
	leader.run(job{name: "web", count: 3})
	leader.run(job{name: "fenced", inGroup: `disconnect { stop_on_client_after = "2s" }`})
	reachable := l.joinClient("reachable", majority[0])
	leader.run(job{name: "logger", kind: "system"})

	heal := l.split(leader, cutOff)
	if leader.register("minority", 1) == nil {
		t.Error("a leader that was cut off acknowledged a write")
	}
	(&cluster{t: t, servers: majority}).awaitLeader()
	majority[0].submit(job{name: "majority", count: 2})
	if leader.register("minority", 1) == nil || cutOff.register("minority", 1) == nil {
		t.Error("the minority acknowledged a write")
	}

	majority[1].awaitNodeStatus(cutOff, "down")
	awaitSleepers(t, "fenced", 0, cutOff)
	awaitSleepers(t, "fenced", 1, reachable)
	awaitSleepers(t, "web", 3, reachable)
	awaitSleepers(t, "web", 3, cutOff)

	heal()
	leader.awaitNodeStatus(cutOff, "ready")
	leader.awaitVoters(c.servers...)
	counts := map[string]int{"web": 3, "fenced": 1, "logger": 2, "majority": 2}
	for name, count := range counts {
		leader.awaitAllocs(name, "running", count)
		awaitSleepers(t, name, count, cutOff, reachable)
	}
	for _, s := range c.servers {
		await(s, "/v1/jobs?stale", func(jobs []api.JobListStub) bool {
			return len(jobs) == len(counts) && !slices.ContainsFunc(jobs, func(j api.JobListStub) bool { return counts[j.ID] == 0 })
		})
	}
	leader.demandNeverDown(reachable)
}

func TestSilentFollowerTakesNoNodeWithIt(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	c := l.startCluster(`server { min_heartbeat_ttl = "500ms" }` + "\n")
	leader, followers := c.awaitLeader()
	client := l.joinClient("c1", followers[0])

	l.split(followers[0])
	leader.run(job{name: "web"})
	leader.demandNeverDown(client)
}

func TestClientListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	server := l.startServer()
	client := server.planClient("c1", server.mintJoinToken("default"), "")
	l.plug(client)

	// With no -bind, it and the commands on its host have their default addresses.
	onHost := func(args ...string) *running {
		cmd := client.command(slices.Concat(client.wrap, []string{binary}, args)...)
		cmd.Env = append(cmd.Env, "NOMAD_ADDR=")
		return spawn(t, fmt.Sprint(args), cmd)
	}
	client.running = onHost(append([]string{"agent"}, client.flags...)...)
	server.awaitNodes(1)
	onHost("job", "run", job{name: "web", script: "echo hello; exec sleep 600"}.file(client)).exitsWith(0)
	onHost("alloc", "logs", "-f", "-job", "web").awaitOutput("hello")
	server.awaitLog(server.awaitAllocs("web", "running", 1)[0].ID, "hello")

	sockets, err := net.ConnectionsPid("inet", int32(client.cmd.Process.Pid))
	check(t, err)
	sockets = slices.DeleteFunc(sockets, func(s net.ConnectionStat) bool { return s.Raddr.Port != 0 })
	if len(sockets) != 1 || sockets[0].Laddr != (net.Addr{IP: "127.0.0.1", Port: 4646}) {
		t.Errorf("the client listens on %v", sockets)
	}
}

func TestHostsWithCopiesOfOneIdentityAreToldApart(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	server := l.startServer()
	token := server.mintJoinToken("-uses", "2", "default")
	original, clone := server.planClient("original", token, ""), server.planClient("clone", token, "")
	l.plug(original)
	l.plug(clone)
	original.start().awaitConnected()
	check(t, os.MkdirAll(filepath.Join(clone.dataDir(), "client"), 0o700))
	for _, name := range []string{"node.pem", "node-key.pem", "ca.pem"} {
		check(t, os.Link(filepath.Join(original.dataDir(), "client", name), filepath.Join(clone.dataDir(), "client", name)))
	}

	clone.start()
	original.awaitOutput("data_dir has been copied")
	server.awaitNodes(2)
}
