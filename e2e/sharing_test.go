package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"drover/internal/wire/rest"
)

var simulateCommand = regexp.MustCompile(`(?m)^drover (operator simulate .*)$`)

func TestSharingGuide(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/sharing.md")
	check(t, err)
	a := startGuide(t, string(page))
	pool, err := os.ReadFile("../examples/teams/pool.hcl")
	check(t, err)
	a.cli("node", "pool", "apply", writeFile(t, a.dir, "pool.hcl", string(pool)))
	a.background(strings.Fields(simulateCommand.FindStringSubmatch(string(page))[1])...).awaitOutput("joined pool")
	a.followGuide(string(page))
}

func TestADedicatedWorkerOutlastsItsLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, _ := c.awaitLeader()
	leader.awaitVoters(c.servers...)
	leader.cli("namespace", "apply", writeFile(t, leader.dir, "prod.hcl", "name = \"prod\"\nscheduler { dedicated_workers = 2 }"))
	shows(t, leader.cli("operator", "scheduler", "status"), `^prod +1 +2 `)

	leader.kill()
	leader, _ = c.awaitLeader()
	check(t, leader.send(load("prod", "web", 1, small())))
	await(leader, "/v1/operator/scheduler/status", func(status rest.SchedulerStatus) bool {
		return len(status.Tenants) == 1 && status.Tenants[0].Passes > 0
	})
	shows(t, leader.cli("operator", "scheduler", "status"), `^prod +1 +2 `)

	leader.cli("namespace", "apply", writeFile(t, leader.dir, "prod.hcl", "name = \"prod\"\nscheduler { dedicated_workers = 1 }"))
	shows(t, leader.cli("operator", "scheduler", "status"), `^prod +1 +1 `)
}

func TestTheCLISaysWhenWritesAreLimited(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "server", noACL+withServer)
	a.cli("namespace", "apply", writeFile(t, a.dir, "data.hcl", "name = \"data\"\nscheduler { writes_per_second = 1 }"))
	for range 100 {
		_ = a.send(load("data", "web", 1, small())) // it leaves the budget empty, whether it is refused or not
		put := a.background("var", "put", "-force", "-namespace", "data", "x", "a=b")
		if <-put.exited; !put.cmd.ProcessState.Success() {
			shows(t, put.output(), `^Error: .*too many writes: namespace "data" .* 1 a second \(writes_per_second\); nothing was written`)
			return
		}
	}
	t.Error("no write was refused")
}
