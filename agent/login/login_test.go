package login

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/google/go-cmp/cmp"
	"github.com/oauth2-proxy/mockoidc"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	keypair   = must(mockoidc.DefaultKeypair())
	publicPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(keypair.PublicKey))}))
)

// wantError demands an error that holds want or, if that is empty, none.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want %q", what, err, want)
	}
}

func method(kind string, config acl.MethodConfig) *acl.AuthMethod {
	return &acl.AuthMethod{Object: acl.Object{ID: model.NewID()}, Type: kind, Config: config}
}

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

// signed returns a token with some claims laid over those of a good one.
func signed(algorithm jose.SignatureAlgorithm, key any, changes claims) string {
	said := claims{"iss": "ci", "aud": "drover", "exp": in(time.Hour)}
	maps.Copy(said, changes)
	maps.DeleteFunc(said, func(_ string, value any) bool { return value == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(must(signer.Sign(must(json.Marshal(said)))).CompactSerialize())
}

func token(changes claims) string { return signed(jose.RS256, keypair.PrivateKey, changes) }

func TestJWTChecks(t *testing.T) {
	m := method(JWT, acl.MethodConfig{
		PublicKeys: []string{publicPEM}, BoundIssuers: []string{"ci"}, BoundAudiences: []string{"other", "drover"}, ExpirationLeeway: time.Hour,
	})
	payload := strings.Split(token(nil), ".")[1]
	s := New(pki.NewSecret(), nil)
	for _, tt := range []struct{ what, token, want string }{
		{"good", token(nil), ""},
		{"one of several audiences", token(claims{"aud": []string{"x", "drover"}}), ""},
		{"within the leeway", token(claims{"exp": in(-time.Hour)}), ""},
		{"within the clock skew", token(claims{"nbf": in(30 * time.Second)}), ""},
		{"expired", token(claims{"exp": in(-2 * time.Hour)}), "expired"},
		{"no expiry", token(claims{"exp": nil}), "no expiry"},
		{"early", token(claims{"nbf": in(time.Hour)}), "not valid yet"},
		{"issued later", token(claims{"iat": in(time.Hour)}), "not valid yet"},
		{"issuer", token(claims{"iss": "x"}), "BoundIssuer"},
		{"audience", token(claims{"aud": "x"}), "BoundAudiences"},
		{"another key", signed(jose.RS256, must(mockoidc.RandomKeypair(2048)).PrivateKey, nil), "signature"},
		{"an unlisted algorithm", signed(jose.PS256, keypair.PrivateKey, nil), "algorithm"},
		{"the public key as a shared secret", signed(jose.HS256, []byte(publicPEM), nil), "algorithm"},
		{"unsigned", base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + ".", "algorithm"},
		{"empty", "", "malformed"},
	} {
		_, err := s.VerifyJWT(t.Context(), m, tt.token)
		wantError(t, tt.what, err, tt.want)
	}
}

func TestClaimMappings(t *testing.T) {
	m := method(JWT, acl.MethodConfig{
		PublicKeys:        []string{publicPEM},
		ClaimMappings:     map[string]string{"id": "id", "/k8s.io~1pod/tags/1": "tag", "ok": "ok", "/no/such": "absent"},
		ListClaimMappings: map[string]string{"/k8s.io~1pod/tags": "tags", "ok": "one", "no": "none"},
	})
	s := New(pki.NewSecret(), nil)
	got, err := s.VerifyJWT(t.Context(), m, token(claims{"id": 9007199254740993, "ok": true, "k8s.io/pod": claims{"tags": []string{"a", "b"}}}))
	want := &Identity{
		Value: map[string]string{"id": "9007199254740993", "tag": "b", "ok": "true", "absent": ""},
		List:  map[string][]string{"tags": {"a", "b"}, "one": {"true"}, "none": {}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(err, diff)
	}
	_, err = s.VerifyJWT(t.Context(), m, token(claims{"id": []int{1}}))
	wantError(t, "a list for a value", err, "not one value")
	for _, name := range []string{"no", "k8s.io/pod"} {
		_, err = s.VerifyJWT(t.Context(), m, token(claims{"_claim_names": claims{name: "far"}, "_claim_sources": claims{"far": claims{"endpoint": "https://far.test"}}}))
		wantError(t, name+" held elsewhere", err, "_claim_names")
	}
}

func TestUserInfoCompletesTheIDToken(t *testing.T) {
	said := claims{"email": "signed", "desk": nil, "_claim_names": map[string]any{"photo": "far"}}
	said.complete(claims{"email": "unsigned", "desk": "7", "_claim_names": map[string]any{"groups": "far"}})
	if said["email"] != "signed" || said["desk"] != "7" || !said.withheld("photo") || !said.withheld("groups") {
		t.Errorf("together they say %v", said)
	}
}

// site serves keys, redirects and discovery documents, and counts its requests.
type site struct {
	*httptest.Server
	host     string
	requests atomic.Int32
}

func newSite(t *testing.T, start func(http.Handler) *httptest.Server, keysAt *site) *site {
	s := new(site)
	if keysAt == nil {
		keysAt = s
	}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch s.requests.Add(1); r.URL.Path {
		case "/keys":
			_, _ = w.Write(must(keypair.JWKS()))
		case "/huge":
			_, _ = w.Write(make([]byte, maxFetchSize+1))
		case "/long":
			_, _ = w.Write([]byte(`{"keys": [{"kty": "RSA", "e": "AQAB", "n": "` + strings.Repeat("_", 500_000) + `", "N": ""}]}`))
		case "/bare/.well-known/openid-configuration":
			_ = json.NewEncoder(w).Encode(claims{"issuer": s.URL + "/bare"})
		case "/moved":
			http.Redirect(w, r, keysAt.URL+"/keys", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		default:
			_ = json.NewEncoder(w).Encode(claims{"issuer": s.URL, "jwks_uri": keysAt.URL + "/keys"})
		}
	}))
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	return s
}

func TestDelegatedMethodsReachOnlyAllowedHosts(t *testing.T) {
	other := newSite(t, httptest.NewServer, nil)
	allowed := newSite(t, httptest.NewServer, other)
	s := New(pki.NewSecret(), Hosts{allowed.host})
	indirect := []acl.MethodConfig{{JWKSURL: other.URL + "/keys"}, {JWKSURL: allowed.URL + "/moved"}, {DiscoveryURL: allowed.URL}}
	verify := func(config acl.MethodConfig, delegated bool) error {
		m := method(JWT, config)
		m.Delegated = delegated
		_, err := s.VerifyJWT(t.Context(), m, token(claims{"iss": allowed.URL}))
		return err
	}
	wantError(t, "an allowed host", verify(acl.MethodConfig{JWKSURL: allowed.URL + "/keys"}, true), "")
	for _, config := range indirect {
		wantError(t, start(&config), verify(config, true), "auth_allowed_hosts")
	}
	if n := other.requests.Load(); n != 0 {
		t.Errorf("the other host got %d requests", n)
	}
	for _, config := range indirect {
		wantError(t, "not delegated: "+start(&config), verify(config, false), "")
	}
}

func TestHosts(t *testing.T) {
	hosts := Hosts{"Sso.test", "keys.test:443", "[::1]:8080"}
	for text, want := range map[string]bool{
		"https://SSO.test:8443/x": true, "https://keys.test": true, "http://[::1]:8080": true,
		"http://keys.test": false, "https://sso.test.other.test": false, "https://a.sso.test": false, "https://\u212aeys.test": false,
	} {
		if hosts.has(must(url.Parse(text))) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestFetchesAreBounded(t *testing.T) {
	plain := newSite(t, httptest.NewServer, nil)
	secure := newSite(t, httptest.NewTLSServer, plain)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	s := New(pki.NewSecret(), nil)
	for want, config := range map[string]acl.MethodConfig{
		"":                       {JWKSURL: secure.URL + "/keys", JWKSCACert: ca},
		"certificate":            {JWKSURL: secure.URL + "/keys"},
		"not lead to plain http": {JWKSURL: secure.URL + "/moved", JWKSCACert: ca},
		"too large":              {JWKSURL: plain.URL + "/huge"},
		"more than 8192 bits":    {JWKSURL: plain.URL + "/long"},
		"no jwks_uri":            {DiscoveryURL: plain.URL + "/bare"},
		"redirects more than":    {JWKSURL: plain.URL + "/loop"},
		"different provider":     {DiscoveryURL: plain.URL},
	} {
		_, err := s.VerifyJWT(t.Context(), method(JWT, config), token(nil))
		wantError(t, start(&config), err, want)
	}

	m, good := method(JWT, acl.MethodConfig{JWKSURL: plain.URL + "/keys"}), token(nil)
	forged := good[:len(good)-8] + "AAAAAAAA"
	plain.requests.Store(0)
	const tries = 10 * refetchesAhead
	for range tries {
		_, err := s.VerifyJWT(t.Context(), m, forged)
		wantError(t, "a bad signature", err, "signature")
	}
	_, err := s.VerifyJWT(t.Context(), m, good)
	if n := plain.requests.Load(); err != nil || n > tries/2 {
		t.Errorf("bad tokens caused %d fetches, and a good one then got %v", n, err)
	}
}

// person is a user whose user info, unlike the mock's own, names its subject.
type person struct {
	mockoidc.MockUser
	info claims
}

func (p *person) Userinfo([]string) ([]byte, error) { return json.Marshal(p.info) }

type browserTest struct {
	*testing.T
	*Service
	provider *mockoidc.MockOIDC
	method   *acl.AuthMethod
}

var flow = Flow{RedirectURI: "http://localhost:4649/oidc/callback", ClientNonce: "mine"}

func newBrowserTest(t *testing.T) *browserTest {
	b := &browserTest{T: t, Service: New(pki.NewSecret(), nil), provider: must(mockoidc.NewServer(nil))}
	if err := b.provider.Start(must(net.Listen("tcp", "127.0.0.1:0")), nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.provider.Server.Close() })
	b.method = method(OIDC, acl.MethodConfig{
		DiscoveryURL: b.provider.Issuer(), ClientID: b.provider.ClientID, RedirectURIs: []string{flow.RedirectURI}, EnablePKCE: true,
		Scopes: []string{"email"}, ClaimMappings: map[string]string{"email": "email", "desk": "desk"},
	})
	wantError(t, "sealing", b.SealSecret(b.method, nil, b.provider.ClientSecret), "")
	return b
}

// visit begins a login as ada, and follows it to the callback.
func (b *browserTest) visit(infoSubject string) Callback {
	b.provider.QueueUser(&person{mockoidc.MockUser{Subject: "ada", Email: "ada@a.test"}, claims{"sub": infoSubject, "email": "unsigned", "desk": 7}})
	address := must(b.AuthURL(b.Context(), b.method, flow))
	if !strings.Contains(address, "code_challenge=") {
		b.Errorf("no PKCE in %s", address)
	}
	resp, err := http.DefaultTransport.RoundTrip(httptest.NewRequest(http.MethodGet, address, nil))
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	query := must(resp.Location()).Query()
	return Callback{State: query.Get("state"), Code: query.Get("code")}
}

func (b *browserTest) refused(what string, f Flow, back Callback, want string) {
	b.Helper()
	_, err := b.Complete(b.Context(), b.method, f, back)
	wantError(b.T, what, err, want)
}

func TestOIDC(t *testing.T) {
	b := newBrowserTest(t)
	b.method.Config.RedirectURIs = append(b.method.Config.RedirectURIs, "https://ui.test/back")
	for uri, allowed := range map[string]bool{
		"http://localhost:1/oidc/callback": true, "https://ui.test/back": true,
		"http://localhost:4649/other": false, "https://ui.test:1/back": false, "http://localhost:1@a.test/oidc/callback": false,
	} {
		if _, err := b.AuthURL(t.Context(), b.method, Flow{uri, "mine"}); (err == nil) != allowed {
			t.Errorf("%s: %v", uri, err)
		}
	}

	back := b.visit("ada")
	b.refused("another client", Flow{flow.RedirectURI, "theirs"}, back, "state")
	b.refused("no state", flow, Callback{Code: back.Code}, "state")
	b.refused("another issuer", flow, Callback{back.State, back.Code, "https://other.test"}, "another provider")
	late := b.pending.Seal(must(json.Marshal(pending{Expires: in(-time.Minute)})), flow.binding(b.method))
	b.refused("too late", flow, Callback{State: base64.RawURLEncoding.EncodeToString(late)}, "took more than")

	id := must(b.Complete(t.Context(), b.method, flow, back))
	if diff := cmp.Diff(map[string]string{"email": "ada@a.test", "desk": "7"}, id.Value); diff != "" {
		t.Error(diff)
	}
	b.refused("the code again", flow, back, "invalid_grant")
	b.refused("another's user info", flow, b.visit("bob"), "subject")

	_, err := b.VerifyJWT(t.Context(), b.method, token(claims{"iss": b.provider.Issuer(), "aud": b.provider.ClientID}))
	wantError(t, "an ID token as a login token", err, "takes no login token")
}

func TestOIDCNonceTiesTheCodeToItsLogin(t *testing.T) {
	b := newBrowserTest(t)
	back := b.visit("ada")
	login := must(b.resume(b.method, flow, back.State))
	login.Nonce = "another"
	back.State = base64.RawURLEncoding.EncodeToString(b.pending.Seal(must(json.Marshal(login)), flow.binding(b.method)))
	b.refused("another nonce", flow, back, "another login")
}

func TestOIDCErrorHoldsNoSecret(t *testing.T) {
	b := newBrowserTest(t)
	wantError(t, "sealing", b.SealSecret(b.method, nil, "mistyped"), "")
	_, err := b.Complete(t.Context(), b.method, flow, b.visit("ada"))
	if err == nil || err.Error() != "exchanging the code: invalid_client" {
		t.Errorf("got %v", err)
	}
}

// TestOIDCWithAStrictProvider has one that takes the client only in the form, and spends a code on any attempt.
func TestOIDCWithAStrictProvider(t *testing.T) {
	var (
		issuer  string
		answers = make(chan claims, 1)
	)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := claims{
			"issuer": issuer, "jwks_uri": issuer + "/keys", "authorization_endpoint": issuer + "/auth", "token_endpoint": issuer + "/token",
			"userinfo_endpoint": issuer + "/info", "token_endpoint_auth_methods_supported": []string{"client_secret_post"},
		}
		switch r.URL.Path {
		case "/keys":
			_, _ = w.Write(must(keypair.JWKS()))
			return
		case "/info":
			answer = nil
		case "/token":
			if len(answers) > 0 {
				answer = <-answers
			}
			if r.FormValue("client_secret") == "" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	defer provider.Close()
	issuer = provider.URL
	s, m := New(pki.NewSecret(), nil), method(OIDC, acl.MethodConfig{DiscoveryURL: issuer, ClientID: "drover", RedirectURIs: []string{flow.RedirectURI}})
	wantError(t, "sealing", s.SealSecret(m, nil, "secret"), "")
	for want, changes := range map[string]claims{
		"": {"aud": []string{"drover", "other"}, "azp": "drover"}, "no ID token": nil, "no subject": {"sub": nil}, "another client": {"aud": []string{"drover", "other"}, "azp": "other"},
		"not in BoundAudiences": {"aud": []string{"drover", "other"}},
	} {
		m.Config.DisableUserInfo = want == ""
		query := must(url.Parse(must(s.AuthURL(t.Context(), m, flow)))).Query()
		answer, said := claims{"access_token": "a"}, claims{"iss": issuer, "sub": "ada", "nonce": query.Get("nonce")}
		if maps.Copy(said, changes); changes != nil {
			answer["id_token"] = token(said)
		}
		answers <- answer
		_, err := s.Complete(t.Context(), m, flow, Callback{State: query.Get("state"), Code: "code"})
		wantError(t, "logging in", err, want)
	}
}

func TestOneTenantCannotTakeEveryTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, results := New(pki.NewSecret(), nil), make(chan error)
		for range maxLogins {
			go func() {
				results <- s.Attempt(t.Context(), 1, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
			}()
		}
		synctest.Wait()
		wantError(t, "another tenant", s.Attempt(t.Context(), 2, func(context.Context) error { return nil }), "")
		ran := 0
		for range maxLogins {
			if !errors.Is(<-results, ErrBusy) {
				ran++
			}
		}
		if ran != maxTenantLogins {
			t.Errorf("%d ran at once", ran)
		}
	})
}
