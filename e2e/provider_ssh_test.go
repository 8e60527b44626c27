package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/nodepool/provider"
	"drover/nodepool/provider/ssh"
)

const sshd = "/usr/sbin/sshd"

// bootHost runs as a host's first process, in its own mount namespace. Its
// arguments are the host's folder, and whether it seems to have systemd.
const bootHost = `set -e
mount -t tmpfs none /run
mount -t tmpfs none /root
mkdir /run/sshd
mount --bind "$1" /mnt
if [ "$2" = true ]; then
	mkdir -p /run/systemd/system
	mount --bind "$1/units" /etc/systemd/system
	mount --bind "$1/bin" /usr/local/bin
fi
exec ` + sshd + ` -D -e -f "$1/sshd_config"`

// systemctl stands in for systemd, with one unit. It records its calls, and runs ExecStart.
const systemctl = `#!/bin/sh
echo "$1" >>/mnt/systemctl.log
active() { grep -qs . "/proc/$(cat /run/unit.pid 2>/dev/null || echo 0)/cmdline"; }
case $1 in
daemon-reload) cat /etc/systemd/system/*.service >/run/loaded 2>/dev/null || true ;;
enable)
	setsid $(sed -n 's/^ExecStart=//p' /run/loaded) </dev/null >/dev/null 2>&1 9<&- &
	echo $! >/run/unit.pid ;;
is-active) active ;;
disable) if active; then kill "$(cat /run/unit.pid)"; while active; do sleep 0.05; done; fi ;;
*) exit 1 ;;
esac
`

// rack is a server, and hosts that run sshd in their own network and mount namespaces.
type rack struct {
	t      *testing.T
	lan    *lan
	dir    string
	server *agent // not started
	rpc    string // the server's configuration of its address
	known  string // the text of known_hosts
}

func newRack(t *testing.T) *rack {
	t.Helper()
	if _, err := os.Stat(sshd); err != nil {
		t.Skip("needs openssh-server")
	}
	r := &rack{t: t, lan: newLAN(t), dir: tempDir(t), server: newAgent(t, "server")}
	r.rpc = fmt.Sprintf("addresses { rpc = %q }\n", r.lan.plug(r.server))
	r.keygen("login", "ed25519")
	writeFile(t, r.dir, "agent.hcl", withClient)
	return r
}

// keygen makes a key in the rack's folder, and returns its public half.
func (r *rack) keygen(name, kind string) string {
	r.t.Helper()
	path := filepath.Join(r.dir, name)
	spawn(r.t, "ssh-keygen", exec.Command("ssh-keygen", "-q", "-N", "", "-t", kind, "-f", path)).exitsWith(0)
	public, err := os.ReadFile(path + ".pub")
	check(r.t, err)
	return string(public)
}

// boot starts a host, whose /mnt is a folder of its name. Its power commands plug and unplug it.
// It has two keys, and the one that is recorded is not the one that a client prefers.
func (r *rack) boot(name string, systemd bool) ssh.Host {
	r.t.Helper()
	dir, stand := filepath.Join(r.dir, name), newAgent(r.t, name)
	check(r.t, errors.Join(os.MkdirAll(dir+"/units", 0o755), os.MkdirAll(dir+"/bin", 0o755), os.WriteFile(dir+"/bin/systemctl", []byte(systemctl), 0o755)))
	ip := r.lan.plug(stand)
	r.keygen(name+"/ecdsa", "ecdsa")
	key := r.keygen(name+"/ed25519", "ed25519")
	writeFile(r.t, dir, "sshd_config", fmt.Sprintf(
		"HostKey /mnt/ecdsa\nHostKey /mnt/ed25519\nAuthorizedKeysFile %s/login.pub\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n", r.dir))
	spawn(r.t, "sshd of "+name, stand.command(append(stand.wrap, "unshare", "--mount", "sh", "-c", bootHost, "sh", dir, fmt.Sprint(systemd))...)).awaitOutput("Server listening")

	link := append(r.lan.bridge.enter(), "ip", "link", "set", fmt.Sprint("port", len(r.lan.hosts)))
	host := ssh.Host{Name: name, Address: r.forward(ip + ":22"), PowerOn: slices.Concat(link, []string{"up"}), PowerOff: slices.Concat(link, []string{"down"})}
	r.known += fmt.Sprintf("%s,[%s %s", ip, strings.Replace(host.Address, ":", "]:", 1), key)
	writeFile(r.t, r.dir, "known_hosts", r.known)
	return host
}

// forward returns an address on loopback that leads to one on the rack's network.
func (r *rack) forward(address string) string {
	from := r.lan.hosts[r.server]
	return forward(r.t, func() (net.Conn, error) { return from.dial(r.t.Context(), "tcp", address) })
}

// bench starts the server, and returns a bench whose provider has the hosts as they are at each call.
func (r *rack) bench(hosts []ssh.Host) *bench {
	r.server.configure(noACL + withServer + r.rpc)
	return &bench{t: r.t, server: r.server.start(), dir: r.dir, fresh: func() provider.Provider {
		return &ssh.Provider{
			Hosts: hosts, User: "root", KeyFile: r.dir + "/login", KnownHosts: r.dir + "/known_hosts",
			Dir: "/mnt/drover", Binary: binary, AgentConfig: r.dir + "/agent.hcl", Timeout: patience,
		}
	}}
}

