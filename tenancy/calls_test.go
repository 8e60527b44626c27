package tenancy

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// Few names, so that they collide and are used again.
var (
	segments    = []string{"a", "b", "ab"}
	objectNames = []string{"p", "q", "r"}
	poolNames   = []string{"gpu", "gpu-2", "cpu", "default"}
	persons     = []person{{"x", "p"}, {"y", "q"}, {"xy", "p"}, {"xy", "r"}, {"x", "a/p"}, {"xy", "a/q"}}

	namespaceRules = []rule{
		{body: `policy = "admin"`, gives: everything},
		{body: `policy = "admin"`, gives: everything},
		{body: `policy = "write"`, gives: writes},
		{body: `policy = "read"`, gives: reads},
		{body: `policy = "deny"`, deny: true},
		{body: `policy = "deny"`, deny: true},
		{body: `capabilities = ["manage-namespaces"]`, gives: acl.SetOf(acl.ManageNamespaces)},
		{body: `capabilities = ["manage-tokens", "read-job"]`, gives: acl.SetOf(acl.ManageTokens, acl.ReadJob)},
		{body: `policy = "read" capabilities = ["manage-policies", "manage-roles", "manage-tokens", "manage-auth"]`, gives: reads.Or(managesACLs)},
		withPaths(rule{body: `capabilities = ["manage-policies", "manage-roles", "manage-tokens", "manage-auth"]`, gives: managesACLs}, "*=read x/*=deny"),
		withPaths(rule{body: `policy = "write" capabilities = ["manage-policies", "manage-namespaces"]`, gives: writes.Or(acl.SetOf(acl.ManagePolicies, acl.ManageNamespaces))}, "x/*=read"),
	}
	poolRules = []rule{
		{body: `policy = "read"`, gives: acl.SetOf(acl.ReadPool)},
		{body: `policy = "write"`, gives: acl.SetOf(acl.ReadPool, acl.WritePool)},
		{body: `capabilities = ["read", "write", "delete", "scale", "join-tokens"]`, gives: onPools},
		{body: `policy = "deny"`, deny: true},
	}
	clusterRules = []rule{
		{block: "operator", body: `capabilities = ["manage-acls"]`, gives: acl.SetOf(acl.ManageAllACLs)},
		{block: "operator", body: `capabilities = ["manage-acls", "manage-namespaces"]`, gives: acl.SetOf(acl.ManageAllACLs, acl.ManageAllNamespaces)},
		{block: "operator", body: `capabilities = ["manage-namespaces", "gc"]`, gives: acl.SetOf(acl.ManageAllNamespaces, acl.CollectGarbage)},
		{block: "operator", body: `capabilities = ["read-audit"]`, gives: acl.SetOf(acl.ReadAllAudit)},
		{block: "operator", body: `policy = "deny"`, gives: operates, deny: true},
		{block: "node", body: `policy = "write"`, gives: acl.SetOf(acl.ReadNode, acl.WriteNode)},
		{block: "node", body: `policy = "deny"`, gives: acl.SetOf(acl.ReadNode, acl.WriteNode), deny: true},
	}
)

// call is an operation that has been asked for, and not yet committed.
type call struct {
	by      model.ID
	kind    string
	words   string
	command state.Command
	err     error

	rules []rule // of a policy
	who   person // of a login
}

// player makes one random call, mostly on what its token may manage.
type player struct {
	*game
	Request
	held holding
	call call
	idle bool // it found nothing to act on
}

