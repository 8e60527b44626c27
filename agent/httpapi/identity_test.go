package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/wire/rest"
)

// task returns the holder of an identity of the one allocation in a namespace, signed at a time.
func (a *agent) task(namespace string, spec model.Identity, at model.Time) *agent {
	a.t.Helper()
	id, err := model.ParseID(a.ids("/v1/allocations?namespace=" + namespace)[0])
	must(a.t, err)
	snap, err := a.server.WithKey(a.t.Context())
	must(a.t, err)
	token, _, err := a.server.Keyring().Sign(snap, snap.Alloc(id), "task", spec, at)
	must(a.t, err)
	return a.as(token)
}

func TestAnIdentityLastsAsLongAsItsAllocation(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "ml", "eng")
	root.simulate(1)
	root.run("ml", job("web", 1))
	for _, path := range []string{"nomad/jobs/web", "nomad/jobs/web2", "shared", "mine"} {
		root.ok("PUT /v1/var/"+path+"?namespace=ml", items("v"))
	}
	task := root.task("ml", model.Identity{}, model.Now())
	listed := func() []string { return column(task.get("/v1/vars?namespace=ml"), "Path") }
	equal(t, "its own", listed(), []string{"nomad/jobs/web"})
	task.call("PUT /v1/var/nomad/jobs/web?namespace=ml", items("x")).want(403, "")
	task.call("GET /v1/job/web?namespace=ml", nil).want(403, "")

	root.putPolicy("eng/shared", onPaths("eng", "shared=read"))
	root.ok("PUT /v1/namespace/eng", `{"WorkloadPolicies": ["eng/shared"]}`)
	root.ok("PUT /v1/namespace/eng", `{"Description": "absent keeps"}`)
	root.ok("PUT /v1/acl/policy/mine", api.ACLPolicy{Rules: onPaths("ml", "mine=read"), JobACL: &api.JobACL{Namespace: "ml", JobID: "web", Group: "main"}})
	root.ok("PUT /v1/acl/policy/others", api.ACLPolicy{Rules: onPaths("ml", "*=read"), JobACL: &api.JobACL{Namespace: "ml", JobID: "web2"}})
	root.ok("PUT /v1/namespaces/move?namespace=ml", rest.MoveRequest{To: "eng/ml"})
	root.ok("PUT /v1/operator/keyring/rotate", nil)
	equal(t, "with policies", listed(), []string{"mine", "nomad/jobs/web", "shared"})
	equal(t, "policy/self", task.ids("/v1/acl/policy/self"), []string{"eng/shared", "mine"})
	task.get("/v1/acl/token/self").want(200, "Identity of task task")
	root.ok("PUT /v1/namespace/eng", `{"WorkloadPolicies": null}`)
	equal(t, "after null", listed(), []string{"mine", "nomad/jobs/web"})

	waiting := task.later("GET /v1/var/mine?namespace=ml&index=" + task.get("/v1/var/mine?namespace=ml").index())
	root.ok("DELETE /v1/job/web?namespace=ml", nil)
	(<-waiting).want(403, "allocation has ended")
}

func TestOnlyALiveDefaultIdentityIsAToken(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(1)
	a.run("default", job("web", 1))
	own := a.task("default", model.Identity{}, model.Now()).token
	named := a.task("default", model.Identity{Name: "default", Audience: []string{"nomadproject.io"}, TTL: time.Hour}, model.Now()).token
	for token, want := range map[string]int{
		own: 200, "": 403, named: 403, own[:len(own)-8] + "AAAAAAAA": 403,
		a.task("default", model.Identity{TTL: time.Minute}, model.Now().Add(-time.Hour)).token: 403,
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/jobs", nil)
		r.Header.Set(rest.TaskAPIHeader, "1")
		r.Header.Set(tokenHeader, token)
		a.handler.ServeHTTP(w, r)
		equal(t, "the status with ACLs off, for "+token, w.Code, want)
	}

	parsed, err := jwt.ParseSigned(named, []jose.SignatureAlgorithm{jose.RS256})
	must(t, err)
	var claims jwt.Claims
	must(t, parsed.Claims(parse[jose.JSONWebKeySet](a.get("/.well-known/jwks.json")), &claims))
	must(t, claims.Validate(jwt.Expected{Subject: "global:default:web:main:task:default", AnyAudience: []string{"nomadproject.io"}}))
}

func TestANewIdentityWorksAtOnceOnALaggingFollower(t *testing.T) {
	t.Parallel()
	root, follower, resume := lagging(t)
	root.simulate(1)
	root.run("default", job("web", 1))
	root.ok("PUT /v1/var/nomad/jobs/web", items("fresh"))
	task := follower.as(root.task("default", model.Identity{}, model.Now()).token)
	task.get("/v1/var/nomad/jobs/web").want(200, "fresh")
	stale := task.later("GET /v1/vars?stale")
	resume()
	(<-stale).want(200, "")
}
