package client_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/client"
	"drover/client/internal/leadertest"
	"drover/drivers/rawexec"
	"drover/internal/model"
)

// harness is a client, which may be stopped and started, and its leader.
type harness struct {
	testing.TB
	*leadertest.Session // the latest

	leader *leadertest.Leader
	config client.Config
	client *client.Client
	stop   func()
	log    lockedBuffer
}

type lockedBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) has(text string) bool {
	b.Lock()
	defer b.Unlock()
	return strings.Contains(b.text.String(), text)
}

func newHarness(t testing.TB) *harness {
	h := &harness{TB: t, leader: leadertest.New(t), stop: func() {}}
	h.config = client.Config{
		StateDir: t.TempDir(), AllocDir: t.TempDir(), Name: "n1", NetworkInterface: "lo", MemoryTotalMB: 1000,
		Servers:   []string{h.leader.Address},
		JoinToken: func(context.Context) (string, error) { return h.leader.Token, nil },
		RawExec:   rawexec.Config{Enabled: true},
		Logger:    slog.New(slog.NewTextHandler(&h.log, nil)),
	}
	t.Cleanup(func() { // one last client stops whatever still runs
		h.stop()
		h.config.StopTasksOnClose, h.config.MaxKillTimeout = true, 1
		h.launch()
		h.stop()
	})
	return h
}

func (h *harness) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) launch() {
	h.Helper()
	var err error
	h.client, err = client.New(h.config)
	h.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- h.client.Run(ctx) }()
	h.stop = sync.OnceFunc(func() {
		cancel()
		h.check(leadertest.Receive(h, done, "the client to stop"))
	})
}

// start starts the client and gives it its full assignment.
func (h *harness) start(allocs ...leadertest.Alloc) *harness {
	h.Helper()
	h.launch()
	h.Session = h.leader.Accept().Assign(allocs...)
	return h
}

const (
	idle    = "while :; do sleep 0.01; done"
	untilGo = "until [ -e ../go ]; do sleep 0.01; done; "
)

func shell(name, script string) *model.Task {
	return &model.Task{
		Name: name, Driver: model.RawExecDriver, RawExec: &model.RawExec{Command: "sh", Args: []string{"-c", script}},
		Restart: model.Restart{Fail: true}, KillTimeout: time.Minute, Logs: model.Logs{MaxFiles: 5, MaxFileMB: 1},
	}
}

func service(script string) leadertest.Alloc {
	return leadertest.NewAlloc(model.Service, shell("main", script))
}

func batch(script string) leadertest.Alloc {
	return leadertest.NewAlloc(model.Batch, shell("main", script))
}

func (h *harness) path(alloc leadertest.Alloc, name string) string {
	return filepath.Join(h.config.AllocDir, alloc.ID.String(), name)
}

func (h *harness) letGo(alloc leadertest.Alloc) {
	h.check(os.WriteFile(h.path(alloc, "go"), nil, 0o644))
}

func (h *harness) output(alloc leadertest.Alloc) string {
	data, _ := os.ReadFile(h.path(alloc, "alloc/logs/main.stdout.0"))
	return string(data)
}

func (h *harness) wantOutput(alloc leadertest.Alloc, want string) {
	h.Helper()
	if got := h.output(alloc); got != want {
		h.Errorf("output is %q, want %q", got, want)
	}
}

// eventually polls for what shows only on disk.
func (h *harness) eventually(what string, done func() bool) {
	h.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (h *harness) awaitOutput(alloc leadertest.Alloc, want string) {
	h.Helper()
	h.eventually("the output "+want, func() bool { return h.output(alloc) == want })
}

func (h *harness) exists(alloc leadertest.Alloc) bool {
	_, err := os.Stat(h.path(alloc, "."))
	return err == nil
}

func (h *harness) wantEvents(state model.TaskState, want string) {
	h.Helper()
	var types []string
	for _, event := range state.Events {
		types = append(types, string(event.Type))
	}
	if got := strings.Join(types, ", "); got != want {
		h.Errorf("the events of %s are\n%s, want\n%s", state.Name, got, want)
	}
}

// open sends a request such as "GET stats", where @ stands for the allocation's ID.
func (h *harness) open(alloc leadertest.Alloc, request string) (int, http.Header, io.ReadCloser) {
	h.Helper()
	words := append(strings.SplitN(strings.Replace(request, "@", alloc.ID.String(), 1), " ", 3), "")
	r, err := http.NewRequest(words[0], "http://node/v1/client/"+words[1], strings.NewReader(words[2]))
	h.check(err)
	response, err := h.HTTP().Do(r)
	h.check(err)
	return response.StatusCode, response.Header, response.Body
}

// expect sends a request, and checks the status and that the body holds want.
func (h *harness) expect(alloc leadertest.Alloc, request string, status int, want string) string {
	h.Helper()
	got, header, body := h.open(alloc, request)
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil || got != status || !strings.Contains(string(text), want) || header.Get("X-Content-Type-Options") != "nosniff" {
		h.Errorf("%.200s: %d %.300q (%v, %v), want %d and %q", request, got, text, err, header, status, want)
	}
	return string(text)
}
