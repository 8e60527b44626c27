package ui

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"drover/agent/bodies"
	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

const (
	maxFormBytes = 4 << 20
	formTimeout  = 2 * bodies.Patience // a wait for room is part of it
	// scriptHeader marks a request by the console's script, which follows redirects and shows errors itself.
	scriptHeader = "X-Drover-Console"
)

// visit is one request on its way through the console.
type visit struct {
	*Handler
	w    http.ResponseWriter
	r    *http.Request
	page page

	secret string         // the session's token; empty for none
	token  *rest.ACLToken // nil for the anonymous
	can    rights         // what the visitor holds anywhere; nil until they are known

	conditions http.Header // sent with calls to the API

	title  string
	crumbs []link
	live   bool
}

// link is a text that leads somewhere.
type link struct{ Text, URL string }

// titled names the page, and the pages above it.
func (v *visit) titled(title string, crumbs ...link) { v.title, v.crumbs = title, crumbs }

// param returns a field of the form or the query, without the space around it.
func (v *visit) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// text returns a field of several lines, which a browser sends with CRLF.
func (v *visit) text(name string) string { return strings.ReplaceAll(v.r.Form.Get(name), "\r\n", "\n") }

func (v *visit) scripted() bool { return v.r.Header.Get(scriptHeader) != "" }

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, p page) {
	v := &visit{Handler: h, w: w, r: r, page: p, title: p.section}
	if err := v.run(); err != nil {
		v.fail(err)
	}
}

func (v *visit) run() error {
	if v.r.Method == http.MethodPost && v.r.ContentLength != 0 {
		// net/http reads a refused form too, and lifts the deadline at its end. Without deadlines there is just no timeout.
		_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(formTimeout))
	}
	if v.origins.Check(v.r) != nil {
		return httperr.Errorf(http.StatusForbidden, "This form was sent from another site, so nothing was done.")
	}
	v.secret = v.cookie(sessionCookie)
	path := v.r.URL.Path
	arriving := v.r.Method == http.MethodGet && v.r.URL.Query().Has("ott") && path != signInPath && path != "/" // no cookie is sent to /
	limit := int64(bodies.Small)                                                                                // anyone can send these
	if !v.page.public && !arriving {
		if err := v.identify(); denied(err) {
			return v.askToSignIn()
		} else if err != nil {
			return err
		}
		limit = maxFormBytes
	}
	v.r.Body = v.rooms.Open(v.w, v.r, limit, v.tenant)
	defer v.r.Body.Close()
	if err := v.readForm(); err != nil {
		return err
	} else if arriving {
		return v.arriveWithOneTimeToken()
	}
	return v.page.serve(v)
}

// tenant returns the top-level namespace that the visitor's token is scoped within, or else the token's accessor.
func (v *visit) tenant() string {
	if v.token == nil {
		return ""
	} else if v.token.Scope == "" {
		return "/" + v.token.AccessorID // which no namespace can be named
	}
	top, _, _ := strings.Cut(v.token.Scope, "/")
	return top
}

func (v *visit) readForm() error {
	err := v.r.ParseForm()
	if large, past := errors.AsType[*http.MaxBytesError](err); past {
		return httperr.Errorf(http.StatusRequestEntityTooLarge, "This form may hold at most %d KiB.", large.Limit>>10)
	} else if err != nil && !errors.Is(err, bodies.ErrNoRoom) {
		return invalidf("The request cannot be read: %v.", err)
	}
	return err
}

func (v *visit) redirect(to string) {
	v.w.Header().Set("Location", to)
	if v.scripted() {
		v.w.WriteHeader(http.StatusNoContent)
	} else {
		v.w.WriteHeader(http.StatusSeeOther)
	}
}
