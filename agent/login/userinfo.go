package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"
)

var bearerError = regexp.MustCompile(`\berror="?(\w{1,64})`)

// userInfo returns what the provider says of an ID token's subject (OpenID Connect Core, 5.3).
// go-oidc's own call fails on a null email_verified, and words a refusal by its body, which may quote the access token.
func (p *provider) userInfo(ctx context.Context, accessToken string, of *oidc.IDToken) (info claims, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.discovered.UserInfoEndpoint(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+accessToken)
	resp, err := p.sessions.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		if code := bearerError.FindStringSubmatch(resp.Header.Get("WWW-Authenticate")); code != nil {
			return nil, fmt.Errorf("%s: %s", resp.Status, code[1])
		}
		return nil, errors.New(resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind == "application/jwt" {
		if body, err = p.openSigned(ctx, string(body), of.Issuer); err != nil {
			return nil, err
		}
	}
	if err := json.Unmarshal(body, &info); err != nil {
		return nil, fmt.Errorf("it is not a JSON object: %w", err)
	}
	if info["sub"] != of.Subject {
		return nil, errors.New("it is not about the ID token's subject")
	}
	return info, nil
}

// openSigned returns the claims of signed user info. It lets iss and aud be left out, since the answer comes straight from the provider.
func (p *provider) openSigned(ctx context.Context, signed, issuer string) ([]byte, error) {
	body, err := p.infoKeys.VerifySignature(ctx, signed)
	if err != nil {
		return nil, err
	}
	var names struct {
		Issuer   string        `json:"iss"`
		Audience *jwt.Audience `json:"aud"`
	}
	switch err := json.Unmarshal(body, &names); {
	case err != nil:
		return nil, err
	case names.Issuer != "" && names.Issuer != issuer:
		return nil, errors.New("it was signed for another issuer (iss)")
	case names.Audience != nil && !names.Audience.Contains(p.method.Config.ClientID):
		return nil, errors.New("it was signed for another client (aud)")
	}
	return body, nil
}
