package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

// at fills each %s of an address, of the API or the console, with an argument that is escaped for its place.
func at(format string, args ...any) string {
	path, _, _ := strings.Cut(format, "?")
	inPath, escaped := strings.Count(path, "%s"), make([]any, len(args))
	for i, arg := range args {
		if i < inPath {
			escaped[i] = url.PathEscape(fmt.Sprint(arg))
		} else {
			escaped[i] = strings.ReplaceAll(url.QueryEscape(fmt.Sprint(arg)), "%2F", "/")
		}
	}
	return fmt.Sprintf(format, escaped...)
}

// adding puts one more parameter in an address.
func adding(address, name string, value any) string {
	joint := "?"
	if strings.Contains(address, "?") {
		joint = "&"
	}
	return address + joint + name + "=" + url.QueryEscape(fmt.Sprint(value))
}

// answer takes the API's response. A success goes to out, and anything else to refusal.
type answer struct {
	header  http.Header
	status  int
	out     io.Writer
	refusal strings.Builder
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

func (a *answer) Flush() {
	if out, ok := a.out.(http.Flusher); ok && a.status < http.StatusMultipleChoices {
		out.Flush()
	}
}

func (a *answer) Write(p []byte) (int, error) {
	if a.status >= http.StatusMultipleChoices {
		return a.refusal.Write(p)
	}
	return a.out.Write(p)
}

// stream calls the API as the visitor, with in as JSON unless it is nil, and copies the answer to out as it comes.
func (v *visit) stream(method, address string, in any, out io.Writer) (http.Header, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	r, err := http.NewRequestWithContext(v.r.Context(), method, address, &body)
	if err != nil {
		return nil, err
	}
	r.RemoteAddr = v.r.RemoteAddr
	maps.Copy(r.Header, v.conditions)
	r.Header.Set("X-Nomad-Token", v.secret)
	a := &answer{header: http.Header{}, status: http.StatusOK, out: out}
	if v.config.API.ServeHTTP(a, r); a.status >= http.StatusMultipleChoices {
		return nil, httperr.Errorf(a.status, "%s", strings.TrimSpace(a.refusal.String()))
	}
	return a.header, nil
}

// call is stream for an answer in JSON, which it reads into out unless that is nil.
func (v *visit) call(method, address string, in, out any) (http.Header, error) {
	var body bytes.Buffer
	header, err := v.stream(method, address, in, &body)
	if err != nil || out == nil {
		return header, err
	}
	return header, json.Unmarshal(body.Bytes(), out)
}

func (v *visit) get(address string, out any) error {
	_, err := v.call(http.MethodGet, address, nil, out)
	return err
}

func (v *visit) put(address string, in, out any) error {
	_, err := v.call(http.MethodPut, address, in, out)
	return err
}

// putIf is put under a condition on the object's ETag: If-Match or If-None-Match.
func (v *visit) putIf(condition, etag, address string, in any) error {
	careful := *v
	careful.conditions = http.Header{condition: {etag}}
	return careful.put(address, in, nil)
}

func (v *visit) delete(address string) error {
	_, err := v.call(http.MethodDelete, address, nil, nil)
	return err
}

// rights is capabilities, as policies name them. They decide only what a page offers: the API judges each request.
type rights []string

// Any reports whether one of the capabilities is held.
func (r rights) Any(capabilities ...string) bool {
	return slices.ContainsFunc(capabilities, func(c string) bool { return slices.Contains(r, c) })
}

// rightsIn returns what the visitor holds in a namespace, on a pool and on the cluster. An empty name adds nothing.
func (v *visit) rightsIn(namespace, pool string) (rights, error) {
	var held rest.Rights
	err := v.get(at("/v1/acl/rights?namespace=%s&pool=%s", namespace, pool), &held)
	return held.Here, err
}
