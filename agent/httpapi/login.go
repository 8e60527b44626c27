package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/login"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
	"drover/tenancy"
)

const maxLoginBody = 64 << 10 // a JWT that lists many groups passes maxPublicBody

var errLoginFailed = refusal.Denied.Errorf("Permission denied: the login failed: there is no such auth method, " +
	"it did not accept the login, or no binding rule matched; a caller who manages the method is told which")

// loginStep is send for a public route with a larger body. It is never repeated, since a code works once.
func loginStep[In, Out any](pattern string, act func(*call, *In) (Out, error)) route {
	step := send(pattern, acl.Public, act)
	return handle(pattern, acl.Public, func(c *call) (err error) {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(bodyTimeout)) // as in readBody
		if c.body, err = io.ReadAll(http.MaxBytesReader(c.w.ResponseWriter, c.r.Body, maxLoginBody)); err != nil {
			return refusal.Invalid.Errorf("reading the request's body, of at most %d KiB: %w", maxLoginBody>>10, err)
		}
		return c.spentIfRaw(step.serve(c))
	}).unbuffered()
}

// attempt runs what a step of a login asks of the named method's provider.
func (c *call) attempt(name string, step func(context.Context, *acl.AuthMethod) error) error {
	method := c.request().LoginMethod(name)
	if method == nil {
		return errLoginFailed
	}
	var tenant model.NamespaceID
	if owner := c.state.Namespace(method.Owner); owner != nil {
		tenant = owner.Path[0]
	}
	switch err := c.logins.Attempt(c.ctx, tenant, func(ctx context.Context) error { return step(ctx, method) }); {
	case errors.Is(err, login.ErrBusy):
		c.w.Header().Set("Retry-After", "1")
		return httperr.Errorf(http.StatusTooManyRequests, "%w", err)
	case err != nil:
		return c.loginFailed(method, err)
	}
	return nil
}

// loginFailed gives the reason only to those who know that the method exists, and what it fetches.
func (c *call) loginFailed(method *acl.AuthMethod, cause error) error {
	reason := fmt.Sprintf("%.500q", cause.Error()) // it may hold a provider's words
	c.config.Logger.Debug("login failed", "method", c.view.Name(&method.Object), "reason", reason)
	if c.request().SeesAuth(method.Owner) {
		return refusal.Denied.Errorf("Permission denied: the login failed: %s", reason)
	}
	return errLoginFailed
}

// logIn issues a token to whomever identify finds the named method to vouch for.
func (c *call) logIn(name string, identify func(context.Context, *acl.AuthMethod) (*login.Identity, error)) (*rest.ACLToken, error) {
	v := vouched{longest: c.config.TokenTTL.Max}
	err := c.attempt(name, func(ctx context.Context, method *acl.AuthMethod) error {
		identity, err := identify(ctx, method)
		if err != nil {
			return err
		}
		v.method, v.rules, v.tokenName = method, c.request().RulesOf(method.ID), identity.TokenName(method, c.view.Name(&method.Object))
		for _, rule := range v.rules {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if name, applies := identity.Bind(method, rule); applies {
				v.bindings = append(v.bindings, tenancy.Binding{Rule: rule, Name: name})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	command, err := administer(c, v.issue)
	if refusal.KindOf(err) != refusal.None && v.method.Owner != 0 { // the cluster's methods are no secret
		return nil, c.loginFailed(v.method, err)
	} else if err != nil {
		return nil, err
	}
	return c.issued(command.Token, v.secret), nil
}

// vouched is a login that a method and its rules have accepted.
type vouched struct {
	method    *acl.AuthMethod
	rules     []*acl.BindingRule
	bindings  []tenancy.Binding
	tokenName string
	longest   time.Duration // the servers' limit, which may have fallen since the method was written
	secret    string        // set by issue
}

func (v *vouched) issue(r tenancy.Request) (command *state.PutACL, err error) {
	// A change replaces a record, and a provider may have taken seconds.
	if r.State.AuthMethod(v.method.ID) != v.method || !slices.Equal(r.RulesOf(v.method.ID), v.rules) {
		return nil, refusal.Conflict.Errorf("the auth method or its rules changed during the login: try again")
	}
	method := *v.method
	method.MaxTokenTTL = min(method.MaxTokenTTL, cmp.Or(v.longest, method.MaxTokenTTL))
	command, v.secret, err = r.Login(&method, v.tokenName, v.bindings)
	return command, err
}

func loginByJWT(c *call, in *api.ACLLoginRequest) (*rest.ACLToken, error) {
	return c.logIn(in.AuthMethodName, func(ctx context.Context, method *acl.AuthMethod) (*login.Identity, error) {
		return c.logins.VerifyJWT(ctx, method, in.LoginToken)
	})
}

func beginOIDC(c *call, in *api.ACLOIDCAuthURLRequest) (out api.ACLOIDCAuthURLResponse, err error) {
	err = c.attempt(in.AuthMethodName, func(ctx context.Context, method *acl.AuthMethod) (err error) {
		out.AuthURL, err = c.logins.AuthURL(ctx, method, login.Flow{RedirectURI: in.RedirectURI, ClientNonce: in.ClientNonce})
		return err
	})
	return out, err
}

func completeOIDC(c *call, in *api.ACLOIDCCompleteAuthRequest) (*rest.ACLToken, error) {
	return c.logIn(in.AuthMethodName, func(ctx context.Context, method *acl.AuthMethod) (*login.Identity, error) {
		flow := login.Flow{RedirectURI: in.RedirectURI, ClientNonce: in.ClientNonce}
		return c.logins.Complete(ctx, method, flow, login.Callback{State: in.State, Code: in.Code, Issuer: in.Iss})
	})
}
