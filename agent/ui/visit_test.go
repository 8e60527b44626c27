package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

// stubAPI knows the token "good", lets it do anything, and keeps the writes that reach it.
type stubAPI struct {
	authURL string
	writes  []string
}

func (s *stubAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.writes = append(s.writes, r.Method+" "+r.URL.RequestURI())
	}
	switch path := r.URL.Path; {
	case path == "/v1/acl/token/onetime/exchange":
		fmt.Fprint(w, `{"Token": {"SecretID": "good"}}`)
	case path == "/v1/acl/oidc/auth-url":
		fmt.Fprintf(w, `{"AuthURL": %q}`, s.authURL)
	case r.Header.Get("X-Nomad-Token") != "good":
		http.Error(w, "Permission denied", http.StatusForbidden)
	case strings.HasPrefix(path, "/v1/client/fs/cat/"):
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "<script>")
	default:
		fmt.Fprint(w, "{}")
	}
}

const signedIn = "Cookie: drover_session=Z29vZA"

// visit sends "METHOD ADDRESS [FORM]" with headers that are written "Name: value".
func (s *stubAPI) visit(request string, headers ...string) *httptest.ResponseRecorder {
	parts := append(strings.Fields(request), "")
	r := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	got := httptest.NewRecorder()
	New(Config{API: s}).ServeHTTP(got, r)
	return got
}

func TestGuards(t *testing.T) {
	for _, c := range []struct {
		name, request string
		headers       []string
		status        int
		header        string // a pattern for the response's headers
		writes        int
	}{
		{"no session", "GET /ui/jobs?type=batch", nil, 303, `Location: /ui/signin\?next=/ui/jobs%3Ftype%3Dbatch`, 0},
		{"a dead session is dropped", "GET /ui/jobs", []string{"Cookie: drover_session=YmFk"}, 303, `drover_session=; Path=/ui; Max-Age=0`, 0},
		{"the API takes no cookie", "GET /v1/jobs", []string{signedIn}, 403, ``, 0},
		{"the cookie", "POST /ui/signin token=good", nil, 303, `drover_session=Z29vZA; Path=/ui; HttpOnly; SameSite=Lax`, 0},
		{"the cookie under TLS", "POST https://example.com:4646/ui/signin token=good", nil, 303, `drover_session_4646=\w+; Path=/ui; HttpOnly; Secure;`, 0},
		{"a form of the console", "POST /ui/job/a%2Fb%3F/stop", []string{signedIn, "Sec-Fetch-Site: same-origin"}, 303, `/ui/job/a%2Fb%3F\?`, 1},
		{"a form of another site", "POST /ui/job/web/stop", []string{signedIn, "Sec-Fetch-Site: cross-site"}, 403, ``, 0},
		{"a form of another port", "POST /ui/job/web/stop", []string{signedIn, "Origin: http://example.com:8080"}, 403, ``, 0},
		{"a form as a link", "GET /ui/job/web/stop", []string{signedIn}, 404, ``, 0},
		{"a form too large", "POST /ui/run source=" + strings.Repeat("x", maxFormBytes), []string{signedIn}, 413, ``, 0},
		{"a large form of a stranger", "POST /ui/signin token=" + strings.Repeat("x", 64<<10), nil, 413, ``, 0},
		{"a one-time token", "GET /ui/job/web?ott=x&namespace=eng", []string{"Sec-Fetch-Site: none"}, 303, `Location: /ui/job/web\?namespace=eng\s`, 1},
		{"a one-time token from another site", "GET /ui?ott=x", []string{"Sec-Fetch-Site: cross-site"}, 303, `Location: /ui/signin\?ott=x`, 0},
		{"a one-time token from who knows where", "GET /ui?ott=x", []string{signedIn}, 303, `Location: /ui/signin\?ott=x`, 0},
		{"a login that began elsewhere", "GET /ui/settings/tokens?state=s&code=c", nil, 303, `Location: /ui/signin\s`, 0},
		{"a provider's script", "POST /ui/signin/oidc method=sso", nil, 502, ``, 1},
		{"a tenant's file", "GET /ui/allocation/a/files/download?path=/x.html", []string{signedIn}, 200, `attachment; filename=x.html(?s).*sandbox.*octet-stream`, 0},
		{"the policy", "GET /ui/absent", nil, 404, `default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'`, 0},
		{"a link of Nomad's", "GET /ui/jobs/web@eng/ml", []string{signedIn}, 303, `Location: /ui/job/web\?namespace=eng/ml\s`, 0},
		{"a link of Nomad's to a node", "GET /ui/clients/abc/monitor", []string{signedIn}, 303, `Location: /ui/node/abc\s`, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			stub := &stubAPI{authURL: "javascript:void(0)"}
			got := stub.visit(c.request, c.headers...)
			var header strings.Builder
			_ = got.Header().Write(&header)
			if got.Code != c.status || len(stub.writes) != c.writes || !regexp.MustCompile(c.header).MatchString(header.String()) {
				t.Errorf("got %d after writes %q, with\n%s\n%.300s", got.Code, stub.writes, &header, got.Body)
			}
		})
	}
}

func TestSigningInLeadsOnlyIntoTheConsole(t *testing.T) {
	for next, want := range map[string]string{
		"/ui/job/a%2Fb?namespace=eng": "/ui/job/a%2Fb?namespace=eng", "": home, "https://example.com/ui/": home, "//example.com/ui/": home,
		"/ui/../v1/system/gc": home, "/ui/%2e%2e/v1": home, `/ui/..\v1`: home, "/ui/\n": home, "javascript:0": home,
	} {
		if got := local(next); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
}
