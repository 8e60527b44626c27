package e2e

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestAnOperatorInspectsAndConfiguresAnAgent(t *testing.T) {
	t.Parallel()
	a := startSolo(t, `
server {
  default_scheduler_config {
    scheduler_algorithm = "spread"
    preemption_config { batch_scheduler_enabled = true }
  }
}`)
	shows(t, a.cli("operator", "scheduler", "get-config"), `Algorithm.* spread$`, `Preemption Batch.* true$`, `Preemption System.* true$`)
	a.cli("operator", "scheduler", "set-config", "-scheduler-algorithm", "binpack")
	a.cli("operator", "autopilot", "set-config", "-min-quorum", "5")
	a.stop()
	a.start()
	shows(t, a.cli("operator", "scheduler", "get-config"), `Algorithm.* binpack$`)
	shows(t, a.cli("operator", "autopilot", "get-config"), `^MinQuorum.* 5$`, `^CleanupDeadServers.* true$`)

	a.run(job{name: "web"})
	shows(t, a.cli("search", "EB"), `^jobs +web +default > web$`)
	shows(t, a.cli("node", "config", "-servers"), `:4647$`)
	shows(t, a.cli("operator", "api", "/v1/agent/host?node_id="+a.awaitNodes(1)[0].ID), `"OS":"Linux `)
}

func TestAnyAgentSpeaksOfAnyOther(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	client := leader.joinClients("c1")[0]
	node := leader.awaitNodeStatus(client, "ready")
	for _, ask := range []struct {
		of    *agent
		query string
		want  *agent
	}{
		{client, "", client},
		{client, "server_id=leader", leader},
		{followers[0], "", followers[0]},
		{followers[0], "node_id=" + node, client},
		{followers[0], "server_id=" + followers[1].name, followers[1]},
	} {
		if got := get[api.HostDataResponse](ask.of, "/v1/agent/host?"+ask.query).AgentID; got != ask.want.name {
			t.Errorf("%s, asked for %q, spoke of %s", ask.of.name, ask.query, got)
		}
	}
}
