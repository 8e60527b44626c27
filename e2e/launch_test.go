package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestDispatchWithAPayload(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	a.run(job{
		name: "render", kind: "batch", script: "echo $NOMAD_META_scene $(cat $NOMAD_TASK_DIR/input)",
		inJob: `parameterized { meta_required = ["scene"] }`, inTask: `dispatch_payload { file = "input" }`,
	})
	payload := writeFile(t, a.dir, "payload", "frame-42")
	shows(t, a.exits(1, "job", "dispatch", "render", payload), "required meta keys.*scene")
	child := regexp.MustCompile(`render/dispatch-\S+`).FindString(a.cli("job", "dispatch", "-meta", "scene=forest", "rend", payload))
	a.awaitLog(a.awaitAllocs(child, "complete", 1)[0].ID, "forest frame-42")
	shows(t, a.cli("job", "status", "render"), `^0 +0 +1$`, "^"+child+" +dead")

	a.cli("system", "gc")
	shows(t, a.cli("job", "status", "render"), "No instances")
}

func TestAPeriodicJobOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	survivor := followers[0]
	everySecond := job{name: "tick", kind: "batch", inJob: `periodic { crons = ["* * * * * * *"] }`}
	shows(t, survivor.cli("job", "run", everySecond.file(survivor)), "next launch time")
	launches := func(more int) []api.JobListStub {
		return await(survivor, "/v1/jobs?prefix=tick/periodic-", func(jobs []api.JobListStub) bool { return len(jobs) > more })
	}
	launches(1)
	leader.kill()
	c.awaitLeader()
	launches(len(launches(0)) + 1)

	survivor.cli("job", "stop", "tick")
	children := launches(0)
	for _, child := range children {
		evals := get[[]api.Evaluation](survivor, "/v1/job/"+child.ID+"/evaluations?filter=TriggeredBy==%22periodic-job%22")
		if len(evals) != 1 {
			t.Errorf("%s was launched %d times", child.ID, len(evals))
		}
	}
	if counted := get[api.JobSummary](survivor, "/v1/job/tick/summary").Children.Sum(); counted != len(children) {
		t.Errorf("%d launches are counted, and there are %d", counted, len(children))
	}
}

func TestAJobsVersionsAndRestarts(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	a.run(job{name: "web", inGroup: "scaling { max = 3 }", script: "echo first; exec sleep 600"})
	a.cli("job", "tag", "apply", "-name", "golden one", "web")
	a.cli("job", "scale", "web", "2")
	shows(t, a.cli("job", "scaling-events", "web"), `^g +2 +1 `)
	shows(t, a.cli("job", "history", "-p", "web"), `^Version += 1`, `Count: "1" => "2"`, `^Tag Name += golden one`)
	policy := strings.TrimSpace(a.cli("scaling", "policy", "list", "-t", "{{range .}}{{.ID}}{{end}}"))
	shows(t, a.cli("scaling", "policy", "info", policy[:4]), `^Max += 3`)

	a.cli("job", "restart", "-batch-size", "50%", "web")
	for _, alloc := range a.awaitAllocs("web", "running", 2) {
		if restarts := alloc.TaskStates["t"].Restarts; restarts != 1 {
			t.Errorf("%s has restarted %d times", alloc.Name, restarts)
		}
	}
	a.cli("job", "restart", "-reschedule", "-batch-size", "2", "web")
	a.awaitAllocs("web", "complete", 2)

	a.cli("job", "revert", "web", "golden one")
	a.cli("job", "stop", "web")
	a.cli("job", "start", "web")
	a.awaitAllocs("web", "running", 1)
	a.cli("job", "eval", "web")
	shows(t, a.cli("job", "inspect", "-hcl", "web"), "echo first")
}
