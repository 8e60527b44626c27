package tenancy

import (
	"strings"
	"testing"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/namespace"
)

// says demands an error with words in it or, with none, success.
func says(t *testing.T, what string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q", what, err, words)
	}
}

func (c *cluster) role(by model.ID, spec RoleSpec) model.ID {
	c.t.Helper()
	command, err := c.as(by).PutRole(spec)
	c.must(c.commit(command, err))
	return command.Role.ID
}

// binding adds a rule to an auth method, which it makes if need be.
func (c *cluster) binding(by model.ID, method string, kind acl.BindType, name string) model.ID {
	c.t.Helper()
	if c.as(by).LoginMethod(method) == nil {
		c.must(c.commit(c.as(by).PutAuthMethod(method, jwt)))
	}
	command, err := c.as(by).PutBindingRule(BindingRuleSpec{Method: method, Type: kind, Name: name})
	c.must(c.commit(command, err))
	return command.BindingRule.ID
}

func (c *cluster) login(method, claim string) (model.ID, error) {
	r := c.as(model.ID{})
	m := r.LoginMethod(method)
	command, _, err := r.Login(m, "someone", person{claim: claim}.bindings(r.RulesOf(m.ID)))
	if err = c.commit(command, err); err != nil {
		return model.ID{}, err
	}
	return command.Token.Accessor, nil
}

func (c *cluster) issue(by model.ID, spec TokenSpec) error {
	command, _, err := c.as(by).CreateToken(spec)
	return c.commit(command, err)
}

const managesACLsText = `operator { capabilities = ["manage-acls"] } `

func TestADelegateWithADenyWorksAroundItButNotThroughIt(t *testing.T) {
	const secret = ` namespace "eng/secret" { policy = "deny" }`
	c := newCluster(t, "eng", "eng/ml", "eng/secret")
	lead := c.holder("eng", "eng/admin", `namespace "eng" { policy = "admin" }`+secret)
	says(t, "beside it", c.policy(lead, "eng/dev", `namespace "eng/ml" { policy = "write" }`), "")
	says(t, "over it", c.policy(lead, "eng/all", `namespace "eng" { policy = "read" }`), "denies you")
	says(t, "over it, with the deny", c.policy(lead, "eng/all", `namespace "eng" { policy = "read" }`+secret), "")
	says(t, "editing that", c.policy(lead, "eng/all", `namespace "eng" { policy = "write" }`+secret), "")
	says(t, "issuing that", c.issue(lead, TokenSpec{Policies: []string{"eng/all"}}), "")
	says(t, "deleting the deny", c.commit(c.as(lead).DeletePolicy("eng/all")), "lifting a deny")
	says(t, "moving it out", c.move(lead, "eng/secret", "eng/ml/secret"), "Permission denied")
	says(t, "deleting it", c.commit(c.as(lead).DeleteNamespace("eng/secret", false)), "Permission denied")

	// The deny holds for the old name too, which could be freed and used again.
	c.must(c.move(c.root, "eng/secret", "secret"))
	says(t, "over its old name", c.policy(lead, "eng/new", `namespace "eng" { policy = "admin" }`), "denies you")
}

func TestDeletingANamespaceDoesNotShedARuleThatHoldsRightsBack(t *testing.T) {
	c := newCluster(t, "eng", "eng/prod", "eng/scratch")
	keeper := c.holder("eng", "keeper", `namespace "eng" { capabilities = ["manage-namespaces"] }
		namespace "eng/*" { policy = "write" } namespace "eng/prod" { policy = "read" }`)
	says(t, "prod", c.commit(c.as(keeper).DeleteNamespace("eng/prod", false)), "hold rights back")
	says(t, "scratch", c.commit(c.as(keeper).DeleteNamespace("eng/scratch", false)), "")
	says(t, "prod, by an admin", c.commit(c.as(c.lead("eng")).DeleteNamespace("eng/prod", false)), "")
}

func TestDelegatedRightsGiveNoTokenAWayToTheHost(t *testing.T) {
	c := newCluster(t, "eng")
	c.lead("eng")
	c.must(c.policy(c.root, "acls", managesACLsText))
	who := c.token(c.root, TokenSpec{Policies: []string{"acls", "eng/admin"}})
	says(t, "the cluster's policy", c.policy(who, "mine", `namespace "eng" { policy = "write" }`), "way to the host")
	says(t, "an owned one", c.policy(who, "eng/mine", `namespace "eng" { policy = "write" }`), "")
}

