package e2e

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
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
	awaitWriters, awaitReaders := startCapped(t, "").stallWriters(), startCapped(t, "").stallReaders()
	demandSlowWorkEnds(t)
	awaitReaders()
	awaitWriters()
}

// request starts one, as a caller of the API and as a visitor of the console.
func (a *agent) request(conn net.Conn, line string, length int) {
	a.t.Helper()
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: a\r\nX-Nomad-Token: %s\r\nCookie: drover_session=%s\r\n"+
		"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n",
		line, a.token, base64.RawURLEncoding.EncodeToString([]byte(a.token)), length)
	check(a.t, err)
}

const writers = 150

// stall sends that many requests of a size, each but for its last byte. It tells as each is sent, and as each is answered.
func (a *agent) stall(line string, size int) (sent <-chan error, answered <-chan string) {
	body, sends, answers := []byte(x(size-1)), make(chan error, writers), make(chan string, writers)
	for range writers {
		conn := a.dial("tcp", a.ip+":4646")
		check(a.t, errors.Join(conn.SetDeadline(time.Now().Add(time.Minute+patience)), conn.(*net.TCPConn).SetWriteBuffer(64<<10)))
		a.request(conn, line, size)
		go func() {
			_, err := conn.Write(body)
			sends <- err
		}()
		go func() {
			answer, _ := io.ReadAll(conn) // one that was not read to its end is reset
			answers <- string(answer)
		}()
	}
	return sends, answers
}

func largeJob(id string, kib int) api.JobRegisterRequest {
	j := sleeperJob(id, 0)
	for key := range kib / 100 {
		j.SetMeta(fmt.Sprint("k", key), x(100<<10))
	}
	return api.JobRegisterRequest{Job: j}
}

// stallWriters sends each door more than the cap would hold.
func (a *agent) stallWriters() (awaitRefusals func()) {
	const admitted = 4
	a.accepts(put{"/v1/namespace", api.Namespace{Name: "noisy"}})
	stranger := *a
	stranger.token = ""
	_, signIns := stranger.stall("POST /ui/signin", 4<<20)
	_, trespasses := stranger.stall("POST /ui/run", 4<<20)
	_, forms := a.stall("POST /ui/run", 4<<20)
	sent, jobs := a.stall("PUT /v1/jobs?namespace=noisy", 8<<20)
	for range admitted {
		check(a.t, <-sent)
	}
	a.accepts(put{"/v1/jobs", largeJob("j", 100)})
	a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("j", 0)})

	return func() {
		for i := range writers {
			shows(a.t, <-signIns, `^HTTP/1.1 413 `, `at most 64 KiB`)
			shows(a.t, <-trespasses, `^HTTP/1.1 403 `)
			shows(a.t, <-forms, `^HTTP/1.1 (400|429) `, `timeout|32 MiB`)
			if i < writers-admitted {
				shows(a.t, <-jobs, `^HTTP/1.1 429 `, `Retry-After`, `32 MiB`)
			} else {
				shows(a.t, <-jobs, `^HTTP/1.1 400 `, `not sent within 1m0s`)
			}
		}
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("j", 100)})
	}
}

// stallReaders asks for more long answers than the cap would hold, and reads none.
func (a *agent) stallReaders() (awaitDrops func()) {
	const readers = 100
	a.accepts(put{"/v1/namespace", api.Namespace{Name: "noisy"}})
	a.accepts(put{"/v1/jobs", largeJob("j", 100)})
	for i := range 24 { // far more than a socket buffers
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob(fmt.Sprint("j", i), 900)})
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("j", 900-i%2*100)})
	}
	stall := func(line string) net.Conn {
		conn := a.dial("tcp", a.ip+":4646")
		a.request(conn, line, 0)
		return conn
	}
	first := map[string]*http.Response{"GET /v1/event/stream": nil, "GET /v1/jobs": nil, "GET /v1/job/{id...}/versions": nil}
	line := func(route string) string {
		return strings.Replace(route, "{id...}", "j", 1) + "?namespace=noisy&meta=true&index=1"
	}
	for route := range first {
		response, err := http.ReadResponse(bufio.NewReader(stall(line(route))), nil) //nolint:bodyclose // it is closed with its connection
		check(a.t, err)
		first[route] = response
	}
	for route := range first {
		for range readers {
			stall(line(route))
		}
	}
	swelling, err := json.Marshal(valued(`format("%9000000s", "")`).body)
	check(a.t, err)
	for range readers {
		conn := a.dial("tcp", a.ip+":4646")
		a.request(conn, "PUT /v1/jobs/parse?namespace=noisy", len(swelling))
		_, err := conn.Write(swelling)
		check(a.t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // likewise
		if check(a.t, err); response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
			a.t.Fatal(response.Status)
		}
	}
	get[api.Job](a, "/v1/job/j")

	return func() {
		for route, response := range first {
			await(a, "/v1/metrics?format=prometheus", func(text []byte) bool { // a request counts once it has ended
				return bytes.Contains(text, fmt.Appendf(nil, `drover_http_requests_total{code="200",route=%q}`, route))
			})
			if _, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
				a.t.Errorf("the answer to %s ended with %v", route, err)
			}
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
