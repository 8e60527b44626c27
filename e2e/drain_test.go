package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

const quickMigrate = `migrate { min_healthy_time = "300ms" }`

// diary is a file in which tasks note, in order, what befalls them.
type diary string

func newDiary(t testing.TB) diary { return diary(writeFile(t, tempDir(t), "diary", "")) }

// script notes "up" and "down" with the job's name. Told to stop, it first runs linger.
func (d diary) script(linger string) string {
	return fmt.Sprintf(`note() { echo "$1 $NOMAD_JOB_ID" >> %s; }; trap '%s; note down; exit' INT; note up; while :; do sleep 600; done`, d, linger)
}

func (d diary) entries(t testing.TB) []string {
	t.Helper()
	text, err := os.ReadFile(string(d))
	check(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func (d diary) demand(t testing.TB, want ...string) {
	t.Helper()
	if got := d.entries(t); !slices.Equal(got, want) {
		t.Errorf("the tasks noted %q, want %q", got, want)
	}
}

func TestDrainMovesServicesFirstAndStopsSystemJobsLast(t *testing.T) {
	t.Parallel()
	server, notes := startAgent(t, "server", noACL+withServer), newDiary(t)
	drained := server.joinClients("c1")[0]
	id := server.awaitNodeStatus(drained, "ready")
	for _, j := range []job{
		{name: "logger", kind: "system", script: notes.script(":")},
		{name: "web", script: notes.script("sleep 0.5"), inGroup: quickMigrate},
	} {
		server.run(j)
		awaitSleepers(t, j.name, 1, drained)
	}
	spare := server.joinClients("c2")[0]
	awaitSleepers(t, "logger", 1, spare)

	shows(t, server.cli("node", "drain", "-enable", "-m", "new kernel", id), "Drain complete")
	demandSleepers(t, "logger", nil, drained)
	demandSleepers(t, "web", nil, drained)
	awaitSleepers(t, "web", 1, spare)
	if entries := notes.entries(t); slices.Index(entries, "down logger") < slices.Index(entries, "down web") {
		t.Errorf("the system job did not stop last: %q", entries)
	}
	shows(t, server.cli("node", "status", id), `Eligibility += ineligible`, `Drain += false`)

	server.cli("node", "eligibility", "-enable", id)
	awaitSleepers(t, "logger", 1, drained)
}

func TestDrainWaitsForBatchWorkUntilItsDeadline(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	drained := server.joinClients("c1")[0]
	server.run(job{name: "logger", kind: "system"})
	server.run(job{name: "report", kind: "batch"})
	logger, id := awaitSleepers(t, "logger", 1, drained), server.awaitNodeStatus(drained, "ready")

	server.cli("node", "drain", "-enable", "-detach", "-no-deadline", "-ignore-system", id)
	spare := server.joinClients("c2")[0]
	awaitSleepers(t, "logger", 1, spare)
	if alloc := server.awaitAllocs("report", "running", 1)[0]; alloc.NodeID != id || alloc.DesiredStatus != "run" {
		t.Errorf("batch work was not left to finish: %+v", alloc)
	}
	shows(t, server.exits(1, "node", "eligibility", "-enable", id), "draining")

	shows(t, server.cli("node", "drain", "-enable", "-deadline", "500ms", "-ignore-system", id), "Drain complete")
	demandSleepers(t, "report", nil, drained)
	demandSleepers(t, "logger", logger, drained)
	awaitSleepers(t, "report", 1, spare)
}

func TestDrainingEveryNodeOfAServiceKeepsOneCopyUp(t *testing.T) {
	t.Parallel()
	server, notes := startAgent(t, "server", noACL+withServer), newDiary(t)
	old := server.joinClients("old1", "old2")
	server.run(job{name: "web", count: 2, script: notes.script(":"), inGroup: onePerHost + "\n" + quickMigrate})
	awaitSleepers(t, "web", 2, old...)

	// At first there is nowhere to go.
	var drains []*running
	for _, node := range server.awaitNodes(2) {
		drains = append(drains, server.background("node", "drain", "-enable", node.ID))
	}
	for _, drain := range drains {
		drain.awaitOutput("drain strategy set")
	}
	fresh := server.joinClients("new1", "new2")
	for _, drain := range drains {
		drain.exitsWith(0)
	}
	awaitSleepers(t, "web", 2, fresh...)
	demandSleepers(t, "web", nil, old...)

	up := 0
	for _, entry := range notes.entries(t) {
		if entry == "up web" {
			up++
		} else if up--; up == 0 {
			t.Errorf("no copy was up at one point of %q", notes.entries(t))
		}
	}
}

func TestSlowTaskKeepsItsPortAndItsDrainUntilItExits(t *testing.T) {
	t.Parallel()
	server, notes := startSolo(t, ""), newDiary(t)
	release := filepath.Join(server.dir, "release")
	web := job{
		name:    "web",
		script:  notes.script(fmt.Sprintf("echo stopping; until rm %s; do sleep 0.1; done", release)),
		inGroup: "network {\n port \"http\" { static = 18080 }\n}",
		inTask:  `kill_timeout = "30s"`,
	}
	server.run(web)
	first := server.awaitAllocs("web", "running", 1)[0]
	awaitSleepers(t, "web", 1, server)

	server.cli("job", "stop", "-detach", "web")
	server.awaitLog(first.ID, "stopping")
	server.submit(web)
	second := server.awaitAllocs("web", "pending", 1)[0]
	server.run(job{name: "bystander"}) // so the node has had its chance to start the second too
	writeFile(t, server.dir, "release", "")
	server.awaitAllocs("web", "complete", 1)
	server.awaitAllocs("web", "running", 1)
	awaitSleepers(t, "web", 1, server)
	notes.demand(t, "up web", "down web", "up web")

	drain := server.background("node", "drain", "-enable", "-force", "-self")
	server.awaitLog(second.ID, "stopping")
	server.awaitAllocs("bystander", "complete", 1)
	if get[api.Node](server, "/v1/node/"+second.NodeID).DrainStrategy == nil {
		t.Error("the drain ended before the task did")
	}
	writeFile(t, server.dir, "release", "")
	drain.exitsWith(0)
	notes.demand(t, "up web", "down web", "up web", "down web")
}

func TestEligibilityAndMetaSteerWork(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	clients := server.joinClients("c1", "c2")
	first, second := server.awaitNodeStatus(clients[0], "ready"), server.awaitNodeStatus(clients[1], "ready")
	inRack := "constraint {\n attribute = \"${meta.rack}\"\n value = \"a\"\n}"

	shows(t, server.exits(2, "job", "run", job{name: "web", inGroup: inRack}.file(server)), "meta.rack")
	server.submit(job{name: "probe", kind: "system", inGroup: inRack})
	server.cli("node", "meta", "apply", "-node-id", first, "rack=a")
	web := awaitSleepers(t, "web", 1, clients[0])
	awaitSleepers(t, "probe", 1, clients[0])

	server.cli("node", "eligibility", "-disable", first)
	server.run(job{name: "other", count: 3})
	awaitSleepers(t, "other", 3, clients[1])

	// A system job follows the meta at once, and a service when it is next placed.
	clients[1].cli("node", "meta", "apply", "rack=a")
	server.cli("node", "meta", "apply", "-node-id", first, "-unset", "rack")
	awaitSleepers(t, "probe", 1, clients[1])
	awaitSleepers(t, "probe", 0, clients[0])
	demandSleepers(t, "web", web, clients[0])
	server.cli("node", "eligibility", "-enable", first)
	server.cli("alloc", "stop", server.awaitAllocs("web", "running", 1)[0].ID)
	awaitSleepers(t, "web", 1, clients[1])

	clients[1].kill()
	clients[1].start().awaitConnected()
	shows(t, server.cli("node", "meta", "read", "-node-id", second), `rack += a`)
}

func TestReplayedDrainNeedsNoToken(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", withServer)
	server.bootstrapACL()
	accessor := get[api.ACLToken](server, "/v1/acl/token/self").AccessorID
	server.joinClients("c1", "c2")
	server.run(job{name: "web", inGroup: quickMigrate})
	id := server.awaitAllocs("web", "running", 1)[0].NodeID
	server.cli("node", "drain", "-enable", id)
	server.awaitAllocs("web", "running", 1)
	state := func() string {
		return server.cli("operator", "api", "/v1/node/"+id) + server.cli("operator", "api", "/v1/job/web/allocations")
	}
	before := state()
	shows(t, before, `"AccessorID":"`+accessor)

	server.kill()
	server.start()
	if after := state(); after != before {
		t.Errorf("the log replayed to\n%s\nwant\n%s", after, before)
	}
}
