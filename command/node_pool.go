package command

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"

	"drover/command/printer"
	"drover/internal/wire/rest"
)

func (c *call) findPool(prefix string) (*rest.NodePool, error) {
	list := func(q *api.QueryOptions) ([]*rest.NodePool, *api.QueryMeta, error) {
		return fetch[[]*rest.NodePool](c, "/v1/node/pools", q)
	}
	return kind[*rest.NodePool]{noun: "node pool", list: list, id: func(p *rest.NodePool) string { return p.Name }}.resolve(c, prefix)
}

func poolApply() *cli.Command {
	return spec{
		name:  "apply",
		args:  "FILE",
		usage: "Create or update a node pool",
		about: "FILE is HCL or JSON, or - for standard input. It replaces all that is stored. `drover node pool init` writes an example.",
		flags: flags{jsonFileFlag()},
		run:   applyPool,
	}.command()
}

func applyPool(c *call) error {
	pool, err := c.poolInFile()
	if err != nil {
		return err
	}
	if _, err := c.api.Raw().Write("/v1/node/pools", pool, nil, c.write()); err != nil {
		return err
	}
	c.out.Line("Successfully applied node pool %q!", pool.Name)
	return nil
}

func poolList() *cli.Command {
	return spec{
		name:  "list",
		usage: "List node pools",
		flags: listFlags(),
		run: func(c *call) error {
			pools, meta, err := fetch[[]*rest.NodePool](c, "/v1/node/pools", c.page())
			if err != nil {
				return err
			}
			return showList(c, pools, meta, "No node pools found", func(pools []*rest.NodePool) {
				c.out.Table("Name|Description", printer.Rows(pools, func(p *rest.NodePool) row { return row{p.Name, p.Description} }))
			})
		},
	}.command()
}

func poolInfo() *cli.Command {
	return spec{
		name:  "info",
		args:  "POOL",
		usage: "Show a node pool",
		flags: formatFlags(),
		run:   func(c *call) error { return c.showPool(c.arg(0)) },
	}.command()
}

func (c *call) showPool(prefix string) error {
	pool, err := c.findPool(prefix)
	if err != nil {
		return err
	}
	return c.show(pool, func() {
		c.printDescription(pool.Name, pool.Description, pool.Meta)
		if rows := poolScheduling(pool); len(rows) > 0 {
			c.out.Heading("Scheduler Configuration")
			c.out.Pairs(rows)
		}
		if price := pool.Price.Value; price != nil {
			rows := []row{{"Core Hour", price.CoreHour}, {"GiB Hour", price.GiBHour}, {"GPU Hour", price.GPUHour}}
			for _, d := range price.Discounts {
				rows = append(rows, row{fmt.Sprint("Factor Below Priority ", d.BelowPriority), value(d.Factor)})
			}
			c.out.Heading("Price")
			c.out.Pairs(rows)
		}
	})
}

// poolScheduling returns the settings in which a pool overrides the cluster.
func poolScheduling(pool *rest.NodePool) (rows []row) {
	config, preempts := value(pool.SchedulerConfiguration), value(pool.Preemption.Value)
	if config.SchedulerAlgorithm != "" {
		rows = append(rows, row{"Scheduler Algorithm", config.SchedulerAlgorithm})
	}
	add := func(label string, on *bool) {
		if on != nil {
			rows = append(rows, row{label, *on})
		}
	}
	add("Memory Oversubscription Enabled", config.MemoryOversubscriptionEnabled)
	add("Preemption System Scheduler", preempts.System)
	add("Preemption Service Scheduler", preempts.Service)
	add("Preemption Batch Scheduler", preempts.Batch)
	add("Preemption SysBatch Scheduler", preempts.Sysbatch)
	return rows
}

func poolNodes() *cli.Command {
	return spec{
		name:  "nodes",
		args:  "POOL",
		usage: "List a pool's nodes",
		flags: listFlags(verboseFlag()),
		run: func(c *call) error {
			pool, err := c.findPool(c.arg(0))
			if err != nil {
				return err
			}
			return c.listNodes("/v1/node/pool/" + url.PathEscape(pool.Name) + "/nodes")
		},
	}.command()
}

func poolJobs() *cli.Command {
	return spec{
		name:  "jobs",
		args:  "POOL",
		usage: "List a pool's jobs",
		flags: listFlags(),
		run: func(c *call) error {
			pool, err := c.findPool(c.arg(0))
			if err != nil {
				return err
			}
			return c.listJobs(func(q *api.QueryOptions) ([]*api.JobListStub, *api.QueryMeta, error) {
				return c.api.NodePools().ListJobs(pool.Name, q)
			})
		},
	}.command()
}

func poolDelete() *cli.Command {
	return spec{
		name:  "delete",
		args:  "POOL",
		usage: "Delete a node pool, given its whole name",
		run: func(c *call) error {
			if _, err := c.api.NodePools().Delete(c.arg(0), c.write()); err != nil {
				return err
			}
			c.out.Line("Successfully deleted node pool %q!", c.arg(0))
			return nil
		},
	}.command()
}

var examplePools = map[string]string{
	"hcl": `# Create the pool with ` + "`drover node pool apply FILE`" + `. A job asks for it
# with node_pool = "example".
node_pool "example" {
  description = "Example node pool"

  meta {
    owner = "sre"
  }

  # What an hour costs, in any currency. Work below priority 10 pays half.
  # price {
  #   core_hour = 0.03
  #   gib_hour  = 0.004
  #   gpu_hour  = 2.5
  #   discount {
  #     below_priority = 10
  #     factor         = 0.5
  #   }
  # }

  # What this leaves out is as in the cluster's scheduler configuration.
  # scheduler_config {
  #   scheduler_algorithm = "spread"
  #   preemption {
  #     batch = true
  #   }
  # }
}
`,
	"json": `{
  "Name": "example",
  "Description": "Example node pool",
  "Meta": {"owner": "sre"}
}
`,
}

func poolInit() *cli.Command {
	return spec{
		name:    "init",
		args:    "[FILE]",
		usage:   "Write an example node pool to start from",
		about:   "FILE is pool.nomad.hcl or pool.nomad.json by default. A file that exists is never overwritten.",
		flags:   flags{&cli.StringFlag{Name: "out", Value: "hcl", Usage: "the `FORMAT`, hcl or json"}, boolFlag("quiet", "print nothing")},
		offline: true,
		run: func(c *call) error {
			text, ok := examplePools[c.String("out")]
			if !ok {
				return fmt.Errorf("-out must be hcl or json, not %q", c.String("out"))
			}
			path := cmp.Or(c.arg(0), "pool.nomad."+c.String("out"))
			err := createFile(path, text)
			if err == nil && !c.Bool("quiet") {
				c.out.Line("Example node pool specification written to %s", path)
			}
			return err
		},
	}.command()
}