// read returns a file in the rack's folder.
func (r *rack) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	check(r.t, err)
	return string(text)
}

func alwaysOn(host ssh.Host) ssh.Host {
	host.PowerOn, host.PowerOff = nil, nil
	return host
}

func TestSSHProviderPassesTheSuite(t *testing.T) {
	t.Parallel()
	for _, systemd := range []bool{false, true} {
		t.Run(fmt.Sprint("systemd=", systemd), func(t *testing.T) {
			t.Parallel()
			r := newRack(t)
			hosts := []ssh.Host{alwaysOn(r.boot("h1", systemd)), alwaysOn(r.boot("h2", systemd))}
			hosts[0].Labels = map[string]string{"size": "large"}
			b := r.bench(hosts)
			b.badOptions = map[string]string{"size": "vast"}
			b.runSuite()
			if systemd {
				shows(t, r.read("h1/systemctl.log"), `^daemon-reload\nenable\n(is-active\n)+disable\ndaemon-reload\nenable\n(is-active\n)+disable\ndaemon-reload$`)
			}
		})
	}
}

func TestSSHProviderRefusesAHostThatItCannotTrustOrReach(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	hosts := []ssh.Host{alwaysOn(r.boot("h1", false)), {Name: "h2", Address: "127.0.0.1:1"}}
	b := r.bench(hosts)
	reachable, unreachable := b.pick(0, nil), b.pick(1, nil)
	if _, err := b.fresh().Pick(nil, b.taken); !errors.Is(err, provider.ErrNoCapacity) {
		t.Errorf("with every host taken: %v", err)
	}
	create := func(m provider.Machine) string { return fmt.Sprint(b.fresh().Create(t.Context(), m, b.token())) }

	check(t, os.Remove(r.dir+"/known_hosts"))
	shows(t, fmt.Sprint(b.fresh().CheckOptions(t.Context(), nil)), "^known_hosts: .*no such file")

	names, _, _ := strings.Cut(r.known, " ")
	for known, want := range map[string]string{"": "key is unknown", names + " " + r.keygen("other", "ed25519"): "key mismatch"} {
		writeFile(t, r.dir, "known_hosts", known)
		shows(t, create(reachable), "^host h1: .*its host key, SHA256:.*"+want)
	}
	if files := b.files(reachable); files != nil {
		t.Errorf("a host with the wrong key was given %v", files)
	}

	writeFile(t, r.dir, "known_hosts", r.known)
	b.create(reachable)
	intruder := unreachable
	intruder.Host = "h1"
	shows(t, create(intruder), "already holds another machine")
	check(t, b.fresh().Delete(t.Context(), intruder, provider.Resource{Kind: provider.KindMachine}))
	b.agentOf(reachable)
	b.delete(reachable)

	shows(t, create(unreachable), "^host h2: it is unreachable")
	shows(t, fmt.Sprint(b.fresh().Delete(t.Context(), unreachable, provider.Resource{Kind: provider.KindMachine})), "unreachable")
	hosts[1].Retired = true
	b.delete(unreachable)
}

func TestPoolOfSSHHostsIsSwitchedOnEnrolledCleanedAndSwitchedOff(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.boot("small", false)
	large := r.boot("large", false)
	r.lan.bridge.feed("", large.PowerOff...)
	list := func(words []string) string { return `["` + strings.Join(words, `", "`) + `"]` }
	r.server.configure(noACL + withServer + r.rpc + fmt.Sprintf(`server {
		provider "rack-a" {
			type        = "ssh"
			key_file    = "%[1]s/login"
			known_hosts = "%[1]s/known_hosts"
			dir         = "/mnt/drover"
			host "10.0.0.2" {}
			host "dead" {
				address = "127.0.0.1:1"
				labels  = { size = "large" }
			}
			host "large" {
				address   = "10.0.0.3"
				labels    = { size = "large" }
				power_on  = %[2]s
				power_off = %[3]s
			}
		}
	}`, r.dir, list(large.PowerOn), list(large.PowerOff)))
	a := r.server.start()
	out := a.cli("node", "pool", "apply", writeFile(t, a.dir, "pool.hcl", `node_pool "db" {
		machines {
			provider = "rack-a"
			options  = { size = "large" }
			count    = 1
		}
	}`))
	shows(t, out, "is complete: the pool has 1 machine; set aside: db-0 deleting.*host dead: it is unreachable")
	node := get[api.Node](a, "/v1/node/"+a.awaitNodes(1)[0].ID)
	if node.Name != "db-1" || node.NodePool != "db" || node.Meta["size"] != "large" {
		t.Errorf("the node is %s of pool %s, with meta %v", node.Name, node.NodePool, node.Meta)
	}
	_, err := os.Stat(r.dir + "/large/drover")
	check(t, err)

	a.cli("node", "pool", "scale", "db", "0")
	if _, err := os.Stat(r.dir + "/large/drover"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the host's folder after its release: %v", err)
	}
	down := append(r.lan.bridge.enter(), "ip", "link", "show", "port3")
	shows(t, spawn(t, "ip", a.command(down...)).exitsWith(0), "state DOWN")
}
