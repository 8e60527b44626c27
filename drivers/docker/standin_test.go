package docker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"drover/drivers"
	"drover/internal/model"
)

// withStandIn returns a driver whose dockerd is a handler, for what a real one does not do on request.
func withStandIn(t *testing.T, dockerd http.HandlerFunc) *Driver {
	server := httptest.NewServer(dockerd)
	t.Cleanup(server.Close)
	d := New(Config{Enabled: true, Endpoint: "tcp://" + server.Listener.Addr().String()}, t.TempDir(), slog.New(slog.DiscardHandler))
	t.Cleanup(d.Close)
	return d
}

func TestAnUpgradeOfDockerdThatDropsOurVersion(t *testing.T) {
	var version atomic.Pointer[string]
	d := withStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", *version.Load())
		if r.URL.Path != "/_ping" && r.URL.Path != "/v"+*version.Load()+"/info" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, "{}")
	})
	for _, now := range []string{"1.41", "1.52"} {
		version.Store(&now)
		if health := d.Fingerprint(); !health.Healthy {
			t.Errorf("with API %s, the driver is %+v", now, health)
		}
	}
}

func TestALogThatBreaksOffAfterTheExit(t *testing.T) {
	var reads atomic.Int32
	d := withStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/json"):
			fmt.Fprint(w, `{"State": {"Status": "exited"}}`)
		case strings.HasSuffix(r.URL.Path, "/logs") && !r.URL.Query().Has("follow"):
			if reads.Add(1) == 1 {
				w.Header().Set("Content-Length", "1000")
			}
			fmt.Fprint(w, "2026-01-01T00:00:01.000000000Z first\n")
			if reads.Load() > 1 {
				fmt.Fprint(w, "2026-01-01T00:00:02.000000000Z last\n")
			}
		}
	})
	logs := t.TempDir()
	d.watch(t.TempDir(), record{Container: "c", TTY: true, LogDir: logs, LogName: "main", Logs: model.Logs{MaxFiles: 1, MaxFileMB: 1}}).Wait()
	if got, err := os.ReadFile(filepath.Join(logs, "main.stdout.0")); string(got) != "first\nlast\n" {
		t.Errorf("the log holds %q, %v", got, err)
	}
}

func TestAnInspectionWithoutAState(t *testing.T) {
	var inspections atomic.Int32
	d := withStandIn(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/json") && inspections.Add(1) > 1 {
			fmt.Fprint(w, `{"State": {"Status": "exited", "ExitCode": 3}}`)
		} else {
			fmt.Fprint(w, "{}")
		}
	})
	if exit := d.watch(t.TempDir(), record{Container: "c"}).Wait(); exit.Code != 3 {
		t.Errorf("the exit is %+v", exit)
	}
}

func TestWhatDockerdSaysAtACreation(t *testing.T) {
	for _, mac := range []string{"", "02:00:00:00:00:01"} { // a MAC address takes a call of our own
		d := withStandIn(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Api-Version", "1.41")
			w.Header().Set("Content-Type", "application/json")
			switch r.URL.Query().Get("name") {
			case "bad":
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, `{"message": "invalid mount"}`)
			case "good":
				w.WriteHeader(http.StatusCreated)
				fmt.Fprint(w, `{"Id": "c", "Warnings": ["Memory swappiness discarded.", "PIDs limit discarded."]}`)
			}
		})
		var told []string
		launch := func(name string) error {
			task := drivers.Task{StateDir: t.TempDir(), Progress: func(text string) { told = append(told, text) }}
			return d.launch(task, &record{}, client.ContainerCreateOptions{Name: name, Config: &container.Config{Image: "i"}}, mac)
		}
		if err := launch("bad"); !strings.Contains(fmt.Sprint(err), "invalid mount") || errors.Is(err, drivers.ErrTemporary) {
			t.Errorf("MAC %q: the error is %v, want a lasting one", mac, err)
		}
		if err := launch("good"); err != nil || !slices.Equal(told, []string{"dockerd warns: PIDs limit discarded."}) {
			t.Errorf("MAC %q: the task was told %q, %v", mac, told, err)
		}
	}
}
