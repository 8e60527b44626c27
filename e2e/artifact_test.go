package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
)

func TestArtifacts(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	a, served := startSolo(t, ""), tempDir(t)
	spawn(t, "making the artifacts", a.command("sh", "-ec", `cd `+served+`
		mkdir bin; printf '#!/bin/sh\necho unpacked\n' >bin/app; chmod +x bin/app; tar czf app.tar.gz bin; sha256sum app.tar.gz >SUMS
		git init -q site; cd site; echo cloned >page; git add .
		git -c user.name=test -c user.email=test@example.com commit -qm page; git update-server-info`)).exitsWith(0)
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()

	a.run(job{name: "web", script: `local/bin/app; cat local/t/page; exec sleep 600`, inTask: fmt.Sprintf(`
		artifact {
		  source = "%[1]s/app.tar.gz"
		  options { checksum = "file:%[1]s/SUMS" }
		}
		artifact {
		  source      = "git::%[1]s/site/.git"
		  destination = "${NOMAD_TASK_DIR}/${NOMAD_TASK_NAME}"
		}`, server.URL)})
	a.awaitLog(a.awaitAllocs("web", "running", 1)[0].ID, "unpacked\ncloned\n")

	a.submit(job{name: "bad", kind: "batch", inGroup: `reschedule { attempts = 0 }`, inTask: fmt.Sprintf(`
		restart { attempts = 0 }
		artifact { source = "%s/none?key=secret" }`, server.URL)})
	shows(t, a.cli("alloc", "status", a.awaitAllocs("bad", "failed", 1)[0].ID), `Failed Artifact Download.*/none: the server answered 404`)
}
