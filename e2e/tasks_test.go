package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

// otherTask is the HCL of one more task for a job's group.
func otherTask(name, driver, script, more string) string {
	return fmt.Sprintf(`task %q {
  driver = %q
  config {
    command = "/bin/sh"
    args    = ["-c", %q]
  }
  resources {
    cpu    = 20
    memory = 32
  }
  %s
}
`, name, driver, script, more)
}

func TestHooksAndShutdownDelay(t *testing.T) {
	t.Parallel()
	solo, notes := startSolo(t, ""), newDiary(t)
	hook := func(hook string) string {
		return otherTask(hook, "raw_exec", "echo "+hook+" >> "+string(notes), fmt.Sprintf("lifecycle { hook = %q }", hook))
	}
	solo.run(job{name: "web", script: notes.script(":"), inGroup: hook("prestart") + hook("poststop") + `
		shutdown_delay = "1h"
		service {
		  name     = "web"
		  provider = "nomad"
		}`})
	await(solo, "/v1/service/web", func(found []api.ServiceRegistration) bool { return len(found) == 1 })
	awaitSleepers(t, "web", 1, solo)

	id := solo.awaitAllocs("web", "running", 1)[0].ID
	solo.cli("alloc", "restart", id)
	await(solo, "/v1/service/web", func(found []api.ServiceRegistration) bool { return len(found) == 0 })
	shows(t, solo.cli("alloc", "status", id), "shutdown_delay of 1h0m0s")
	notes.demand(t, "prestart", "up web")

	solo.cli("job", "stop", "-detach", "-no-shutdown-delay", "web")
	solo.awaitAllocs("web", "complete", 1)
	notes.demand(t, "prestart", "up web", "down web", "poststop")
}

func TestDisksFollowTheirAllocations(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	first := server.joinClients("c1")[0]
	script := `trap 'echo stopped >> local/history; exit' INT; echo started >> local/history; echo $(cat local/history).; sleep 600`
	server.cli("job", "run", writeFile(t, server.dir, "db.nomad.hcl", `job "db" {
	  group "g" {
	    ephemeral_disk {
	      size    = 101
	      sticky  = true
	      migrate = true
	    }
	    `+quickMigrate+"\n"+otherTask("t", "raw_exec", script, "")+`
	  }
	}`))
	var seen []string
	next := func(history string) (id string) {
		await(server, "/v1/job/db/allocations", func(all allocs) bool {
			i := slices.IndexFunc(all, func(a *api.AllocationListStub) bool {
				return a.ClientStatus == "running" && !slices.Contains(seen, a.ID)
			})
			if i >= 0 {
				id = all[i].ID
			}
			return i >= 0
		})
		seen = append(seen, id)
		shows(t, server.awaitLog(id, "."), "^"+history+`\.$`)
		return id
	}

	server.cli("alloc", "stop", "-detach", next("started"))
	next("started stopped started")
	server.joinClients("c2")
	server.cli("node", "drain", "-enable", "-detach", server.awaitNodeStatus(first, "ready"))
	moved, err := model.ParseID(next("started stopped started stopped started"))
	check(t, err)

	// The first node may not ask in the name of an allocation that is another's.
	mux, err := yamux.Client(server.dialRPC(wire.ProtocolNode, first.certificate()), wire.MuxConfig())
	check(t, err)
	stream, err := mux.Open()
	check(t, err)
	_, err = stream.Write([]byte{byte(wire.StreamDisk)})
	check(t, errors.Join(err, pack.WriteFrame(stream, wire.DiskRequest{Alloc: moved})))
	answer, err := io.ReadAll(stream)
	check(t, err)
	shows(t, string(answer), "404 Not Found", "this node has no such allocation")
}

func TestHostVolumes(t *testing.T) {
	t.Parallel()
	certs, data := tempDir(t), tempDir(t)
	writeFile(t, certs, "ca", "authority")
	check(t, os.Chmod(certs, 0o777))
	check(t, os.Chmod(data, 0o777))
	solo := startSolo(t, fmt.Sprintf(`client {
	  host_volume "certs" { path = %q, read_only = true }
	  host_volume "data" { path = %q }
	}`, certs, data))
	node := solo.awaitNodes(1)[0]
	if driver := node.Drivers["exec"]; !driver.Healthy {
		t.Skip("the exec driver is unavailable:", driver.HealthDescription)
	}
	if volume := get[api.Node](solo, "/v1/node/"+node.ID).HostVolumes["certs"]; volume == nil || !volume.ReadOnly {
		t.Errorf("the node offers %+v", volume)
	}
	var volumes, mounts string
	for _, name := range []string{"certs", "data"} {
		volumes += fmt.Sprintf("volume %[1]q {\n type = \"host\"\n source = %[1]q\n read_only = %t\n}\n", name, name == "certs")
		mounts += fmt.Sprintf("volume_mount {\n volume = %[1]q\n destination = \"/%[1]s\"\n read_only = false\n}\n", name)
	}
	solo.submit(job{name: "copy", kind: "batch", script: "true", inGroup: volumes + otherTask("copy", "exec", "cp /certs/ca /data/copy && ! touch /certs/new", mounts)})
	solo.awaitAllocs("copy", "complete", 1)
	if text, err := os.ReadFile(filepath.Join(data, "copy")); string(text) != "authority" {
		t.Errorf("the volume holds %q, %v", text, err)
	}
}

func TestTaskAPISocket(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("the task needs curl")
	}
	solo := startSolo(t, "")
	solo.submit(job{name: "ask", kind: "batch", inTask: "identity { env = true }", script: `
		for token in "" wrong "$NOMAD_TOKEN"; do
			curl -s -o /dev/null -w '%{http_code} ' --unix-socket secrets/api.sock -H "X-Nomad-Token: $token" localhost/v1/services
		done`})
	shows(t, solo.cli("alloc", "logs", solo.awaitAllocs("ask", "complete", 1)[0].ID), "^401 403 200 $")
}
