package ui

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

func jobPages() []page {
	return within("Jobs",
		live("GET /ui/jobs", "jobs", loadJobs),
		live("GET /ui/job/{id}", "job", loadJob),
		live("GET /ui/job/{id}/deployments", "job-deployments", loadJobDeployments),
		show("GET /ui/job/{id}/versions", "job-versions", loadVersions),
		show("GET /ui/job/{id}/definition", "job-definition", loadDefinition),
		act("POST /ui/job/{id}/stop", stopJob),
		act("POST /ui/job/{id}/scale", scaleJob),
		act("POST /ui/job/{id}/revert", revertJob),

		show("GET /ui/run", "run", loadJobFile),
		show("POST /ui/run/edit", "run", editJobFile),
		show("POST /ui/run/plan", "plan", planJobFile),
		act("POST /ui/run", runJobFile),

		live("GET /ui/deployments", "deployments", loadDeployments),
		live("GET /ui/deployment/{id}", "deployment", loadDeployment),
		act("POST /ui/deployment/{id}/promote", promoteDeployment),
		act("POST /ui/deployment/{id}/fail", failDeployment),

		live("GET /ui/allocations", "allocations", loadAllocs),
		live("GET /ui/allocation/{id}", "allocation", loadAlloc),
		live("GET /ui/allocation/{id}/logs", "logs", loadLogs),
		raw("GET /ui/allocation/{id}/logs/text", sendLog),
		show("GET /ui/allocation/{id}/files", "files", loadFiles),
		raw("GET /ui/allocation/{id}/files/download", sendFile),
		act("POST /ui/allocation/{id}/restart", restartAlloc),
		act("POST /ui/allocation/{id}/stop", stopAlloc),
	)
}

// workList is what the lists of jobs, deployments and allocations have in common.
type workList[T any] struct {
	Tab       string
	Can       rights
	Namespace menu
	Menus     []menu
	Search    string
	Filtered  bool
	List      paged[T]
}

// listWork lists a path of the API, with ?namespace and all below it, and the menus' choices as parameters.
func listWork[T any](v *visit, tab, address string, menus ...menu) (p workList[T], err error) {
	v.titled(tab)
	root := subtreeParam(v)
	p = workList[T]{Tab: tab, Can: v.can, Menus: menus, Search: v.param("search")}
	p.Filtered = root != "" || p.Search != ""
	address = adding(address, "namespace", subtreeOf(root))
	for _, m := range menus {
		address, p.Filtered = adding(address, m.Name, m.Chosen), p.Filtered || m.Chosen != ""
	}
	if p.Namespace, err = v.namespaceMenu("All", root); err == nil {
		p.List, err = list[T](v, address)
	}
	return p, err
}

func loadJobs(v *visit) (workList[jobRow], error) {
	return listWork[jobRow](v, "Jobs", at("/v1/jobs?search=%s", v.param("search")),
		v.menu("Status", "status", "Any", "running", "waiting", "pending", "dead"),
		v.menu("Type", "type", "Any", "service", "batch", "system", "sysbatch"))
}

// jobRow is an item of the API's list of jobs.
type jobRow struct {
	api.JobListStub
	NodePool string
}

// Kind is the type, or for a job that only launches others, how it does.
func (j jobRow) Kind() string {
	switch {
	case j.ParameterizedJob:
		return "parameterized"
	case j.Periodic:
		return "periodic"
	}
	return j.Type
}

// Counts adds up the groups.
func (j jobRow) Counts() counts { return total(j.JobSummary) }

// State is the status in more telling words.
func (j jobRow) State() string { return j.Counts().state(j.Status, j.Stop) }

// counts is allocations by status.
type counts api.TaskGroupSummary

func total(summary *api.JobSummary) counts { return counts(rest.Total(summary)) }

func (c counts) placed() int { return c.Starting + c.Running + c.Unknown }

func (c counts) state(status string, stopped bool) string {
	switch {
	case stopped:
		return "stopped"
	case c.Queued > 0 && c.placed() == 0:
		return "waiting"
	case status == "dead" && c.Complete == 0 && c.Failed+c.Lost > 0:
		return "failed"
	}
	return status
}

// share is a part of the bar that the "counts" template draws.
type share struct {
	Status   string
	Count    int
	X, Width float64 // percent
}

// Shares is what is live or waiting, or if nothing is, how it ended.
func (c counts) Shares() []share {
	shares := []share{{Status: "running", Count: c.Running}, {Status: "starting", Count: c.Starting}, {Status: "unknown", Count: c.Unknown}, {Status: "waiting", Count: c.Queued}}
	sum := c.placed() + c.Queued
	if sum == 0 {
		shares = []share{{Status: "complete", Count: c.Complete}, {Status: "failed", Count: c.Failed}, {Status: "lost", Count: c.Lost}}
		sum = c.Complete + c.Failed + c.Lost
	}
	shares = slices.DeleteFunc(shares, func(s share) bool { return s.Count == 0 })
	var x float64
	for i := range shares {
		shares[i].X, shares[i].Width = x, 100*float64(shares[i].Count)/float64(sum)
		x += shares[i].Width
	}
	return shares
}

// jobRef names a job.
type jobRef struct{ Namespace, ID string }

func (v *visit) jobRef() jobRef {
	return jobRef{cmp.Or(v.param("namespace"), api.DefaultNamespace), v.r.PathValue("id")}
}

// api is the address of a part of the job, such as "/summary", in the API.
func (j jobRef) api(part string) string {
	return at("/v1/job/%s"+part+"?namespace=%s", j.ID, j.Namespace)
}

// URL is the address of a part of the job in the console.
func (j jobRef) URL(part string) string {
	return at("/ui/job/%s"+part+"?namespace=%s", j.ID, j.Namespace)
}

// crumbs lead from all jobs to this one.
func (j jobRef) crumbs() []link {
	return []link{{"Jobs", "/ui/jobs"}, {j.Namespace, at("/ui/jobs?namespace=%s", j.Namespace)}, {j.ID, j.URL("")}}
}
