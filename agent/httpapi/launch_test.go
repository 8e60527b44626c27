package httpapi

import (
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

func parameterized(id string) *api.Job {
	j := job(id, 1)
	j.Type, j.ParameterizedJob = new("batch"), &api.ParameterizedJobConfig{MetaRequired: []string{"scene"}, MetaOptional: []string{"own", "unset"}}
	return j
}

func periodic(id string) *api.Job {
	j := job(id, 1)
	j.Type, j.Periodic = new("batch"), &api.PeriodicConfig{Specs: []string{leapDay}}
	return j
}

const leapDay, aScene = "0 0 29 2 *", `{"Meta": {"scene": "forest"}}`

func TestDispatch(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	j := parameterized("render")
	j.TaskGroups[0].Tasks[0].Meta = map[string]string{"own": "task"}
	equal(t, "evaluation of the parent", parse[written](a.ok("PUT /v1/jobs", submit(j))).EvalID, "")
	a.ok("PUT /v1/jobs", submit(job("plain", 0)))

	for body, want := range map[string]string{
		`{}`:                               `required meta keys: ["scene"]`,
		`{"Meta": {"scene": "", "x": ""}}`: `unpermitted metadata keys: ["x"]`,
		`{"Meta": {"scene": "\u0000"}}`:    "NUL",
		`{"Priority": 101}`:                "between 1 and 100",
		`{"IdPrefixTemplate": "a b"}`:      "no space",
		`{"JobID": "plain"}`:               "does not match",
		`{"Payload": "` + strings.Repeat("eHh4", 6000) + `"}`: "exceeds maximum size",
	} {
		a.call("PUT /v1/job/render/dispatch", body).want(400, want)
	}
	a.call("PUT /v1/job/plain/dispatch", nil).want(400, "not a parameterized job")
	a.call("PUT /v1/job/render/evaluate", nil).want(400, "can't evaluate")
	a.call("PUT /v1/jobs", submit(periodic("render"))).want(400, "cannot update a parameterized job")

	request := api.JobDispatchRequest{Payload: []byte("frame"), Meta: map[string]string{"scene": "forest", "own": "given"}, IdPrefixTemplate: "x", Priority: 70}
	first := parse[dispatched](a.ok("PUT /v1/job/render/dispatch?idempotency_token=t", request))
	again := parse[dispatched](a.ok("PUT /v1/job/render/dispatch?idempotency_token=t", request))
	equal(t, "a repeated dispatch", []string{again.DispatchedJobID, again.EvalID}, []string{first.DispatchedJobID, ""})
	equal(t, "children", a.ids("/v1/jobs?prefix=render/dispatch-x-"), []string{first.DispatchedJobID})

	child := parse[api.Job](a.get("/v1/job/" + first.DispatchedJobID)) // its slash is not escaped
	equal(t, "the child", []any{*child.ParentID, child.Dispatched, string(child.Payload), *child.Priority, child.Meta},
		[]any{"render", true, "frame", 70, request.Meta})
	for record := range a.server.State().Snapshot().Children(model.JobKey{Namespace: model.DefaultNamespace, ID: "render"}) {
		equal(t, "the task's meta", record.Job.Groups[0].Tasks[0].Meta, map[string]string{"scene": "forest", "own": "task", "unset": ""})
	}
	equal(t, "counts", *parse[api.JobSummary](a.get("/v1/job/render/summary")).Children, api.JobChildrenSummary{Pending: 1})
	equal(t, "patterns", a.ids("/v1/jobs?filter="+url.QueryEscape(`ParentID == "" and ParameterizedJob is not nil`)), []string{"render"})

	a.ok("DELETE /v1/job/"+url.PathEscape(first.DispatchedJobID), nil)
	until(a, "/v1/job/render/summary?", func(s api.JobSummary) bool { return s.Children.Dead == 1 })
	a.ok("DELETE /v1/job/render", nil)
	a.call("PUT /v1/job/render/dispatch", aScene).want(409, "is stopped")
}

func TestPeriodic(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.ok("PUT /v1/jobs", submit(periodic("rare")))
	a.ok("PUT /v1/job/rare/periodic/force", nil)
	equal(t, "periodic jobs", a.ids("/v1/jobs?filter="+url.QueryEscape("Periodic is not nil")), []string{"rare"})
	equal(t, "parents", column(a.get("/v1/jobs?prefix=rare/periodic-"), "ParentID"), []string{"rare"})

	both := parameterized("both")
	both.Periodic = &api.PeriodicConfig{Specs: []string{"* * * * * * *"}}
	a.ok("PUT /v1/jobs", submit(both))
	id := parse[dispatched](a.ok("PUT /v1/job/both/dispatch", aScene)).DispatchedJobID
	launches := until(a, "/v1/jobs?meta=true&prefix="+id+"/periodic-", func(jobs []api.JobListStub) bool { return len(jobs) > 0 })
	equal(t, "meta of a launch", launches[0].Meta, map[string]string{"scene": "forest"})
	equal(t, "launches of the parameterized job itself", a.ids("/v1/jobs?prefix=both/periodic-"), []string{})
}

func TestDelegatedRightsOpenNoWayToTheHost(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "eng")
	const in = "?namespace=eng"
	for _, j := range []*api.Job{parameterized("render"), periodic("rare"), scalable("web", 1), scalable("web", 2)} {
		root.ok("PUT /v1/jobs"+in, submit(j))
	}
	delegate, reader := root.delegate("eng"), root.holding("", "reader", rule("eng", "read"))
	operator := root.holding("", "operator", rule("eng", "dispatch-job", "scale-job", "stable-job", "revert-job"))
	for _, c := range [][2]string{
		{"render/dispatch", aScene}, {"rare/periodic/force", ""},
		{"web/scale", `{"Target": {"Group": "main"}, "Count": 3}`}, {"web/stable", `{"JobVersion": 0, "Stable": true}`}, {"web/revert", `{"JobVersion": 0}`},
	} {
		request := "PUT /v1/job/" + c[0] + in
		reader.call(request, c[1]).want(403, "")
		if got := delegate.call(request, c[1]); got.status == 200 || !strings.Contains(got.body, "raw_exec") {
			t.Errorf("%s by a delegate: %d %s", request, got.status, got.body)
		}
		operator.ok(request, c[1])
	}
}
