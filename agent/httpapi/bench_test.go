package httpapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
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