var plays = []struct {
	kind   string
	needs  acl.Permission
	weight int
	play   func(*player)
}{
	{"put policy", acl.ManagePolicies, 7, (*player).putPolicy},
	{"delete policy", acl.ManagePolicies, 2, func(p *player) {
		name := p.policyName("")
		p.say(name).ask(p.DeletePolicy(name))
	}},
	{"attach", acl.ManageNamespaces, 4, (*player).attach},
	{"attach to job", acl.ManagePolicies, 2, (*player).attachToJob},
	{"put role", acl.ManageRoles, 4, (*player).putRole},
	{"delete role", acl.ManageRoles, 1, func(p *player) {
		role := choose(p, p.State.Roles(), p.SeesRole)
		p.say(p.Name(&role.Object)).ask(p.DeleteRole(role.ID))
	}},
	{"create token", acl.ManageTokens, 5, func(p *player) {
		spec := p.tokenSpec(p.home(acl.ManageTokens))
		command, _, err := p.CreateToken(spec)
		p.say(spec).ask(command, err)
	}},
	{"update token", acl.ManageTokens, 3, func(p *player) {
		t, spec := p.someToken(), p.tokenSpec("")
		p.say(t.Name, spec).ask(p.UpdateToken(t.Accessor, spec))
	}},
	{"delete token", acl.ManageTokens, 1, func(p *player) {
		t, descendants := p.someToken(), p.oneIn(2)
		p.say(t.Name, descendants).ask(p.DeleteToken(t.Accessor, descendants))
	}},
	{"put method", acl.ManageAuth, 2, func(p *player) {
		name := join(p.home(acl.ManageAuth), "m")
		p.say(name).ask(p.PutAuthMethod(name, jwt))
	}},
	{"delete method", acl.ManageAuth, 1, func(p *player) {
		name := join(p.home(acl.ManageAuth), "m")
		p.say(name).ask(p.DeleteAuthMethod(name))
	}},
	{"put rule", acl.ManageAuth, 4, (*player).putRule},
	{"delete rule", acl.ManageAuth, 1, func(p *player) {
		rule := choose(p, p.State.BindingRules(model.ID{}), func(r *acl.BindingRule) bool { return p.SeesAuth(r.Owner) })
		p.say(rule.Type, rule.Name).ask(p.DeleteBindingRule(rule.ID))
	}},
	{"login", acl.ManageAuth, 2, func(p *player) {
		m := choose(p, p.State.AuthMethods(), func(m *acl.AuthMethod) bool { return len(p.RulesOf(m.ID)) > 0 })
		p.call.who = pick(p.game, persons)
		command, _, err := p.Login(m, fmt.Sprint("login", len(p.log)), p.call.who.bindings(p.RulesOf(m.ID)))
		p.say(p.Name(&m.Object), p.call.who).ask(command, err)
	}},
	{"put namespace", acl.ManageNamespaces, 4, func(p *player) {
		name, limits := p.child(p.home(acl.ManageNamespaces)), p.limits()
		p.say(name, limits.Drivers, limits.NamedHostAccess(), limits.Privileged != nil).ask(p.PutNamespace(name, setting(limits)))
	}},
	{"move", acl.ManageNamespaces, 3, func(p *player) {
		from, to := p.below(p.home(acl.ManageNamespaces)), p.child(p.home(acl.ManageNamespaces))
		for (under(from, to) || p.State.NamespaceNamed(to) != nil) && !p.oneIn(8) { // mostly to where it can go
			to = p.child(p.home(acl.ManageNamespaces))
		}
		p.say(from, to).ask(p.MoveNamespace(from, to))
	}},
	{"delete namespace", acl.ManageNamespaces, 2, func(p *player) {
		name, recursive := p.below(p.home(acl.ManageNamespaces)), p.oneIn(3)
		p.say(name, recursive).ask(p.DeleteNamespace(name, recursive))
	}},
	{"unalias", acl.ManageNamespaces, 1, func(p *player) {
		alias := choose(p, p.State.Aliases(), func(a *namespace.Alias) bool { return p.managesAny(a.Parent, acl.ManageNamespaces) })
		name := p.State.NameIn(alias.Parent, alias.Segment)
		p.say(name).ask(p.Unalias(name))
	}},
}

func (p *player) say(what ...any) *player {
	p.call.words = strings.TrimSpace(fmt.Sprintln(what...))
	return p
}

func (p *player) ask(command state.Command, err error) { p.call.command, p.call.err = command, err }

func pick[T any](g *game, from []T) T { return from[g.rand.IntN(len(from))] }

