package httpapi

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

func TestNamespaceOfASubmittedJob(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	for _, name := range []string{"query", "body", "file"} {
		a.ok("PUT /v1/namespace/"+name, nil)
	}
	for _, c := range []struct{ query, body, file, want string }{
		{"query", "", "", "query"},
		{"query", "body", "file", "query"},
		{"", "body", "file", "body"},
		{"", "", "file", "file"},
		{"default", "", "file", "default"},
		{"", "", "", "default"},
	} {
		j := job("web", 0)
		if c.file != "" {
			j.Namespace = &c.file
		}
		a.ok("PUT /v1/jobs?namespace="+c.query, api.JobRegisterRequest{Job: j, WriteRequest: api.WriteRequest{Namespace: c.body}})
		all := parse[[]api.JobListStub](a.get("/v1/jobs?namespace=*"))
		if len(all) != 1 || all[0].Namespace != c.want {
			t.Errorf("%+v: the jobs are %+v", c, all)
		}
		equal(t, "namespace in the job", *parse[api.Job](a.get("/v1/job/web?namespace=" + c.want)).Namespace, c.want)
		a.ok("DELETE /v1/job/web?purge=true&namespace="+c.want, nil)
	}
}

func TestARefusedApplyIsAnError(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.ok("PUT /v1/namespace/busy", nil)
	a.ok("PUT /v1/node/pools", api.NodePool{Name: "gpu"})
	j := job("web", 1)
	j.NodePool = new("gpu")
	a.ok("PUT /v1/jobs?namespace=busy", api.JobRegisterRequest{Job: j})
	equal(t, "jobs of the pool", a.ids("/v1/node/pool/gpu/jobs"), []string{"web"})

	a.call("DELETE /v1/namespace/busy", nil).want(409, "has non-terminal jobs")
	a.call("DELETE /v1/node/pool/gpu", nil).want(409, "has non-terminal jobs")
	a.get("/v1/namespace/busy")
	a.get("/v1/node/pool/gpu")

	a.ok("DELETE /v1/job/web?namespace=busy", nil)
	a.ok("DELETE /v1/namespace/busy", nil)
	a.ok("DELETE /v1/node/pool/gpu", nil)
	a.call("GET /v1/namespace/busy", nil).want(404, "namespace not found")
}

func TestAJobFromPlanToPurge(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	node := a.simulate(1)[0]
	const path = "/v1/job/team%2Fweb"
	j := job("team/web", 2)
	j.TaskGroups[0].Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: "http"}}}}

	plan := parse[api.JobPlanResponse](a.ok("PUT "+path+"/plan", api.JobPlanRequest{Job: j, Diff: true}))
	equal(t, "planned", plan.Annotations.DesiredTGUpdates["main"], &api.DesiredUpdates{Place: 2})
	equal(t, "diff", plan.Diff.Type, "Added")
	a.call("GET "+path, nil).want(404, "job not found")

	first := a.run("default", j)
	allocs := a.ids(path + "/allocations")
	equal(t, "allocations of the evaluation", a.ids("/v1/evaluation/"+first.EvalID+"/allocations"), allocs)
	equal(t, "allocations of the node", a.ids("/v1/node/"+node+"/allocations"), allocs)
	alloc := parse[api.Allocation](a.get("/v1/allocation/" + allocs[0]))
	equal(t, "allocation", []string{*alloc.Job.ID, alloc.NodeID, alloc.ClientStatus, alloc.TaskStates["task"].State, alloc.AllocatedResources.Shared.Ports[0].Label},
		[]string{"team/web", node, "running", "running", "http"})
	equal(t, "scale", parse[api.JobScaleStatusResponse](a.get(path + "/scale")).TaskGroups["main"].Running, 2)

	// What a read returns can be sent back, and changes nothing.
	again := parse[written](a.ok("POST "+path, `{"Job":`+a.get(path).body+`}`))
	equal(t, "index of an unchanged job", again.JobModifyIndex, first.JobModifyIndex)
	a.call("PUT "+path, api.JobRegisterRequest{Job: j, EnforceIndex: true, JobModifyIndex: 1}).want(409, "Enforcing job modify index 1")

	j.Meta, j.TaskGroups[0].Count, j.TaskGroups[0].Tasks[0].Resources = map[string]string{"v": "2"}, new(9), &api.Resources{CPU: new(999)}
	second := parse[written](a.ok("PUT "+path, api.JobRegisterRequest{Job: j, PreserveCounts: true, PreserveResources: true, EvalPriority: 77}))
	equal(t, "priority", parse[api.Evaluation](a.get("/v1/evaluation/"+second.EvalID)).Priority, 77)
	history := parse[api.JobVersionsResponse](a.get(path + "/versions?diffs=true"))
	group := history.Versions[0].TaskGroups[0]
	equal(t, "versions, diffs, count and CPU", []int{len(history.Versions), len(history.Diffs), *group.Count, *group.Tasks[0].Resources.CPU}, []int{2, 1, 2, 100})
	equal(t, "changed field", history.Diffs[0].Fields[0].Name, "Meta[v]")

	a.ok("DELETE "+path+"?purge=true", nil)
	left := until(a, path+"/allocations?", func(all []api.AllocationListStub) bool {
		return !slices.ContainsFunc(all, func(s api.AllocationListStub) bool { return s.ClientStatus != "complete" })
	})
	a.run("default", job("team/web", 1))
	equal(t, "allocations of the new job, and of both", []int{len(a.ids(path + "/allocations")), len(a.ids(path + "/allocations?all=true"))}, []int{1, len(left) + 1})
	a.ok("PUT /v1/system/gc", nil)
	equal(t, "allocations after collection", len(a.ids("/v1/allocations")), 1)
}

