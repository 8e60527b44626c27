package command

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api/contexts"
	"github.com/urfave/cli/v3"
)

func status() *cli.Command {
	return spec{
		name:  "status",
		args:  "[ID]",
		usage: "List jobs, or show the job, allocation, node or other object that has an ID",
		flags: formatFlags(verboseFlag(), boolFlag("short", "show less of a job, allocation or node")),
		run: func(c *call) error {
			if c.NArg() == 0 {
				return c.listJobs(c.api.Jobs().List)
			}
			return c.showAny(c.arg(0))
		},
	}.command()
}

func (c *call) showAny(prefix string) error {
	found, _, err := c.api.Search().PrefixSearch(prefix, contexts.All, c.query())
	if err != nil {
		return err
	}
	// In the order in which an exact match wins.
	kinds := []struct {
		context contexts.Context
		noun    string
		show    func(id string) error
	}{
		{contexts.Jobs, "job", c.showJob},
		{contexts.Allocs, "allocation", c.showAlloc},
		{contexts.Nodes, "node", c.showNode},
		{contexts.Evals, "evaluation", c.showEval},
		{contexts.Deployments, "deployment", c.showDeployment},
		{contexts.Namespaces, "namespace", c.showNamespace},
		{contexts.NodePools, "node pool", c.showPool},
	}
	var candidates []string
	var showLast func() error
	for _, kind := range kinds {
		if slices.Contains(found.Matches[kind.context], prefix) {
			return kind.show(prefix)
		}
		for _, id := range found.Matches[kind.context] {
			candidates = append(candidates, fmt.Sprintf("%s  (%s)", id, kind.noun))
			showLast = func() error { return kind.show(id) }
		}
	}
	switch len(candidates) {
	case 0:
		return fmt.Errorf("nothing with prefix or ID %q found", prefix)
	case 1:
		return showLast()
	}
	return ambiguous(prefix, "object", candidates)
}
