package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/moby/client"

	"drover/drivers/docker/dockertest"
)

// The group's second task reaches the first over their own loopback.
const dockerJob = `job "site" {
  group "site" {
    network {
      mode = "bridge"
      port "http" {
        static = 8080
        to     = 80
      }
    }
    dynamic "task" {
      for_each = {
        web   = "echo hello > /local/index.html; exec httpd -f -h /local"
        fetch = "until wget -qO- 127.0.0.1:80; do sleep 0.05; done; exec sleep 600"
      }
      labels = [task.key]
      content {
        driver      = "docker"
        kill_signal = "SIGKILL"
        config {
          image   = "%s/site:1"
          command = "sh"
          args    = ["-c", task.value]
          ports   = ["http"]
          auth {
            username = %q
            password = %q
          }
        }
      }
    }
  }
}`

func TestDockerTasksShareABridgeAndOutliveTheAgent(t *testing.T) {
	t.Parallel()
	dockertest.Run(t, func(docker *client.Client) {
		a := startSolo(t, fmt.Sprintf(`plugin "docker" { config { endpoint = %q } }`, dockertest.Endpoint))
		job := fmt.Sprintf(dockerJob, dockertest.NewRegistry(t).Host, dockertest.Username, dockertest.Password)
		a.cli("job", "run", writeFile(t, a.dir, "site.hcl", job))
		alloc := a.awaitAllocs("site", "running", 1)[0].ID
		logs := a.background("alloc", "logs", "-f", "-stdout", alloc, "fetch")
		logs.awaitOutput("hello")
		logs.kill()

		a.kill()
		answer, err := http.Get("http://127.0.0.1:8080")
		check(t, err)
		defer answer.Body.Close()
		page, err := io.ReadAll(answer.Body)
		check(t, err)
		shows(t, string(page), "^hello$")

		a.start().awaitNodes(1)
		shows(t, a.cli("alloc", "exec", "-task", "web", alloc, "pidof", "httpd"), `\b1\b`)
		if log := a.cli("alloc", "logs", alloc, "fetch"); strings.Count(log, "hello") != 1 {
			t.Errorf("after the restart the log is %q", log)
		}
		a.cli("job", "stop", "site")
		a.awaitAllocs("site", "complete", 1)
		await(a, "/v1/agent/health", func(any) bool {
			left, err := docker.ContainerList(t.Context(), client.ContainerListOptions{All: true})
			return err == nil && len(left.Items) == 0
		})
	})
}

const dockerArtifactJob = `job "owned" {
  type = "batch"
  task "stat" {
    driver = "docker"
    user   = "1234:5678"
    artifact {
      source = "%s/a.txt"
      chown  = true
    }
    config {
      image   = "%s/site:1"
      command = "stat"
      args    = ["-c", "%%u:%%g", "/local/a.txt"]
      auth {
        username = %q
        password = %q
      }
    }
  }
}`

func TestAContainersArtifactsBelongToItsUserAndGroup(t *testing.T) {
	t.Parallel()
	dockertest.Run(t, func(*client.Client) {
		files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hi") }))
		defer files.Close()
		a := startSolo(t, fmt.Sprintf(`plugin "docker" { config { endpoint = %q } }`, dockertest.Endpoint))
		job := fmt.Sprintf(dockerArtifactJob, files.URL, dockertest.NewRegistry(t).Host, dockertest.Username, dockertest.Password)
		a.cli("job", "run", writeFile(t, a.dir, "owned.hcl", job))
		shows(t, a.cli("alloc", "logs", a.awaitAllocs("owned", "complete", 1)[0].ID), "^1234:5678$")
	})
}

// Each task serves on an address of its own: one on Drover's bridge, and one on Docker's.
const checkedDockerJob = `job "site" {
  dynamic "group" {
    for_each = { bridge = "alloc", host = "driver" }
    labels   = [group.key]
    content {
      network {
        mode = group.key
        port "http" { to = 80 }
      }
      restart {
        attempts = 1000
        delay    = "200ms"
      }
      task "web" {
        driver      = "docker"
        kill_signal = "SIGKILL"
        config {
          image   = "%s/site:1"
          command = "sh"
          args    = ["-c", "echo run >> /local/index.html; exec httpd -f -h /local"]
          auth {
            username = %q
            password = %q
          }
        }
        service {
          name         = "web"
          port         = "http"
          address_mode = group.value
          check {
            type         = "http"
            path         = "/"
            address_mode = group.value
            interval     = "1s"
            timeout      = "1m"
          }
        }
      }
    }
  }
}`

func TestDockerServicesComeBackAfterDockerdRestarts(t *testing.T) {
	t.Parallel()
	dockertest.Run(t, func(*client.Client) {
		a := startSolo(t, fmt.Sprintf(`plugin "docker" { config { endpoint = %q } }`, dockertest.Endpoint))
		job := fmt.Sprintf(checkedDockerJob, dockertest.NewRegistry(t).Host, dockertest.Username, dockertest.Password)
		a.cli("job", "run", "-detach", writeFile(t, a.dir, "site.hcl", job))
		awaitPage := func(want string) {
			await(a, "/v1/service/web", func(all []api.ServiceRegistration) bool {
				return len(all) == 2 && serves(all[0], want) && serves(all[1], want)
			})
		}
		awaitPage("run\n")
		dockertest.Restart(t)
		awaitPage("run\nrun\n")
		a.cli("job", "stop", "site")
		a.awaitAllocs("site", "complete", 2)
	})
}

func serves(service api.ServiceRegistration, want string) bool {
	web := http.Client{Timeout: time.Second}
	answer, err := web.Get("http://" + net.JoinHostPort(service.Address, strconv.Itoa(service.Port)))
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	page, _ := io.ReadAll(answer.Body)
	return service.Port == 80 && string(page) == want
}
