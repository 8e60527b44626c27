package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

// joinCapped starts a client that dies if it maps more than memoryCap, and returns it with its node's ID.
func (a *agent) joinCapped() (client *agent, node string) {
	client = a.planClient("client", a.mintJoinToken("default"), "")
	client.wrap = a.wrap
	return client, a.awaitNodeStatus(client.launch(), "ready")
}

// The test speaks as a node that it has joined and stopped. The server's log names each limit.
func TestLimitsOnANodesConnection(t *testing.T) {
	t.Parallel()
	a := startCapped(t, `log_level = "debug"`+"\n"+`server { heartbeat_grace = "5m" }`)
	client, node := a.joinCapped()
	certificate := client.certificate()
	client.kill()

	a.refuses("drain's meta", put{"/v1/node/" + node + "/drain", api.NodeUpdateDrainRequest{Meta: map[string]string{"k": x(17 << 10)}}}, `400 .*(16 KiB|16384)`)

	large := a.planClient("large", a.mintJoinToken("default"), fmt.Sprintf("client { meta { k = %q } }", x(wire.MaxHello)))
	shows(t, large.launch().exitsWith(1), `meta and attributes .* 262144`)

	frame := func(body ...[]byte) []byte {
		all := slices.Concat(body...)
		return append([]byte{0, byte(len(all) >> 16), byte(len(all) >> 8), byte(len(all))}, all...)
	}
	described := wire.NodeMessage{Info: &model.NodeInfo{Name: "n", Datacenter: "dc1", Meta: map[string]string{"k": x(wire.MaxHello)}}}
	for want, sent := range map[string][]byte{
		"pass 262144 bytes":           frame(pack.Append(nil, described)),
		"passes the limit of 4194304": {0x7f, 0, 0, 0},
		"more than 349525 values":     frame([]byte("\x81\xa7Updates\xdd\x00\x3f\x00\x00"), bytes.Repeat([]byte{0x90}, 0x3f0000)),
		"more than 32 levels":         frame(bytes.Repeat([]byte{0x91}, 1<<20), []byte{0}),
	} {
		session, _ := a.hello(certificate, node)
		_, err := session.Write(sent)
		check(t, err)
		a.awaitOutput(want)
	}

	session, answer := a.hello(certificate, node)
	mux := session.(*yamux.Stream).Session()
	for range 2048 - 1 {
		stream, err := mux.Open()
		check(t, err)
		_, err = stream.Write([]byte{byte(wire.StreamAPI)})
		check(t, err)
		a.followEvents(stream)()
	}
	check(t, pack.WriteFrame(session, wire.NodeMessage{}))
	check(t, pack.ReadFrame(session, &answer, pack.MaxFrame))
	_, _ = mux.Open() // it may see the connection end
	a.awaitOutput("too many streams")

	var idle []net.Conn
	for range 1024 + 1 {
		idle = append(idle, a.dial("tcp", a.rpcAddress()))
	}
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest handshake ended with %v", err)
	}
	if _, answer := a.hello(certificate, node); answer.Welcome == nil {
		t.Errorf("after all that, the node is told %+v", answer)
	}
}

