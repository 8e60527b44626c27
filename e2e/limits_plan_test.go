package e2e

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/client/simulate"
)

// Each eviction names the job that caused it, so with a long ID 50,000 of them pass the 16 MiB of a log entry.
func TestLimitsOnAPlan(t *testing.T) {
	t.Parallel()
	const nodes, perNode = 250, 200
	a := startCapped(t, "")
	a.cli("operator", "scheduler", "set-config", "-preempt-service-scheduler=true")
	a.background("operator", "simulate", "-nodes", "250").awaitOutput("joined pool")
	low := load("default", "low", nodes*perNode, api.Resources{CPU: new(simulate.DefaultCPU / perNode), MemoryMB: new(10)})
	check(t, a.send(low))
	check(t, a.followRunning(low))

	high := load("default", x(255), nodes, api.Resources{CPU: new(simulate.DefaultCPU), MemoryMB: new(10)})
	high.Priority, high.AllAtOnce = new(90), new(true)
	began := a.cpuSeconds()
	check(t, a.send(high))
	await(a, "/v1/job/"+*high.ID+"/summary", func(s api.JobSummary) bool { return s.Summary["g"].Queued == nodes })
	if spent := a.cpuSeconds() - began; spent > cpuCap {
		t.Errorf("refusing the gang took %.1f s of processor time", spent)
	}
	shows(t, a.cli("job", "explain", *high.ID), `its plan takes 1[6-9]\.\d MiB with its evictions, and the limit is 15 MiB`)
	if running := get[api.JobSummary](a, "/v1/job/low/summary").Summary["g"].Running; running != nodes*perNode {
		t.Errorf("only %d allocations still run", running)
	}

	// The gang holds none of that room, and a job that is no gang evicts as many in several plans.
	other := load("default", "y"+x(254), nodes, *high.TaskGroups[0].Tasks[0].Resources)
	other.Priority = new(100)
	check(t, a.send(other))
	check(t, a.follow(other))

	a.cli("job", "stop", "-detach", "low")
	a.cli("job", "stop", "-detach", *other.ID)
	check(t, a.follow(high))
}
