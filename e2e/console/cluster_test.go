package console

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const withACLs = `acl { enabled = true }` + "\n"

var hosts atomic.Int32

// cluster is an agent under -dev, on a loopback address of its own.
type cluster struct {
	t     *testing.T
	url   string
	dir   string
	token string // a management token, if ACLs are on
}

// startCluster starts an agent with more configuration, and bootstraps its ACLs if they are on.
func startCluster(t *testing.T, config string) *cluster {
	t.Helper()
	if chromium == "" {
		t.Skip("chromium is not on PATH")
	}
	ip := fmt.Sprintf("127.%d.251.%d", 1+os.Getpid()%250, hosts.Add(1))
	c := &cluster{t: t, url: "http://" + ip + ":4646", dir: t.TempDir()}
	const client = `client { network_interface = "lo", cpu_total_compute = 8000, memory_total_mb = 16384 }` + "\n"
	c.background("agent started", "agent", "-dev", "-node", "workbench", "-bind", ip, "-config", c.file("agent.hcl", client+config))
	if strings.Contains(config, withACLs) {
		c.token = c.secretOf("acl", "bootstrap", "-json")
	}
	return c
}

// file writes a file for a command to read, and returns its path.
func (c *cluster) file(name, text string) string {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	check(c.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (c *cluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOMAD_") || strings.HasPrefix(v, "DROVER_") })
	cmd.Env = append(cmd.Env, "DROVER_ADDR="+c.url, "DROVER_TOKEN="+c.token, "DOCKER_HOST=unix://"+c.dir+"/no-docker.sock", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// cli runs a drover command that must succeed, and returns its standard output.
func (c *cluster) cli(args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("drover %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

// background starts a drover command that runs until the test ends, and waits for it to print something.
func (c *cluster) background(ready string, args ...string) {
	c.t.Helper()
	log, err := os.CreateTemp(c.dir, "log-")
	check(c.t, err)
	defer log.Close()
	output := func() string {
		text, _ := os.ReadFile(log.Name()) // then it has printed nothing
		return string(text)
	}
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} // for a test that times out
	check(c.t, cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		_ = cmd.Wait()
		if _, report, raced := strings.Cut(output(), "WARNING: DATA RACE"); raced {
			c.t.Errorf("drover %s has a data race:%.8000s", args[0], report)
		}
		if out := output(); c.t.Failed() {
			c.t.Logf("output of drover %s:\n%s", args[0], out[max(0, len(out)-2000):])
		}
	})
	if !eventually(func() bool { return strings.Contains(output(), ready) }) {
		c.t.Fatalf("drover %s never printed %q", args[0], ready)
	}
}

// simulate joins simulated nodes to a pool, with more flags of `operator simulate`.
func (c *cluster) simulate(pool string, nodes int, flags ...string) {
	c.t.Helper()
	c.background("joined pool", append([]string{"operator", "simulate", "-pool", pool, "-nodes", fmt.Sprint(nodes)}, flags...)...)
}

// namespace applies a namespace with these blocks, and makes its parents.
func (c *cluster) namespace(name, blocks string) {
	c.t.Helper()
	c.cli("namespace", "apply", "-parents", c.file("namespace.hcl", fmt.Sprintf("name = %q\n%s", name, blocks)))
}

// run submits a job file, and does not wait for it to be placed.
func (c *cluster) run(namespace, job string) {
	c.t.Helper()
	c.cli("job", "run", "-detach", "-namespace", namespace, c.file("job.nomad.hcl", job))
}

// scopedToken returns the secret of a token that is confined to a subtree, with a policy there such as read or admin.
func (c *cluster) scopedToken(scope, policy string) string {
	c.t.Helper()
	name := scope + "/" + policy
	c.cli("acl", "policy", "apply", name, c.file("policy.hcl", fmt.Sprintf("namespace %q { policy = %q }", scope, policy)))
	return c.secretOf("acl", "token", "create", "-json", "-name", name, "-scope", scope, "-policy", name)
}

func (c *cluster) secretOf(args ...string) string {
	c.t.Helper()
	var token struct{ SecretID string }
	check(c.t, json.Unmarshal([]byte(c.cli(args...)), &token))
	return token.SecretID
}
