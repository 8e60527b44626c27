package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/pki"
)

func TestAnyServerAnswersAnyRequest(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	followers[0].joinClients("c1")

	for i, s := range c.servers {
		shows(t, s.cli("server", "members"), `^s1.global .* alive`, `^s2.global .* alive`, `^s3.global .* alive`, leader.name+`.global .* alive +true`)
		shows(t, s.cli("operator", "raft", "list-peers"), leader.rpcAddress()+` +leader +true`, followers[0].rpcAddress()+` +follower +true`)

		name, next := "through-"+s.name, c.servers[(i+1)%3]
		index, err := next.call(http.MethodGet, "/v1/jobs", nil, nil)
		check(t, err)
		blocked := next.background("operator", "api", "/v1/jobs?index="+index)
		s.run(job{name: name, script: "echo I am $NOMAD_JOB_ID; exec sleep 600"})
		shows(t, blocked.exitsWith(0), name)
		next.awaitLog(s.awaitAllocs(name, "running", 1)[0].ID, "I am "+name)
	}
}

func TestWithoutAQuorumOnlyStaleReadsAreAnswered(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	survivor := followers[0]
	check(t, leader.register("web", 1))
	await(survivor, "/v1/job/web?stale", func(api.Job) bool { return true })
	leader.kill()
	followers[1].kill()

	read, write := survivor.background("job", "status", "web"), survivor.background("namespace", "apply", "refused")
	shows(t, read.exitsWith(1), "No cluster leader")
	shows(t, write.exitsWith(1), "No cluster leader")
	shows(t, survivor.cli("operator", "api", "/v1/job/web?stale"), `"ID":"web"`)
	shows(t, survivor.cli("operator", "raft", "list-peers", "-stale"), `s1.global`, `s2.global`, `s3.global`)

	leader.start()
	c.awaitLeader()
	check(t, survivor.register("again", 1))
}

func TestServersAreAddedAndRemoved(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "autopilot { cleanup_dead_servers = false }\n")
	s1, s2, s3 := c.servers[0], c.servers[1], c.servers[2]
	check(t, s1.register("web", 1))

	s4 := c.addServer("s4")
	shows(t, s4.cli("server", "join", s1.ip), "Joined 1 server")
	s4.awaitVoters(s1, s2, s3, s4)
	s2.cli("operator", "raft", "transfer-leadership", "-peer-address", s4.rpcAddress())
	await(s3, "/v1/status/leader", func(leader string) bool { return leader == s4.rpcAddress() })
	s4.demandJobs([]string{"web"})

	shows(t, s3.exits(1, "server", "force-leave", "s1"), "is running.*stop it first")
	shows(t, s3.exits(1, "operator", "raft", "remove-peer", "-peer-address", s1.rpcAddress()), "is running.*stop it first")
	s1.kill()
	s3.cli("server", "force-leave", "s1")
	shows(t, s2.cli("server", "members"), `^s1.global .* left`)
	s3.awaitVoters(s2, s3, s4)

	s2.kill()
	s3.cli("operator", "raft", "remove-peer", "-peer-address", s2.rpcAddress())
	s3.awaitVoters(s3, s4)

	s1.start()
	s3.awaitVoters(s1, s3, s4)
}

func TestServerWithAnEmptyDiskTakesItsPredecessorsPlace(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "leave_on_terminate = true\n")
	replaced, others := c.awaitLeader()
	check(t, replaced.register("web", 1))
	oldID := get[api.AgentSelf](replaced, "/v1/agent/self").Member.Tags["id"]
	replaced.kill()
	check(t, os.RemoveAll(replaced.dataDir()))

	replaced.start()
	await(replaced, "/v1/operator/raft/configuration", func(raft api.RaftConfiguration) bool {
		return !slices.ContainsFunc(raft.Servers, func(peer *api.RaftServer) bool { return peer.ID == oldID })
	})
	replaced.awaitVoters(c.servers...)
	await(replaced, "/v1/job/web?stale", func(api.Job) bool { return true })

	others[0].stop()
	replaced.awaitVoters(replaced, others[1])
	shows(t, replaced.cli("server", "members"), others[0].name+`.global .* left`)
}

func TestServerWithAnotherSecretIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, "")
	member := c.servers[0]
	c.secret = pki.NewSecret().String()
	stranger := c.addServer("stranger", member.ip)

	shows(t, stranger.exits(1, "server", "join", member.ip), "must share server.encrypt")
	shows(t, member.exits(1, "server", "join", stranger.ip), "must share server.encrypt")
	stranger.awaitOutput("must share server.encrypt")
	if members := member.cli("server", "members"); strings.Contains(members, "stranger") {
		t.Errorf("the stranger is a member:\n%s", members)
	}
	member.awaitVoters(member)
}

func TestKilledServersLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			t.Parallel()
			// Snapshots come so often that a server that was away needs one to catch up.
			c := startCluster(t, size, `server { raft_snapshot_threshold = 100, raft_snapshot_interval = "200ms", raft_trailing_logs = 50 }`+"\n")
			leader, followers := c.awaitLeader()
			minority, majority := append([]*agent{leader}, followers[:size/2-1]...), followers[size/2-1:]

			acknowledged := writeUntil(150, "before", c.servers, func() { killAll(minority) })
			c.awaitLeader()
			acknowledged = append(acknowledged, writeUntil(150, "after", majority, func() { killAll(majority) })...)
			if len(acknowledged) < 300 {
				t.Errorf("only %d jobs were acknowledged", len(acknowledged))
			}

			for _, s := range c.servers {
				s.launch()
			}
			leader, followers = c.awaitLeader()
			leader.demandJobs(acknowledged)
			all := len(get[[]api.JobListStub](leader, "/v1/jobs"))
			for _, s := range followers {
				await(s, "/v1/jobs?stale", func(jobs []api.JobListStub) bool { return len(jobs) == all })
			}
		})
	}
}

func killAll(agents []*agent) {
	for _, a := range agents {
		a.kill()
	}
}

func TestLeaderChangeMarksNoHealthyNodeDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, quickHeartbeats)
	leader, followers := c.awaitLeader()
	witness := leader.joinClients("witness")[0]
	clients := append(leader.joinClients("knows-the-leader"), followers[0].joinClients("knows-a-follower")...)
	leader.run(job{name: "web", count: 2, inGroup: onePerHost + `
		constraint {
			attribute = "${node.unique.name}"
			operator  = "!="
			value     = "witness"
		}`})
	before := awaitSleepers(t, "web", 2, clients...)

	// The witness goes down when the new leader's patience ends, as any node would that had not found it.
	killAll([]*agent{witness, leader})
	survivor := followers[1]
	survivor.awaitNodeStatus(witness, "down")
	for _, client := range clients {
		survivor.demandNeverDown(client)
	}
	demandSleepers(t, "web", before, clients...)

	// A client remembers the servers that it has learned of.
	clients[0].kill()
	clients[0].start().awaitConnected()
	clients[0].run(job{name: "later", count: 2, inGroup: onePerHost})
}

const onePerHost = `constraint { distinct_hosts = true }`

// BenchmarkFailover kills the leader of three servers with default settings, and
// times the wait until a write through another is acknowledged.
func BenchmarkFailover(b *testing.B) {
	c := planCluster(b, 3, noACL).start()
	var worst time.Duration
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		leader, followers := c.awaitLeader()
		var killed time.Time
		writeUntil(100, fmt.Sprint("load", round), c.servers, func() {
			b.StartTimer()
			killed = time.Now()
			leader.kill()
			for followers[0].register(fmt.Sprint("resumed", round), 1) != nil {
				if time.Since(killed) > patience {
					b.Error("writes never resumed")
					break
				}
			}
			worst = max(worst, time.Since(killed))
			b.StopTimer()
		})
		leader.start()
		await(leader, fmt.Sprintf("/v1/job/resumed%d?stale", round), func(api.Job) bool { return true })
		b.StartTimer()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "mean-s")
	b.ReportMetric(worst.Seconds(), "worst-s")
}
