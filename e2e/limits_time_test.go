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
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// These limits take a minute to reach, so they share one.
func TestLimitsOnTime(t *testing.T) {
	t.Parallel()
	a, crowded := startCapped(t, "").withLargeJobs(), startCapped(t, "").withLargeJobs()
	awaitDrops, awaitRefusals := a.stallReaders(), a.stallWriters()
	crowded.crowdWithReaders()
	get[api.Job](crowded, "/v1/job/j")
	demandSlowWorkEnds(t)
	get[api.Job](crowded, "/v1/job/j")
	awaitDrops()
	awaitRefusals()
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
			answer, err := io.ReadAll(conn) // one that was not read to its end is reset
			if errors.Is(err, os.ErrDeadlineExceeded) {
				answer = []byte("the connection stayed open")
			}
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
	if kib > 100 {
		j.SetMeta("k0", strings.Repeat("<", 100<<10)) // an answer takes six bytes for each
	}
	return api.JobRegisterRequest{Job: j}
}

// stallWriters sends each door more than the cap would hold.
func (a *agent) stallWriters() (awaitRefusals func()) {
	const admitted = 4
	stranger := *a
	stranger.token = ""
	_, signIns := stranger.stall("POST /ui/signin", 4<<20)
	_, trespasses := stranger.stall("POST /ui/run", 4<<20)
	_, shortTrespasses := stranger.stall("POST /ui/run", 1000)
	_, forms := a.stall("POST /ui/run", 4<<20)
	sent, jobs := a.stall("PUT /v1/jobs?namespace=noisy", 8<<20)
	for range admitted {
		check(a.t, <-sent)
	}
	a.accepts(put{"/v1/jobs", largeJob("large", 100)})
	a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("small", 0)})

	return func() {
		for i := range writers {
			shows(a.t, <-signIns, `^HTTP/1.1 413 `, `at most 64 KiB`)
			shows(a.t, <-trespasses, `^HTTP/1.1 403 `)
			shows(a.t, <-shortTrespasses, `^$`) // net/http answers these only once it has read them
			shows(a.t, <-forms, `(?s)^HTTP/1.1 (400 .*timeout|429 .*32 MiB)`)
			if i < writers-admitted {
				shows(a.t, <-jobs, `^HTTP/1.1 429 `, `Retry-After`, `32 MiB`)
			} else {
				shows(a.t, <-jobs, `^HTTP/1.1 400 `, `not sent within 1m0s`)
			}
		}
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("large", 100)})
	}
}

// withLargeJobs gives the namespace "noisy" so much that each of longAnswers is far more than a socket buffers.
func (a *agent) withLargeJobs() *agent {
	a.accepts(put{"/v1/namespace", api.Namespace{Name: "noisy"}})
	a.accepts(put{"/v1/jobs", largeJob("j", 100)})
	for i := range 8 {
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob(fmt.Sprint("j", i), 900)})
		a.accepts(put{"/v1/jobs?namespace=noisy", largeJob("j", 900-i%2*100)})
	}
	return a
}

var longAnswers = []string{"GET /v1/event/stream", "GET /v1/jobs", "GET /v1/job/{id...}/versions"}

func (a *agent) askOfNoisy(route string, body []byte) net.Conn {
	conn := a.dial("tcp", a.ip+":4646")
	a.request(conn, strings.Replace(route, "{id...}", "j", 1)+"?namespace=noisy&meta=true&index=1", len(body))
	_, err := conn.Write(body)
	check(a.t, err)
	return conn
}

func (a *agent) stallReaders() (awaitDrops func()) {
	conns := map[string]net.Conn{}
	for _, route := range longAnswers {
		conns[route] = a.askOfNoisy(route, nil)
	}
	return func() {
		for route, conn := range conns {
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

// crowdWithReaders asks for more of each long answer than the cap would hold, and reads none.
func (a *agent) crowdWithReaders() {
	const readers = 100
	for _, route := range longAnswers {
		for range readers {
			a.askOfNoisy(route, nil)
		}
	}
	swelling, err := json.Marshal(valued(`format("%9000000s", "")`).body)
	check(a.t, err)
	for range readers {
		status, err := bufio.NewReader(a.askOfNoisy("PUT /v1/jobs/parse", swelling)).ReadString('\n')
		check(a.t, err)
		shows(a.t, status, `^HTTP/1.1 (200|429) `)
	}
}

// No input is known that takes so long without passing a limit on work first, so the agent is paused in the midst of it.
func demandSlowWorkEnds(t *testing.T) {
	a := startCapped(t, withClient+`server { heartbeat_grace = "10m" }`)
	const tooLong = "it has run for more than 30s"
	for try := range 3 { // the pause may fall between two renders, or two parses
		id := fmt.Sprint("j", try)
		j := sleeperJob(id, 1)
		for i := range 64 {
			task := j.TaskGroups[0].Tasks[0]
			task.Templates = append(task.Templates, &api.Template{EmbeddedTmpl: new(`{{ range 1000000 }}{{ end }}`), DestPath: new(fmt.Sprint("local/", i))})
		}
		check(t, a.send(j))
		a.awaitBusy()

		parsing, parsed := make(chan struct{}), make(chan error, 1)
		var resumed atomic.Bool
		go func() {
			costly := valued(`upper(bcrypt("a", 12))`)
			_, err := a.call(http.MethodPut, costly.path, costly.body, nil)
			for close(parsing); err == nil && !resumed.Load(); {
				_, err = a.call(http.MethodPut, costly.path, costly.body, nil)
			}
			parsed <- err
		}()
		<-parsing
		a.awaitBusy()
		a.signal(syscall.SIGSTOP)
		time.Sleep(31 * time.Second)
		resumed.Store(true)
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
