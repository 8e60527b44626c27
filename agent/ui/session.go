package ui

import (
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

// The console's cookies. The session is the token itself, so it is good on every agent and ends with the token.
const (
	sessionCookie = "drover_session"
	flashCookie   = "drover_flash"
	loginCookie   = "drover_login"

	home       = "/ui/"
	signInPath = "/ui/signin"
)

// cookieName keeps apart the cookies of agents on one host, since browsers do not tell ports apart.
func (v *visit) cookieName(name string) string {
	if _, port, err := net.SplitHostPort(v.r.Host); err == nil {
		return name + "_" + port
	}
	return name
}

func (v *visit) secure() bool {
	return v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https"
}

func (v *visit) cookie(name string) string {
	c, err := v.r.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	value, _ := base64.RawURLEncoding.DecodeString(c.Value) // a damaged one is as good as none
	return string(value)
}

// setCookie deletes the cookie if value is empty. With no lifetime, it lasts until the browser closes.
func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	c := &http.Cookie{
		Name: v.cookieName(name), Value: base64.RawURLEncoding.EncodeToString([]byte(value)), MaxAge: int(lifetime.Seconds()),
		Path: "/ui", HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	}
	if value == "" {
		c.MaxAge = -1
	}
	http.SetCookie(v.w, c)
}

// setFlash leaves a message for the next page.
func (v *visit) setFlash(message string) {
	const longest = 2000 // a browser drops a cookie of more than 4 KiB
	if message != "" {
		v.setCookie(flashCookie, strings.ToValidUTF8(message[:min(len(message), longest)], ""), time.Minute)
	}
}

func (v *visit) takeFlash() string {
	message := v.cookie(flashCookie)
	if message != "" {
		v.setCookie(flashCookie, "", 0)
	}
	return message
}

// identify finds out who the visitor is. It is denied for a dead token, and for none unless there is an anonymous policy.
func (v *visit) identify() error {
	var held rest.Rights
	if err := v.get("/v1/acl/rights", &held); err != nil {
		return err
	}
	v.can = append(rights{}, held.Somewhere...)
	return optional(v.get("/v1/acl/token/self", &v.token))
}

func (v *visit) aclsOff() bool { return v.token != nil && v.token.AccessorID == "acls-disabled" }

// signInURL leads back to the visit's page.
func (v *visit) signInURL() string {
	if v.r.Method != http.MethodGet || v.page.public {
		return signInPath
	}
	return at(signInPath+"?next=%s", v.r.URL.RequestURI())
}

func (v *visit) askToSignIn() error {
	if v.r.Method != http.MethodGet {
		return httperr.Errorf(http.StatusForbidden, "You are not signed in, so nothing was done. Sign in in another tab, then send this again.")
	}
	if v.secret != "" {
		v.setCookie(sessionCookie, "", 0)
		v.setFlash("Your token has expired or was revoked.")
	}
	v.redirect(v.signInURL())
	return nil
}

// local returns an address if it is one of the console's, and otherwise the first page.
func local(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "/ui/") || strings.Contains(u.Path+"/", "/../") || strings.Contains(u.Path, `\`) {
		return home
	}
	return u.RequestURI()
}
