package httpapi

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func scalable(id string, count int) *api.Job {
	j := job(id, count)
	j.Update = &api.UpdateStrategy{MaxParallel: new(0)} // so no deployment blocks it
	j.TaskGroups[0].Scaling = &api.ScalingPolicy{Min: new(int64(0)), Max: new(int64(20)), Policy: map[string]any{"cooldown": "1m"}}
	return j
}

func TestRevertTagsAndFiles(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.ok("PUT /v1/jobs", api.JobRegisterRequest{Job: job("web", 0), Submission: &api.JobSubmission{Source: "the file", Format: "hcl2"}})
	a.ok("PUT /v1/job/web/versions/golden/tag", api.TagVersionRequest{Latest: true})
	a.ok("PUT /v1/job/web/stable", api.JobStabilityRequest{Stable: true})
	for count := 1; count <= 8; count++ {
		a.ok("PUT /v1/jobs", submit(job("web", count)))
	}
	versions := parse[api.JobVersionsResponse](a.get("/v1/job/web/versions?diff_tag=golden"))
	oldest := versions.Versions[len(versions.Versions)-1]
	equal(t, "the tagged version", []any{*oldest.Version, oldest.VersionTag.Name, *oldest.Stable}, []any{uint64(0), "golden", true})
	equal(t, "the count that it had", versions.Diffs[0].TaskGroups[0].Fields[0].Old, "0")
	for query, want := range map[string][]uint64{"limit=2": {8, 7}, "from_version=5&limit=1": {5}, "from_version=3": {3, 0}, "from_version=2&limit=9": {0}} {
		page, numbers := parse[api.JobVersionsResponse](a.get("/v1/job/web/versions?diffs=true&"+query)), []uint64{}
		for _, version := range page.Versions {
			numbers = append(numbers, *version.Version)
		}
		equal(t, "versions and diffs with "+query, []any{numbers, len(page.Diffs)}, []any{want, len(want) - 1})
	}
	equal(t, "diffs from a version that is not shown", len(parse[api.JobVersionsResponse](a.get("/v1/job/web/versions?diff_tag=golden&limit=2")).Diffs), 2)
	a.call("GET /v1/job/web/versions?limit=many", nil).want(400, "limit")
	a.call("PUT /v1/job/web/versions/golden/tag", `{"Version": 8}`).want(409, "already exists")

	a.call("PUT /v1/job/web/revert", `{"JobVersion": 1}`).want(404, "version 1")
	a.call("PUT /v1/job/web/revert", `{"JobVersion": 8}`).want(400, "current version")
	a.call("PUT /v1/job/web/revert", `{"JobVersion": 0, "EnforcePriorVersion": 7}`).want(409, "enforcing version 7")
	a.ok("PUT /v1/job/web/revert", `{"JobVersion": 0, "EnforcePriorVersion": 8}`)
	equal(t, "file of the reverted version", parse[api.JobSubmission](a.get("/v1/job/web/submission?version=9")).Source, "the file")
	a.call("GET /v1/job/web/submission?version=8", nil).want(404, "job source not found")

	a.ok("DELETE /v1/job/web/versions/golden/tag", nil)
	a.get("/v1/job/web/versions?diff_version=0") // as the newest stable one
	a.ok("PUT /v1/job/web/stable", `{"JobVersion": 8, "Stable": true}`)
	a.ok("PUT /v1/jobs", submit(job("web", 2)))
	a.call("GET /v1/job/web/versions?diff_version=0", nil).want(404, "version 0")
	large := &api.JobSubmission{Source: strings.Repeat("x", maxSubmissionBytes+1)}
	a.call("PUT /v1/jobs", api.JobRegisterRequest{Job: job("web", 1), Submission: large}).want(200, "file is not kept")
}

func TestScale(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(1)
	a.run("default", scalable("web", 1))
	const main = `{"Target": {"Group": "main"}, `
	a.call("PUT /v1/job/web/scale", main+`"Count": 21}`).want(400, "maximum: 21 > 20")
	a.call("PUT /v1/job/web/scale", main+`"Count": 2, "JobModifyIndex": 1}`).want(409, "conflicting job modify index")
	a.call("PUT /v1/job/web/scale", `{"Message": "m"}`).want(400, "has no group")
	a.ok("PUT /v1/job/web/scale", main+`"Count": 3}`)
	a.ok("PUT /v1/job/web/scale", main+`"Error": true, "Meta": {"load": 0.5}}`)

	rolling := job("rolling", 1)
	rolling.Update = &api.UpdateStrategy{HealthCheck: new("manual")}
	a.run("default", rolling)
	a.call("PUT /v1/job/rolling/scale", main+`"Count": 2}`).want(409, "blocked due to active deployment")

	status := until(a, "/v1/job/web/scale?", func(s api.JobScaleStatusResponse) bool { return s.TaskGroups["main"].Running == 3 })
	events := status.TaskGroups["main"].Events
	equal(t, "events", []any{len(events), events[0].Meta, *events[1].Count, events[1].PreviousCount}, []any{2, map[string]any{"load": 0.5}, int64(3), int64(1)})

	policy := parse[api.ScalingPolicy](a.get("/v1/scaling/policy/" + a.ids("/v1/scaling/policies?job=web")[0]))
	equal(t, "the policy", []any{policy.Target["Group"], policy.Policy["cooldown"]}, []any{"main", "1m"})
	read := parse[api.Job](a.get("/v1/job/web"))
	equal(t, "its ID in the job", read.TaskGroups[0].Scaling.ID, policy.ID)
	equal(t, "index after running what was read", parse[written](a.ok("PUT /v1/jobs", submit(&read))).JobModifyIndex, *read.JobModifyIndex)
}
