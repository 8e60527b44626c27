package httpapi

import (
	"context"
	"iter"
	"strings"
	"time"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

const (
	tokenHeader   = "X-Nomad-Token"
	allNamespaces = "*"
)

var errDenied = refusal.Denied.Errorf("Permission denied") // Nomad's clients look for these words

func (c *call) secret() string {
	if secret := c.r.Header.Get(tokenHeader); secret != "" {
		return secret
	}
	if scheme, secret, _ := strings.Cut(c.r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// authenticate admits the caller to the route. A token that this server does not
// know may be newer than its state, so the leader has the last word on it.
func (c *call) authenticate() error {
	err := c.refresh()
	if err == nil || c.caller.Token != nil || c.secret() == "" {
		return err
	}
	return c.viaLeader(c.refresh, func(ctx context.Context, leader string) error {
		if err := c.ask(ctx, leader, "/v1/acl/token/self"); err != nil {
			return err
		}
		return c.awaitToken(ctx)
	})
}

// awaitToken waits for a token that the leader knows to reach this server.
func (c *call) awaitToken(ctx context.Context) error {
	changed, stop := c.config.Server.State().Watch(state.Topic{Table: state.Tokens})
	defer stop()
	timeout := time.After(leaderPatience)
	for {
		if err := c.refresh(); c.caller.Token != nil {
			return err
		}
		select {
		case <-changed:
		case <-timeout:
			return unavailablef("this server lags behind the leader, and does not know the token yet")
		case <-ctx.Done():
			return notSent{ctx.Err()}
		}
	}
}

// refresh takes the latest state and judges the caller by it, so that whatever
// waits loses its rights when its token does.
func (c *call) refresh() error {
	c.look()
	c.caller = acl.Caller{Unchecked: !c.config.ACL}
	if c.config.ACL {
		c.caller.Token = c.state.Token(c.secret())
	}
	if c.caller.Can(c.route.need) {
		return nil
	}
	if c.caller.Token != nil {
		for ns := range c.state.Namespaces("") {
			if c.may(ns.ID) {
				return nil
			}
		}
	}
	return errDenied
}

// may reports whether the caller holds the route's permission in a namespace.
func (c *call) may(ns model.NamespaceID) bool { return c.caller.CanIn(ns, c.route.need) }

func (c *call) allow(ns model.NamespaceID) error {
	if !c.may(ns) {
		return errDenied
	}
	return nil
}

// namespaceNamed finds a namespace in which the caller holds the route's permission.
// It returns 0 for one that does not exist, if the caller may know that.
func (c *call) namespaceNamed(name string) (model.NamespaceID, error) {
	var id model.NamespaceID
	if ns := c.state.NamespaceNamed(name); ns != nil {
		id = ns.ID
	}
	return id, c.allow(id)
}

// scope is the namespaces that a list covers.
type scope struct {
	call *call
	need acl.Permission
	all  bool // all in which the caller holds need
	only model.NamespaceID
}

// scope returns what ?namespace asks for.
func (c *call) scope() (scope, error) {
	if c.params.namespace() == allNamespaces {
		return scope{call: c, need: c.route.need, all: true}, nil
	}
	id, err := c.namespaceNamed(c.params.namespace())
	return scope{call: c, need: c.route.need, only: id}, err
}

func (s scope) has(ns model.NamespaceID) bool {
	return (s.all || ns == s.only) && s.call.caller.CanIn(ns, s.need)
}

// namespaces yields those in the scope by name, starting at from.
func (s scope) namespaces(from string) iter.Seq[*namespace.Namespace] {
	if s.all {
		return where(s.call.state.Namespaces(from), func(ns *namespace.Namespace) bool { return s.has(ns.ID) })
	}
	return func(yield func(*namespace.Namespace) bool) {
		if ns := s.call.state.Namespace(s.only); ns != nil && ns.Name >= from && s.has(ns.ID) {
			yield(ns)
		}
	}
}
