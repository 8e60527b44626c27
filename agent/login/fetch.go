package login

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"drover/acl"
)

const (
	fetchTimeout   = 10 * time.Second
	maxFetchSize   = 512 << 10
	maxHeaderSize  = 64 << 10
	maxRedirects   = 3
	refetchEvery   = time.Second
	refetchesAhead = 10
)

// Hosts is acl.auth_allowed_hosts. Each is HOST, for any port, or HOST:PORT.
type Hosts []string

func (h Hosts) has(u *url.URL) bool {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return slices.ContainsFunc(h, func(entry string) bool {
		allowed := url.URL{Host: entry}
		// Not EqualFold, by which letters outside ASCII pass for those within it.
		return strings.ToLower(allowed.Hostname()) == lowerASCII(u.Hostname()) && cmp.Or(allowed.Port(), port) == port
	})
}

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, text)
}

// reach is where the servers may go for one method.
type reach struct {
	method  *acl.AuthMethod
	allowed Hosts
}

// start returns the URL from which the method's others are found.
func start(c *acl.MethodConfig) string { return cmp.Or(c.DiscoveryURL, c.JWKSURL) }

func (r reach) check(u *url.URL) error {
	switch {
	case u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil:
		return errors.New("a provider's URL is http:// or https:// and a host, with no user or password")
	case u.Scheme == "http" && !strings.HasPrefix(strings.ToLower(start(&r.method.Config)), "http:"):
		return errors.New("an https provider must not lead to plain http")
	case r.method.Delegated && !r.allowed.has(u):
		return fmt.Errorf("the host %.255q is not in the servers' acl.auth_allowed_hosts", u.Host)
	}
	return nil
}

// guard sees every request to a provider, redirects included.
type guard struct {
	reach
	next  http.RoundTripper
	limit *rate.Limiter
}

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	err := g.check(req.URL)
	if err == nil && !g.limit.Allow() {
		err = errors.New("it was fetched too often just now")
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	resp, err := g.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxFetchSize)
	}
	return resp, err
}

// keyGuard refuses an answer that lists an RSA key past maxRSABits. go-oidc takes any, and the
// work of checking one signature grows with the square of the size and cannot be interrupted.
type keyGuard struct{ next http.RoundTripper }

func (g keyGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	var set struct{ Keys []json.RawMessage }
	_ = json.Unmarshal(body, &set) // go-oidc reports what is malformed
	for _, text := range set.Keys {
		var key claims // whose names, unlike a struct's, match in one case only, as go-jose's do
		_ = json.Unmarshal(text, &key)
		if modulus, _ := key["n"].(string); base64.RawURLEncoding.DecodedLen(len(modulus)) > maxRSABits/8+1 { // some lead with a zero
			return nil, fmt.Errorf("it lists an RSA key of more than %d bits", maxRSABits)
		}
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// newClient returns a client that makes requests at no more than a rate.
func newClient(r reach, roots *x509.CertPool, limit rate.Limit) *http.Client {
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    fetchTimeout,
		MaxResponseHeaderBytes: maxHeaderSize,
		DisableKeepAlives:      true, // so a provider that leaves the cache leaves nothing open
	}
	return &http.Client{
		Transport: guard{r, transport, rate.NewLimiter(limit, refetchesAhead)},
		Timeout:   fetchTimeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			switch {
			case via[0].Method != http.MethodGet:
				return errors.New("a request that holds the client secret follows no redirect")
			case len(via) > maxRedirects:
				return fmt.Errorf("it redirects more than %d times", maxRedirects)
			}
			return nil
		},
	}
}

// rootsOf returns the CAs that a method trusts, or nil for the system's.
func rootsOf(c *acl.MethodConfig) (*x509.CertPool, error) {
	field, certificates := "DiscoveryCaPem", c.DiscoveryCAs
	if c.JWKSCACert != "" {
		field, certificates = "JWKSCACert", []string{c.JWKSCACert}
	}
	var roots *x509.CertPool
	for _, text := range certificates {
		if roots = cmp.Or(roots, x509.NewCertPool()); !roots.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", field)
		}
	}
	return roots, nil
}
