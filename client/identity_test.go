package client_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"drover/client/internal/leadertest"
	"drover/client/localstate"
	"drover/drivers/taskfile"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
	"drover/internal/wire/rest"
)

// sign has the leader sign identities as NAME.COUNT, and refuse the one named "refused".
func (h *harness) sign() {
	var count atomic.Int64
	h.leader.Streams[wire.StreamSign] = func(stream net.Conn) {
		var request wire.SignRequest
		if pack.ReadFrame(stream, &request, 1<<10) != nil {
			return
		}
		response := wire.SignResponse{JWT: fmt.Sprintf("%s.%d", request.Name, count.Add(1))}
		if request.Name == "refused" {
			response.Refusal = "no"
		}
		_ = pack.WriteFrame(stream, response)
	}
}

func withIdentities(alloc leadertest.Alloc, identities ...model.Identity) leadertest.Alloc {
	alloc.Job.Groups[0].Tasks[0].Identities = identities
	return alloc
}

func TestIdentitiesAreSignedOnlyWhenDelivered(t *testing.T) {
	plain, refused := withIdentities(batch("true"), model.Identity{}), withIdentities(batch("true"), model.Identity{Name: "refused", Env: true})
	alloc := withIdentities(batch("echo $NOMAD_TOKEN $NOMAD_TOKEN_ci $(cat secrets/nomad_token) $(cat secrets/nomad_ci.jwt) $(cat local/x/y) $(stat -c %a local/x/y)"),
		model.Identity{Env: true, File: true}, model.Identity{Name: "ci", Env: true, File: true}, model.Identity{Name: "db", File: true, Path: "local/x/y"})
	h := newHarness(t)
	h.sign()
	h.start(plain).Await(plain, model.AllocComplete)
	h.Assign(alloc).Await(alloc, model.AllocComplete)
	h.wantOutput(alloc, ".1 ci.2 .1 ci.2 db.3 600\n")
	h.wantEvents(h.Assign(refused).Await(refused, model.AllocFailed)[0], "Received, Task Setup, Setup Failure")
}

func TestIdentityIsRenewedByTheNextAgent(t *testing.T) {
	alloc := withIdentities(service("echo $NOMAD_TOKEN; "+idle), model.Identity{Env: true, TTL: time.Second, Change: model.ChangeRestart})
	h := newHarness(t)
	h.sign()
	h.start(alloc).Await(alloc, model.AllocRunning)
	h.stop()
	h.start(alloc)
	h.eventually("a run with a new token", func() bool {
		tokens := strings.Fields(h.output(alloc))
		return len(tokens) > 1 && tokens[0] != tokens[len(tokens)-1]
	})
}

func TestFilesStayInTheTasksFolder(t *testing.T) {
	outside := t.TempDir()
	swapped := func(folder string) leadertest.Alloc { // before the main task starts
		swap := hooked(model.Prestart, false, shell("swap", "mkdir ../main; ln -s "+outside+" ../main/"+folder))
		return leadertest.NewAlloc(model.Batch, shell("main", "true"), swap)
	}
	withPayload := func(alloc leadertest.Alloc, file string) leadertest.Alloc {
		alloc.Job.Launch, alloc.Job.Groups[0].Tasks[0].PayloadFile = &model.Launch{Payload: []byte("data")}, file
		return alloc
	}
	h := newHarness(t)
	h.sign()
	h.start()
	for _, alloc := range []leadertest.Alloc{
		swapped("secrets"),
		withIdentities(swapped("secrets"), model.Identity{File: true}),
		withIdentities(swapped("local"), model.Identity{File: true, Path: "local/token"}),
		withIdentities(batch("true"), model.Identity{File: true, Path: "../token"}),
		withPayload(swapped("local"), "payload"),
		withPayload(batch("true"), "../../payload"),
	} {
		h.wantEvents(h.Assign(alloc).Await(alloc, model.AllocFailed)[0], "Received, Task Setup, Setup Failure")
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("the agent wrote %v outside the allocation", left)
	}
	honest := withPayload(batch("cat local/in/payload"), "in/payload")
	h.Assign(honest).Await(honest, model.AllocComplete)
	h.wantOutput(honest, "data")
}

func TestSecretsAreKeptInMemory(t *testing.T) {
	probe := t.TempDir()
	if err := unix.Mount("tmpfs", probe, "tmpfs", 0, ""); err != nil {
		t.Skip("this user cannot mount:", err)
	}
	alloc := withIdentities(batch("stat -f -c %T secrets"), model.Identity{File: true})
	h := newHarness(t)
	h.check(unix.Unmount(probe, 0))
	h.sign()
	h.start(alloc).Await(alloc, model.AllocComplete)
	h.wantOutput(alloc, "tmpfs\n")
	if left, err := os.ReadDir(h.path(alloc, "main/secrets")); err != nil || len(left) > 0 {
		t.Errorf("the secrets outlast the allocation: %v, %v", left, err)
	}
}

func TestTaskAPI(t *testing.T) {
	alloc := service("test -S ${NOMAD_UNIX_ADDR#unix://} && echo $NOMAD_UNIX_ADDR; " + idle)
	h := newHarness(t)
	h.config.AllocDir = filepath.Join(h.config.AllocDir, strings.Repeat("long", 30))
	h.leader.Streams[wire.StreamAPI] = func(stream net.Conn) {
		if r, err := http.ReadRequest(bufio.NewReader(stream)); err == nil {
			fmt.Fprintf(stream, "HTTP/1.0 200 OK\r\n\r\n%s %s %s", r.URL, r.Header.Get("X-Nomad-Token"), r.Header[rest.TaskAPIHeader])
		}
	}
	h.start(alloc).awaitOutput(alloc, "unix:///proc/self/cwd/secrets/api.sock\n")
	secrets, err := os.Open(h.path(alloc, "main/secrets"))
	h.check(err)
	defer secrets.Close()
	socket := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", taskfile.PathOf(secrets)+"/api.sock")
	}}
	ask := func(header http.Header) string {
		request, _ := http.NewRequest("GET", "http://localhost/v1/jobs?a=b", nil)
		request.Header = header
		response, err := socket.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
	}
	if got := ask(http.Header{}); got != "401 Unauthorized" {
		t.Errorf("with no token the answer is %q", got)
	}

	h.stop()
	h.start(alloc)
	sly := http.Header{"X-Nomad-Token": {"t"}, rest.TaskAPIHeader: {"0"}, "Connection": {rest.TaskAPIHeader}}
	served := func() bool { return ask(sly) == "200 /v1/jobs?a=b t [1]" }
	h.eventually("the socket to be back", served)

	h.stop()
	h.check(os.Remove(filepath.Join(h.config.StateDir, localstate.File)))
	h.start(alloc)
	h.eventually("the socket of a task with no record to be back", served)
}
