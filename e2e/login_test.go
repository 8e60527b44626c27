package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/nomad/api"
	"github.com/oauth2-proxy/mockoidc"

	"drover/internal/wire/rest"
)

// sso is an OIDC provider on loopback.
type sso struct {
	*mockoidc.MockOIDC
	t        *testing.T
	host     string
	callback string // where its users' commands listen
}

func startSSO(t *testing.T) *sso {
	t.Helper()
	server, err := mockoidc.NewServer(nil)
	check(t, err)
	listener, err := net.Listen("tcp", newLoopback()+":0")
	check(t, err)
	check(t, server.Start(listener, nil))
	t.Cleanup(func() { _ = server.Server.Close() })
	return &sso{server, t, listener.Addr().String(), newLoopback() + ":4649"}
}

// startAgent starts a server whose delegates may use the provider, and returns its admin.
func (s *sso) startAgent() *agent {
	a := startAgent(s.t, "solo", withServer+fmt.Sprintf("log_level = \"debug\"\nacl { auth_allowed_hosts = [%q] }", s.host))
	return a.as(a.cli("acl", "bootstrap"))
}

func (s *sso) oidcConfig(secret string) string {
	return fmt.Sprintf(`{"OIDCDiscoveryURL": %q, "OIDCClientID": %q, "OIDCClientSecret": %q, "OIDCEnablePKCE": true,
		"OIDCScopes": ["email", "groups"], "AllowedRedirectURIs": ["http://%s/oidc/callback"],
		"ClaimMappings": {"email": "email"}, "ListClaimMappings": {"groups": "groups"}}`, s.Issuer(), s.ClientID, secret, s.callback)
}

func (s *sso) jwtConfig() string {
	return fmt.Sprintf(`{"JWKSURL": %q, "BoundAudiences": ["drover"], "ClaimMappings": {"team": "team"}}`, s.JWKSEndpoint())
}

// jwt signs a token as large as those of people who are in many groups.
func (s *sso) jwt(audience, team string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: s.Keypair.PrivateKey}, nil)
	check(s.t, err)
	signed, err := signer.Sign(fmt.Appendf(nil, `{"aud": %q, "team": %q, "exp": %d, "padding": %q}`,
		audience, team, time.Now().Add(time.Hour).Unix(), strings.Repeat("x", 16<<10)))
	check(s.t, err)
	token, err := signed.CompactSerialize()
	check(s.t, err)
	return token
}

// member is a user whose user info, unlike the mock's own, names its subject.
type member struct{ mockoidc.MockUser }

func (m *member) Userinfo([]string) ([]byte, error) {
	return json.Marshal(struct {
		Subject string `json:"sub"`
	}{m.Subject})
}

// browse runs a program's login with no token, and plays the browser of someone in a group.
func (s *sso) browse(a *agent, program, group string, status int, args ...string) string {
	s.t.Helper()
	s.QueueUser(&member{mockoidc.MockUser{Subject: "ada", Email: "ada@example.com", Groups: []string{group}}})
	cmd := a.command(append([]string{program, "login", "-oidc-callback-addr", s.callback}, args...)...)
	cmd.Env = append(cmd.Env, "NOMAD_TOKEN=", "PATH="+a.dir) // so it finds no real browser
	login := spawn(s.t, "login", cmd)
	login.awaitOutput("state=")
	page, err := httpClient.Get(regexp.MustCompile(`http://\S+state=\S+`).FindString(login.output()))
	check(s.t, err)
	page.Body.Close()
	return login.exitsWith(status)
}

func (a *agent) anonymous() *agent {
	nobody := *a
	nobody.token = ""
	return &nobody
}

func (a *agent) bind(method, selector, kind, name string) (id string) {
	a.t.Helper()
	return strings.TrimSpace(a.cli("acl", "binding-rule", "create", "-t", "{{.ID}}",
		"-auth-method", method, "-selector", selector, "-bind-type", kind, "-bind-name", name))
}

func methodArgs(name, kind, config string, more ...string) []string {
	return append([]string{"acl", "auth-method", "create", "-name", name, "-type", kind,
		"-token-locality", "local", "-max-token-ttl", "10m", "-config", config}, more...)
}

