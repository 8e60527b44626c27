package login

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"drover/acl"
	"drover/internal/pki"
)

func TestCheck(t *testing.T) {
	type config = acl.MethodConfig
	keys, uris := []string{publicPEM}, []string{flow.RedirectURI}
	s := New(pki.NewSecret(), Hosts{"sso.test"})
	for _, tt := range []struct {
		kind   string
		config config
		want   string
	}{
		{JWT, config{PublicKeys: []string{strings.ReplaceAll(publicPEM, "\n", "\r\n")}}, ""},
		{JWT, config{JWKSURL: "https://sso.test/keys"}, ""},
		{OIDC, config{DiscoveryURL: "https://sso.test", ClientID: "c", RedirectURIs: uris, EnablePKCE: true}, ""},
		{"LDAP", config{}, "OIDC or JWT"},
		{JWT, config{}, "exactly one"},
		{JWT, config{PublicKeys: keys, JWKSURL: "https://sso.test"}, "exactly one"},
		{JWT, config{PublicKeys: keys, ClientID: "c"}, "no use for OIDCClientID"},
		{JWT, config{PublicKeys: []string{"key"}}, "JWTValidationPubKeys[0]: it is not PEM"},
		{JWT, config{PublicKeys: []string{publicPEM + publicPEM}}, "more than one"},
		{JWT, config{PublicKeys: keys, SigningAlgs: []string{"none"}}, "SigningAlgs"},
		{JWT, config{PublicKeys: keys, SigningAlgs: []string{"HS256"}}, "SigningAlgs"},
		{JWT, config{PublicKeys: keys, ClaimMappings: map[string]string{"a": "x", "b": "x"}}, "a name of its own"},
		{JWT, config{JWKSURL: "https://other.test"}, "auth_allowed_hosts"},
		{JWT, config{JWKSURL: "https://sso.test@other.test"}, "no user"},
		{JWT, config{JWKSURL: "file:///keys"}, "http://"},
		{JWT, config{JWKSURL: "https://sso.test", JWKSCACert: "ca"}, "no PEM certificate"},
		{OIDC, config{DiscoveryURL: "https://sso.test", ClientID: "c", RedirectURIs: uris}, "OIDCClientSecret"},
		{OIDC, config{DiscoveryURL: "https://sso.test", ClientID: "c"}, "AllowedRedirectURIs"},
	} {
		m := method(tt.kind, tt.config)
		m.Delegated = true
		wantError(t, tt.kind, s.Check(m), tt.want)
	}
}

func TestSecretStaysOnlyWithItsURL(t *testing.T) {
	s := New(pki.NewSecret(), nil)
	at := func(url string) *acl.AuthMethod { return method(OIDC, acl.MethodConfig{DiscoveryURL: url}) }
	old := at("https://a.test")
	if err := s.SealSecret(old, nil, "hunter2"); err != nil || bytes.Contains(old.Config.SealedSecret, []byte("hunter2")) {
		t.Fatalf("sealed as %q: %v", old.Config.SealedSecret, err)
	}
	for _, given := range []string{"", Redacted} {
		same, moved := at("https://a.test"), at("https://b.test")
		if err := s.SealSecret(same, old, given); err != nil || !bytes.Equal(same.Config.SealedSecret, old.Config.SealedSecret) {
			t.Errorf("%q did not keep the secret: %v", given, err)
		}
		if err := s.SealSecret(moved, old, given); (err != nil) != (given == Redacted) || moved.Config.SealedSecret != nil {
			t.Errorf("%q with a new URL: %v", given, err)
		}
	}
	if _, err := pki.NewSecret().ClientSecrets().Open(old.Config.SealedSecret, nil); err == nil {
		t.Error("another cluster opened the secret")
	}
}

var teams = method(JWT, acl.MethodConfig{ClaimMappings: map[string]string{"team": "team"}})

func TestCheckRule(t *testing.T) {
	for _, tt := range []struct{ selector, name, want string }{
		{`(value.team == "a" or ("b" in list.groups and not value.team matches "^c")) and value.team != "d"`, "eng/${ value.team }-dev", ""},
		{`any list.groups as g { g matches "^a" }`, "r", ""},
		{`any list.a as a { any list.a as b { a == "x" } }`, "r", "do not nest"},
		{`value.team ==`, "r", "invalid selector"},
		{strings.Repeat("(", 100) + "a == b" + strings.Repeat(")", 100), "r", "invalid selector"},
		{"", "${value.other}", `"value.other" is unknown`},
		{"", "${value.team", "only a variable"},
	} {
		wantError(t, tt.selector+tt.name, CheckRule(teams, tt.selector, tt.name), tt.want)
	}
}

func TestBind(t *testing.T) {
	for _, tt := range []struct{ selector, team, want string }{
		{"", "ml", "eng/ml-dev"},
		{`"ops" in list.groups and value.team == "ml"`, "ml", "eng/ml-dev"},
		{`"op" in list.groups`, "ml", ""},
		{`other.team != "x"`, "ml", ""},
		{`list.groups matches "ops"`, "ml", ""},
		{"", "", ""},
		{"", "secret/admin", ""},
		{"", "ml\n", ""},
		{"", "${value.team}", ""},
	} {
		id := &Identity{Value: map[string]string{"team": tt.team}, List: map[string][]string{"groups": {"ops"}}}
		name, applies := id.Bind(teams, &acl.BindingRule{Selector: tt.selector, Name: "eng/${value.team}-dev"})
		if applies != (tt.want != "") || applies && name != tt.want {
			t.Errorf("%q with team %q: got %q, %v", tt.selector, tt.team, name, applies)
		}
	}
}

func TestTokenName(t *testing.T) {
	m := *teams
	m.TokenNameFormat = DefaultTokenName + " ${value.team}"
	name := func(team string) string {
		return (&Identity{Value: map[string]string{"team": team}}).TokenName(&m, "eng/ci")
	}
	if got, want := name("\x1b${auth_method_type}"), "JWT-eng/ci ?${auth_method_type}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := name(strings.Repeat("é", 500)); len(got) > maxName || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}
