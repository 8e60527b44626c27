package httpapi

import (
	"bufio"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"drover/agent/inspect"
)

var profiled = inspect.Agent{Logs: new(inspect.Logs), Debug: true}.Handler()

func (v *victim) upkeepProbes() []probe {
	return []probe{
		{request: "PUT /v1/search/fuzzy?namespace=eng/ml2", body: `{"Context": "all", "Text": "zz"}`, shared: true},
		{request: "PUT /v1/search/fuzzy?namespace=eng/ml2", body: `{"Context": "vars", "Text": "zz"}`},
		{request: "PUT /v1/search?namespace=eng/ml2", body: `{"Context": "scaling_policy"}`},
		{request: "DELETE /v1/evaluations", body: `{"EvalIDs": ["$EVAL"]}`, ends: "must be paused"},
		{request: "PUT /v1/node/$NODE/evaluate"},
		{request: "GET /v1/client/identity?node_id=$NODE"},
		{request: "GET /v1/agent/monitor?log_level=loud", ends: "log_level"},
		{request: "GET /v1/agent/host"},
		{request: "GET /v1/agent/host?node_id=$NODE", ends: "is simulated"},
		{request: "GET /v1/agent/pprof/heap?seconds=1"},
		{request: "GET /v1/agent/servers", ends: "runs no client"},
		{request: "GET /v1/agent/schedulers/config"},
		{request: "GET /v1/operator/autopilot/configuration"},
		{request: "PUT /v1/operator/autopilot/configuration", body: `{"MinQuorum": 3}`},
		{request: "PUT /v1/system/reconcile/summaries"},
		{request: "GET /v1/volumes?type=csi", shared: true},
		{request: "GET /v1/plugins?type=csi", shared: true},
	}
}

func TestFuzzySearchRanksAndShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "eng/main", "ops")
	for _, id := range []string{"domain", "maintenance", "Main", "other"} {
		root.ok("PUT /v1/jobs?namespace=eng", submit(job(id, 0)))
	}
	root.ok("PUT /v1/var/main/key?namespace=eng", `{"Items": {"a": "b"}}`)
	search := func(a *agent) map[contexts.Context][]api.FuzzyMatch {
		return parse[api.FuzzySearchResponse](a.ok("PUT /v1/search/fuzzy?namespace=*", `{"Context": "all", "Text": "MAIN"}`)).Matches
	}
	jobs := []api.FuzzyMatch{
		{ID: "Main", Scope: []string{"eng", "Main"}}, {ID: "maintenance", Scope: []string{"eng", "maintenance"}}, {ID: "domain", Scope: []string{"eng", "domain"}},
	}
	found := search(root)
	equal(t, "jobs", found[contexts.Jobs], jobs)
	equal(t, "groups", len(found[contexts.Groups]), 4)
	equal(t, "namespaces", found[contexts.Namespaces], []api.FuzzyMatch{{ID: "eng/main"}})
	equal(t, "variables", found[contexts.Variables], []api.FuzzyMatch{{ID: "main/key", Scope: []string{"eng", "main/key"}}})

	lister := root.holding("", "lister", `namespace "eng" { capabilities = ["list-jobs"] }`)
	found = search(lister)
	equal(t, "a lister's jobs", found[contexts.Jobs], jobs)
	equal(t, "a lister's groups and variables", len(found[contexts.Groups])+len(found[contexts.Variables]), 0)

	root.ok("PUT /v1/search?namespace=eng", `{"Context": "vars", "Prefix": "main/"}`).want(200, `"vars":["main/key"]`)
	root.ok("PUT /v1/search", `{"Context": "volumes"}`).want(200, `"volumes":[]`)
	root.call("PUT /v1/search/fuzzy", `{"Context": "all", "Text": "m"}`).want(400, "at least 2")
}

func TestEvaluationsAreMadeForANodeAndDeletedOnlyWhilePaused(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	node := a.simulate(1)[0]
	first := a.run("default", job("web", 1)).EvalID
	a.call("DELETE /v1/evaluations", api.EvalDeleteRequest{EvalIDs: []string{first}}).want(409, "must be paused")

	a.ok("PUT /v1/operator/scheduler/configuration", `{"PauseEvalBroker": true}`)
	made := parse[nodeEvaluated](a.ok("PUT /v1/node/"+node+"/evaluate", nil))
	equal(t, "pending evaluations", a.ids("/v1/evaluations?status=pending"), made.EvalIDs)
	a.call("DELETE /v1/evaluations", api.EvalDeleteRequest{EvalIDs: []string{first, node}}).want(404, "not found")
	a.ok("DELETE /v1/evaluations", api.EvalDeleteRequest{Filter: `Status == "pending"`}).want(200, `"Count":1`)
	a.ok("DELETE /v1/evaluations", api.EvalDeleteRequest{EvalIDs: []string{first}}).want(200, `"Count":1`)
	for _, id := range []string{first, made.EvalID} {
		a.call("GET /v1/evaluation/"+id, nil).want(404, "not found")
	}
	a.get("/v1/job/web").want(200, `"Status":"running"`)
}

func TestAutopilotIsConfiguredByCheckAndSet(t *testing.T) {
	t.Parallel()
	const path = "/v1/operator/autopilot/configuration"
	a := start(t, Config{})
	config := parse[api.AutopilotConfiguration](a.get(path))
	config.ServerStabilizationTime = time.Hour
	a.ok("PUT "+path+"?cas=1", &config).want(200, "true")
	config.ServerStabilizationTime = time.Minute
	a.ok("PUT "+path+"?cas=1", &config).want(200, "false")
	equal(t, "the time in force", a.server.Cluster().Autopilot().ServerStabilizationTime, time.Hour)
	a.call("PUT "+path, `{"EnableRedundancyZones": true}`).want(400, "not supported")
}

func TestAMonitorEndsWithItsToken(t *testing.T) {
	t.Parallel()
	logs := new(inspect.Logs)
	log := slog.New(logs.Handler()).With("part", "test")
	root := startWithACLs(t, Config{Inspector: inspect.Agent{Logs: logs}.Handler()})
	reader := root.holding("", "reader", `agent { policy = "read" }`)
	resp, err := reader.open("GET /v1/agent/monitor?plain=true&log_level=warn&server_id=one", nil)
	must(t, err)
	defer resp.Body.Close()
	log.Info("too low")
	log.Warn("high enough")
	lines := bufio.NewScanner(resp.Body)
	if !lines.Scan() || !strings.HasSuffix(lines.Text(), `msg="high enough" part=test`) {
		t.Errorf("the first line is %q", lines.Text())
	}
	root.ok("DELETE /v1/acl/token/"+reader.accessor(), nil)
	if lines.Scan() {
		t.Errorf("a revoked token read %q", lines.Text())
	}
}

func TestAbsentRoutesSayWhatToUse(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	for request, words := range map[string]string{
		"PUT /v1/volume/host/create": "host_volume", "PUT /v1/agent/reload": "restart",
		"PUT /v1/agent/schedulers/config": "num_schedulers", "GET /v1/client/allocation/a/pause": "periodic job",
	} {
		a.call(request, nil).want(http.StatusNotFound, words)
	}
}
