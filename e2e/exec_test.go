package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/drivers/exec"
)

func needExecDriver(t *testing.T) {
	if driver := exec.New(exec.Config{}).Fingerprint(); !driver.Healthy {
		t.Skip("the exec driver", driver.Description)
	}
}

// submitExec submits a job whose task uses the exec driver.
func (a *agent) submitExec(j job) {
	a.t.Helper()
	text, err := os.ReadFile(j.file(a))
	check(a.t, err)
	a.cli("job", "run", "-detach", writeFile(a.t, a.dir, j.name+".nomad.hcl", strings.Replace(string(text), "raw_exec", "exec", 1)))
}

func TestExecTaskIsConfinedAndOutlivesItsAgent(t *testing.T) {
	t.Parallel()
	needExecDriver(t)
	a := newAgent(t, "solo")
	a.wrap = []string{"env", "OF_THE_AGENT=leaked"}
	// The agent's folder is shown on purpose, with its data and configuration in it.
	a.configure(noACL + withServer + withClient + fmt.Sprintf(
		`client { chroot_env = { "/bin" = "/bin", "/lib" = "/lib", "/lib64" = "/lib64", "/usr" = "/usr", %q = "/agent" } }`, a.dir))
	writeFile(t, a.dir, "public", "shown\n")
	a.start().awaitNodes(1)
	a.submitExec(job{name: "web", script: `echo "dirs=$NOMAD_ALLOC_DIR,$NOMAD_TASK_DIR env=$OF_THE_AGENT. uid=$(id -u)"
		echo "files=$(cat /agent/public /agent/agent.hcl; ls /agent/data)."
		until [ -e /local/go ]; do sleep 0.02; done; echo while-away; exec sleep 600`})
	web := a.awaitAllocs("web", "running", 1)[0]
	shows(t, a.awaitLog(web.ID, "files="), `^dirs=/alloc,/local env=\. uid=[1-9]`, `^files=shown\.$`)

	a.kill()
	writeFile(t, filepath.Join(a.dataDir(), "alloc", web.ID, "t", "local"), "go", "")
	a.start().awaitNodes(1)
	if log := a.awaitLog(web.ID, "while-away"); strings.Count(log, "dirs=") != 1 {
		t.Errorf("the task did not run on undisturbed:\n%s", log)
	}
	shows(t, a.cli("alloc", "exec", "-i=false", "-t=false", web.ID, "ls", "/local"), "^go$")
	a.cli("job", "stop", "web")
	a.awaitAllocs("web", "complete", 1)
	shows(t, a.cli("alloc", "status", web.ID), "Exit Code: 130") // not killed after a timeout
}

func TestExecTaskFailsWithItsCause(t *testing.T) {
	t.Parallel()
	needExecDriver(t)
	a := startSolo(t, "")
	for want, j := range map[string]job{
		"OOM Killed": {name: "greedy", script: "exec dd if=/dev/zero of=/dev/null bs=64M count=1"},
		"allow_root": {name: "root", script: "true", inTask: `user = "root"`},
	} {
		j.kind, j.inGroup = "batch", noRestarts+"reschedule { attempts = 0 }"
		a.submitExec(j)
		shows(t, a.cli("alloc", "status", a.awaitAllocs(j.name, "failed", 1)[0].ID), want)
	}
}
