package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func (a *agent) awaitInstances(service string, n int) []api.ServiceRegistration {
	a.t.Helper()
	return await(a, "/v1/service/"+service, func(all []api.ServiceRegistration) bool { return len(all) == n })
}

// checkedBy is a task's service that is healthy while a file exists.
func checkedBy(file, inCheck string) string {
	return fmt.Sprintf(`service {
  name = "web"
  port = "http"
  tags = ["${NOMAD_TASK_NAME}"]
  check {
    name     = "flag"
    type     = "script"
    command  = "/bin/sh"
    args     = ["-c", "test -e %s || { echo no flag; exit 2; }"]
    interval = "1s"
    timeout  = "1m"
    %s
  }
}`, file, inCheck)
}

const withHTTPPort = "network {\n port \"http\" {}\n}\n"

func TestCatalogueFollowsChecksThroughAnAgentRestart(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	flag := filepath.Join(a.dir, "flag")
	a.submit(job{name: "web", inGroup: withHTTPPort, inTask: checkedBy(flag, "")})
	alloc := a.awaitAllocs("web", "running", 1)[0].ID
	await(a, "/v1/client/allocation/"+alloc+"/checks", func(checks api.AllocCheckStatuses) bool {
		return strings.Contains(fmt.Sprint(checks), "no flag")
	})
	shows(t, a.cli("alloc", "checks", alloc[:8]), `^Status += failure`, `^Output += no flag`)
	shows(t, a.cli("service", "list"), "No service registrations")
	shows(t, a.cli("service", "info", "-all", "web"), `^web +\S+:\d+ +\[t\] .* false`)

	writeFile(t, a.dir, "flag", "")
	a.awaitInstances("web", 1)
	shows(t, a.cli("service", "list"), `^web +default +\[t\]`)
	before, err := a.call(http.MethodGet, "/v1/service/web", nil, nil)
	check(t, err)
	a.stop()
	a.start()
	await(a, "/v1/client/allocation/"+alloc+"/checks", func(checks api.AllocCheckStatuses) bool {
		return strings.Contains(fmt.Sprint(checks), "exit code 0")
	})
	a.awaitInstances("web", 1)
	if after, err := a.call(http.MethodGet, "/v1/service/web", nil, nil); err != nil || after != before {
		t.Errorf("the service changed at index %s, after %s, though only its agent restarted: %v", after, before, err)
	}

	check(t, os.Remove(flag))
	a.awaitInstances("web", 0)
}

func TestCheckRestartsItsTask(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	flag := filepath.Join(a.dir, "flag")
	a.submit(job{
		name: "web", inGroup: withHTTPPort + "restart {\n attempts = 5\n delay = \"0s\"\n}",
		script: "test -e local/ran && touch " + flag + "; touch local/ran; exec sleep 600", // healthy from its second run
		inTask: checkedBy(flag, "check_restart {\n limit = 2\n grace = \"1s\"\n}"),
	})
	shows(t, a.cli("alloc", "status", a.awaitInstances("web", 1)[0].AllocID), `check "flag" unhealthy`)
}

func TestTemplatesFollowVariablesAndServicesInEachChangeMode(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	template := func(file, data, more string) string {
		return fmt.Sprintf("template {\n destination = %q\n data = %q\n splay = \"0s\"\n wait {\n min = \"1ms\"\n max = \"1ms\"\n}\n%s\n}\n", "local/"+file, data, more)
	}
	item := func(key string) string { return key + `={{ (nomadVar "nomad/jobs/app").` + key + ` }}` }
	a.submit(job{
		name:   "app",
		script: `trap 'echo "hup $(cat local/peers local/quiet)"' HUP; echo "start $E"; while :; do sleep 0.1; done`,
		inTask: template("env", item("E"), "env = true") + template("quiet", item("Q"), `change_mode = "noop"`) +
			template("peers", `{{ range service "db" }}{{ .Name }} {{ end }}`, "change_mode = \"signal\"\nchange_signal = \"SIGHUP\"") +
			template("script", item("S"), `change_mode = "script"
change_script {
  command = "/bin/sh"
  args    = ["-c", "cp local/script local/copy"]
}`),
	})
	alloc := await(a, "/v1/job/app/allocations", func(all allocs) bool {
		return len(all) == 1 && all[0].TaskStates["t"] != nil && slices.ContainsFunc(all[0].TaskStates["t"].Events, func(e *api.TaskEvent) bool {
			return strings.Contains(e.DisplayMessage, "Missing: variable nomad/jobs/app")
		})
	})[0].ID
	put := func(items ...string) { a.cli(append([]string{"var", "put", "-force", "nomad/jobs/app"}, items...)...) }
	put("E=1", "Q=1", "S=1")
	a.awaitLog(alloc, "start 1")
	put("E=1", "Q=2", "S=2")
	await(a, "/v1/client/fs/stat/"+alloc+"?path=t/local/copy", func(api.AllocFileInfo) bool { return true })
	a.submit(job{name: "db", inGroup: `service { name = "db" }`})
	a.awaitLog(alloc, "hup db Q=2")
	put("E=2", "Q=2", "S=2")
	if log := a.awaitLog(alloc, "start 2"); strings.Count(log, "start") != 2 {
		t.Errorf("the task should have started twice:\n%s", log)
	}
}

func TestATemplateReadsServicesByItsIdentityAndIsRenderedAtEachRestart(t *testing.T) {
	t.Parallel()
	a := startWithACLs(t)
	a.submit(job{name: "db", inGroup: `service { name = "db" }`})
	a.awaitInstances("db", 1)
	a.submit(job{
		name: "app", inGroup: "restart {\n attempts = 1\n delay = \"0s\"\n render_templates = true\n}",
		script: "cat local/t; echo spoilt > local/t; test -e local/ran && { echo again; exec sleep 600; }; touch local/ran; exit 1",
		inTask: "template {\n destination = \"local/t\"\n data = \"{{ range nomadService `db` }}{{ .Name }} {{ end }}\"\n}",
	})
	shows(t, a.awaitLog(await(a, "/v1/job/app/allocations", func(all allocs) bool {
		return len(all) == 1 && all[0].ClientStatus == "running"
	})[0].ID, "again"), "^db db again$")
}
