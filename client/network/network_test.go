package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/drivers"
	"drover/drivers/netns"
	"drover/internal/model"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

const nodeAddress = "192.0.2.1"

// onOwnHost reports whether the test runs in namespaces of its own. If not, it has run it there.
func onOwnHost(t *testing.T) bool {
	const marker = "DROVER_TEST_OWN_HOST"
	if os.Getenv(marker) != "" {
		// Dropping what is forwarded is what Docker does to a host.
		shell(t, "mount -t tmpfs tmpfs /run; ip link set lo up; ip address add "+nodeAddress+"/32 dev lo; iptables -P FORWARD DROP")
		return true
	}
	if _, whyNot := New(Config{}, "").Modes(); whyNot[model.BridgeMode] != nil {
		t.Skip(whyNot[model.BridgeMode])
	} else if _, err := exec.LookPath("ip"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if output, err := again.CombinedOutput(); errors.Is(err, syscall.EPERM) {
		t.Skip("namespaces cannot be made here")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func request(mode string, ports ...drivers.Port) Request {
	return Request{Alloc: model.NewID(), Spec: model.Network{Mode: mode}, Expand: strings.NewReplacer("${x}", "a\nb").Replace, Ports: ports}
}

func setUp(t *testing.T, m *Manager, r Request) Network {
	t.Helper()
	n, err := m.Setup(t.Context(), r)
	t.Cleanup(func() { must(t, m.Teardown(context.WithoutCancel(t.Context()), r.Alloc, r.Holder)) })
	must(t, err)
	return n
}

const host = "/proc/self/ns/net"

// serve greets callers on port 80 of a namespace, over TCP and UDP.
func serve(t *testing.T, namespace string) {
	const port = 80
	var stream net.Listener
	var packets net.PacketConn
	must(t, netns.Within(namespace, func() (err error) {
		if stream, err = net.Listen("tcp4", fmt.Sprint(":", port)); err == nil {
			packets, err = net.ListenPacket("udp4", fmt.Sprint(":", port))
		}
		return err
	}))
	t.Cleanup(func() { must(t, stream.Close(), packets.Close()) })
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			_, _ = conn.Write([]byte("hi"))
		}
	}()
	go func() {
		for buffer := make([]byte, 2); ; {
			_, from, err := packets.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = packets.WriteTo([]byte("hi"), from)
		}
	}()
}

func call(from, protocol, address string) error {
	return netns.Within(from, func() error {
		conn, err := net.DialTimeout(protocol, address, 30*time.Second)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = conn.Write([]byte("?"))
		_, err = io.ReadFull(conn, make([]byte, 2))
		return err
	})
}

func wantNoTrace(t *testing.T, m *Manager) {
	t.Helper()
	left := shell(t, "iptables-save | grep 172.26 || true; ip link show type veth; find /run/drover -name '172.*'")
	if left != "" || m.Allocs() != nil {
		t.Errorf("left behind: %v\n%s", m.Allocs(), left)
	}
}

func TestBridge(t *testing.T) {
	if !onOwnHost(t) {
		return
	}
	m := New(Config{}, t.TempDir())
	server := request(model.BridgeMode, drivers.Port{Address: nodeAddress, Host: 8080, To: 80}, drivers.Port{Address: "127.0.0.1", Host: 8081, To: 80})
	client := request(model.BridgeMode)
	a, b := setUp(t, m, server), setUp(t, m, client)
	serve(t, a.Path)
	for _, protocol := range []string{"tcp", "udp"} {
		for _, way := range [][2]string{
			{host, nodeAddress + ":8080"}, {host, "127.0.0.1:8081"}, {host, a.Address + ":80"},
			{b.Path, nodeAddress + ":8080"}, {b.Path, a.Address + ":80"}, {a.Path, nodeAddress + ":8080"}, {a.Path, "127.0.0.1:80"},
		} {
			if err := call(way[0], protocol, way[1]); err != nil {
				t.Errorf("from %s: %v", way[0], err)
			}
		}
	}
	if err := call(host, "tcp", nodeAddress+":8081"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a port of loopback, on the node's other address: %v", err)
	}
	if hosts, _ := os.ReadFile(a.Mounts[1].Source); !strings.Contains(string(hosts), a.Address+" "+a.Hostname) {
		t.Errorf("hosts: %s", hosts)
	}

	restarted := New(Config{Bridge: "changed"}, m.dir)
	if again := setUp(t, restarted, server); again.Address != a.Address {
		t.Errorf("a restart of the agent changed %s to %s", a.Address, again.Address)
	}
	must(t, call(host, "tcp", nodeAddress+":8080"))
	must(t, restarted.Teardown(t.Context(), server.Alloc, nil), restarted.Teardown(t.Context(), client.Alloc, nil))
	wantNoTrace(t, m)
}

func TestARebootIsRecoveredFrom(t *testing.T) {
	if !onOwnHost(t) {
		return
	}
	m, r := New(Config{}, t.TempDir()), request(model.BridgeMode, drivers.Port{Address: nodeAddress, Host: 80})
	must(t, removeNamespace(setUp(t, m, r).Path))
	shell(t, "ip link delete drover; rm -r /run/drover; for t in nat filter; do iptables -t $t -F; iptables -t $t -X; done")
	serve(t, setUp(t, m, r).Path)
	must(t, call(host, "tcp", nodeAddress+":80"), m.Teardown(t.Context(), r.Alloc, nil))
	wantNoTrace(t, m)
}

// holder keeps one namespace at a path.
type holder string

func (h holder) HoldNetwork(context.Context, model.ID, string) (string, error) {
	return string(h), makeNamespace(string(h))
}

func (h holder) ReleaseNetwork(model.ID) error { return removeNamespace(string(h)) }

func TestNamedNetworkAndNone(t *testing.T) {
	if !onOwnHost(t) {
		return
	}
	configs := t.TempDir()
	for name, text := range map[string]string{
		"a.conf": `{"cniVersion": "0.4.0", "name": "own", "type": "ptp", "dns": {"nameservers": ["192.0.2.53"]},
			"ipam": {"type": "host-local", "subnet": "172.26.0.0/24", "dataDir": "/run/drover"}}`,
		"b.conflist": `{"cniVersion": "0.4.0", "name": "lacking", "plugins": [{"type": "absent"}]}`,
		"c.conflist": `{`,
	} {
		must(t, os.WriteFile(configs+"/"+name, []byte(text), 0o600))
	}
	m := New(Config{ConfigDir: configs}, t.TempDir())
	if offered, whyNot := m.Modes(); !slices.Equal(offered, []string{"bridge", "cni/own", "none"}) || len(whyNot) != 2 {
		t.Errorf("offered %v, and not %v", offered, whyNot)
	}

	named, none := request("cni/own"), request(model.NoneMode)
	named.Spec.CNIArgs, named.Holder = map[string]string{"IP": "172.26.0.7"}, holder("/run/held")
	n := setUp(t, m, named)
	serve(t, "/run/held")
	must(t, call(host, "tcp", "172.26.0.7:80"))
	if text, _ := os.ReadFile(n.Mounts[0].Source); n.Address != "172.26.0.7" || !strings.HasPrefix(string(text), "nameserver 192.0.2.53\n") {
		t.Errorf("address %s, resolv.conf %q", n.Address, text)
	}

	n = setUp(t, m, none)
	serve(t, n.Path)
	must(t, call(n.Path, "tcp", "127.0.0.1:80"))
	if err := call(n.Path, "tcp", nodeAddress+":80"); !errors.Is(err, syscall.ENETUNREACH) {
		t.Errorf("calling out of mode none: %v", err)
	}
	must(t, m.Teardown(t.Context(), named.Alloc, named.Holder), m.Teardown(t.Context(), none.Alloc, nil))
	wantNoTrace(t, m)
}

func TestResolvConf(t *testing.T) {
	dir, usual := t.TempDir(), resolvConfs
	resolvConfs = []string{dir + "/stub", dir + "/upstream"}
	defer func() { resolvConfs = usual }()
	must(t, os.WriteFile(dir+"/stub", []byte("# local\r\nnameserver  127.0.0.53\r\noptions edns0\r\n"), 0o600),
		os.WriteFile(dir+"/upstream", []byte("nameserver 192.0.2.53\nsearch example.com\n"), 0o600))
	if got := resolvConf(nil, hostDNS(true)); got != "nameserver 192.0.2.53\nsearch example.com\n" {
		t.Errorf("in a namespace: %q", got)
	}
	r := request("")
	r.Spec.DNS = &model.DNS{Searches: []string{"a", "b"}}
	n := setUp(t, New(Config{}, dir), r)
	if got, _ := os.ReadFile(n.Mounts[0].Source); string(got) != "nameserver 127.0.0.53\nsearch a b\noptions edns0\n" || n.Path != "" {
		t.Errorf("in host mode: %q in %q", got, n.Path)
	}
}

func TestTextIsCheckedOnceExpanded(t *testing.T) {
	for want, spec := range map[string]model.Network{
		"not a host name":   {Hostname: "${x}"},
		"not one word":      {DNS: &model.DNS{Searches: []string{"${x}"}}},
		"not an IP address": {DNS: &model.DNS{Servers: []string{"example.com"}}},
		"cannot hold":       {CNIArgs: map[string]string{"A": "1;IP=2"}},
	} {
		if _, err := resolve(spec, request("").Expand); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
