package httpapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"drover/acl"
	"drover/agent/httpapi/view"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
)

func listAudit(c *call, _ state.Table) (listing[acl.AuditRecord], error) {
	l := listing[acl.AuditRecord]{
		rows:  c.state.AuditTrail(c.params.number("next_token")),
		token: func(r *acl.AuditRecord) string { return strconv.FormatUint(r.Index, 10) },
		item:  shown(view.Audit), whole: shown(view.Audit),
	}
	if name := cmp.Or(c.params.Get("namespace"), allNamespaces); name != allNamespaces {
		root, err := c.namespaceNamed(strings.TrimSuffix(name, subtreeSuffix))
		if err != nil {
			return l, err
		}
		l.rows = where(l.rows, func(r *acl.AuditRecord) bool { return slices.Contains(r.Path, root.ID) })
	}
	l.rows = where(l.rows, c.request().SeesAudit)
	return l, nil
}

func explain(c *call) (*rest.Explanation, error) {
	out := &rest.Explanation{Namespace: c.params.namespace(), Capability: c.params.Get("capability")}
	p, known := acl.ParsePermission(out.Capability)
	if !known || !p.InNamespace() {
		c.params.refuse("capability", "a capability of a namespace, such as submit-job")
		return nil, c.params.err
	}
	ns, holder := c.state.Locate(out.Namespace), c.caller
	if text := c.params.Get("accessor"); text != "" {
		accessor, err := parseID("ACL token", text)
		if err != nil {
			return nil, err
		}
		token, err := c.request().Token(accessor)
		switch {
		case err != nil:
			return nil, err
		case token != c.caller.Token && !c.caller.Sees(ns):
			return nil, refusal.Denied.Errorf("Permission denied: this needs some capability in namespace %.255q", out.Namespace)
		case token.Expired(c.now):
			out.Remark = "the token has expired"
			return out, nil
		}
		holder = acl.NewCaller(c.state, token, c.now)
	}
	var reasons []acl.Reason
	out.Allowed, reasons, out.Remark = holder.Explain(ns, p)
	for _, reason := range reasons {
		rule := rest.ExplainedRule{Policy: "(one that you may not read)", Namespace: reason.Namespace, Deny: reason.Deny}
		if c.request().SeesPolicy(reason.Policy) {
			rule.Policy, rule.Rule = c.view.Name(&reason.Policy.Object), reason.Rule
		}
		out.Rules = append(out.Rules, rule)
	}
	return out, nil
}
