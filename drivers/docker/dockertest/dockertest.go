// Package dockertest gives a test a dockerd and a registry of its own, out of reach of the host's.
package dockertest

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
)

const (
	// Endpoint is where the test's dockerd listens. /run is the test's own.
	Endpoint = "unix:///run/test/docker.sock"

	insideVariable = "DOCKERTEST_INSIDE"
	prepare        = `ip link set lo up && mount -t tmpfs -o mode=755 run /run && mkdir /run/test &&
		{ [ ! -d /etc/docker ] || mount -t tmpfs etc /etc/docker; } && "$@"; exit $?`
)

// Run runs a top-level test again in new network, mount and PID namespaces, and
// there calls body with a client of a new dockerd. It skips where that cannot be.
func Run(t *testing.T, body func(*client.Client)) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		body(startDaemon(t))
		return
	}
	for _, program := range []string{"dockerd", "busybox", "flock", "ip", "iptables", "unshare"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs", program)
		}
	}
	isolate := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 || exec.Command("unshare", append(isolate, "true")...).Run() != nil {
		t.Skip("needs root, and leave to make namespaces")
	}
	filter := "^" + t.Name() + "$"
	for _, arg := range os.Args {
		if _, subtests, found := strings.Cut(arg, "/"); found && strings.HasPrefix(arg, "-test.run=") {
			filter = "^" + t.Name() + "$/" + subtests
		}
	}
	again := exec.CommandContext(t.Context(), "unshare", append(isolate, "sh", "-c", prepare, "sh", os.Args[0], "-test.v", "-test.timeout=9m", "-test.run="+filter)...)
	again.Env = append(os.Environ(), insideVariable+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := again.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

// stopDaemon stops the one dockerd that a process has.
var stopDaemon func()

// Restart replaces the dockerd of Run's body, which stops its containers.
func Restart(t *testing.T) {
	stopDaemon()
	startDaemon(t)
}

func startDaemon(t *testing.T) *client.Client {
	log, err := os.Create("/run/test/log")
	check(t, err)
	daemon := exec.Command("dockerd", "--host", Endpoint, "--data-root", "/run/test/data", "--exec-root", "/run/test/exec",
		"--pidfile", "/run/test/pid", "--shutdown-timeout", "0", "--log-level", "warn")
	daemon.Stderr = log
	check(t, daemon.Start())
	exited := make(chan error, 1)
	go func() {
		exited <- daemon.Wait()
		close(exited)
	}()
	stopDaemon = func() {
		_ = daemon.Process.Signal(syscall.SIGTERM) // so that it frees its cgroups; it may have exited
		<-exited                                   //nolint:errcheck // how it ended does not matter
	}
	t.Cleanup(func() {
		stopDaemon()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("dockerd said:\n%s", text[max(len(text)-3000, 0):])
		}
	})
	api, err := client.New(client.WithHost(Endpoint))
	check(t, err)
	for {
		if _, err := api.Info(t.Context(), client.InfoOptions{}); err == nil {
			return api
		}
		select {
		case err := <-exited:
			t.Fatal("dockerd exited:", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
