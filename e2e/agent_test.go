package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"drover/internal/fuzztest"
)

// patience bounds every wait. It is far above what anything takes, so that a busy machine fails no test.
var patience = fuzztest.Stretched(60 * time.Second)

// Pieces of agent configuration.
const (
	noACL      = `acl { enabled = false }` + "\n"
	withServer = `server { enabled = true, allow_simulated = true }` + "\n"
	withClient = `client { enabled = true, network_interface = "lo", cpu_total_compute = 4000, memory_total_mb = 4096 }
plugin "raw_exec" { config { enabled = true } }` + "\n"
)

var hosts atomic.Int32

func newLoopback() string {
	n := hosts.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()%250, n/250, 1+n%250)
}

var portRanges atomic.Int32

// ownPorts gives a client a part of the usual dynamic ports, since the tasks of all clients listen on one address.
func ownPorts() string {
	first := 20000 + portRanges.Add(1)%120*100
	return fmt.Sprintf("\nclient { min_dynamic_port = %d, max_dynamic_port = %d }\n", first, first+99)
}

// agent is a drover agent, with its folder and address, across restarts.
type agent struct {
	t     testing.TB
	name  string
	ip    string
	dir   string
	token string   // sent with commands and requests
	flags []string // of `drover agent`
	wrap  []string // a command to run the agent under

	*running
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "") //nolint:usetesting // tasks write there until TestMain ends them
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	return dir
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// newAgent prepares an agent, and does not start it.
func newAgent(t testing.TB, name string) *agent {
	return &agent{t: t, name: name, ip: newLoopback(), dir: tempDir(t)}
}

// startAgent starts an agent that keeps its data, with the given configuration.
func startAgent(t testing.TB, name, config string) *agent {
	t.Helper()
	a := newAgent(t, name)
	a.configure(config)
	return a.start()
}

// startSolo starts a server and a client in one agent, and waits for its node.
func startSolo(t testing.TB, config string) *agent {
	t.Helper()
	a := startAgent(t, "solo", noACL+withServer+withClient+config)
	a.awaitNodes(1)
	return a
}

func (a *agent) configure(config string) {
	if strings.Contains(config, withClient) {
		config += ownPorts()
	}
	a.flags = []string{"-data-dir", a.dataDir(), "-config", writeFile(a.t, a.dir, "agent.hcl", config)}
}

func (a *agent) dataDir() string { return filepath.Join(a.dir, "data") }

func (a *agent) url() string { return "http://" + a.ip + ":4646" }

// launch starts the agent's process, and does not wait for it.
func (a *agent) launch() *agent {
	a.t.Helper()
	argv := slices.Concat(a.wrap, []string{binary, "agent", "-node", a.name, "-bind", a.ip}, a.flags)
	a.running = spawn(a.t, a.name, a.command(argv...))
	return a
}

func (a *agent) start() *agent {
	a.t.Helper()
	a.launch().awaitOutput("agent started")
	return a
}

// command prepares a program that talks to this agent.
func (a *agent) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = a.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOMAD_") || strings.HasPrefix(v, "DROVER_") })
	cmd.Env = append(cmd.Env, "NOMAD_ADDR="+a.url(), "NOMAD_TOKEN="+a.token)
	return cmd
}

// poll waits until something that tells of no changes is as it should be.
func poll(t testing.TB, amiss func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := amiss(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("waited in vain: %v", err)
		}
	}
}

// background starts a drover command against this agent.
func (a *agent) background(args ...string) *running {
	a.t.Helper()
	return spawn(a.t, "drover "+strings.Join(args, " "), a.command(append([]string{binary}, args...)...))
}

// exits runs a drover command, demands its exit status, and returns its output.
func (a *agent) exits(want int, args ...string) string {
	a.t.Helper()
	return a.background(args...).exitsWith(want)
}

// cli runs a drover command that must succeed, and returns its output.
func (a *agent) cli(args ...string) string {
	a.t.Helper()
	return a.exits(0, args...)
}

// running is a process whose output can be waited for.
type running struct {
	t      testing.TB
	what   string
	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	out     bytes.Buffer // stdout and stderr
	printed chan struct{}
}

func spawn(t testing.TB, what string, cmd *exec.Cmd) *running {
	t.Helper()
	r := &running{t: t, what: what, cmd: cmd, exited: make(chan struct{}), printed: make(chan struct{})}
	cmd.Stderr = r
	if cmd.Stdout == nil {
		cmd.Stdout = r
	}
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(r.exited)
	}()
	t.Cleanup(func() {
		r.kill()
		if out := r.output(); t.Failed() && out != "" {
			t.Logf("output of %s:\n%s", what, excerpt(out))
		}
	})
	return r
}

var crash = regexp.MustCompile(`(?m)^(panic|fatal error|runtime(/cgo)?): `)

// excerpt is the end of some output, or the start of a crash in it, whose stacks would bury the cause.
func excerpt(out string) string {
	const size = 4000
	from := len(out) - size
	if at := crash.FindStringIndex(out); at != nil {
		from = min(from, at[0]-size/4)
	}
	out = out[max(0, from):]
	return out[:min(len(out), size)]
}

func (r *running) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.printed)
	r.printed = make(chan struct{})
	return r.out.Write(p)
}

func (r *running) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.String()
}

func (r *running) awaitOutput(text string) {
	r.t.Helper()
	timeout := time.After(patience)
	for over := false; ; {
		r.mu.Lock()
		found, printed := strings.Contains(r.out.String(), text), r.printed
		r.mu.Unlock()
		if found {
			return
		} else if over {
			r.t.Fatalf("%s never printed %q", r.what, text)
		}
		select {
		case <-printed:
		case <-r.exited:
			over = true
		case <-timeout:
			over = true
		}
	}
}

func (r *running) exitsWith(want int) string {
	r.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(patience):
		r.t.Fatalf("%s did not exit", r.what)
	}
	if got := r.cmd.ProcessState.ExitCode(); got != want {
		r.t.Fatalf("%s exited with %d, want %d", r.what, got, want)
	}
	return r.output()
}

func (r *running) hasExited() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

func (r *running) signal(s syscall.Signal) { _ = r.cmd.Process.Signal(s) } // it may have exited

// kill is kill -9.
func (r *running) kill() {
	r.signal(syscall.SIGKILL)
	<-r.exited
}

// stop ends the process cleanly.
func (r *running) stop() {
	r.t.Helper()
	r.signal(syscall.SIGTERM)
	r.exitsWith(0)
}