func TestEditingASharedPolicyOfTheCluster(t *testing.T) {
	const base = `namespace "eng" { policy = "read" } `
	for _, tt := range []struct{ before, after, words string }{
		{``, `node { policy = "read" }`, ""},
		{``, `node { policy = "write" }`, "node:write"},
		{`node { policy = "deny" }`, ``, "node:write"},
		{`node_pool "gpu" { policy = "read" }`, `node_pool "gpu" { policy = "deny" }`, ""},
		{`node_pool "gpu" { policy = "read" }`, ``, "node_pool:write"},
		{`node_pool "cpu" { policy = "deny" }`, ``, "node_pool:read"},
		{`namespace "eng/ml" { policy = "read" }`, `namespace "eng/ml" { capabilities = ["list-jobs"] }`, ""},
		{`namespace "eng/ml" { policy = "read" }`, ``, "uncover a glob"},
	} {
		c := newCluster(t, "eng", "eng/ml")
		editor := c.holder("", "editor", managesACLsText+base+`node { policy = "read" } node_pool "gpu" { policy = "read" }`)
		c.must(c.policy(c.root, "shared", base+tt.before))
		says(t, tt.before+" to "+tt.after, c.policy(editor, "shared", base+tt.after), tt.words)
	}
}

func TestWhatATemplateMayFindIsShared(t *testing.T) {
	c := newCluster(t, "eng", "eng/secret")
	c.must(c.policy(c.root, "closed", `namespace "*" { policy = "deny" } namespace "eng/secret" { policy = "write" }`))
	c.must(c.policy(c.root, "eng/fence", `namespace "eng/secret" { policy = "deny" }`))
	role := c.role(c.root, RoleSpec{Name: "eng/guests", Policies: []string{"eng/fence"}})
	reader := c.holder("", "reader", managesACLsText+`namespace "eng" { policy = "read" }`)
	says(t, "a new policy", c.policy(reader, "one", `namespace "eng" { policy = "read" }`), "")

	c.binding(c.root, "sso", acl.BindPolicy, "closed")
	c.binding(c.root, "sso", acl.BindPolicy, "${value.x}")
	c.binding(c.root, "sso", acl.BindRole, "eng/${value.x}")
	says(t, "one that would displace a deny", c.policy(reader, "two", `namespace "eng" { policy = "read" }`), "displace")
	says(t, "renaming a deny", c.commit(c.as(reader).PutRole(RoleSpec{ID: role, Name: "eng/other", Policies: []string{"eng/fence"}})), "lifting a deny")
}

func TestATemplateFollowsItsOwnerAndNoAlias(t *testing.T) {
	c := newCluster(t, "eng", "ml")
	c.must(c.policy(c.root, "ml/dev", `namespace "ml" { policy = "write" }`))
	c.binding(c.root, "ml/sso", acl.BindPolicy, "ml/${value.x}")
	c.binding(c.root, "sso", acl.BindPolicy, "ml/${value.x}")
	c.must(c.move(c.root, "ml", "eng/ml"))
	_, err := c.login("sso", "dev")
	says(t, "the cluster's method", err, "no role or policy")
	c.must(c.commit(c.as(c.root).Unalias("ml")))
	if who, err := c.login("eng/ml/sso", "dev"); err != nil || !c.can(who, "eng/ml", acl.SubmitJob) {
		t.Errorf("the moved method gives nothing: %v", err)
	}
}

func TestManagingEndsWithTheIssuer(t *testing.T) {
	c := newCluster(t, "eng")
	lasting := c.lead("eng")
	lead := c.token(c.root, TokenSpec{Scope: "eng", Policies: []string{"eng/admin"}, TTL: time.Hour})
	c.must(c.policy(lead, "eng/dev", `namespace "eng" { policy = "read" }`))
	deputy, sleeper := c.token(lead, TokenSpec{Policies: []string{"eng/admin"}}), c.token(lead, TokenSpec{Policies: []string{"eng/dev"}})
	rule := c.binding(lead, "eng/sso", acl.BindPolicy, "eng/dev")
	c.must(c.policy(lead, "eng/dev", `namespace "eng" { policy = "admin" }`))
	c.must(c.commit(c.as(lead).UpdateToken(lasting, TokenSpec{Name: "renamed", Policies: []string{"eng/admin"}})))

	c.now = c.now.Add(time.Hour)
	login, err := c.login("eng/sso", "")
	c.must(err)
	if s := c.Snapshot(); !s.TokenByAccessor(deputy).Expired(c.now) || s.TokenByAccessor(lasting).Expired(c.now) {
		t.Error("only the token that the lead issued should have expired")
	}
	for name, who := range map[string]model.ID{"a token": sleeper, "a login": login} {
		if c.can(who, "eng", acl.ManageTokens) || !c.can(who, "eng", acl.SubmitJob) {
			t.Errorf("%s should go on working, and manage nothing", name)
		}
	}

	// The lapsed rule is all that keeps its logins from managing by another.
	c.must(c.policy(c.root, "eng/dev", `namespace "eng" { policy = "read" }`))
	c.binding(c.root, "eng/sso", acl.BindPolicy, "eng/admin")
	clerk := c.holder("eng", "eng/clerk", `namespace "eng" { policy = "read" capabilities = ["manage-auth"] }`)
	says(t, "deleting the rule", c.commit(c.as(clerk).DeleteBindingRule(rule)), "no one grants")
}

