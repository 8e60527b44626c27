package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"drover/client/network"
)

func TestBridgeNetwork(t *testing.T) {
	t.Parallel()
	if _, whyNot := network.New(network.Config{}, "").Modes(); whyNot["bridge"] != nil {
		t.Skip(whyNot["bridge"])
	} else if _, err := exec.LookPath("busybox"); err != nil {
		t.Skip(err)
	}
	l, a := newLAN(t), newAgent(t, "solo")
	address := l.plug(a)
	l.plug(newAgent(t, "neighbour"))
	// The agent's mounts, and its leases under /run, stay in a namespace that outlasts its restart.
	mounts := spawn(t, "a namespace", exec.Command("unshare", "--mount", "sh", "-c", "mount -t tmpfs tmpfs /run && echo made && exec sleep 3600"))
	mounts.awaitOutput("made")
	a.wrap = append(a.wrap, fmt.Sprintf("--mount=/proc/%d/ns/mnt", mounts.cmd.Process.Pid))
	a.configure(noACL + withServer + withClient + `client { host_network "public" { cidr = "10.0.0.0/24" } }`)
	a.start().awaitNodes(1)

	const fetch = `until busybox wget -qO- 127.0.0.1:80; do sleep 0.1; done; cat /etc/hosts; exec sleep 600`
	a.run(job{name: "web", script: `echo hello >index.html; exec busybox httpd -f -p $NOMAD_PORT_http`, inGroup: `
		network {
		  mode     = "bridge"
		  hostname = "web-${NOMAD_ALLOC_INDEX}"
		  port "http" {
		    static       = 8080
		    to           = 80
		    host_network = "public"
		  }
		  port "admin" {
		    static = 8081
		    to     = 80
		  }
		}
		` + otherTask("peer", "exec", fetch, "")})
	alloc := a.awaitAllocs("web", "running", 1)[0].ID
	peer := a.background("alloc", "logs", "-f", "-stdout", alloc, "peer")
	peer.awaitOutput("hello")
	peer.awaitOutput(" web-0\n")

	demandServed := func() {
		t.Helper()
		for caller, host := range l.hosts {
			demandPage(t, host.netns, address+":8080")
			if caller == a {
				demandPage(t, host.netns, "127.0.0.1:8081")
			}
		}
	}
	demandServed()
	a.kill()
	a.start().awaitConnected()
	demandServed()

	a.cli("job", "stop", "web")
	a.awaitAllocs("web", "complete", 1)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(a.dataDir() + "/client/network/" + alloc); err != nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the network was not torn down")
		}
	}
	l.hosts[a].feed("! iptables-save | grep 8080", "sh")
}

func demandPage(t *testing.T, from netns, address string) {
	t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: from.dial, DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	check(t, err)
	shows(t, string(page), "^hello$")
}
