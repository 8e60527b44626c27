package client_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/client/internal/leadertest"
	"drover/internal/model"
	"drover/internal/wire"
)

// variable is the servers' API, with one variable whose item k is its index. At 0 it does not exist.
type variable struct {
	mu      sync.Mutex
	index   int
	changed chan struct{}
}

func (v *variable) bump() {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.changed)
	v.index, v.changed = v.index+1, make(chan struct{})
}

func (v *variable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	index, changed := v.index, v.changed
	v.mu.Unlock()
	if r.FormValue("index") == fmt.Sprint(index+1) {
		select {
		case <-changed:
			v.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
		return
	}
	if w.Header().Set("X-Nomad-Index", fmt.Sprint(index+1)); index == 0 {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	fmt.Fprintf(w, `{"Path": "v", "Items": {"k": "%d"}}`, index)
}

func (h *harness) serveVariable() *variable {
	v := &variable{changed: make(chan struct{})}
	server := httptest.NewServer(v)
	h.Cleanup(func() { server.Config.Close() })
	h.sign()
	h.leader.Streams[wire.StreamAPI] = func(stream net.Conn) {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer conn.Close()
		go io.Copy(stream, conn) //nolint:errcheck // it ends with the other half
		_, _ = io.Copy(conn, stream)
	}
	return v
}

func withTemplate(alloc leadertest.Alloc, spec model.Template) leadertest.Alloc {
	spec.Data, spec.Destination = `K={{ with nomadVar "v" }}{{ .k }}{{ end }}{{ env "AGENTS_OWN" }}`+"\n", "secrets/t"
	spec.Perms, spec.Env, spec.WaitMin, spec.WaitMax = 0o644, true, time.Millisecond, time.Millisecond
	alloc.Job.Groups[0].Tasks[0].Templates = []model.Template{spec}
	return alloc
}

func lastEvent(update model.AllocUpdate) model.TaskEvent {
	tasks, _ := update.Tasks.Unpack()
	return tasks[0].Events[len(tasks[0].Events)-1]
}

func TestTemplateChangeModes(t *testing.T) {
	t.Setenv("AGENTS_OWN", "leak")
	const script = "trap 'cat secrets/t' HUP; echo $K; " + idle
	run := func(command string, onFirst bool) model.Template {
		return model.Template{Change: model.ChangeScript, Script: &model.Script{
			Command: "/bin/sh", Args: []string{"-c", command}, Timeout: time.Minute, FailOnError: true, OnFirst: onFirst,
		}}
	}
	restarted := withTemplate(service(script), model.Template{Change: model.ChangeRestart})
	signalled := withTemplate(service(script), model.Template{Change: model.ChangeSignal, Signal: "SIGHUP"})
	scripted := withTemplate(service(script), run("cat secrets/t >> ../diary", true))
	failing, cancelled := withTemplate(service(script), run("false", false)), withTemplate(service(script), model.Template{})
	all := []leadertest.Alloc{restarted, signalled, scripted, failing}
	h := newHarness(t)
	v := h.serveVariable()
	h.start(append(all, cancelled)...)
	h.AwaitUpdate(cancelled, func(u model.AllocUpdate) bool { return strings.HasPrefix(lastEvent(u).Message, "Missing") })
	h.wantEvents(h.Assign(cancelled.Stopped()).Await(cancelled, model.AllocComplete)[0], "Received, Task Setup, Template, Killed")

	v.bump()
	for _, alloc := range all {
		h.awaitOutput(alloc, "1\n")
	}
	h.awaitDiary(scripted, "K=1")

	h.stop() // the next agent finds the change
	v.bump()
	h.start(all...)
	h.awaitOutput(restarted, "1\n2\n")
	h.awaitOutput(signalled, "1\nK=2\n")
	h.awaitDiary(scripted, "K=1 K=2")
	h.Await(failing, model.AllocFailed)
}

func TestArtifactsAreRetriedAndFetchedOnce(t *testing.T) {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && asked.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, asked.Load())
	}))
	defer server.Close()
	alloc := batch("cat local/f; exit 1")
	task := alloc.Job.Groups[0].Tasks[0]
	task.Artifacts = []model.Artifact{{Source: server.URL + "/f", Destination: "local/f", Mode: "file"}}
	task.Restart = model.Restart{Attempts: 2, Interval: time.Hour, Fail: true}
	h := newHarness(t).start(alloc)
	h.wantEvents(h.Await(alloc, model.AllocFailed)[0],
		"Downloading Artifacts, Failed Artifact Download, Restarting, Downloading Artifacts, Started, Terminated, Restarting, Started, Terminated, Not Restarting")
	h.wantOutput(alloc, "2\n2\n")
}

func TestChecksSurviveTheAgentAndRestartTheirTask(t *testing.T) {
	alloc := service("trap 'exit 0' INT; " + idle)
	alloc.Job.Groups[0].Services = []model.ServiceSpec{{Name: "web", Task: "main", Checks: []model.Check{{
		Name: "well", Type: model.CheckScript, Task: "main", Command: "/bin/sh", Args: []string{"-c", "test ! -e ../go || exit 2"},
		Interval: 20 * time.Millisecond, Timeout: time.Minute, Restart: &model.CheckRestart{Limit: 2},
	}}}}
	passing := func(u model.AllocUpdate) bool { return len(u.Services) == 1 && u.Services[0].Passing && !u.Failing }
	h := newHarness(t).start(alloc)
	h.AwaitUpdate(alloc, passing)
	h.expect(alloc, "GET allocation/@/checks", 200, `"success"`)

	h.stop()
	h.start(alloc).AwaitUpdate(alloc, passing)
	if reports := h.Reports[alloc.ID]; len(reports) > 1 {
		t.Errorf("the service flapped: %+v", reports)
	}
	h.letGo(alloc)
	h.wantEvents(h.Await(alloc, model.AllocFailed)[0], "Received, Task Setup, Started, Restart Signaled, Killing, Terminated, Not Restarting")
}
