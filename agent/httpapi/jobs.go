package httpapi

import (
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// jobKey names the job in the path, and authorises the caller on its namespace.
func (c *call) jobKey() (model.JobKey, error) {
	ns, err := c.namespaceNamed(c.params.namespace())
	return model.JobKey{Namespace: ns.ID, ID: c.name}, err
}

// theJobsActivity changes with the job, and with any of its allocations or evaluations.
func theJobsActivity(c *call) (*state.JobRecord, mark, error) {
	key, err := c.jobKey()
	if err != nil {
		return nil, mark{}, err
	}
	if record := c.state.Job(key); record != nil {
		return record, mark{record.ModifyIndex, state.Topic{Job: key}}, nil
	}
	at := c.tableMark(state.Jobs)
	if key.Namespace != 0 {
		at.topic = state.Topic{Job: key}
	}
	return nil, at, notFound("job")
}

// theJob changes only with the job's version or status.
func theJob(c *call) (*state.JobRecord, mark, error) {
	record, at, err := theJobsActivity(c)
	if err == nil {
		at.index = record.StatusIndex
	}
	return record, at, err
}

func showJob(c *call, record *state.JobRecord) (*api.Job, error) { return c.view.Job(record.Job) }

func showSummary(c *call, record *state.JobRecord) (*view.PolledSummary, error) {
	return c.view.PolledSummary(record), nil
}

// jobAction is an item of a job's list of actions.
type jobAction struct {
	api.Action
	TaskName, TaskGroupName string
}

func listActions(_ *call, record *state.JobRecord) ([]jobAction, error) {
	out := []jobAction{}
	for _, g := range record.Job.Groups {
		for _, t := range g.Tasks {
			for _, a := range t.Actions {
				out = append(out, jobAction{api.Action(a), t.Name, g.Name})
			}
		}
	}
	return out, nil
}

func listJobs(c *call, _ state.Table) (listing[state.JobRecord], error) {
	in, err := c.scope()
	l := c.jobListing(in)
	l.rows = where(l.rows, c.params.jobFilter())
	return l, err
}

// jobFilter reads ?search, ?type and ?status. Unlike ?filter, they decode no job.
func (p *params) jobFilter() func(*state.JobRecord) bool {
	const waiting = "waiting" // some allocation of it has no node
	text := strings.ToLower(p.Get("search"))
	kind := p.oneOf("type", api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSysbatch)
	status := p.oneOf("status", "pending", "running", "dead", waiting)
	return func(r *state.JobRecord) bool {
		if kind != "" && kind != string(r.Job.Type) || text != "" && !strings.Contains(strings.ToLower(r.Job.ID), text) {
			return false
		}
		if status == waiting {
			return slices.ContainsFunc(r.Groups, func(g state.GroupSummary) bool { return g.Queued > 0 })
		}
		return status == "" || status == string(r.Status)
	}
}

// jobListing is in order of namespace and then ID, and its tokens are NAMESPACE.ID.
func (c *call) jobListing(in scope) listing[state.JobRecord] {
	fromNamespace, fromID, found := strings.Cut(c.params.Get("next_token"), ".")
	if !found && fromNamespace != "" {
		c.params.refuse("next_token", wantToken)
	}
	withMeta := c.params.flag("meta")
	return listing[state.JobRecord]{
		rows: each(in.namespaces(fromNamespace), func(ns *namespace.Namespace) iter.Seq[*state.JobRecord] {
			if ns.Name == fromNamespace {
				return c.jobsIn(ns, c.params.Get("prefix"), fromID)
			}
			return c.jobsIn(ns, c.params.Get("prefix"), "")
		}),
		token: func(r *state.JobRecord) string { return c.view.NamespaceName(r.Job.Namespace) + "." + r.Job.ID },
		item:  func(r *state.JobRecord) (any, error) { return c.view.JobStub(r, withMeta) },
		whole: func(r *state.JobRecord) (any, error) { return c.view.Job(r.Job) },
	}
}

func (c *call) jobsIn(ns *namespace.Namespace, prefix, token string) iter.Seq[*state.JobRecord] {
	from := func(id string) iter.Seq[*state.JobRecord] {
		return c.state.NamespaceJobs(model.JobKey{Namespace: ns.ID, ID: id})
	}
	return byName(from, jobID, prefix, token)
}

func jobID(r *state.JobRecord) string { return r.Job.ID }

// runs is the jobs that have had one ID, oldest first, each as any of its versions.
type runs []*model.Job

// theJobsRuns is the job in the path. With ?all, or when there is none, it takes
// in the purged jobs of that ID which have left allocations behind.
func theJobsRuns(c *call) (runs, mark, error) {
	record, at, err := theJobsActivity(c)
	if err == nil && !c.params.flag("all") {
		return runs{record.Job}, at, nil
	}
	key, err := c.jobKey()
	if err != nil {
		return nil, mark{}, err
	}
	var found runs
	for job := range c.jobsWithAllocs(key.Namespace) {
		if job.ID == key.ID && c.state.RecordOf(job) == nil {
			found = append(found, job)
		}
	}
	if record != nil {
		found = append(found, record.Job)
	}
	if record == nil && found != nil {
		at = c.tableMark(state.Allocs) // a purged job's topic stays silent
	}
	return found, at, nil
}

// jobsWithAllocs seeks from each job's first allocation to the next job's.
func (c *call) jobsWithAllocs(ns model.NamespaceID) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for next, more := uint64(0), true; more; {
			more = false
			for a := range c.state.NamespaceAllocs(ns, next, model.ID{}) {
				next, more = a.Job.CreateIndex+1, yield(a.Job)
				break
			}
		}
	}
}

// membersOf yields the allocations or evaluations of several runs in order of ID.
func membersOf[Row any](jobs runs, of func(*model.Job) iter.Seq[*Row], id func(*Row) model.ID) iter.Seq[*Row] {
	if len(jobs) == 1 {
		return of(jobs[0])
	}
	return sortedByID(each(slices.Values(jobs), of), id)
}

// namedJob finds the job in the path for a write, whose body may repeat its ID.
func (c *call) namedJob(inBody string) (*state.JobRecord, error) {
	record, _, err := theJobsActivity(c)
	if err == nil && inBody != "" && inBody != c.name {
		return nil, refusal.Invalid.Errorf("the job's ID %.64q does not match %.64q in the path", inBody, c.name)
	}
	return record, err
}
