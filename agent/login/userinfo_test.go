package login

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/oauth2-proxy/mockoidc"

	"drover/acl"
	"drover/internal/pki"
)

func TestUserInfoAnswers(t *testing.T) {
	const accessToken = "for-ada-only"
	var issuer string
	answers := make(chan http.HandlerFunc, 1)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/keys":
			_, _ = w.Write(must(keypair.JWKS()))
		case "/token": // the code is the nonce
			_ = json.NewEncoder(w).Encode(claims{
				"access_token": accessToken, "token_type": "bearer", "id_token": token(claims{"iss": issuer, "sub": "ada", "nonce": r.FormValue("code")}),
			})
		case "/info":
			if got := r.Header.Get("Authorization"); got != "Bearer "+accessToken {
				t.Errorf("it was asked with %q", got)
			}
			(<-answers)(w, r)
		default:
			_ = json.NewEncoder(w).Encode(claims{
				"issuer": issuer, "jwks_uri": issuer + "/keys", "authorization_endpoint": issuer + "/auth",
				"token_endpoint": issuer + "/token", "userinfo_endpoint": issuer + "/info",
			})
		}
	}))
	defer provider.Close()
	issuer = provider.URL

	answer := func(status int, header, value, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header, value)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	plain := func(body string) http.HandlerFunc {
		return answer(http.StatusOK, "Content-Type", "application/json", body)
	}
	signedBy := func(key, iss, aud any) http.HandlerFunc {
		return answer(http.StatusOK, "Content-Type", "application/jwt; charset=utf-8",
			signed(jose.RS256, key, claims{"sub": "ada", "desk": 7, "iss": iss, "aud": aud, "exp": nil}))
	}
	s, m := New(pki.NewSecret(), nil), method(OIDC, acl.MethodConfig{
		DiscoveryURL: issuer, ClientID: "drover", RedirectURIs: []string{flow.RedirectURI}, ClaimMappings: map[string]string{"desk": "desk"},
	})
	for _, tt := range []struct {
		what   string
		answer http.HandlerFunc
		want   string
	}{
		{"claims that are null", plain(`{"sub": "ada", "desk": 7, "email": null, "email_verified": null}`), ""},
		{"no subject", plain(`{"desk": 7}`), "subject"},
		{"a list of subjects", plain(`{"sub": ["ada"]}`), "subject"},
		{"null", plain("null"), "subject"},
		{"empty", plain(""), "not a JSON object"},
		{"huge", plain(strings.Repeat(" ", maxFetchSize+1)), "too large"},
		{"refused", answer(http.StatusForbidden, "WWW-Authenticate", `Bearer realm="sso", error="insufficient_scope"`, ""), "403 Forbidden: insufficient_scope"},
		{"refused with a quote", answer(http.StatusUnauthorized, "Content-Type", "text/plain", "bad token "+accessToken), "401"},
		{"signed", signedBy(keypair.PrivateKey, issuer, []string{"other", "drover"}), ""},
		{"signed for no one", signedBy(keypair.PrivateKey, nil, nil), ""},
		{"signed for another issuer", signedBy(keypair.PrivateKey, "other", "drover"), "(iss)"},
		{"signed for another client", signedBy(keypair.PrivateKey, issuer, "other"), "(aud)"},
		{"signed with another key", signedBy(must(mockoidc.RandomKeypair(2048)).PrivateKey, issuer, "drover"), "signature"},
	} {
		query := must(url.Parse(must(s.AuthURL(t.Context(), m, flow)))).Query()
		answers <- tt.answer
		id, err := s.Complete(t.Context(), m, flow, Callback{State: query.Get("state"), Code: query.Get("nonce")})
		wantError(t, tt.what, err, tt.want)
		if err == nil && id.Value["desk"] != "7" || err != nil && strings.Contains(err.Error(), accessToken) {
			t.Errorf("%s: got %v, %v", tt.what, id, err)
		}
		if len(answers) > 0 {
			t.Fatalf("%s: the user info was not asked for", tt.what)
		}
	}
}
