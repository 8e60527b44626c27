package e2e

import (
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v3/process"
)

// powerOff ends a client and the tasks of a job on it, all without warning.
func (a *agent) powerOff(job string) {
	a.kill()
	for _, pid := range sleepers(job, a) {
		if task, err := process.NewProcess(pid); err == nil {
			supervisor, _ := task.Parent() // nil if it has exited
			if supervisor != nil {
				_ = supervisor.Kill()
			}
		}
	}
	awaitSleepers(a.t, job, 0, a)
}

func TestLostAllocationsAreReplacedAndNeverStartedAgain(t *testing.T) {
	t.Parallel()
	server, notes := startAgent(t, "server", noACL+withServer+quickHeartbeats), newDiary(t)
	lost := server.joinClients("lost")[0]
	server.run(job{name: "survives"})
	server.run(job{name: "dies", script: "echo up >> " + string(notes) + "; exec sleep 600"})
	awaitSleepers(t, "dies", 1, lost)
	spare := server.joinClients("spare")[0]

	lost.powerOff("dies")
	server.awaitNodeStatus(lost, "down")
	for _, name := range []string{"survives", "dies"} {
		server.awaitAllocs(name, "lost", 1)
		awaitSleepers(t, name, 1, spare)
	}

	server.awaitNodeStatus(lost.start(), "ready")
	awaitSleepers(t, "survives", 0, lost)
	server.run(job{name: "later", kind: "system"}) // so the node has acted on all that it was told
	demandSleepers(t, "dies", nil, lost)
	notes.demand(t, "up", "up")
	server.awaitAllocs("dies", "lost", 1)
}

func TestDisconnectBlock(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer+quickHeartbeats)
	away := server.joinClients("away")[0]
	before := map[string][]int32{}
	for name, policy := range map[string]string{
		"original":    "lost_after = \"1h\"\n reconcile = \"keep_original\"",
		"replacement": "lost_after = \"1h\"\n reconcile = \"keep_replacement\"",
		"unreplaced":  "lost_after = \"1h\"\n replace = false",
		"impatient":   `lost_after = "1s"`,
	} {
		server.submit(job{name: name, inGroup: "disconnect {\n" + policy + "\n}"})
		before[name] = awaitSleepers(t, name, 1, away)
		server.awaitAllocs(name, "running", 1)
	}
	spare := server.joinClients("spare")[0]

	away.signal(syscall.SIGSTOP)
	server.awaitNodeStatus(away, api.NodeStatusDisconnected)
	server.awaitAllocs("impatient", "lost", 1)
	for _, name := range []string{"original", "replacement", "unreplaced"} {
		server.awaitAllocs(name, "unknown", 1)
	}
	for _, name := range []string{"original", "replacement", "impatient"} {
		awaitSleepers(t, name, 1, spare)
	}

	away.signal(syscall.SIGCONT)
	for name, loser := range map[string]*agent{"original": spare, "replacement": away, "unreplaced": spare, "impatient": away} {
		awaitSleepers(t, name, 0, loser)
		server.awaitAllocs(name, "unknown", 0)
		server.awaitAllocs(name, "running", 1)
		if loser == spare {
			demandSleepers(t, name, before[name], away)
		}
	}
	if n := len(get[allocs](server, "/v1/job/unreplaced/allocations")); n != 1 {
		t.Errorf("with replace = false there were %d allocations", n)
	}
}
