package ui

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

const (
	// callbackPath is where Nomad's interface takes a provider's answer, so auth methods already allow it.
	callbackPath = "/ui/settings/tokens"
	loginTimeout = 10 * time.Minute
)

func signInPages() []page {
	return []page{
		show("GET "+signInPath, "signin", loadSignIn).open(),
		act("POST "+signInPath, signIn).open(),
		act("POST /ui/signin/oidc", beginOIDC).open(),
		act("GET "+callbackPath, completeOIDC).open(),
		act("POST /ui/signout", signOut).open(),
	}
}

type signInPage struct {
	Next, OneTimeToken string
	ACLsOff            bool
	Methods            []api.ACLAuthMethodListStub
}

func loadSignIn(v *visit) (p signInPage, err error) {
	v.titled("Sign in")
	p.Next, p.OneTimeToken = local(v.param("next")), v.param("ott")
	if err = v.identify(); err != nil && !denied(err) {
		return p, err
	}
	if p.ACLsOff = v.aclsOff(); p.ACLsOff {
		return p, nil
	}
	err = v.get("/v1/acl/auth-methods", &p.Methods)
	p.Methods = slices.DeleteFunc(p.Methods, func(m api.ACLAuthMethodListStub) bool { return m.Type != api.ACLAuthMethodTypeOIDC })
	return p, optional(err)
}

func signIn(v *visit) (done, error) {
	if ott := v.param("ott"); ott != "" {
		return v.exchange(ott, v.param("next"))
	}
	if v.secret = v.param("token"); v.secret == "" {
		return done{}, invalidf("Paste the secret ID of a token.")
	}
	if err := v.get("/v1/acl/token/self", nil); denied(err) {
		return done{}, httperr.Errorf(http.StatusForbidden, "That token is unknown, expired or revoked. Use its secret ID, not its accessor ID.")
	} else if err != nil {
		return done{}, err
	}
	return v.startSession(v.secret, v.param("next")), nil
}

func (v *visit) startSession(secret, next string) done {
	v.setCookie(sessionCookie, secret, 0)
	return done{to: local(next)}
}

func signOut(v *visit) (done, error) {
	v.setCookie(sessionCookie, "", 0)
	return done{signInPath, "You are signed out."}, nil
}

// arriveWithOneTimeToken serves ?ott= on any page. Another site's link must not swap
// the visitor's session for its own, so that one has to be confirmed.
func (v *visit) arriveWithOneTimeToken() error {
	ott, next := v.param("ott"), v.with("ott")
	if site := v.r.Header.Get("Sec-Fetch-Site"); site != "none" && (site != "" || v.secret != "") {
		v.redirect(at(signInPath+"?ott=%s&next=%s", ott, next))
		return nil
	}
	outcome, err := v.exchange(ott, next)
	if err != nil {
		v.setFlash(err.Error())
		outcome.to = at(signInPath+"?next=%s", next)
	}
	v.redirect(outcome.to)
	return nil
}

func (v *visit) exchange(ott, next string) (done, error) {
	var out struct{ Token rest.ACLToken }
	if err := v.put("/v1/acl/token/onetime/exchange", api.OneTimeTokenExchangeRequest{OneTimeSecretID: ott}, &out); err != nil {
		return done{}, err
	}
	return v.startSession(out.Token.SecretID, next), nil
}

// pendingLogin waits in a cookie while the visitor is at the provider. Its nonce ties the answer to this browser.
type pendingLogin struct{ Method, Nonce, Next string }

func (v *visit) callbackURL() string {
	if v.secure() {
		return "https://" + v.r.Host + callbackPath
	}
	return "http://" + v.r.Host + callbackPath
}

func beginOIDC(v *visit) (done, error) {
	login := pendingLogin{v.param("method"), rand.Text(), local(v.param("next"))}
	var out api.ACLOIDCAuthURLResponse
	in := api.ACLOIDCAuthURLRequest{AuthMethodName: login.Method, RedirectURI: v.callbackURL(), ClientNonce: login.Nonce}
	if err := v.put("/v1/acl/oidc/auth-url", in, &out); denied(err) {
		return done{}, httperr.Errorf(http.StatusForbidden, "%v. The method's AllowedRedirectURIs must hold %s.", err, in.RedirectURI)
	} else if err != nil {
		return done{}, err
	}
	// A tenant's provider chooses this address, and a javascript: one would run as the console.
	if u, err := url.Parse(out.AuthURL); err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return done{}, httperr.Errorf(http.StatusBadGateway, "The provider's sign-in address is not a web address.")
	}
	pending, err := json.Marshal(login)
	v.setCookie(loginCookie, string(pending), loginTimeout)
	return done{to: out.AuthURL}, err
}

func completeOIDC(v *visit) (done, error) {
	if v.param("state") == "" {
		return done{to: signInPath}, nil
	}
	var login pendingLogin
	if json.Unmarshal([]byte(v.cookie(loginCookie)), &login) != nil {
		return done{signInPath, "That sign-in took too long, or did not start in this browser. Try again."}, nil
	}
	v.setCookie(loginCookie, "", 0)
	again := at(signInPath+"?next=%s", login.Next)
	if reason := v.param("error"); reason != "" {
		return done{again, "The provider refused: " + cmp.Or(v.param("error_description"), reason)}, nil
	}
	var token rest.ACLToken
	if err := v.put("/v1/acl/oidc/complete-auth", api.ACLOIDCCompleteAuthRequest{
		AuthMethodName: login.Method, ClientNonce: login.Nonce, RedirectURI: v.callbackURL(),
		State: v.param("state"), Code: v.param("code"), Iss: v.param("iss"),
	}, &token); err != nil {
		return done{again, err.Error()}, nil
	}
	return v.startSession(token.SecretID, login.Next), nil
}
