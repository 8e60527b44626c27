package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/model"
)

func TestFiles(t *testing.T) {
	alloc := batch(`printf '<html>0123456789' >local/page; echo key >secrets/key; mkfifo local/pipe
		ln -s /etc/passwd local/absolute; ln -s ../../../.. local/up; ln -s ../secrets local/door; ln -s page local/link; echo out`)
	h := newHarness(t).start(alloc)
	h.Await(alloc, model.AllocComplete)
	for _, c := range []struct {
		request string
		status  int
		body    string
	}{
		{"ls/@?path=/", 200, `{"Name":"main","IsDir":true`},
		{"ls/@?path=main/local", 200, `"Name":"pipe"`},
		{"stat/@?path=main/local/page", 200, `"Size":16`},
		{"cat/@?path=/main/local/link", 200, "<html>0123456789"},
		{"stream/@?path=main/local/page&origin=end&offset=3&follow=false", 200, `{"Offset":16,"Data":"Nzg5","File":"main/local/page"}`},
		{"logs/@?task=main&type=stdout", 200, `{"Offset":4,"Data":"b3V0Cg==","File":"alloc/logs/main.stdout.0"}`},

		{"cat/@?path=main/secrets/key", 403, "secrets"},
		{"ls/@?path=alloc/../main/secrets", 403, "secrets"},
		{"cat/@?path=main/local/door/key", 403, "secrets"},
		{"cat/@?path=main/local/absolute", 400, "escapes"},
		{"ls/@?path=main/local/up", 400, "escapes"},
		{"ls/@?path=..", 400, "escapes"},
		{"cat/@?path=main/local/pipe", 400, "neither a regular file"},
		{"cat/@?path=main", 400, "is a folder"},
		{"cat/@?path=nothing", 404, "no such file"},
		{"cat/nonsense?path=x", 404, "no allocation"},
		{"readat/@?path=main/local/page&offset=-1", 400, "offset"},
		{"logs/@?task=other&type=stdout", 404, `no task "other"`},
		{"logs/@?task=main&type=stdin", 400, "stdout or stderr"},
		{"logs/@?task=main&type=stdout&origin=middle", 400, "origin"},
	} {
		h.expect(alloc, "GET fs/"+c.request, c.status, c.body)
	}
	for query, want := range map[string]string{"offset=6&limit=3": "012", "offset=14&limit=-1": "89", "offset=99": ""} {
		if got := h.expect(alloc, "GET fs/readat/@?path=main/local/page&"+query, 200, ""); got != want {
			t.Errorf("%s read %q, want %q", query, got, want)
		}
	}
	h.expect(alloc, "PUT gc", 200, "")
	h.expect(alloc, "GET fs/ls/@", 404, "garbage collected")
}

func TestLogsAcrossRotations(t *testing.T) {
	const lines = 400_000 // 2.6 MiB
	alloc := batch(fmt.Sprintf("echo 0; %s seq %d", untilGo, lines))
	var all strings.Builder
	for i := range lines + 1 {
		fmt.Fprintln(&all, i)
	}
	h := newHarness(t).start(alloc)
	h.Await(alloc, model.AllocRunning)

	_, _, body := h.open(alloc, "GET fs/logs/@?task=main&type=stdout&follow=true")
	defer body.Close()
	var followed strings.Builder
	for frames := json.NewDecoder(body); ; {
		var frame struct{ Data []byte }
		err := frames.Decode(&frame)
		if errors.Is(err, io.EOF) {
			break
		}
		h.check(err)
		if followed.Write(frame.Data); frame.Data == nil {
			h.letGo(alloc) // at the first heartbeat
		}
	}
	want := all.String()
	if followed.String() != want {
		t.Errorf("followed %d bytes, want %d", followed.Len(), len(want))
	}
	for query, want := range map[string]string{
		"offset=1500000": want[1500000:], "origin=end&offset=1500000": want[len(want)-1500000:],
		"origin=end": "", "origin=end&offset=99999999": want,
	} {
		if got := h.expect(alloc, "GET fs/logs/@?task=main&type=stdout&plain=true&"+query, 200, ""); got != want {
			t.Errorf("%s gave %d bytes, want %d", query, len(got), len(want))
		}
	}
}

func TestRestartSignalAndStats(t *testing.T) {
	alloc := service("trap 'echo hup' HUP; echo run; " + idle)
	h := newHarness(t).start(alloc)
	h.Await(alloc, model.AllocRunning)
	h.awaitOutput(alloc, "run\n")

	h.expect(alloc, `POST allocation/@/signal {"Signal":"hup"}`, 200, "")
	h.awaitOutput(alloc, "run\nhup\n")
	h.expect(alloc, `PUT allocation/@/signal {"Signal":"SIGNOPE"}`, 400, "unknown signal")
	h.expect(alloc, `PUT allocation/@/restart {"TaskName":"other"}`, 404, "no task")
	h.expect(alloc, `PUT allocation/@/restart {`, 400, "reading the request")
	h.expect(alloc, "GET allocation/@/gc", 409, "not finished")
	h.expect(alloc, "PUT allocation/@/restart", 200, "") // though its policy allows none
	h.AwaitUpdate(alloc, func(u model.AllocUpdate) bool { return u.Ready && u.Restarts == 1 })
	h.awaitOutput(alloc, "run\nhup\nrun\n")

	h.expect(alloc, "GET allocation/@/stats", 200, `"Tasks":{"main":{"ResourceUsage":{"MemoryStats":{"RSS":`)
	h.expect(alloc, "GET stats", 200, `"CPU":[{"CPU":"cpu`)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(h.client.NodeMetrics(), h.client.AllocMetrics())
	families, err := registry.Gather()
	h.check(err)
	values := map[string]float64{}
	for _, family := range families {
		values[family.GetName()] = family.Metric[0].Gauge.GetValue()
	}
	if values["drover_client_connected"] != 1 || values["drover_client_task_memory_rss_bytes"] == 0 {
		t.Errorf("the metrics are %v", values)
	}

	h.Assign(alloc.Stopped()).Await(alloc, model.AllocComplete)
	h.expect(alloc, "PUT allocation/@/restart", 409, "no task")
}

func TestDynamicMeta(t *testing.T) {
	h := newHarness(t)
	h.config.Meta = map[string]string{"rack": "r1", "zone": "a", "tier": "fast"}
	h.start()
	none := batch("")
	h.expect(none, `POST metadata {"Meta":{"a b":"c"}}`, 400, "meta key")
	h.expect(none, `POST metadata {"Meta":{"big":"`+strings.Repeat("x", 1<<16)+`"}}`, 400, "limit")
	h.expect(none, `POST metadata {"Meta":{"rack":"r7","zone":null,"never":null}}`, 200, `"Dynamic":{"rack":"r7","zone":null}`)

	want := map[string]string{"rack": "r7", "tier": "fast"}
	if diff := cmp.Diff(want, h.AwaitMessage().Info.Meta); diff != "" {
		t.Error("sent up:", diff)
	}
	h.stop()
	if diff := cmp.Diff(want, h.start().Hello.Info.Meta); diff != "" {
		t.Error("after a restart:", diff)
	}
	h.expect(none, "GET metadata", 200, `"Static":{"rack":"r1","tier":"fast","zone":"a"}`)
}
