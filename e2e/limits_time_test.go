package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// These limits take a minute to reach, so they share one.
func TestLimitsOnTime(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	awaitWriters, awaitReaders := a.stallWriters(), a.stallReaders()
	demandSlowWorkEnds(t)
	awaitReaders()
	awaitWriters()
}

func (a *agent) request(conn net.Conn, line string, length int) {
	a.t.Helper()
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: a\r\nX-Nomad-Token: %s\r\nContent-Length: %d\r\n\r\n", line, a.token, length)
	check(a.t, err)
}

// stallWriters has one tenant send all but the last byte of more bodies than the cap would hold.
func (a *agent) stallWriters() (awaitRefusals func()) {
	const size, writers, admitted = 8 << 20, 100, 4
	a.accepts(put{"/v1/namespace", api.Namespace{Name: "noisy"}})
	body, sent, answers := []byte(x(size-1)), make(chan struct{}, writers), make(chan string, writers)
	for range writers {
		conn := a.dial("tcp", a.ip+":4646")
		check(a.t, errors.Join(conn.SetDeadline(time.Now().Add(time.Minute+patience)), conn.(*net.TCPConn).SetWriteBuffer(64<<10)))
		a.request(conn, "PUT /v1/jobs?namespace=noisy", size)
		go func() {
			_, _ = conn.Write(body) // the answer will tell
			sent <- struct{}{}
		}()
		go func() {
			answer, _ := io.ReadAll(conn) // one that was not read to its end is reset
			answers <- string(answer)
		}()
	}
	for range admitted {
		<-sent
	}
	large := submitting(func(j *api.Job, _ *api.TaskGroup, _ *api.Task) { j.Meta = map[string]string{"k": x(100 << 10)} })
	a.accepts(large)
	a.accepts(put{"/v1/jobs?namespace=noisy", api.JobRegisterRequest{Job: sleeperJob("small", 0)}})

	return func() {
		for i := range writers {
			want := `(?s)^HTTP/1.1 429 .*Retry-After.*32 MiB`
			if i >= writers-admitted {
				want = `(?s)^HTTP/1.1 400 .*not sent within 1m0s`
			}
			shows(a.t, <-answers, want)
		}
		a.accepts(put{"/v1/jobs?namespace=noisy", large.body})
	}
}

// stallReaders asks for a long answer and for the event stream, and reads neither.
func (a *agent) stallReaders() (awaitDrops func()) {
	stalled := map[string]net.Conn{}
	stall := func(route, query string) {
		stalled[route] = a.dial("tcp", a.ip+":4646")
		a.request(stalled[route], route+query, 0)
	}
	stall("GET /v1/event/stream", "?index=1")
	for i := range 24 { // far more than a socket buffers
		a.accepts(submitting(func(j *api.Job, _ *api.TaskGroup, _ *api.Task) {
			j.ID, j.Meta = new(fmt.Sprint("j", i)), map[string]string{}
			for key := range 8 {
				j.Meta[fmt.Sprint("k", key)] = x(100 << 10)
			}
		}))
	}
	stall("GET /v1/jobs", "?meta=true")

	return func() {
		for route, conn := range stalled {
			await(a, "/v1/metrics?format=prometheus", func(text []byte) bool { // a request counts once it has ended
				return bytes.Contains(text, fmt.Appendf(nil, `drover_http_requests_total{code="200",route=%q}`, route))
			})
			check(a.t, conn.SetDeadline(time.Now().Add(patience)))
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(a.t, err)
			if _, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				a.t.Errorf("the answer to %s ended with %v", route, err)
			}
			response.Body.Close()
		}
	}
}

// No input is known that takes so long without passing a limit on work first, so the agent is paused in the midst of it.
func demandSlowWorkEnds(t *testing.T) {
	a := startCapped(t, withClient+`server { heartbeat_grace = "10m" }`)
	const tooLong = "it has run for more than 30s"
	for try := range 3 { // the pause may fall between two steps
		id := fmt.Sprint("j", try)
		j := sleeperJob(id, 1)
		for i := range 64 {
			task := j.TaskGroups[0].Tasks[0]
			task.Templates = append(task.Templates, &api.Template{EmbeddedTmpl: new(`{{ range 1000000 }}{{ end }}`), DestPath: new(fmt.Sprint("local/", i))})
		}
		check(t, a.send(j))
		a.awaitBusy()

		parsed := make(chan error, 1)
		go func() {
			costly := valued(`upper(bcrypt("a", 13))`)
			_, err := a.call(http.MethodPut, costly.path, costly.body, nil)
			parsed <- err
		}()
		a.awaitBusy()
		a.signal(syscall.SIGSTOP)
		time.Sleep(31 * time.Second)
		a.signal(syscall.SIGCONT)

		task := await(a, "/v1/job/"+id+"/allocations", func(all allocs) bool {
			return len(all) > 0 && (all[0].ClientStatus != "pending" || tells(all[0], tooLong))
		})[0]
		if err := <-parsed; tells(task, tooLong) && strings.Contains(fmt.Sprint(err), "took more than 10s") {
			return
		}
		t.Log("try", try)
	}
	t.Error("no pause ended both a render and a parse")
}

// awaitBusy waits until the agent has used some more processor time.
func (a *agent) awaitBusy() {
	began := a.cpuSeconds()
	poll(a.t, func() error {
		if a.cpuSeconds() < began+0.15 {
			return errors.New("the agent is idle")
		}
		return nil
	})
}

// tells reports whether an event of the allocation's task "t" holds text.
func tells(alloc *api.AllocationListStub, text string) bool {
	task := alloc.TaskStates["t"]
	return task != nil && slices.ContainsFunc(task.Events, func(e *api.TaskEvent) bool { return strings.Contains(e.DisplayMessage, text) })
}
