package httpapi

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

func (v *victim) deploymentProbes() []probe {
	v.ids["DEPLOYMENT"] = v.admin.ids("/v1/deployments?namespace=eng/ml2")[0]
	// It has ended by the time that it is probed, so no probe depends on how far it had come.
	v.admin.call(v.fill("PUT /v1/deployment/fail/$DEPLOYMENT"), nil)
	until(v.admin, "/v1/evaluations?namespace=eng/ml2&status=pending", func(pending []api.Evaluation) bool { return len(pending) == 0 })
	const ended = "terminal deployment"
	return []probe{
		{request: "GET /v1/deployments?namespace=eng/ml2"},
		{request: "GET /v1/deployment/$DEPLOYMENT"},
		{request: "GET /v1/deployment/allocations/$DEPLOYMENT"},
		{request: "PUT /v1/deployment/promote/$DEPLOYMENT", body: `{"All": true}`, ends: ended},
		{request: "PUT /v1/deployment/pause/$DEPLOYMENT", body: `{"Pause": true}`, ends: ended},
		{request: "PUT /v1/deployment/allocation-health/$DEPLOYMENT", body: `{"HealthyAllocationIDs": ["$ALLOC"]}`, ends: ended},
		{request: "PUT /v1/deployment/fail/$DEPLOYMENT", ends: ended},
		{request: "PUT /v1/deployment/unblock/$DEPLOYMENT", ends: "no multi-region"},
	}
}

// deploy submits a version of "web" whose health is given by hand, and returns its deployment.
func (a *agent) deploy(release string) api.Deployment {
	a.t.Helper()
	j := job("web", 1)
	j.Update = &api.UpdateStrategy{HealthCheck: new("manual"), Canary: new(1), AutoRevert: new(true), ProgressDeadline: new(time.Hour)}
	j.TaskGroups[0].Tasks[0].Env = map[string]string{"RELEASE": release}
	submitted := parse[written](a.ok("PUT /v1/jobs", api.JobRegisterRequest{Job: j}))
	eval := until(a, "/v1/evaluation/"+submitted.EvalID+"?", func(e api.Evaluation) bool { return e.Status == "complete" })
	return parse[api.Deployment](a.get("/v1/deployment/" + eval.DeploymentID))
}

func (a *agent) vouchFor(d api.Deployment) {
	a.t.Helper()
	a.ok("PUT /v1/deployment/allocation-health/"+d.ID, api.DeploymentAllocHealthRequest{HealthyAllocationIDs: a.ids("/v1/deployment/allocations/" + d.ID)})
}

func TestDeploymentsAreSteered(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(1)
	status := func(d api.Deployment) string { return parse[api.Deployment](a.get("/v1/deployment/" + d.ID)).Status }
	first := a.deploy("one")
	a.call("PUT /v1/deployment/promote/"+first.ID, `{"All": true}`).want(400, "no canaries")
	a.vouchFor(first)
	equal(t, "status of the first", status(first), "successful")

	second := a.deploy("two")
	equal(t, "description", second.StatusDescription, "Deployment is running but requires manual promotion")
	canary := parse[api.Allocation](a.get("/v1/allocation/" + second.TaskGroups["main"].PlacedCanaries[0]))
	equal(t, "the canary's deployment", canary.DeploymentID, second.ID)
	equal(t, "its mark", canary.DeploymentStatus.Canary, true)
	for request, refusal := range map[[2]string]string{
		{"promote", `{"All": true}`}:                                            "0/1 healthy",
		{"promote", `{}`}:                                                       "set All",
		{"promote", `{"Groups": ["other"]}`}:                                    "no task group",
		{"pause", `{"DeploymentID": "` + first.ID + `"}`}:                       "the body names",
		{"allocation-health", `{}`}:                                             "at least one",
		{"allocation-health", `{"HealthyAllocationIDs": ["abc"]}`}:              "whole ID",
		{"allocation-health", `{"HealthyAllocationIDs": ["` + first.ID + `"]}`}: "not part of",
	} {
		a.call("PUT /v1/deployment/"+request[0]+"/"+second.ID, request[1]).want(400, refusal)
	}
	paused := a.later("GET /v1/job/web/deployment?index=" + a.get("/v1/job/web/deployment").index())
	a.ok("PUT /v1/deployment/pause/"+second.ID, `{"Pause": true}`)
	(<-paused).want(200, second.ID)
	equal(t, "status after a pause", status(second), "paused")
	a.ok("PUT /v1/deployment/pause/"+second.ID, `{"Pause": false}`)
	a.vouchFor(second)
	a.ok("PUT /v1/deployment/promote/"+second.ID, `{"Groups": ["main"]}`)
	equal(t, "status after promotion", status(second), "successful")

	failed := parse[api.DeploymentUpdateResponse](a.ok("PUT /v1/deployment/fail/"+a.deploy("three").ID, nil))
	equal(t, "version reverted to", *failed.RevertedJobVersion, 1)
	equal(t, "release", parse[api.Job](a.get("/v1/job/web")).TaskGroups[0].Tasks[0].Env["RELEASE"], "two")
}

func TestDeploymentsAreListedStreamedAndCollected(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(1)
	one, two, three := a.deploy("one").ID, a.deploy("two").ID, a.deploy("three").ID
	next := func(path string) string {
		return path + "&next_token=" + a.get(path).header.Get("X-Nomad-Nexttoken")
	}
	for path, want := range map[string][]string{
		"/v1/deployments":                          {one, two, three},
		"/v1/deployments?reverse=true":             {three, two, one},
		"/v1/deployments?prefix=" + two[:8]:        {two},
		"/v1/deployments?filter=Status==running":   {three},
		next("/v1/deployments?per_page=2"):         {three},
		"/v1/job/web/deployments":                  {three, two, one},
		next("/v1/job/web/deployments?per_page=2"): {one},
	} {
		equal(t, path, a.ids(path), want)
	}

	stream, err := a.open("GET /v1/event/stream?topic=Deployment:"+one, nil)
	must(t, err)
	defer stream.Body.Close()
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(lines.Text(), `"DeploymentStatusUpdate"`); {
		if !lines.Scan() {
			t.Fatal("the stream ended without telling that the deployment was cancelled")
		}
	}

	a.ok("PUT /v1/system/gc", nil)
	equal(t, "deployments after a collection", a.ids("/v1/deployments"), []string{three})
}
