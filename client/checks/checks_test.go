package checks

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/drivers"
	"drover/internal/model"
)

// run is a task whose commands print a lot and exit with code.
type run struct {
	drivers.Run
	address string
	code    atomic.Int32
}

func (r *run) StartedAt() model.Time { return 1 }
func (r *run) Address() string       { return r.address }

func (r *run) Exec(_ context.Context, e drivers.Exec) (drivers.Exit, error) {
	fmt.Fprint(e.Stdout, strings.Repeat("x", 1<<20))
	return drivers.Exit{Code: int(r.code.Load())}, nil
}

func allocWith(port uint16, task *run, services ...model.ServiceSpec) Alloc {
	return Alloc{
		Group:       &model.Group{Tasks: []*model.Task{{Name: "t"}}, Ports: []model.Port{{Label: "http"}}, Services: services},
		NodeAddress: "127.0.0.1", Ports: []drivers.Port{{Label: "http", Address: "127.0.0.1", Host: port, To: 80}},
		Running: map[string]drivers.Run{"t": task},
		Expand:  func(task, text string) string { return strings.ReplaceAll(text, "${TASK}", task) },
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ group, driver, mode, port, advertised, dialled string }{
		{"", "", "auto", "http", "127.0.0.1:2000", "127.0.0.1:2000"},
		{"192.0.2.1", "", "host", "http", "127.0.0.1:2000", "127.0.0.1:2000"},
		{"192.0.2.1", "", "alloc", "http", "192.0.2.1:80", "192.0.2.1:80"},
		{"", "192.0.2.2", "driver", "22", "192.0.2.2:22", "192.0.2.2:22"},
		{"", "", "driver", "http", "127.0.0.1:2000", "127.0.0.1:2000"},
		{"", "", "host", "2000", "127.0.0.1:2000", "127.0.0.1:2000"},
		{"192.0.2.1", "", "host", "22", "127.0.0.1:22", "192.0.2.1:22"},
		{"", "", "host", "22", "127.0.0.1:22", ""},
		{"", "", "alloc", "22", "127.0.0.1:22", ""},
	} {
		a := allocWith(2000, &run{address: c.driver})
		a.Address = c.group
		host, port, _ := a.locate("t", c.mode, c.port)
		dialled, _ := a.target("t", c.mode, c.port)
		if advertised := fmt.Sprint(host, ":", port); advertised != c.advertised || dialled != c.dialled {
			t.Errorf("%+v: advertises %s and dials %q", c, advertised, dialled)
		}
	}
}

type watcher struct {
	*Monitor
	changed  chan struct{}
	restarts chan string
}

func watch(t *testing.T, alloc Alloc, remembered ...model.Instance) watcher {
	w := watcher{changed: make(chan struct{}, 99), restarts: make(chan string, 9)}
	w.Monitor = New(Hooks{func() { w.changed <- struct{}{} }, func(task, _ string) { w.restarts <- task }}, remembered)
	t.Cleanup(w.Close)
	w.Update(alloc)
	return w
}

// await returns the only check's result, once it has a status.
func (w watcher) await(want status) Result {
	for ; ; <-w.changed {
		for _, r := range w.Results("a") {
			if r.Status == string(want) {
				return r
			}
		}
	}
}

func (w watcher) reports(t *testing.T, wantFailing bool, want ...model.Instance) {
	t.Helper()
	if got, failing := w.Report(); failing != wantFailing || !cmp.Equal(got, want) {
		t.Errorf("got %+v, failing %v; want %+v, failing %v", got, failing, want, wantFailing)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) (url string, port uint16) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, uint16(server.Listener.Addr().(*net.TCPAddr).Port)
}

func TestServiceFollowsItsCheckAndItsAllocation(t *testing.T) {
	var code atomic.Int32
	code.Store(http.StatusServiceUnavailable)
	_, port := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) })
	alloc := allocWith(port, &run{}, model.ServiceSpec{
		Name: "web-${TASK}", Task: "t", Port: "http", Address: "example.com", Tags: []string{"live"}, CanaryTags: []string{"canary"},
		Checks: []model.Check{{Type: model.CheckHTTP, Path: "/", Interval: time.Hour, Timeout: time.Minute}},
	})
	alloc.Canary = true
	want := model.Instance{Name: "web-t", Task: "t", Address: "example.com", Port: int(port), Tags: []string{"canary"}}
	w := watch(t, alloc)
	w.await(critical)
	w.reports(t, true, want)

	code.Store(http.StatusOK) // and it is seen long before the interval
	w.await(passing)
	alloc.Canary, want.Tags, want.Passing = false, []string{"live"}, true
	w.Update(alloc)
	w.reports(t, false, want)

	watch(t, alloc, want).reports(t, false, want) // as after an agent's restart
	alloc.Running = nil
	w.Update(alloc)
	w.reports(t, false)
}