func (g *game) oneIn(n int) bool { return g.rand.IntN(n) == 0 }

// choose picks something that fits, or now and then anything.
func choose[T any](p *player, all iter.Seq[*T], fits func(*T) bool) *T {
	list := slices.Collect(all)
	if !p.oneIn(15) {
		list = slices.DeleteFunc(list, func(t *T) bool { return !fits(t) })
	}
	if len(list) == 0 {
		p.idle = true
		return new(T)
	}
	return pick(p.game, list)
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"/"+name, "/") }

func under(root, name string) bool { return root == "" || namespace.Covers(root, name) }

// home returns a namespace, or "" for the cluster.
func (p *player) home(to acl.Permission) string {
	if p.manages(nil, to) && (p.oneIn(2) || p.central && p.oneIn(2)) || p.oneIn(30) {
		return ""
	}
	fits := func(ns *namespace.Namespace) bool { return ns.ID != model.DefaultNamespace && p.manages(ns, to) }
	return min(choose(p, p.State.Namespaces(""), fits).Name, choose(p, p.State.Namespaces(""), fits).Name) // mostly near the top
}

func (p *player) child(parent string) string { return join(parent, pick(p.game, segments)) }

func (p *player) below(root string) string {
	return choose(p, p.State.Namespaces(""), func(ns *namespace.Namespace) bool { return ns.Name != root && under(root, ns.Name) }).Name
}

func (p *player) pattern(owner string) string {
	switch {
	case owner == "" && p.oneIn(3):
		return pick(p.game, []string{"*", "*", "a*", "*b", "a/*", "a/a*", "*/b", "*/*", "a/*/b"})
	case p.oneIn(8):
		return p.child(p.child(owner)) // it may not exist, or be an old name
	case owner != "" && p.oneIn(2):
		return owner
	}
	return choose(p, p.State.Namespaces(""), func(ns *namespace.Namespace) bool { return under(owner, ns.Name) && p.Caller.Sees(ns) }).Name
}

func (p *player) someRules(owner string) (rules []rule) {
	for range 1 + p.rand.IntN(3) {
		r := pick(p.game, namespaceRules)
		if p.oneIn(4) {
			r = pick(p.game, pathRules)
		}
		r.block, r.pattern = "namespace", p.pattern(owner)
		if onCluster := owner == "" || p.oneIn(20); onCluster && p.oneIn(5) {
			r = pick(p.game, clusterRules)
		} else if onCluster && p.oneIn(5) {
			r = pick(p.game, poolRules)
			r.block, r.pattern = "node_pool", pick(p.game, []string{"*", "gpu*", "*pu", "gpu", "cpu"})
		} else if len(p.held.rules) > 0 && p.oneIn(5) {
			r = pick(p.game, p.held.rules) // as one who hands on what they have
		}
		rules = append(rules, r)
	}
	return rules
}

func (p *player) putPolicy() {
	owner := p.home(acl.ManagePolicies)
	name := join(owner, pick(p.game, objectNames))
	if p.oneIn(4) {
		name = p.policyName("")
		owner, _ = namespace.Split(name)
	} else if owner == "" && p.oneIn(10) {
		name = acl.AnonymousPolicy
	}
	rules := p.someRules(owner)
	if was := named(p.State, name, p.State.PolicyNamed); was != nil && p.oneIn(2) {
		rules = append(rules[:1], slices.DeleteFunc(slices.Clone(p.world.policies[was.ID]), func(rule) bool { return p.oneIn(3) })...)
	}
	p.writeRules(name, rules...)
}

func (p *player) writeRules(name string, rules ...rule) {
	text := p.spell(rules)
	p.say(name, text).ask(p.writePolicy(name, text))
}

// spell returns the text of the policy that the call writes.
func (p *player) spell(rules []rule) (text string) {
	for _, r := range rules {
		text += r.String() + " "
		if r.tied, r.written = 0, r.pattern; r.block == "namespace" && !strings.Contains(r.pattern, "*") {
			r.pattern = p.State.Locate(r.pattern).Name // an old name stands for the new
		}
		p.call.rules = append(p.call.rules, r)
	}
	return text
}

