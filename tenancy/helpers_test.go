package tenancy

import (
	"testing"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// cluster is a store with ACLs on, the log that made it, and a clock.
type cluster struct {
	*state.Store
	t    testing.TB
	now  model.Time
	log  [][]byte
	root model.ID // a management token
}

const firstIndex = 3

func newCluster(t testing.TB, namespaces ...string) *cluster {
	c := &cluster{Store: state.New(), t: t, now: model.Time(time.Hour), root: model.NewID()}
	c.must(c.commit(&state.BootstrapACL{Token: acl.Token{Accessor: c.root, Management: true}}, nil))
	for _, name := range namespaces {
		c.must(c.limit(c.root, name, namespace.Limits{}))
	}
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) as(accessor model.ID) Request {
	s := c.Snapshot()
	return Request{State: s, Caller: acl.NewCaller(s, s.TokenByAccessor(accessor), c.now), Now: c.now}
}

// commit takes what an operation returns.
func (c *cluster) commit(command state.Command, err error) error {
	c.t.Helper()
	if err != nil {
		return err
	}
	entry := state.Encode(command)
	state.Stamp(entry, c.now)
	c.log = append(c.log, entry)
	err = c.Apply(uint64(firstIndex+len(c.log)-1), entry)
	c.Publish()
	c.must(c.Audit())
	return err
}

func setting(limits namespace.Limits) func(*namespace.Namespace) error {
	return func(ns *namespace.Namespace) error {
		ns.Limits = limits
		return nil
	}
}

func (c *cluster) limit(by model.ID, name string, limits namespace.Limits) error {
	return c.commit(c.as(by).PutNamespace(name, setting(limits)))
}

func (c *cluster) move(by model.ID, from, to string) error {
	return c.commit(c.as(by).MoveNamespace(from, to))
}

func (r Request) writePolicy(name, text string) (*state.PutACL, error) {
	return r.writeJobPolicy(name, text, JobSpec{})
}

func (r Request) writeJobPolicy(name, text string, job JobSpec) (*state.PutACL, error) {
	return r.PutPolicy(name, "", text, job, func() (acl.Rules, error) {
		rules, _, err := acl.ParseRules(name, text)
		return rules, err
	})
}

func (c *cluster) policy(by model.ID, name, text string) error {
	return c.commit(c.as(by).writePolicy(name, text))
}

func (c *cluster) token(by model.ID, spec TokenSpec) model.ID {
	c.t.Helper()
	command, _, err := c.as(by).CreateToken(spec)
	c.must(c.commit(command, err))
	return command.Token.Accessor
}

// holder returns a token from the management token, with a new policy.
func (c *cluster) holder(scope, policy, text string) model.ID {
	c.t.Helper()
	c.must(c.policy(c.root, policy, text))
	return c.token(c.root, TokenSpec{Name: policy, Scope: scope, Policies: []string{policy}})
}

// lead returns the token of a namespace's admin.
func (c *cluster) lead(name string) model.ID {
	c.t.Helper()
	return c.holder(name, name+"/admin", `namespace "`+name+`" { policy = "admin" }`)
}

func (c *cluster) can(who model.ID, name string, p acl.Permission) bool {
	return c.as(who).Caller.In(c.Snapshot().Locate(name)).Has(p)
}

func jwt(m *acl.AuthMethod) error {
	m.Type, m.MaxTokenTTL = "JWT", 100*time.Hour
	return nil
}

func only(names ...string) namespace.Choice { return namespace.Choice{Only: true, Allowed: names} }
