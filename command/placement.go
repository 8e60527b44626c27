package command

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
)

// placementFailures says, for each group, why the scheduler found no node for it.
func placementFailures(failed map[string]*api.AllocationMetric) []string {
	var lines []string
	for group, metric := range sorted(failed) {
		lines = append(lines, fmt.Sprintf("Task Group %q (failed to place %s):", group, count(metric.CoalescedFailures+1, "allocation")))
		for _, reason := range shortfall(metric) {
			lines = append(lines, "  * "+reason)
		}
	}
	return lines
}

func shortfall(m *api.AllocationMetric) []string {
	var reasons []string
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	for _, bar := range m.QuotaExhausted {
		add("It waits because %s", bar)
	}
	switch {
	case m.NodesEvaluated > 0:
	case m.NodesInPool == 0 && m.NodePool != "":
		add("No nodes were eligible for evaluation: node pool %q has no ready, eligible node", m.NodePool)
	default:
		add("No nodes were eligible for evaluation: no ready node of the pool is in the job's datacenters")
	}
	for datacenter, nodes := range sorted(m.NodesAvailable) {
		if nodes == 0 {
			add("No nodes are available in datacenter %q", datacenter)
		}
	}
	for constraint, nodes := range sorted(m.ConstraintFiltered) {
		add("Constraint %q: %s excluded by filter", constraint, count(nodes, "node"))
	}
	if m.ConstraintFiltered["missing driver raw_exec"] > 0 {
		add(`A client offers raw_exec only with plugin "raw_exec" { config { enabled = true } } in its configuration`)
	}
	if m.NodesExhausted > 0 {
		add("Resources exhausted on %s", count(m.NodesExhausted, "node"))
	}
	for dimension, nodes := range sorted(m.DimensionExhausted) {
		add("Dimension %q exhausted on %s", dimension, count(nodes, "node"))
	}
	return reasons
}

// unplaced adds to an evaluation's placement failures what becomes of the remainder.
func (c *call) unplaced(eval *api.Evaluation) []string {
	lines := placementFailures(eval.FailedTGAllocs)
	blocked := eval.BlockedEval
	if eval.Status == api.EvalStatusBlocked {
		blocked = eval.ID
	}
	if blocked != "" {
		lines = append(lines, fmt.Sprintf("Evaluation %q waiting for additional capacity to place remainder", c.id(blocked)))
	}
	return lines
}
