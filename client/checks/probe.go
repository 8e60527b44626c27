package checks

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"drover/drivers"
	"drover/internal/model"
)

const (
	maxOutput    = 4 << 10
	maxHeaders   = 64 << 10
	maxRedirects = 10
)

// outcome is what one probe found.
type outcome struct {
	status status
	code   int // HTTP's
	output string
	at     time.Time
}

// probe tries once. run is where a script runs.
func (d *definition) probe(ctx context.Context, run drivers.Run) outcome {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	var o outcome
	var err error
	switch d.Type {
	case model.CheckHTTP:
		o, err = d.probeHTTP(ctx)
	case model.CheckTCP:
		o, err = d.probeTCP(ctx)
	case model.CheckScript:
		o, err = d.probeScript(ctx, run)
	default:
		err = fmt.Errorf("this node cannot run a check of type %q", d.Type)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer within %v", d.Timeout)
		}
		o = outcome{status: critical, output: err.Error()}
	}
	o.at, o.output = time.Now(), strings.ToValidUTF8(o.output[:min(len(o.output), maxOutput)], "?")
	return o
}

// dial goes to the check's target, whatever a path, header or redirect names.
func (d *definition) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", d.target)
}

func (d *definition) probeTCP(ctx context.Context) (outcome, error) {
	conn, err := d.dial(ctx)
	if err != nil {
		return outcome{}, err
	}
	conn.Close()
	return outcome{status: passing, output: "tcp ok"}, nil
}

func (d *definition) probeHTTP(ctx context.Context) (outcome, error) {
	request, err := d.request(ctx)
	if err != nil {
		return outcome{}, err
	}
	client := http.Client{
		Transport: &http.Transport{
			// The probe's context, since the transport's own outlives the request.
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return d.dial(ctx) },
			TLSClientConfig:        &tls.Config{ServerName: d.TLSServerName, InsecureSkipVerify: d.TLSSkipVerify},
			TLSHandshakeTimeout:    d.Timeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxHeaders,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			switch {
			case next.URL.Host != d.target || next.URL.Scheme != request.URL.Scheme:
				return http.ErrUseLastResponse
			case len(via) > maxRedirects:
				return errors.New("too many redirects")
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()
	o := outcome{status: critical, code: response.StatusCode}
	switch {
	case o.code < http.StatusBadRequest:
		o.status, o.output = passing, "http ok"
		return o, nil
	case o.code == http.StatusTooManyRequests:
		o.status = warning
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxOutput)) // the status has decided
	o.output = cmp.Or(string(body), response.Status)
	return o, nil
}

func (d *definition) request(ctx context.Context) (*http.Request, error) {
	path, err := url.Parse(d.Path)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: cmp.Or(d.Protocol, "http"), Host: d.target, Path: path.Path, RawPath: path.RawPath, RawQuery: path.RawQuery}
	request, err := http.NewRequestWithContext(ctx, d.Method, address.String(), strings.NewReader(d.Body))
	if err != nil {
		return nil, err
	}
	for name, values := range d.Header {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

func (d *definition) probeScript(ctx context.Context, run drivers.Run) (outcome, error) {
	if run == nil {
		return outcome{}, fmt.Errorf("task %q is not running", d.Task)
	}
	var output head
	exit, err := run.Exec(ctx, drivers.Exec{Command: append([]string{d.Command}, d.Args...), Stdout: &output, Stderr: &output})
	if err := cmp.Or(err, ctx.Err(), exit.Err); err != nil {
		return outcome{}, err
	}
	o := outcome{status: critical, output: cmp.Or(output.String(), fmt.Sprintf("exit code %d", exit.Code))}
	switch exit.Code {
	case 0:
		o.status = passing
	case 1:
		o.status = warning
	}
	return o, nil
}

// head keeps the first maxOutput bytes that it is given.
type head struct {
	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, p[:min(len(p), maxOutput-len(h.kept))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.kept)
}
