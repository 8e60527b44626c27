package tenancy

import (
	"fmt"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// This is a reference model of rights, slow and plain. It keeps its own record of
// what each policy says, and reads only the tree and the links from the state.

// toHost stands for submitting jobs by the cluster's own rules on a token with no
// scope, which no namespace's capabilities confine.
const toHost = acl.Permission(79)

var (
	managesACLs = acl.SetOf(acl.ManagePolicies, acl.ManageRoles, acl.ManageTokens, acl.ManageAuth)
	managing    = managesACLs.Or(acl.SetOf(acl.ManageNamespaces, acl.ManageAllNamespaces, acl.ManageAllACLs))
	reads       = acl.SetOf(acl.ReadJob)
	writes      = acl.SetOf(acl.ReadJob, acl.RegisterJob)
	everything  = writes.Or(managesACLs).Or(acl.SetOf(acl.ManageNamespaces, acl.ReadAudit))
	onPools     = acl.SetOf(acl.ReadPool, acl.WritePool, acl.ScalePool)
	operates    = acl.SetOf(acl.ManageAllNamespaces, acl.ManageAllACLs, acl.ReadAllAudit, acl.CollectGarbage)
	onCluster   = operates.Or(acl.SetOf(acl.ReadNode, acl.WriteNode))
)

// rule is one block of a policy.
type rule struct {
	block, pattern, body string
	gives                acl.Set // or, in a block of the cluster's, denies
	deny                 bool
	paths                string // its variables block, as words of PATH=CAPABILITY

	policy  model.ID
	written string            // its pattern, before an old name was replaced
	owner   model.NamespaceID // its policy's
	tied    model.NamespaceID // the first namespace that pattern named
	cut     model.NamespaceID // where its policy is attached, if that is an owned one
}

func (r rule) String() string {
	if r.pattern == "" {
		return fmt.Sprintf("%s { %s }", r.block, r.body)
	}
	return fmt.Sprintf("%s %q { %s }", r.block, r.pattern, r.body)
}

// world is the model's view of one moment.
type world struct {
	*state.Snapshot
	now      model.Time
	policies map[model.ID][]rule
	ids      map[string]model.NamespaceID

	attachable []*acl.Policy // those that some tasks may hold
}

func newWorld(s *state.Snapshot, now model.Time, policies map[model.ID][]rule) *world {
	w := &world{s, now, map[model.ID][]rule{}, map[string]model.NamespaceID{}, nil}
	var attached []model.ID
	for ns := range s.Namespaces("") {
		w.ids[ns.Name], attached = ns.ID, append(attached, ns.WorkloadPolicies...)
	}
	for p := range s.Policies() {
		if p.Tasks != nil || slices.Contains(attached, p.ID) {
			w.attachable = append(w.attachable, p)
		}
		for _, r := range policies[p.ID] {
			if r.owner, r.policy = p.Owner, p.ID; r.block == "namespace" && r.tied == 0 {
				r.tied = w.ids[r.pattern]
			}
			w.policies[p.ID] = append(w.policies[p.ID], r)
		}
	}
	return w
}

// place is a name, which a namespace has or could be given.
type place struct {
	levels []string            // a, a/b, a/b/c
	path   []model.NamespaceID // 0 where there is none
}

func (w *world) place(name string) (p place) {
	for i, char := range name + "/" {
		if char == '/' {
			p.levels, p.path = append(p.levels, name[:i]), append(p.path, w.ids[name[:i]])
		}
	}
	return p
}

func (p place) name() string { return p.levels[len(p.levels)-1] }

func (p place) in(root model.NamespaceID) bool { return root == 0 || slices.Contains(p.path, root) }

func (w *world) owns(root, owner model.NamespaceID) bool {
	return root == 0 || owner != 0 && w.place(w.Namespace(owner).Name).in(root)
}

// holding is all that a token's rights depend on, besides the tree.
type holding struct {
	all, lapsed bool
	task        bool
	scope       model.NamespaceID
	rules       []rule
}

func (h holding) same(o holding) bool {
	return h.all == o.all && h.lapsed == o.lapsed && h.scope == o.scope && slices.Equal(h.rules, o.rules)
}

func (w *world) holding(t *acl.Token) (h holding) {
	if t == nil || t.Expires != 0 && t.Expires <= w.now {
		return h
	}
	h = holding{all: t.Management, scope: t.Scope, lapsed: t.ManageUntil != 0 && t.ManageUntil <= w.now}
	for p := range w.Policies() {
		throughRole := slices.ContainsFunc(t.Roles, func(id model.ID) bool {
			role := w.Role(id)
			return role != nil && slices.Contains(role.Policies, p.ID) && w.owns(role.Owner, p.Owner)
		})
		if throughRole || slices.Contains(t.Policies, p.ID) {
			h.rules = append(h.rules, w.policies[p.ID]...)
		}
	}
	return h
}

func matches(pattern, name string) bool {
	switch {
	case pattern == "":
		return name == ""
	case pattern[0] == '*':
		return matches(pattern[1:], name) || name != "" && name[0] != '/' && matches(pattern, name[1:])
	}
	return name != "" && name[0] == pattern[0] && matches(pattern[1:], name[1:])
}

// choice is Nomad's rule: the exact name, else the glob that spells out most of it, else the first in order.
type choice struct {
	score   int
	pattern string
	gives   acl.Set
	deny    bool
}

func (c *choice) consider(r *rule) {
	score, pattern := 1000, ""
	if stars := strings.Count(r.pattern, "*"); stars > 0 {
		score, pattern = 1+len(r.pattern)-stars, r.pattern
	}
	if score > c.score || score == c.score && pattern < c.pattern {
		*c = choice{score: score, pattern: pattern}
	}
	if score == c.score && pattern == c.pattern {
		c.gives, c.deny = c.gives.Or(r.gives), c.deny || r.deny
	}
}

func (r *rule) speaksOf(p place, level int) bool {
	if r.block != "namespace" || !p.in(r.cut) || r.owner != 0 && !slices.Contains(p.path[:level+1], r.owner) {
		return false
	}
	return r.tied != 0 && r.tied == p.path[level] || (r.tied == 0 || r.deny) && matches(r.pattern, p.levels[level])
}

func (h holding) at(p place) acl.Set {
	if h.all {
		return everything.Or(acl.SetOf(toHost)).Or(readsAll)
	} else if !p.in(h.scope) {
		return acl.Set{}
	}
	var clusters, owners choice
	for level := range p.levels {
		var chosen choice
		for i := range h.rules {
			switch r := &h.rules[i]; {
			case !r.speaksOf(p, level):
			case r.owner == 0:
				chosen.consider(r)
			default:
				owners.gives, owners.deny = owners.gives.Or(r.gives), owners.deny || r.deny
			}
		}
		clusters.gives, clusters.deny = clusters.gives.Or(chosen.gives), clusters.deny || chosen.deny
	}
	held, powers := clusters.gives.Or(owners.gives), h.onCluster()
	if powers.Has(acl.ManageAllACLs) {
		held = held.Or(managesACLs)
	}
	if powers.Has(acl.ManageAllNamespaces) {
		held = held.Or(acl.SetOf(acl.ManageNamespaces))
	}
	if powers.Has(acl.ReadAllAudit) {
		held = held.Or(acl.SetOf(acl.ReadAudit))
	}
	held = held.Or(h.variablesAt(p, clusters.gives.Or(owners.gives) == everything))
	if h.lapsed {
		held = held.Without(managing)
	}
	if clusters.deny || owners.deny {
		held = acl.Set{}
	}
	if h.scope == 0 && !h.task && !clusters.deny && clusters.gives.Has(acl.RegisterJob) {
		held = held.Or(acl.SetOf(toHost))
	}
	return held
}

func (h holding) onCluster() (held acl.Set) {
	if h.all {
		return onCluster
	}
	var denied acl.Set
	for i := range h.rules {
		if r := &h.rules[i]; r.pattern == "" && r.deny {
			denied = denied.Or(r.gives)
		} else if r.pattern == "" && h.scope == 0 {
			held = held.Or(r.gives)
		}
	}
	if h.lapsed {
		denied = denied.Or(managing)
	}
	return held.Without(denied)
}

// onPool leaves out that a scoped token may read the pools which its namespace may use.
func (h holding) onPool(name string) acl.Set {
	if h.all {
		return onPools
	}
	var chosen choice
	for i := range h.rules {
		if r := &h.rules[i]; r.block == "node_pool" && matches(r.pattern, name) {
			chosen.consider(r)
		}
	}
	if chosen.deny || h.scope != 0 {
		return acl.Set{}
	}
	return chosen.gives
}

// person is someone who may log in: their groups, which selectors name, and a claim for templates.
type person struct{ groups, claim string }

func (p person) bindings(rules []*acl.BindingRule) (matched []Binding) {
	for _, r := range rules {
		if strings.Contains(p.groups, r.Selector) {
			matched = append(matched, Binding{r, strings.ReplaceAll(r.Name, "${value.x}", p.claim)})
		}
	}
	return matched
}

// login returns the token that a person would get.
func (w *world) login(m *acl.AuthMethod, who person) *acl.Token {
	t := &acl.Token{Scope: m.Owner, Issuance: m.Issuance}
	for _, b := range who.bindings(Request{State: w.Snapshot}.RulesOf(m.ID)) {
		if until := b.Rule.ManageUntil; until != 0 && until <= w.now {
			t.ManageUntil = until
		}
		if rest, ok := strings.CutPrefix(b.Name, b.Rule.OwnerName+"/"); ok && m.Owner != 0 {
			b.Name = w.Namespace(m.Owner).Name + "/" + rest
		}
		found := func(kind acl.BindType, o acl.Object) bool {
			named := o.ID == b.Rule.Target || b.Rule.Target.IsZero() && w.NameIn(o.Owner, o.Name) == b.Name
			return b.Rule.Type == kind && named && w.owns(m.Owner, o.Owner)
		}
		for p := range w.Policies() {
			if found(acl.BindPolicy, p.Object) {
				t.Policies = append(t.Policies, p.ID)
			}
		}
		for r := range w.Roles() {
			if found(acl.BindRole, r.Object) {
				t.Roles = append(t.Roles, r.ID)
			}
		}
		t.Management = t.Management || b.Rule.Type == acl.BindManagement
	}
	return t
}

// way is a way to the host that a namespace's limits can name and close.
type way struct {
	name         string
	names, shuts func(namespace.Limits) bool
	open         func(namespace.Openings) string
}

var ways = []way{{
	"privileged",
	func(l namespace.Limits) bool { return l.Privileged != nil && *l.Privileged },
	func(l namespace.Limits) bool { return l.Privileged != nil && !*l.Privileged },
	func(o namespace.Openings) string { return o.Privileged },
}, {
	"raw_exec",
	func(l namespace.Limits) bool { return slices.Contains(l.Drivers.Allowed, "raw_exec") },
	func(l namespace.Limits) bool { return slices.Contains(l.Drivers.Denied, "raw_exec") },
	func(o namespace.Openings) string { return o.RawExec },
}}

// opening is a way that a cluster admin named in a namespace, whose limits have named it ever since.
type opening struct {
	way string
	in  model.NamespaceID
}

func (w *world) isOpen(way way, p place, openings map[opening]bool) (open bool) {
	for _, id := range p.path {
		if id != 0 && way.shuts(w.Namespace(id).Limits) {
			return false
		}
		open = open || openings[opening{way.name, id}]
	}
	return open
}
