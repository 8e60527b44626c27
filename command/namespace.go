package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"

	"drover/command/printer"
	"drover/internal/hclfile"
)

// description is what a namespace's and a node pool's files have in common.
type description struct {
	Description string            `hcl:"description"`
	Meta        map[string]string `hcl:"meta"`
}

// Unsupported names the rest of Nomad's keys. Their empty values pass, so that
// the JSON of a read can be applied again.
func (description) Unsupported() []hclfile.Rule {
	return []hclfile.Rule{
		hclfile.Refuse(`capabilities quota node_pool_config nodepoolconfiguration scheduler_config schedulerconfiguration`,
			"give only a name, a description and meta").Unless("", "0"),
		hclfile.Refuse("node_identity_ttl nodeidentityttl", "set node_certificate_ttl in the servers' configuration").Unless("", "0"),
		hclfile.Refuse("vault vaultconfiguration consul consulconfiguration", "Drover uses neither Vault nor Consul").Unless(""),
		hclfile.Refuse("*_extra_claims *extraclaims", "tasks have no signed identities yet").Unless(""),
		hclfile.Warn("createindex modifyindex", "the servers set it"),
	}
}

// namedDescription is a namespace's file, and a node pool's in JSON.
type namedDescription struct {
	Name string `hcl:"name"`
	description
}

func jsonFileFlag() cli.Flag { return boolFlag("json", "refuse a file that is not JSON") }

// decodeFile reads the HCL or JSON file that the first argument names.
func decodeFile[T any](c *call, into *T) error {
	name := inputName(c.arg(0))
	text, err := c.readFile(c.arg(0))
	if err != nil {
		return err
	}
	warnings, err := hclfile.Decode(name, text, into)
	for _, warning := range warnings {
		c.notes.Line("Warning: %s", warning)
	}
	if err == nil && c.Bool("json") && !json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		return fmt.Errorf("%s is not JSON; leave out -json to apply HCL", name)
	}
	return err
}

func (c *call) namespaces() kind[*api.Namespace] {
	return kind[*api.Namespace]{noun: "namespace", list: c.api.Namespaces().List, id: func(n *api.Namespace) string { return n.Name }}
}

func namespaceApply() *cli.Command {
	return spec{
		name:  "apply",
		args:  "NAME|FILE",
		usage: "Create or update a namespace",
		about: "A FILE, in HCL or JSON, replaces the namespace's description and meta; - is standard input.",
		flags: flags{textFlag("description", "with a NAME, the namespace's description, in `TEXT`"), jsonFileFlag()},
		run: func(c *call) error {
			namespace, err := c.namespaceToApply(c.arg(0))
			if err != nil {
				return err
			}
			if _, err := c.api.Namespaces().Register(namespace, c.write()); err != nil {
				return err
			}
			c.out.Line("Successfully applied namespace %q!", namespace.Name)
			return nil
		},
	}.command()
}

func (c *call) namespaceToApply(input string) (*api.Namespace, error) {
	// No name has a dot, so a mistyped file is reported as a file.
	if info, err := os.Stat(input); err == nil && !info.IsDir() || input == "-" || c.Bool("json") || strings.Contains(input, ".") {
		if c.IsSet("description") {
			return nil, fmt.Errorf("-description needs a namespace's name, and %s names a file", input)
		}
		var file namedDescription
		err := decodeFile(c, &file)
		if err == nil && file.Name == "" {
			err = fmt.Errorf("%s gives the namespace no name", inputName(input))
		}
		return &api.Namespace{Name: file.Name, Description: file.Description, Meta: file.Meta}, err
	}
	if input == "" {
		return nil, errors.New("the namespace's name is empty")
	}
	namespace, _, err := c.api.Namespaces().Info(input, c.query())
	if hasStatus(err, http.StatusNotFound) {
		namespace, err = &api.Namespace{Name: input}, nil
	}
	if err == nil && c.IsSet("description") {
		namespace.Description = c.String("description")
	}
	return namespace, err
}

func namespaceList() *cli.Command {
	return spec{
		name:  "list",
		usage: "List namespaces",
		flags: listFlags(),
		run: func(c *call) error {
			namespaces, meta, err := c.api.Namespaces().List(c.page())
			if err != nil {
				return err
			}
			slices.SortFunc(namespaces, func(a, b *api.Namespace) int { return strings.Compare(a.Name, b.Name) })
			return showList(c, namespaces, meta, "No namespaces found", func(namespaces []*api.Namespace) {
				c.out.Table("Name|Description", printer.Rows(namespaces, func(n *api.Namespace) row { return row{n.Name, n.Description} }))
			})
		},
	}.command()
}

func namespaceStatus() *cli.Command {
	return spec{
		name:  "status",
		args:  "NAMESPACE",
		usage: "Show a namespace",
		flags: formatFlags(),
		run:   func(c *call) error { return c.showNamespace(c.arg(0)) },
	}.command()
}

func (c *call) showNamespace(prefix string) error {
	namespace, err := c.namespaces().resolve(c, prefix)
	if err != nil {
		return err
	}
	return c.show(namespace, func() { c.printDescription(namespace.Name, namespace.Description, namespace.Meta) })
}

func (c *call) printDescription(name, description string, meta map[string]string) {
	c.out.Pairs([]row{{"Name", name}, {"Description", description}})
	if len(meta) > 0 {
		c.out.Heading("Metadata")
		c.out.Map(meta)
	}
}

func namespaceInspect() *cli.Command {
	return spec{
		name:  "inspect",
		args:  "NAMESPACE",
		usage: "Print a namespace as JSON",
		flags: formatFlags(),
		run: func(c *call) error {
			namespace, err := c.namespaces().resolve(c, c.arg(0))
			if err != nil {
				return err
			}
			return c.document(namespace)
		},
	}.command()
}

func namespaceDelete() *cli.Command {
	return spec{
		name:  "delete",
		args:  "NAMESPACE",
		usage: "Delete a namespace, given its whole name",
		run: func(c *call) error {
			if _, err := c.api.Namespaces().Delete(c.arg(0), c.write()); err != nil {
				return err
			}
			c.out.Line("Successfully deleted namespace %q!", c.arg(0))
			return nil
		},
	}.command()
}