func TestRevokingALine(t *testing.T) {
	c := newCluster(t, "eng")
	lead, peer, admin := c.lead("eng"), c.lead("eng"), TokenSpec{Policies: []string{"eng/admin"}}
	between := c.token(lead, admin)
	last := c.token(between, admin)
	c.binding(last, "eng/sso", acl.BindPolicy, "eng/admin")
	login, err := c.login("eng/sso", "")
	c.must(err)
	fromLogin := c.token(login, admin)
	c.must(c.commit(c.as(lead).DeleteToken(between, false)))

	c.must(c.policy(c.root, "eng/clerk", `namespace "eng" { capabilities = ["manage-tokens"] }`))
	clerk := c.token(c.root, TokenSpec{Scope: "eng", Policies: []string{"eng/clerk"}})
	c.must(c.commit(c.as(c.root).UpdateToken(lead, TokenSpec{Policies: []string{"eng/clerk"}})))
	says(t, "by one who holds less than the line", c.commit(c.as(clerk).DeleteToken(lead, true)), "you may not delete")

	c.must(c.commit(c.as(peer).DeleteToken(lead, true)))
	for who, want := range map[model.ID]bool{lead: false, last: false, login: false, fromLogin: false, peer: true, clerk: true} {
		if got := c.Snapshot().TokenByAccessor(who) != nil; got != want {
			t.Errorf("token %v exists: %v", who, got)
		}
	}
	if c.as(c.root).LoginMethod("eng/sso") != nil {
		t.Error("the line's auth method is still there")
	}
}

func TestAReusedNameInheritsNothing(t *testing.T) {
	c := newCluster(t)
	early := c.holder("", "early", `namespace "eng" { policy = "write" }`)
	waiting := c.token(c.root, TokenSpec{Policies: []string{"late"}})
	for round, want := range []bool{true, false} {
		c.must(c.limit(c.root, "eng", namespace.Limits{}))
		c.must(c.policy(c.root, "late", `namespace "eng" { policy = "write" }`))
		if c.can(early, "eng", acl.SubmitJob) != want || c.can(waiting, "eng", acl.SubmitJob) != want {
			t.Errorf("round %d: both tokens should be allowed: %v", round, want)
		}
		c.must(c.commit(c.as(c.root).DeleteNamespace("eng", false)))
		c.must(c.commit(c.as(c.root).DeletePolicy("late")))
	}
}

func TestATokensDefaultScope(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "ops")
	c.must(c.policy(c.root, "eng/ml/dev", `namespace "eng/ml" { policy = "read" }`))
	const ml = `namespace "eng/ml" { policy = "admin" } `
	for _, tt := range []struct{ scope, rules, want, words string }{
		{"eng", `namespace "eng" { policy = "admin" }`, "eng", ""},
		{"eng", ml, "eng/ml", ""},
		{"", ml, "eng/ml", ""},
		{"", ml + managesACLsText, "", ""},
		{"", ml + `namespace "ops" { policy = "admin" }`, "", "choose a scope"},
		{"eng", `namespace "eng" { policy = "write" }`, "", "manage-tokens"},
	} {
		command, _, err := c.as(c.holder(tt.scope, "issuer", tt.rules)).CreateToken(TokenSpec{Policies: []string{"eng/ml/dev"}})
		if says(t, tt.rules, err, tt.words); err == nil && command.Token.Scope != c.Snapshot().Locate(tt.want).ID {
			t.Errorf("%s: the scope is not %q", tt.rules, tt.want)
		}
	}
}

func TestAOneTimeTokenIsExchangedOnceAndSoon(t *testing.T) {
	c := newCluster(t, "eng")
	lead := c.lead("eng")
	for name, meanwhile := range map[string]func(oneTime string){
		"": func(string) {},
		"spent": func(oneTime string) {
			command, _, err := c.as(model.ID{}).ExchangeOneTimeToken(oneTime)
			c.must(c.commit(command, err))
		},
		"expired": func(string) { c.now = c.now.Add(oneTimeTTL) },
		"replaced": func(string) {
			command, _, err := c.as(lead).CreateOneTimeToken("the secret")
			c.must(c.commit(command, err))
		},
	} {
		put, oneTime, err := c.as(lead).CreateOneTimeToken("the secret")
		c.must(c.commit(put, err))
		if entry := string(c.log[len(c.log)-1]); strings.Contains(entry, "the secret") || strings.Contains(entry, oneTime) {
			t.Fatal("a secret is in the log")
		}
		meanwhile(oneTime)
		spend, secret, err := c.as(model.ID{}).ExchangeOneTimeToken(oneTime)
		if err = c.commit(spend, err); (err == nil) != (name == "") || (secret == "the secret") != (name == "") {
			t.Errorf("%q: got %q, %v", name, secret, err)
		}
	}
}
