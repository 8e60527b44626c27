package httpapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
)

func BenchmarkRequests(b *testing.B) {
	a := start(b, Config{})
	a.simulate(10)
	a.run("default", job("web", 5000))
	handler := New(Config{Server: a.server})
	submission, err := json.Marshal(api.JobRegisterRequest{Job: job("idle", 0)})
	must(b, err)
	for _, c := range []struct{ name, method, path, body string }{
		{"summary", http.MethodGet, "/v1/job/web/summary", ""},
		{"5000-allocations", http.MethodGet, "/v1/allocations?resources=true&task_states=false", ""},
		{"register", http.MethodPut, "/v1/jobs", string(submission)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				got := &httptest.ResponseRecorder{}
				handler.ServeHTTP(got, httptest.NewRequest(c.method, c.path, strings.NewReader(c.body)))
				if got.Code != http.StatusOK {
					b.Fatal(got.Code)
				}
			}
		})
	}
}

func BenchmarkListing100000Tokens(b *testing.B) {
	root := startWithACLs(b, Config{}, "eng", "ops")
	eng := root.delegate("eng")
	ops := root.server.State().Snapshot().NamespaceNamed("ops").ID
	var writers errgroup.Group
	writers.SetLimit(256)
	for range 100_000 {
		writers.Go(func() error {
			id := model.NewID()
			_, err := root.server.Apply(b.Context(), ops, &state.PutACL{Token: &acl.Token{Accessor: id, SecretHash: acl.HashSecret(id.String()), Scope: ops}})
			return err
		})
	}
	must(b, writers.Wait())
	for _, c := range []struct {
		name, query string
		by          *agent
	}{{"all", "", root}, {"a-page", "?per_page=100", root}, {"another-tenants", "", eng}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.by.get("/v1/acl/tokens" + c.query)
			}
		})
	}
}