func (a *agent) dial(network, address string) net.Conn {
	a.t.Helper()
	conn, err := net.Dial(network, address)
	check(a.t, err)
	a.t.Cleanup(func() { conn.Close() })
	check(a.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// followEvents asks for the event stream, and returns what waits for the start of its answer.
func (a *agent) followEvents(conn net.Conn) (await func()) {
	a.t.Helper()
	a.request(conn, "GET /v1/event/stream", 0)
	return func() {
		a.t.Helper()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // it stays open
		if check(a.t, err); response.StatusCode != http.StatusOK {
			a.t.Fatal(response.Status)
		}
	}
}

func TestLimitsOnWhatAClientPassesOn(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	client, _ := a.joinCapped()
	a.run(job{name: "j"})

	for _, door := range []struct {
		network, address string
		most             int
	}{
		{"tcp", client.ip + ":4646", 896},
		{"unix", client.taskSocket(a.awaitAllocs("j", "running", 1)[0].ID), 32},
	} {
		first := a.dial(door.network, door.address)
		a.followEvents(first)()
		for range door.most - 1 {
			a.followEvents(a.dial(door.network, door.address))()
		}
		a.demandTurnAfter(first, door.network, door.address)
	}
	a.demandNeverDown(client)
}

// demandTurnAfter demands that one more request at an address waits, until holder is closed.
func (a *agent) demandTurnAfter(holder net.Conn, network, address string) {
	a.t.Helper()
	next := a.dial(network, address)
	served := a.followEvents(next)
	check(a.t, next.SetDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := next.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		a.t.Fatalf("one more request at %s did not wait: %v", address, err)
	}
	check(a.t, errors.Join(next.SetDeadline(time.Now().Add(patience)), holder.Close()))
	served()
}

// All are rendered at once, by one client.
func TestLimitsOnRenderingTemplates(t *testing.T) {
	t.Parallel()
	a := startCapped(t, withClient)
	files := t.TempDir()
	writeFile(t, files, "large", x(4<<20-100))
	templates := []struct{ text, want string }{
		{"", "source: it is larger than 1 MiB"},
		{`{{ $s := sprig_repeat 100000 "a" }}{{ range 1000000 }}{{ $s }}{{ end }}`, "output is larger than 4 MiB"},
		{`{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`, "a value is larger than 4 MiB"},
		{`{{ range $i := 1000000 }}{{ scratch.Set (print $i) (sprig_repeat 1000000 "a") }}{{ end }}`, "more than 64 MiB"},
		{`{{ sprig_repeat 9999999999 "abc" }}`, "more than 64 MiB"},
		{`{{ sprig_repeat 1000000 "[]," | parseJSON }}`, "more than 64 MiB"},
		{`{{ sprig_repeat 1000000 "- " | parseYAML }}`, "more than 64 MiB"},
		{`{{ sprig_repeat 2000000 "," | split "," }}`, "more than 64 MiB"},
		{`{{ sprig_repeat 100000 "a" | regexReplaceAll "a*b|a" "" }}`, "more than 64 MiB"},
		{`{{ range 1000000000000 }}{{ end }}`, "it has run for more than"}, // steps, or on a busy machine seconds
		{`{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}`, "more than 100 deep"},
		{`{{ range 513 }}{{ file (print "local/" .) }}{{ end }}`, "may watch 512"},
		{`{{ range 9 }}{{ $_ := file (print "../alloc/" .) }}{{ end }}`, "read more than 32 MiB"},
	}
	j := sleeperJob("j", 1)
	j.TaskGroups = nil
	for i, template := range templates {
		g := sleeperJob("j", 1).TaskGroups[0]
		g.Name, g.RestartPolicy = new(fmt.Sprint(i)), &api.RestartPolicy{Attempts: new(0)}
		g.ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}
		g.Tasks[0].Templates = []*api.Template{{EmbeddedTmpl: &template.text, DestPath: new("local/f")}}
		if template.text == "" {
			g.Tasks[0].Templates[0].SourcePath = new("../alloc/0")
		}
		if strings.Contains(template.text, "../alloc") || template.text == "" {
			before := api.NewTask("before", "raw_exec").SetConfig("command", "/bin/sh").
				SetConfig("args", []string{"-c", "for i in 0 1 2 3 4 5 6 7 8; do cp " + files + "/large ../alloc/$i; done"})
			before.Resources, before.Lifecycle = g.Tasks[0].Resources, &api.TaskLifecycle{Hook: "prestart"}
			g.AddTask(before)
		}
		j.AddTaskGroup(g)
	}
	check(t, a.send(j))
	for i, template := range templates {
		await(a, "/v1/job/j/allocations", func(all allocs) bool {
			return slices.ContainsFunc(all, func(s *api.AllocationListStub) bool {
				return s.TaskGroup == fmt.Sprint(i) && tells(s, template.want)
			})
		})
	}
}