func (p *player) policyName(owner string) string {
	return p.Name(&choose(p, p.State.Policies(), func(o *acl.Policy) bool { return p.SeesPolicy(o) && under(owner, p.Name(&o.Object)) }).Object)
}

func (p *player) roleName(owner string) string {
	return p.Name(&choose(p, p.State.Roles(), func(o *acl.Role) bool { return p.SeesRole(o) && under(owner, p.Name(&o.Object)) }).Object)
}

func (p *player) putRole() {
	owner, spec := p.home(acl.ManageRoles), RoleSpec{}
	if p.oneIn(2) {
		was := choose(p, p.State.Roles(), p.SeesRole)
		owner, _ = namespace.Split(p.Name(&was.Object))
		spec.ID = was.ID
		for _, policy := range p.policiesOf(was) {
			if !p.oneIn(3) {
				spec.Policies = append(spec.Policies, p.Name(&policy.Object))
			}
		}
	}
	spec.Name = join(owner, pick(p.game, objectNames))
	for len(spec.Policies) == 0 || p.oneIn(3) {
		spec.Policies = append(spec.Policies, p.policyName(owner))
	}
	p.say(spec).ask(p.PutRole(spec))
}

func (p *player) tokenSpec(scope string) TokenSpec {
	spec := TokenSpec{Name: fmt.Sprint("t", len(p.log)), Scope: scope, TTL: pick(p.game, []time.Duration{0, 0, 10 * time.Hour, 90 * time.Hour})}
	if !p.held.all && p.oneIn(30) {
		return TokenSpec{Management: true}
	}
	for len(spec.Policies)+len(spec.RoleNames) == 0 || p.oneIn(2) {
		switch {
		case p.oneIn(3):
			spec.RoleNames = append(spec.RoleNames, p.roleName(""))
		case p.oneIn(10):
			spec.Policies = append(spec.Policies, pick(p.game, objectNames)) // it may not exist
		default:
			spec.Policies = append(spec.Policies, p.policyName(""))
		}
	}
	return spec
}

func (p *player) someToken() *acl.Token {
	t := choose(p, p.State.Tokens(model.ID{}), func(t *acl.Token) bool { return p.managesAny(t.Scope, acl.ManageTokens) && !t.Management })
	if t.Accessor == p.root && p.held.all {
		return new(acl.Token) // the game goes on needing it
	}
	return t
}

func (p *player) putRule() {
	m := choose(p, p.State.AuthMethods(), func(m *acl.AuthMethod) bool { return p.SeesAuth(m.Owner) })
	spec := BindingRuleSpec{Method: p.Name(&m.Object), Selector: pick(p.game, []string{"", "x", "y"}), Type: acl.BindPolicy}
	owner, _ := namespace.Split(spec.Method)
	if spec.Name = p.policyName(owner); p.oneIn(3) {
		spec.Type, spec.Name = acl.BindRole, p.roleName(owner)
	}
	if p.oneIn(3) {
		spec.Name = join(pick(p.game, []string{owner, owner, p.below(owner)}), "${value.x}")
	} else if !p.held.all && p.oneIn(20) {
		spec.Type, spec.Name = acl.BindManagement, ""
	}
	if rules := p.RulesOf(m.ID); len(rules) > 0 && p.oneIn(3) {
		spec.ID = pick(p.game, rules).ID
	}
	p.say(spec).ask(p.PutBindingRule(spec))
}

func (p *player) limits() namespace.Limits {
	return pick(p.game, []namespace.Limits{
		{}, {}, {}, {},
		{Privileged: new(true)},
		{Privileged: new(false)},
		{Drivers: only("raw_exec", "exec")},
		{Drivers: namespace.Choice{Denied: []string{"raw_exec"}}},
		{Pools: only("gpu*")},
		{MaxTokenTTL: 200 * time.Hour},
	})
}
