package e2e

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/nomad/api"
)

func jwtMethod(name string, config api.ACLAuthMethodConfig) put {
	return put{"/v1/acl/auth-method", &api.ACLAuthMethod{Name: name, Type: "JWT", TokenLocality: "local", MaxTokenTTL: time.Hour, Config: &config}}
}

// loggingIn presents a token that is just well enough formed for its key to be fetched.
func loggingIn(method string) put {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	token := part(`{"alg": "RS256"}`) + "." + part(`{"exp": 99999999999}`) + "." + part("signature")
	return put{"/v1/acl/login", api.ACLLoginRequest{AuthMethodName: method, LoginToken: token}}
}

func TestLimitsOnAuthMethods(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	largeKey := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 8200), E: 65537}
	der, err := x509.MarshalPKIXPublicKey(largeKey)
	check(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	a.refuses("configured key", jwtMethod("m", api.ACLAuthMethodConfig{JWTValidationPubKeys: []string{text}}), `400 .*8192 bits`)
	a.refuses("keys", jwtMethod("m", api.ACLAuthMethodConfig{JWTValidationPubKeys: named(65)}), `400 .*at most 64`)
	a.refuses("auth method", jwtMethod("m", api.ACLAuthMethodConfig{JWKSURL: x(64 << 10)}), `413 .*64 KiB`)
	a.refuses("login", put{"/v1/acl/login", api.ACLLoginRequest{LoginToken: x(64 << 10)}}, `400 .*64 KiB`)

	routes := http.NewServeMux()
	routes.HandleFunc("/endless", serveEndlessly)
	routes.Handle("/circle", http.RedirectHandler("/circle", http.StatusFound))
	routes.Handle("/plain", http.RedirectHandler(a.url(), http.StatusFound))
	routes.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: largeKey}}}) // the login will tell
	})
	provider := httptest.NewTLSServer(routes)
	t.Cleanup(provider.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}))
	for route, want := range map[string]string{
		"endless": "too large", "circle": "more than 3 times", "plain": "must not lead to plain http", "large": "more than 8192 bits",
	} {
		a.accepts(jwtMethod(route, api.ACLAuthMethodConfig{JWKSURL: provider.URL + "/" + route, JWKSCACert: ca}))
		a.refuses(route+" fetch", loggingIn(route), `403 .*`+want)
	}

	rule := put{"/v1/acl/binding-rule", api.ACLBindingRule{AuthMethod: "large", BindType: "management"}}
	for range 256 {
		a.accepts(rule)
	}
	a.refuses("binding rules", rule, `400 .*256 binding rules`)
}

// serveEndlessly writes until the reader hangs up.
func serveEndlessly(w http.ResponseWriter, _ *http.Request) {
	for part := make([]byte, 64<<10); ; {
		if _, err := w.Write(part); err != nil {
			return
		}
	}
}

// The provider never answers, so a login keeps its turn until its fetch times out.
func TestLimitsOnLoginsAtOnce(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(provider.Close)
	for _, test := range []struct {
		limit                string
		tenants, each, turns int
	}{{"of a tenant", 1, 20, 16}, {"in all", 17, 16, 256}} {
		t.Run(test.limit, func(t *testing.T) {
			t.Parallel()
			a := startCapped(t, "")
			var logins []put
			for _, tenant := range named(test.tenants) {
				a.accepts(put{"/v1/namespace", api.Namespace{Name: tenant}})
				a.accepts(jwtMethod(tenant+"/m", api.ACLAuthMethodConfig{JWKSURL: provider.URL}))
				logins = append(logins, slices.Repeat([]put{loggingIn(tenant + "/m")}, test.each)...)
			}
			answers := make(chan error, len(logins))
			for _, login := range logins {
				go func() {
					_, err := a.call(http.MethodPut, login.path, login.body, nil)
					answers <- err
				}()
			}
			turns := 0
			for range logins {
				if answer := fmt.Sprint(<-answers); !strings.Contains(answer, "too many logins") {
					shows(t, answer, `403 .*(Timeout|deadline) exceeded`)
					turns++
				}
			}
			if turns != test.turns {
				t.Errorf("%d of %d logins had a turn, want %d", turns, len(logins), test.turns)
			}
		})
	}
}
