package httpapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"drover/agent/httpapi/view"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

func namespaceName(ns *namespace.Namespace) string { return ns.Name }

func theNamespace(c *call) (*namespace.Namespace, mark, error) {
	at := c.tableMark(state.Namespaces)
	id, err := c.namespaceNamed(c.name)
	if err != nil {
		return nil, at, err
	}
	ns := c.state.Namespace(id)
	if ns == nil {
		return nil, at, notFound("namespace")
	}
	at.index = ns.ModifyIndex
	return ns, at, nil
}

func showNamespace(_ *call, ns *namespace.Namespace) (*api.Namespace, error) {
	return view.Namespace(ns), nil
}

func listNamespaces(c *call, _ state.Table) (listing[namespace.Namespace], error) {
	l := listByName(c, c.state.Namespaces, namespaceName)
	l.rows = where(l.rows, func(ns *namespace.Namespace) bool { return c.may(ns.ID) })
	l.item, l.whole = shown(view.Namespace), shown(view.Namespace)
	return l, nil
}

func putNamespace(c *call, in *api.Namespace) (nothing, error) {
	ns := namespace.Namespace{Name: cmp.Or(in.Name, c.name), Description: in.Description, Meta: in.Meta}
	if _, err := c.namespaceNamed(ns.Name); err != nil {
		return nothing{}, err
	}
	err := cmp.Or(c.checkName(ns.Name), ns.Validate(), checkMeta(ns.Meta),
		unsupported("Quota", in.Quota),
		unsupported("Capabilities", in.Capabilities),
		unsupported("NodePoolConfiguration", in.NodePoolConfiguration),
		unsupported("VaultConfiguration", in.VaultConfiguration),
		unsupported("ConsulConfiguration", in.ConsulConfiguration),
		unsupported("RequiredExtraClaims", len(in.RequiredExtraClaims)),
		unsupported("OptionalExtraClaims", len(in.OptionalExtraClaims)))
	if err != nil {
		return nothing{}, err
	}
	return c.write(&state.PutNamespace{Namespace: ns})
}

func deleteNamespace(c *call) (nothing, error) {
	ns, _, err := theNamespace(c)
	if err != nil {
		return nothing{}, err
	}
	return c.write(&state.DeleteNamespace{ID: ns.ID})
}

func (c *call) checkName(inBody string) error {
	if c.name != "" && inBody != c.name {
		return refusal.Invalid.Errorf("Name %.64q does not match %.64q in the path", inBody, c.name)
	}
	return nil
}

// unsupported refuses a field of Nomad's that is set, and that Drover would not act on.
func unsupported[T comparable](field string, value T) error {
	if value != *new(T) {
		return refusal.Invalid.Errorf("%s is not supported by Drover: leave it out", field)
	}
	return nil
}