func TestLoginToTheClustersMethod(t *testing.T) {
	t.Parallel()
	provider := startSSO(t)
	admin := provider.startAgent()
	admin.cli("acl", "policy", "apply", "reader", admin.policyFile("default", "read"))
	admin.cli("acl", "role", "create", "-name", "readers", "-policy", "reader")
	shows(t, admin.anonymous().exits(1, "login"), "no default auth method")
	shows(t, admin.exits(1, methodArgs("sso", "OIDC", `{"BoundAudience": ["x"]}`)...), `unknown field "BoundAudience"`)
	shows(t, admin.exits(1, methodArgs("sso", "OIDC", `{"VerboseLogging": true}`)...), "VerboseLogging is not supported")

	file := writeFile(t, admin.dir, "sso.json", "\ufeff"+provider.oidcConfig(provider.ClientSecret))
	seen := admin.cli(methodArgs("sso", "OIDC", "@"+file, "-default")...)
	shows(t, seen, `"OIDCClientSecret": "redacted"`)
	seen += admin.cli("acl", "auth-method", "update", "-token-name-format", "${value.email}", "-config", provider.oidcConfig("redacted"), "sso")
	rule := admin.bind("sso", `"ops" in list.groups`, "role", "readers")
	shows(t, admin.cli("acl", "binding-rule", "update", "-description", "Ops", rule), `^Selector += "ops" in list.groups$`)
	shows(t, admin.cli("acl", "binding-rule", "list"), rule+` +Ops +sso`)

	shows(t, provider.browse(admin, binary, "sales", 1), "Permission denied")
	ada := admin.as(provider.browse(admin, binary, "ops", 0))
	ada.cli("job", "status")
	shows(t, ada.exits(1, "acl", "auth-method", "info", "sso"), "Permission denied")
	self := get[rest.ACLToken](ada, "/v1/acl/token/self")
	if self.Name != "ada@example.com" || self.AuthMethod != "sso" || self.ExpirationTime == nil || time.Until(*self.ExpirationTime) > 10*time.Minute {
		t.Errorf("the token is %+v", self)
	}

	snapshot := filepath.Join(admin.dir, "snapshot")
	admin.cli("operator", "snapshot", "save", snapshot)
	admin.cli("operator", "snapshot", "restore", snapshot)
	provider.browse(admin, binary, "ops", 0)
	if seen += admin.cli("acl", "audit", "-json") + admin.output(); strings.Contains(seen, provider.ClientSecret) {
		t.Error("the client secret shows")
	}

	admin.cli("acl", "auth-method", "delete", "sso")
	ada.exits(1, "acl", "token", "self")
	shows(t, admin.exits(1, "acl", "binding-rule", "info", rule), "not found")
}

