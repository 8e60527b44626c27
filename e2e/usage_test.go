package e2e

import (
	"encoding/json"
	"math"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

const pricedPool = `node_pool "default" {
  price {
    core_hour = 36
    gib_hour  = 7.2
    discount {
      below_priority = 20
      factor         = 0.5
    }
  }
  scheduler_config {
    scheduler_algorithm = "spread"
    preemption { batch = true }
  }
}`

func TestBillEqualsARecountAcrossFailoverGCAndRestore(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	server := followers[0]
	server.joinClients("c1")
	server.cli("node", "pool", "apply", writeFile(t, server.dir, "pool.hcl", pricedPool))
	server.cli("node", "pool", "apply", writeFile(t, server.dir, "pool.json", server.cli("node", "pool", "info", "-json", "default")))
	shows(t, server.cli("node", "pool", "info", "default"), `Core Hour += 36`, `Below Priority 20 += 0.5`, `Algorithm += spread`, `Batch Scheduler += true`)

	const cpu, memory = 20, 32 // what job.file asks for
	finish := func(name string) *api.AllocationListStub {
		server.submit(job{name: name, kind: "batch", script: "true", inJob: "priority = 10"})
		return server.awaitAllocs(name, "complete", 1)[0]
	}
	server.run(job{name: "web", count: 2})
	lives := append(server.awaitAllocs("web", "running", 2), finish("before"))
	leader.kill()
	c.awaitLeader()
	lives = append(lives, finish("after"))
	server.cli("system", "gc")
	server.exits(1, "job", "status", "before")
	backup := filepath.Join(server.dir, "backup.snap")
	server.cli("operator", "snapshot", "save", backup)
	finish("rolled-back")
	server.cli("operator", "snapshot", "restore", backup)
	c.awaitLeader()

	var report rest.UsageReport
	check(t, json.Unmarshal([]byte(server.cli("namespace", "usage", "-by", "job", "-json", "default")), &report))
	node := get[api.Node](server, "/v1/node/"+lives[0].NodeID)
	cores, err := strconv.ParseFloat(node.Attributes["cpu.numcores"], 64)
	check(t, err)
	cores *= cpu / float64(node.NodeResources.Cpu.CpuShares)
	seconds := map[string]float64{}
	for _, a := range lives {
		if a.ClientStatus == "running" {
			a.ModifyTime = report.To.UnixNano()
		}
		seconds[a.JobID] += time.Duration(a.ModifyTime - a.CreateTime).Seconds()
	}
	if len(report.Rows) != len(seconds) {
		t.Fatalf("the bill has %+v, and these ran: %v", report.Rows, seconds)
	}
	near := func(got, want float64) bool { return math.Abs(got/want-1) < 1e-3 } // a core is counted in millionths
	for _, row := range report.Rows {
		want := rest.Usage{CoreSeconds: seconds[row.Job] * cores, GiBSeconds: seconds[row.Job] * memory / 1024}
		if want.Cost = want.CoreSeconds*0.01 + want.GiBSeconds*0.002; row.Job != "web" {
			want.Cost /= 2
		}
		if math.Abs(row.GiBSeconds-want.GiBSeconds) > 1e-9 || !near(row.CoreSeconds, want.CoreSeconds) || !near(row.Cost, want.Cost) {
			t.Errorf("job %s is billed %+v, and a recount gives %+v", row.Job, row.Usage, want)
		}
	}
	shows(t, server.cli("namespace", "usage", "-by", "priority", "default"), `^Cost += \d`, `^10 +\d`, `^50 +\d`)
}