func TestTCPAndHTTPS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	probe := func(check model.Check, want status, output string) {
		t.Helper()
		check.Interval, check.Timeout = time.Hour, time.Minute
		port := uint16(server.Listener.Addr().(*net.TCPAddr).Port)
		w := watch(t, allocWith(port, &run{}, model.ServiceSpec{Name: "web", Port: "http", Checks: []model.Check{check}}))
		defer w.Close()
		if r := w.await(want); !strings.Contains(r.Output, output) {
			t.Errorf("%+v: got %+v", check, r)
		}
	}
	probe(model.Check{Type: model.CheckTCP}, passing, "tcp ok")
	probe(model.Check{Type: model.CheckHTTP, Protocol: "https"}, critical, "certificate")
	probe(model.Check{Type: model.CheckHTTP, Protocol: "https", TLSSkipVerify: true}, passing, "http ok")
	server.Close()
	probe(model.Check{Type: model.CheckTCP}, critical, "refused")
}

func TestHTTPCheckGoesNowhereElse(t *testing.T) {
	other, _ := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a check reached another server") })
	_, port := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, map[bool]string{true: other, false: "/away"}[r.URL.Path == "/away"], http.StatusFound)
	})
	check := model.Check{Type: model.CheckHTTP, Path: other + "/x", Interval: time.Hour, Timeout: time.Minute}
	w := watch(t, allocWith(port, &run{}, model.ServiceSpec{Name: "web", Port: "http", Checks: []model.Check{check}}))
	if r := w.await(passing); r.StatusCode != http.StatusFound {
		t.Errorf("got %+v", r)
	}
}

func TestScriptCheckWarnsThenRestartsItsTask(t *testing.T) {
	task := &run{}
	task.code.Store(1)
	w := watch(t, allocWith(1, task, model.ServiceSpec{Name: "job", Checks: []model.Check{{
		Type: model.CheckScript, Task: "t", Interval: time.Millisecond, Timeout: time.Minute,
		OnUpdate: "ignore_warnings", Restart: &model.CheckRestart{Limit: 3, IgnoreWarnings: true},
	}}}))
	if r := w.await(warning); len(r.Output) != maxOutput || len(w.restarts) > 0 {
		t.Errorf("a warning left %d bytes of output and %d restarts", len(r.Output), len(w.restarts))
	}
	w.reports(t, false, model.Instance{Name: "job", Address: "127.0.0.1"})
	task.code.Store(2)
	if got := <-w.restarts; got != "t" {
		t.Errorf("it restarted %q", got)
	}
}

func TestThresholdsAndRestartLimit(t *testing.T) {
	// A probe a second; + passes. In the verdicts, ? is pending and R a restart.
	for _, c := range []struct {
		model.Check
		probes, want string
	}{
		{model.Check{}, "-+-", "-+-"},
		{model.Check{SuccessBeforePassing: 2, FailuresBeforeCritical: 3}, "+-++--+---", "???++++++-"},
		{model.Check{InitialStatus: "passing", FailuresBeforeCritical: 2}, "--", "+-"},
		{model.Check{Restart: &model.CheckRestart{Limit: 3}}, "--+----", "--+--R-"},
		{model.Check{Restart: &model.CheckRestart{Limit: 2, Grace: 3 * time.Second}}, "-----", "----R"},
	} {
		c.Interval = time.Second
		check, start, got := newCheck(definition{Check: c.Check}, false, nil), model.Now(), ""
		check.follow(start)
		for i, probe := range c.probes {
			check.record(outcome{status: map[rune]status{'+': passing, '-': critical}[probe], at: start.Std().Add(time.Duration(i) * time.Second)})
			if check.condemns() {
				got += "R"
			} else {
				got += map[status]string{pending: "?", passing: "+", critical: "-"}[check.status]
			}
		}
		if got != c.want {
			t.Errorf("%s with %+v: got %s, want %s", c.probes, c.Check, got, c.want)
		}
	}
}

func TestServiceThatServersWouldRefuseFailsInstead(t *testing.T) {
	for _, spec := range []model.ServiceSpec{{Name: "${TASK}"}, {Name: "web", Tags: []string{strings.Repeat("x", model.MaxServicesSize)}}} {
		w := watch(t, allocWith(1, &run{}, spec))
		w.await(critical)
		w.reports(t, true)
	}
}