func TestLoginToAnOwnedMethod(t *testing.T) {
	t.Parallel()
	provider := startSSO(t)
	admin := provider.startAgent()
	lead, sibling, nobody := admin.handOver("eng", ""), admin.handOver("sales", ""), admin.anonymous()
	lead.cli("namespace", "apply", "eng/ml")
	lead.cli("acl", "policy", "apply", "eng/web", lead.policyFile("eng", "read"))
	lead.cli("acl", "policy", "apply", "eng/ml/admin", lead.policyFile("eng/ml", "admin"))

	shows(t, lead.exits(1, methodArgs("eng/ci", "JWT", startSSO(t).jwtConfig())...), "auth_allowed_hosts")
	shows(t, lead.exits(1, methodArgs("eng/ci", "JWT", provider.jwtConfig(), "-default")...), "cannot be the default")
	shows(t, sibling.exits(1, methodArgs("eng/ci", "JWT", provider.jwtConfig())...), "Permission denied")
	lead.cli(methodArgs("eng/ci", "JWT", provider.jwtConfig())...)
	lead.cli(methodArgs("eng/sso", "OIDC", provider.oidcConfig(provider.ClientSecret))...)
	rule := lead.bind("eng/ci", "", "policy", "eng/${value.team}")
	lead.bind("eng/sso", "", "policy", "eng/web")
	lead.exits(1, "acl", "binding-rule", "create", "-auth-method", "eng/ci", "-bind-type", "management")

	shows(t, lead.cli("acl", "auth-method", "list"), `^eng/ci +JWT`, `^eng/sso +OIDC`)
	shows(t, nobody.cli("acl", "auth-method", "list"), "No ACL auth methods")
	shows(t, sibling.cli("acl", "auth-method", "list"), "No ACL auth methods")
	shows(t, sibling.cli("acl", "binding-rule", "list"), "No ACL binding rules")
	shows(t, sibling.exits(1, "acl", "binding-rule", "delete", rule), "not found")

	logIn := func(a *agent, status int, method, jwt string) string {
		return a.exits(status, "login", "-method", method, "-login-token", jwt)
	}
	robot := admin.as(logIn(nobody, 0, "eng/ci", provider.jwt("drover", "web")))
	shows(t, robot.cli("acl", "token", "self"), `^Scope += eng$`, `^Name += JWT-eng/ci$`)
	robot.cli("job", "status", "-namespace", "eng")
	robot.exits(1, "job", "status", "-namespace", "sales")
	shows(t, provider.browse(admin, binary, "any", 0, "-method", "eng/sso"), `^Scope += eng$`)

	unknown := logIn(nobody, 1, "eng/none", provider.jwt("drover", "web"))
	for what, got := range map[string]string{
		"a claim with a slash": logIn(nobody, 1, "eng/ci", provider.jwt("drover", "ml/admin")),
		"another audience":     logIn(sibling, 1, "eng/ci", provider.jwt("other", "web")),
		"an OIDC method":       logIn(nobody, 1, "eng/sso", provider.jwt("drover", "web")),
	} {
		if got != unknown {
			t.Errorf("%s got %q, but an unknown method %q", what, got, unknown)
		}
	}
	shows(t, logIn(lead, 1, "eng/ci", provider.jwt("other", "web")), "not in BoundAudiences")

	// Those who log in again often still have their last token set.
	admin.cli("acl", "token", "delete", get[api.ACLToken](robot, "/v1/acl/token/self").AccessorID)
	robot = admin.as(logIn(robot, 0, "eng/ci", provider.jwt("drover", "web")))

	// A host that is no longer allowed is not contacted, whatever was stored.
	admin.stop()
	admin.configure(withServer)
	admin.start()
	shows(t, logIn(lead, 1, "eng/ci", provider.jwt("drover", "web")), "auth_allowed_hosts")

	admin.cli("acl", "token", "delete", "-descendants", get[api.ACLToken](lead, "/v1/acl/token/self").AccessorID)
	if _, err := robot.call(http.MethodGet, "/v1/acl/token/self", nil, nil); err == nil {
		t.Error("a login outlived the revocation of its method's issuer")
	}
}

func TestLoginWithNomadCLI(t *testing.T) {
	t.Parallel()
	cli := os.Getenv("NOMAD_CLI")
	if cli == "" {
		t.Skip("set NOMAD_CLI to a nomad binary")
	}
	nomad := func(a *agent, args ...string) string {
		t.Helper()
		return spawn(t, "nomad "+args[0], a.command(append([]string{cli}, args...)...)).exitsWith(0)
	}
	provider := startSSO(t)
	admin := provider.startAgent()
	nomad(admin, methodArgs("sso", "OIDC", provider.oidcConfig(provider.ClientSecret), "-default")...)
	nomad(admin, methodArgs("ci", "JWT", provider.jwtConfig())...)
	shows(t, nomad(admin, "acl", "auth-method", "update", "-max-token-ttl", "20m", "ci"), `^Max ?Token ?TTL += 20m`)
	for _, method := range []string{"sso", "ci"} {
		nomad(admin, "acl", "binding-rule", "create", "-auth-method", method, "-bind-type", "management")
	}
	rule := admin.bind("ci", `value.team == "web"`, "management", "")
	shows(t, nomad(admin, "acl", "binding-rule", "update", "-description", "Web", rule), `^Selector += .*web`)
	shows(t, nomad(admin, "acl", "binding-rule", "list"), ` ci$`, ` sso$`)
	shows(t, provider.browse(admin, cli, "ops", 0), `^Type += management$`)
	shows(t, nomad(admin.anonymous(), "login", "-method", "ci", "-login-token", provider.jwt("drover", "web")), `^Name += JWT-ci$`)
}
