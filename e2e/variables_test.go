package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVariablesSurviveRotationAndRestartWithNoPlaintextOnDisk(t *testing.T) {
	t.Parallel()
	const secret = "a \"quoted\" ${secret} value\n"
	a := startAgent(t, "solo", noACL+withServer)
	a.cli("var", "put", "db", "password=@"+writeFile(t, a.dir, "password", secret), "empty=")
	shows(t, a.exits(1, "var", "put", "db", "password=lost"), "Check-and-Set conflict")
	a.cli("var", "put", "copy", "@"+writeFile(t, a.dir, "db.nv.hcl", a.cli("var", "get", "-out", "hcl", "db")))
	a.cli("var", "put", "@"+writeFile(t, a.dir, "copy.nv.json", a.cli("var", "get", "copy")), "more=1")
	a.cli("var", "init")
	a.cli("var", "put", "@spec.nv.hcl")
	a.cli("operator", "root", "keyring", "rotate", "-full")
	a.cli("operator", "snapshot", "save", "backup.snap")
	a.kill()
	a.start()

	if got := a.cli("var", "get", "-item", "password", "copy"); got != secret {
		t.Errorf("the copy holds %q", got)
	}
	shows(t, a.exits(3, "var", "lock", "db", binary, "var purge db; exit 3"), `"db" is locked`)
	a.cli("var", "purge", "db")
	shows(t, a.cli("var", "list", "-out", "terse"), "^copy\nnomad/jobs/example$")
	check(t, filepath.WalkDir(a.dataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("${secret}")) {
				t.Errorf("%s holds the plaintext", path)
			}
		}
		return err
	}))
}

func TestAnAttachedPolicyReachesARunningTask(t *testing.T) {
	t.Parallel()
	a := startWithACLs(t)
	a.cli("var", "put", "nomad/jobs/web", "k=its-own")
	a.cli("var", "put", "shared/db", "k=everyones")
	attached, goOn := gate(a, "attached")
	read := fmt.Sprintf("NOMAD_ADDR=%s %s var get -item k", a.url(), binary)
	a.run(job{name: "web", inTask: "identity { env = true }", script: strings.ReplaceAll(
		"READ nomad/jobs/web; READ shared/db || echo refused; read x <"+attached+"; READ shared/db; exec sleep 600", "READ", read)})
	alloc := a.awaitAllocs("web", "running", 1)[0].ID
	a.awaitLog(alloc, "its-ownrefused")

	a.cli("acl", "policy", "apply", "default/shared", writeFile(t, a.dir, "policy.hcl",
		`namespace "default" { variables { path "shared/*" { capabilities = ["read"] } } }`))
	a.cli("namespace", "apply", a.namespaceFile("default", `workload_policies = ["default/shared"]`))
	shows(t, a.cli("namespace", "status", "default"), `^default/shared +default`)
	goOn()
	a.awaitLog(alloc, "everyones")
}
