package httpapi

import (
	"context"
	"strings"
	"time"

	"drover/acl"
	"drover/agent/server/keyring"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/namespace"
)

const tokenHeader = "X-Nomad-Token"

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

// authenticate admits the caller to the route. This server's state may be older than
// the token or its rights, so the leader has the last word on a refusal.
func (c *call) authenticate(local bool) error {
	if small := c.route.rawBody || 0 <= c.r.ContentLength && c.r.ContentLength <= maxPublicBody; small && !local {
		return nil // the leader judges it, and the body is no great cost
	}
	switch err := c.refresh(); {
	case err == nil:
		return nil
	case !local && !c.caller.Anonymous():
		return nil // the leader judges it again
	case c.secret() == "" || c.knowsToken():
		return err
	}
	return c.viaLeader(c.refresh, func(ctx context.Context, leader string) error {
		if !c.config.ACL && !local { // asking would tell nothing, and the leader judges it again
			return nil
		}
		if err := c.ask(ctx, leader, "/v1/acl/token/self", nil); err != nil || !local {
			return err
		}
		return c.awaitToken(ctx)
	})
}

func (c *call) knowsToken() bool {
	if secret := c.secret(); keyring.IsIdentity(secret) {
		id, err := c.config.Server.Keyring().Verify(c.state, secret)
		return err == nil && c.state.Alloc(id.Alloc) != nil
	}
	return c.state.Token(c.secret()) != nil
}

// awaitToken waits for a token that the leader knows to reach this server.
func (c *call) awaitToken(ctx context.Context) error {
	table := state.Tokens
	if keyring.IsIdentity(c.secret()) {
		table = state.Allocs
	}
	changed, stop := c.config.Server.State().Watch(state.Topic{Table: table})
	defer stop()
	keys, stop := c.config.Server.State().Watch(state.Topic{Table: state.RootKeys})
	defer stop()
	timeout := time.After(leaderPatience)
	for {
		if err := c.refresh(); c.knowsToken() {
			return err
		}
		select {
		case <-changed:
		case <-keys:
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
	fromTask := c.r.Header.Get(rest.TaskAPIHeader) != ""
	if !c.config.ACL && !fromTask {
		c.caller = acl.Unchecked(c.state)
		return nil
	}
	switch err := c.identify(); {
	case c.route.need == acl.Public: // a dead token must not keep anyone from logging in again
		return nil
	case err != nil:
		return err
	case fromTask && c.caller.Anonymous():
		return refusal.Denied.Errorf("Permission denied: the task API needs the task's identity as a token")
	case !c.route.satisfied(c.admits):
		return acl.Denied(c.route.need)
	}
	return nil
}

// identify sets the caller, who is anonymous if there is an error.
func (c *call) identify() (err error) {
	var token *acl.Token
	var workload *acl.Workload
	if keyring.IsIdentity(c.secret()) {
		workload, err = c.workload()
	} else {
		token, err = c.token()
	}
	switch {
	case !c.config.ACL:
		c.caller = acl.Unchecked(c.state)
		c.caller.Workload = workload
	case workload != nil:
		c.caller = acl.NewWorkloadCaller(c.state, workload)
	default:
		c.caller = acl.NewCaller(c.state, token, c.now)
	}
	return err
}

func (c *call) workload() (*acl.Workload, error) {
	id, err := c.config.Server.Keyring().Verify(c.state, c.secret())
	if err != nil {
		return nil, err
	}
	return id.Workload(c.state, c.now)
}

// token returns the request's token, which is nil if it has none.
func (c *call) token() (*acl.Token, error) {
	secret := c.secret()
	if secret == "" {
		return nil, nil
	}
	switch token := c.state.Token(secret); {
	case token == nil:
		return nil, errDenied
	case token.Expired(c.now):
		return nil, refusal.Denied.Errorf("Permission denied: the token has expired")
	default:
		return token, nil
	}
}

func (c *call) admits(p acl.Permission) bool {
	if p == acl.ReadNode && !c.route.byPool {
		return c.caller.Can(p)
	}
	return c.caller.CanSomewhere(p)
}

// may reports whether the caller holds the route's permission in a namespace.
func (c *call) may(ns model.NamespaceID) bool {
	return c.route.satisfied(func(p acl.Permission) bool { return c.caller.CanIn(ns, p) })
}

// allow authorises the caller on an object that was found by its ID.
func (c *call) allow(id model.NamespaceID) error {
	if c.may(id) {
		return nil
	}
	if ns := c.state.Namespace(id); ns != nil && c.caller.Sees(ns) {
		return acl.DeniedIn(ns.Name, c.route.need)
	}
	return acl.Denied(c.route.need)
}

// namespaceNamed finds a namespace in which the caller holds the route's permission.
// It returns a ghost for one that does not exist, if they would hold it there.
func (c *call) namespaceNamed(name string) (*namespace.Namespace, error) {
	ns := c.state.Locate(name)
	if !c.route.satisfied(c.caller.In(ns).Has) {
		return ns, acl.DeniedIn(name, c.route.need)
	}
	return ns, nil
}
