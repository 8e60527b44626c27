package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/pki"
	"drover/internal/wire/rest"
)

func (a *agent) addPool(name string) {
	a.t.Helper()
	a.cli("node", "pool", "apply", writeFile(a.t, a.dir, "pool.hcl", fmt.Sprintf("node_pool %q {}", name)))
}

// refusesClient demands that a new client with this token and configuration exits, and says why.
func (a *agent) refusesClient(joinToken, config, why string) {
	a.t.Helper()
	shows(a.t, a.planClient("stray", joinToken, config).launch().exitsWith(1), why)
}

func TestClientJoinsWithThePrintedCommand(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	server.addPool("gpu")
	printed := server.cli("node", "pool", "join-token", "gpu")

	client := newAgent(t, "c1")
	command := regexp.MustCompile(`drover agent (.*)`).FindStringSubmatch(printed)[1]
	client.flags = strings.Fields(strings.Replace(command, "/var/lib/drover", client.dataDir(), 1))
	id := server.awaitNodeStatus(client.launch(), "ready")
	shows(t, client.cli("node", "status", "-self"), id, `Node Pool += gpu`)

	// It needs neither the token nor the servers' addresses again.
	client.stop()
	client.flags = []string{"-client", "-data-dir", client.dataDir()}
	client.start().awaitConnected()
	shows(t, client.cli("node", "status", "-self"), id)
}

func TestStrayClientsAreRefused(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+"server { enabled = true }")
	other := startAgent(t, "other", noACL+withServer)
	expiring := server.mintJoinToken("-ttl", "1ms", "default")

	server.refusesClient("", "", "has no join token")
	server.refusesClient("garbage", "", "not a whole join token")
	server.refusesClient(other.mintJoinToken("default"), "", "different cluster")
	server.refusesClient(expiring, "", "has expired")
	genuine, err := pki.ParseToken(expiring)
	check(t, err)
	server.refusesClient(pki.NewToken(genuine.Pin).String(), "", "unknown, revoked or expired")
	shows(t, server.exits(1, "operator", "simulate", "-nodes", "1"), "allow_simulated")
	shows(t, server.cli("node", "status"), "No nodes")
}

func TestJoinTokensAreSpentAndRevoked(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	twice := server.mintJoinToken("-uses", "2", "default")
	server.awaitNodeStatus(server.planClient("c1", twice, "").launch(), "ready")
	shows(t, server.cli("node", "pool", "join-token", "-list"), `default +1 `)
	client := server.planClient("c2", twice, "").launch()
	server.awaitNodeStatus(client, "ready")
	server.refusesClient(twice, "", "used up")

	unused := server.mintJoinToken("default")
	for _, token := range get[[]rest.JoinToken](server, "/v1/node/join-tokens") {
		server.cli("node", "pool", "join-token", "-revoke", token.ID)
	}
	server.refusesClient(unused, "", "revoked")

	// Nodes outlive the token that admitted them.
	client.kill()
	client.start().awaitConnected()
	server.awaitNodes(2)
}

func TestConfigurationMovesNoNodeAndMakesNoPool(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	server.addPool("gpu")
	shows(t, server.exits(1, "node", "pool", "join-token", "gpuu"), `gpuu`)
	token := server.mintJoinToken("default")
	server.refusesClient(token, `client { node_pool = "gpuu" }`, `admits to node pool "default".*configured for "gpuu"`)

	client := server.planClient("c1", token, "").launch()
	id := server.awaitNodeStatus(client, "ready")
	server.run(job{name: "web"})
	before := awaitSleepers(t, "web", 1, client)
	for _, pool := range []string{"gpu", "gpuu"} {
		client.stop()
		client.configureClient(server.rpcAddress(), token, fmt.Sprintf(`client { node_pool = %q }`, pool))
		client.start().awaitOutput("client.node_pool has no effect")
		shows(t, server.cli("node", "status", id), `Node Pool += default`)
	}
	if pools := get[[]api.NodePool](server, "/v1/node/pools"); slices.ContainsFunc(pools, func(p api.NodePool) bool { return p.Name == "gpuu" }) {
		t.Error("a typo made a pool")
	}

	// It still reports and stops what it runs.
	demandSleepers(t, "web", before, client)
	server.cli("job", "stop", "web")
	server.awaitAllocs("web", "complete", 1)
	demandSleepers(t, "web", nil, client)
}

func TestNodeCertificateRenewsItself(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer+`server { node_certificate_ttl = "8s" }`)
	clients := server.joinClients("running", "switched-off")
	running, off := clients[0], clients[1]
	off.stop()
	id := server.awaitNodeStatus(running, "ready")

	// Restart just after the first renewal that follows the first expiry.
	expired := max(running.certificate().Leaf.NotAfter.Unix(), off.certificate().Leaf.NotAfter.Unix())
	for deadline := time.Now().Add(patience); running.certificate().Leaf.NotAfter.Unix() <= expired+8; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the certificate was not renewed")
		}
	}
	running.kill()
	running.start().awaitConnected()
	shows(t, running.cli("node", "status", "-self"), id)
	server.demandNeverDown(running)

	off.start().awaitOutput("expired certificate")
	off.awaitOutput("new join token")
}

func TestPurgeEndsANodesAccess(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer)
	purged := server.planClient("c1", server.mintJoinToken("-uses", "9", "default"), "").launch()
	server.awaitNodes(1)
	token := get[[]rest.JoinToken](server, "/v1/node/join-tokens")[0]
	server.run(job{name: "web"})
	original := server.awaitAllocs("web", "running", 1)[0]

	server.cli("node", "purge", original.NodeID)
	purged.awaitOutput("this node has been purged")
	server.awaitAllocs("web", "lost", 1)
	awaitSleepers(t, "web", 0, purged)
	awaitSleepers(t, "web", 1, server.joinClients("c2")...)

	server.cli("node", "pool", "join-token", "-revoke", token.ID)
	purged.stop()
	purged.start().awaitOutput("this node has been purged")
	purged.exits(1, "job", "status")
	server.awaitNodes(1)

	purged.stop()
	purged.configureClient(server.rpcAddress(), server.mintJoinToken("default"), "")
	if server.awaitNodeStatus(purged.launch(), "ready") == original.NodeID {
		t.Error("the purged node has its ID back")
	}
}

func TestBootstrapTokenWorksAtOnceOnEveryAgent(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 3, steadyRaft).start()
	leader, followers := c.awaitLeader()
	shows(t, followers[0].exits(1, "server", "members"), "Permission denied")
	token := followers[0].bootstrapACL()
	for _, s := range append(followers, leader) {
		s.token = token
		get[[]api.JobListStub](s, "/v1/jobs?stale")
	}
	again := followers[1].exits(1, "acl", "bootstrap")

	// A node's certificate lends its callers nothing.
	client := followers[1].joinClients("c1")[0]
	shows(t, client.cli("node", "status", "-self"), `Name += c1`)
	client.token = ""
	shows(t, client.exits(1, "node", "status"), "Permission denied")

	// A lost token is made good on the leader's disk.
	leader, _ = c.awaitLeader()
	writeFile(t, leader.dataDir(), "server/acl-bootstrap-reset", regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(again)[1])
	client.bootstrapACL()
	client.cli("node", "status")
}

// bootstrapACL makes the management token, and sends it from then on.
func (a *agent) bootstrapACL() string {
	a.t.Helper()
	a.token = strings.TrimSpace(a.cli("acl", "bootstrap", "-t", "{{.SecretID}}"))
	return a.token
}