func TestUnplacedWorkSaysWhy(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(2)
	j := job("huge", 3)
	j.TaskGroups[0].Tasks[0].Resources = &api.Resources{MemoryMB: new(100 << 20)}
	id := parse[written](a.ok("PUT /v1/jobs", api.JobRegisterRequest{Job: j})).EvalID

	eval := until(a, "/v1/evaluation/"+id+"?related=true", func(e api.Evaluation) bool { return e.Status == "complete" })
	failed := eval.FailedTGAllocs["main"]
	equal(t, "exhausted", failed.DimensionExhausted, map[string]int{"memory": 2})
	equal(t, "counts", []int{failed.NodesEvaluated, failed.CoalescedFailures, eval.QueuedAllocations["main"]}, []int{2, 2, 3})
	equal(t, "relative", eval.RelatedEvals[0].ID, eval.BlockedEval)
	equal(t, "blocked", a.ids("/v1/evaluations?job=huge&status=blocked"), []string{eval.BlockedEval})
	a.get("/v1/evaluations/count?status=blocked").want(200, `"Count":1`)
}

func TestNodes(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	id := a.simulate(1)[0]
	path := "/v1/node/" + id
	a.get("/v1/nodes?resources=true").want(200, `"CpuShares":100000`).want(200, `"Simulated":true`)
	equal(t, "nodes of every pool", a.ids("/v1/node/pool/all/nodes"), []string{id})

	a.ok("PUT "+path+"/eligibility", api.NodeUpdateEligibilityRequest{Eligibility: "ineligible"})
	equal(t, "ineligible nodes", a.ids(`/v1/nodes?filter=SchedulingEligibility+==+ineligible`), []string{id})
	started := a.ok("PUT "+path+"/drain", api.NodeUpdateDrainRequest{DrainSpec: &api.DrainSpec{}, Meta: map[string]string{"why": "repair"}})
	drain := parse[rest.Node](a.get(path + "?index=" + started.index())).LastDrain
	equal(t, "drain", []string{string(drain.Status), drain.Meta["why"]}, []string{"complete", "repair"})
	a.ok("PUT "+path+"/purge", nil)
	a.call("GET "+path, nil).want(404, "node not found")

	token := parse[rest.JoinToken](a.ok("PUT /v1/node/join-tokens", rest.JoinTokenRequest{Pool: "default", Uses: 3}))
	if listed := a.get("/v1/node/join-tokens?pool=default").want(200, token.ID); strings.Contains(listed.body, token.Token) {
		t.Error("the list shows a token's text")
	}
	a.ok("DELETE /v1/node/join-token/"+token.ID, nil)
	a.call("DELETE /v1/node/join-token/"+token.ID, nil).want(404, "join token not found")
}

