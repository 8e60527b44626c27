package command

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"
)

const connectionCategory = "Connection (each DROVER_ variable falls back to its NOMAD_ twin)"

// settings are the connection's flags that take text.
var settings = []struct {
	flag, variable, usage string
	field                 func(*api.Config) *string
}{
	{"address", "ADDR", "`URL` of an agent, by default http://127.0.0.1:4646", func(c *api.Config) *string { return &c.Address }},
	{"token", "TOKEN", "`SECRET` of an ACL token", func(c *api.Config) *string { return &c.SecretID }},
	{"namespace", "NAMESPACE", "`NAME` of the namespace to work in; a list also takes * for all, or NAME/** for a subtree", func(c *api.Config) *string { return &c.Namespace }},
	{"region", "REGION", "`NAME` of the cluster's region", func(c *api.Config) *string { return &c.Region }},
	{"ca-cert", "CACERT", "PEM `FILE` of the CA to trust", func(c *api.Config) *string { return &c.TLSConfig.CACert }},
	{"ca-path", "CAPATH", "`FOLDER` of PEM files of CAs to trust", func(c *api.Config) *string { return &c.TLSConfig.CAPath }},
	{"client-cert", "CLIENT_CERT", "PEM `FILE` of a client certificate", func(c *api.Config) *string { return &c.TLSConfig.ClientCert }},
	{"client-key", "CLIENT_KEY", "PEM `FILE` of its key", func(c *api.Config) *string { return &c.TLSConfig.ClientKey }},
	{"tls-server-name", "TLS_SERVER_NAME", "`NAME` to expect in the agent's certificate", func(c *api.Config) *string { return &c.TLSConfig.TLSServerName }},
}

func connectionFlags() flags {
	list := flags{&cli.BoolFlag{Name: "tls-skip-verify", Category: connectionCategory, Usage: "trust any certificate [$DROVER_SKIP_VERIFY]"}}
	for _, s := range settings {
		list = append(list, &cli.StringFlag{Name: s.flag, Category: connectionCategory, Usage: s.usage + " [$DROVER_" + s.variable + "]"})
	}
	return list
}

func (c *call) connect() (err error) {
	c.config = api.DefaultConfig() // reads the NOMAD_ variables
	for _, s := range settings {
		field := s.field(c.config)
		*field = cmp.Or(c.String(s.flag), os.Getenv("DROVER_"+s.variable), *field)
	}
	if text := os.Getenv("DROVER_SKIP_VERIFY"); text != "" {
		if c.config.TLSConfig.Insecure, err = strconv.ParseBool(text); err != nil {
			return fmt.Errorf("DROVER_SKIP_VERIFY must be true or false, not %q", text)
		}
	}
	if c.IsSet("tls-skip-verify") {
		c.config.TLSConfig.Insecure = c.Bool("tls-skip-verify")
	}
	if scheme, _, _ := strings.Cut(c.config.Address, "://"); !slices.Contains([]string{"http", "https", "unix"}, scheme) {
		return fmt.Errorf("the address %q must start with http:// or https://", c.config.Address)
	}
	c.api, err = api.NewClient(c.config)
	return err
}

func (c *call) query() *api.QueryOptions { return new(api.QueryOptions).WithContext(c.ctx) }

func (c *call) write() *api.WriteOptions { return new(api.WriteOptions).WithContext(c.ctx) }

// fetch reads a route whose answer has more than the API client's type does.
func fetch[T any](c *call, path string, q *api.QueryOptions) (answer T, meta *api.QueryMeta, err error) {
	meta, err = c.api.Raw().Query(path, &answer, q)
	return answer, meta, err
}

// subtreeSuffix makes a namespace's name stand for it and all below it.
const subtreeSuffix = "/**"

// spansNamespaces reports whether a list's rows may be of different namespaces.
func (c *call) spansNamespaces() bool {
	return c.config.Namespace == api.AllNamespacesNamespace || strings.HasSuffix(c.config.Namespace, subtreeSuffix)
}

// enter points the following requests at the namespace of an object that was found.
func (c *call) enter(namespace string) {
	c.config.Namespace = namespace
	c.api.SetNamespace(namespace)
}

// unreachable reports whether err is a failure to connect to the agent.
func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

func hasStatus(err error, code int) bool {
	response, ok := errors.AsType[api.UnexpectedResponseError](err)
	return ok && response.StatusCode() == code
}

// reworded is an error with better words.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }

func (r reworded) Unwrap() error { return r.error }

// explain replaces the HTTP client's account of a failure, within err, by one for people.
func (c *call) explain(err error) error {
	if response, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		text := cmp.Or(response.Body(), response.Error())
		if response.StatusCode() == http.StatusForbidden && c.config.SecretID == "" {
			text += "; no token was sent: set DROVER_TOKEN, or get a new cluster's first one with `drover acl bootstrap`"
		}
		if strings.HasPrefix(text, "Client sent an HTTP request to an HTTPS server") { // net/http's words
			text = "the agent serves HTTPS: start DROVER_ADDR with https://"
		}
		return reworded{err, strings.Replace(err.Error(), response.Error(), text, 1)}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		address := c.config.URL()
		text := fmt.Sprintf("the request to %s failed: %v", address.Redacted(), request.Err)
		if unreachable(err) {
			text = fmt.Sprintf("no agent answers at %s (%v); start one with `drover agent -dev`, or set DROVER_ADDR", address.Redacted(), request.Err)
		}
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			text += "; name its CA with DROVER_CACERT"
		}
		return reworded{err, strings.Replace(err.Error(), request.Error(), text, 1)}
	}
	return err
}
