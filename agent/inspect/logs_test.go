package inspect

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestAMonitorGetsFramesAtItsOwnLevel(t *testing.T) {
	logs := new(Logs)
	log := slog.New(logs.Handler()).WithGroup("node").With("id", 7)
	if log.Enabled(t.Context(), slog.LevelError) {
		t.Error("records are made although nobody reads them")
	}
	server := httptest.NewServer(Agent{Logs: logs}.Handler())
	defer server.Close()
	resp, err := http.Get(server.URL + "/v1/agent/monitor?log_level=DEBUG&log_json=true")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	log.Debug("joined")
	var frame api.StreamFrame
	for frames := json.NewDecoder(resp.Body); frame.IsHeartbeat(); {
		if err := frames.Decode(&frame); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.HasSuffix(string(frame.Data), `"level":"DEBUG","msg":"joined","node":{"id":7}}`+"\n") {
		t.Errorf("got %s", frame.Data)
	}
}

func TestLoggingDoesNotWaitForAReader(t *testing.T) {
	logs, stuck := new(Logs), &reader{lines: make(chan []byte, 1)}
	stuck.handler = slog.NewTextHandler(stuck, nil)
	if err := logs.add(stuck); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		slog.New(logs.Handler()).Info("line")
	}
	if missed := stuck.missed.Load(); missed != 2 {
		t.Errorf("it missed %d lines, want 2", missed)
	}
}