func TestAnswersToUnusualRequests(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	withJob := func(fields string) string {
		return `{"Job":{"ID":"web",` + fields + `"TaskGroups":[{"Name":"g","Tasks":[{"Name":"t","Driver":"raw_exec","Config":{"command":"x"}}]}]}}`
	}
	for _, c := range []struct {
		request, body string
		status        int
		words         string
	}{
		{"PUT /v1/jobs", "\ufeff" + withJob(`"priority":7,`) + "\r\n", 200, "EvalID"},
		{"PUT /v1/jobs", withJob(`"VaultToken":"from-the-environment","Gone":null,"Lost":"","Datacenters":[` + strings.Repeat(`"dc",`, 40) + `"dc"],`), 200, "EvalID"},
		{"PUT /v1/jobs", withJob(`"VaultToken":null,"Priorty":7,`), 400, `unknown field "Priorty" in the request's body, at "/Job/Priorty"`},
		{"PUT /v1/jobs", withJob(`"Priority":"high",`), 400, "/Job/Priority"},
		{"PUT /v1/jobs", withJob(`"Priority":1000,`), 400, "priority must be between"},
		{"PUT /v1/jobs", `{"Job":`, 400, "invalid JSON"},
		{"PUT /v1/jobs", strings.Repeat("[", 1<<20), 400, "invalid JSON"},
		{"PUT /v1/jobs", `{}`, 400, "holds no job"},
		{"PUT /v1/jobs", strings.Repeat(" ", maxBody+1), 413, "larger than"},
		{"PUT /v1/jobs?namespace=typo", withJob(""), 400, `nonexistent namespace "typo"`},
		{"PUT /v1/jobs?region=mars", withJob(""), 400, `region "mars"`},
		{"PUT /v1/job/other", withJob(""), 400, "does not match"},
		{"PUT /v1/job/web/plan", withJob(`"Type":"batch",`), 400, "cannot update job from type"},
		{"PUT /v1/validate/job", withJob(`"Priority":1000,`), 200, `"ValidationErrors":["priority must be between`},
		{"PUT /v1/jobs/parse", `{"JobHCL":"variable \"n\" {}\njob \"x\" { name = var.n }","Variables":"n = \"set\"","Canonicalize":true}`, 200, `"Name":"set"`},
		{"PUT /v1/jobs/parse", `{"JobHCL":"job \"x\" {"}`, 400, "input.hcl:1"},
		{"PUT /v1/jobs/parse", `{"JobHCL":"job \"x\" { name = file(\"a.txt\") }"}`, 400, "file"},
		{"DELETE /v1/job/web?purge=maybe", "", 400, "purge"},
		{"DELETE /v1/job/web?eval_priority=101", "", 400, "eval_priority"},
		{"GET /v1/job/web?pretty", "", 200, "\n    \"Stop\": false"},
		{"GET /v1/jobs?pretty", "", 200, "\n        \"ID\": \"web\""},
		{"DELETE /v1/job/none", "", 404, "job not found"},
		{"GET /v1/job/web/deployment", "", 200, "null"},
		{"GET /v1/job/none/allocations", "", 200, "[]"},
		{"GET /v1/jobs?namespace=none", "", 200, "[]"},
		{"GET /v1/jobs?index=x", "", 400, "index"},
		{"GET /v1/jobs?index=1&wait=5", "", 400, "wait"},
		{"GET /v1/jobs?per_page=-1", "", 400, "per_page"},
		{"GET /v1/jobs?reverse=true", "", 400, "cannot be reversed"},
		{"GET /v1/jobs?filter=ID+==", "", 400, "failed to read filter"},
		{"GET /v1/jobs?filter=Colour+==+red", "", 400, "Colour"},
		{"GET /v1/jobs?filter=Priority+is+empty", "", 400, "failed to evaluate filter"},
		{"GET /v1/jobs?filter=" + strings.Repeat("(", 2000), "", 400, "failed to read filter"},
		{"GET /v1/jobs?filter=" + url.QueryEscape(strings.Repeat("any Datacenters as d { ", 4)+`ID == ""`+strings.Repeat(" }", 4)), "", 400, "more than 100000 fields"},
		{"GET /v1/jobs?a=%zz", "", 400, "query string"},
		{"GET /v1/allocations?next_token=junk", "", 400, "next_token"},
		{"GET /v1/allocation/abc", "", 404, "not a whole ID"},
		{"PATCH /v1/jobs", "", 405, "use GET, POST, PUT"},
		{"GET /v1/volume/csi/a", "", 404, "not supported by Drover"},
		{"PUT /v1/volume/csi/web", "", 404, "not supported by Drover"},
		{"PUT /v1/namespace/a/b", "", 400, `the parent of namespace "a/b" does not exist`},
		{"PUT /v1/namespace/a", `{"Name":"b"}`, 400, "does not match"},
		{"PUT /v1/namespace", `{"Name":"a","Quota":"q"}`, 400, "no named quotas"},
		{"PUT /v1/node/pools", `{"Name":"a","SchedulerConfiguration":{"SchedulerAlgorithm":"best"}}`, 400, "neither"},
		{"PUT /v1/node/pools", `{"Name":"a","Owner":"typo"}`, 400, `unknown field "Owner"`},
		{"PUT /v1/node/pools", `{"Name":"all"}`, 400, "built in"},
		{"PUT /v1/node/join-tokens", `{"Pool":"typo"}`, 404, `"typo"`},
		{"PUT /v1/node/join-tokens", `{"Pool":"all"}`, 400, "no node can join"},
		{"PUT /v1/node/join-tokens", `{"Pool":"default","TTL":-1}`, 400, "TTL"},
		{"PUT /v1/node/join-tokens", `{"Pool":"default","Uses":-1}`, 400, "Uses"},
		{"PUT /v1/node/" + someID + "/eligibility", `{"Eligibility":"yes"}`, 400, "Eligibility"},
		{"PUT /v1/search", `{"Context":"widgets"}`, 400, "widgets"},
		{"DELETE /v1/operator/raft/peer", "", 400, "id or address"},
		{"GET /v1/event/stream?topic=Jobs", "", 400, `topic "Jobs"`},
		{"GET /debug/pprof/heap", "", 404, "enable_debug"},
	} {
		if got := a.call(c.request, c.body); got.status != c.status || !strings.Contains(got.body, c.words) {
			t.Errorf("%.80s %.80q: got %d %.300q, want %d with %q", c.request, c.body, got.status, got.body, c.status, c.words)
		}
	}
}
