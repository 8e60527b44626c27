package command

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"

	"drover/command/printer"
)

// poolFile holds node_pool blocks, or at its top, one pool in the API's JSON.
type poolFile struct {
	Blocks []struct {
		Name string `hcl:",label"`
		description
	} `hcl:"node_pool"`
	namedDescription
}

func (c *call) findPool(prefix string) (*api.NodePool, error) {
	return kind[*api.NodePool]{noun: "node pool", list: c.api.NodePools().List, id: func(p *api.NodePool) string { return p.Name }}.resolve(c, prefix)
}

func poolApply() *cli.Command {
	return spec{
		name:  "apply",
		args:  "FILE",
		usage: "Create or update a node pool",
		about: "FILE is HCL or JSON, or - for standard input. `drover node pool init` writes an example.",
		flags: flags{jsonFileFlag()},
		run:   applyPool,
	}.command()
}

func applyPool(c *call) error {
	var file poolFile
	if err := decodeFile(c, &file); err != nil {
		return err
	}
	pool := file.namedDescription
	bare := pool.Name != "" || pool.Description != "" || pool.Meta != nil
	if len(file.Blocks) == 1 && !bare {
		pool = namedDescription{file.Blocks[0].Name, file.Blocks[0].description}
	} else if len(file.Blocks) > 0 || pool.Name == "" {
		return fmt.Errorf(`%s must hold one node_pool "NAME" block and nothing else`, inputName(c.arg(0)))
	}
	if _, err := c.api.NodePools().Register(&api.NodePool{Name: pool.Name, Description: pool.Description, Meta: pool.Meta}, c.write()); err != nil {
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
			pools, meta, err := c.api.NodePools().List(c.page())
			if err != nil {
				return err
			}
			return showList(c, pools, meta, "No node pools found", func(pools []*api.NodePool) {
				c.out.Table("Name|Description", printer.Rows(pools, func(p *api.NodePool) row { return row{p.Name, p.Description} }))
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
	return c.show(pool, func() { c.printDescription(pool.Name, pool.Description, pool.Meta) })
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
