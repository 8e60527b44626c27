package command

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"

	"drover/command/printer"
	"drover/internal/wire/rest"
)

func jobStatus() *cli.Command {
	return spec{
		name:    "status",
		args:    "[JOB]",
		usage:   "List jobs, or show one with its allocations",
		example: "drover job status -namespace 'eng/**'\ndrover job status web",
		flags: listFlags(
			boolFlag("short", "show only the job's own fields"),
			boolFlag("evals", "also list its evaluations"),
			boolFlag("all-allocs", "also list the allocations of a purged job of the same name"),
			verboseFlag()),
		run: func(c *call) error {
			if c.NArg() == 0 {
				return c.listJobs(c.api.Jobs().List)
			}
			return c.showJob(c.arg(0))
		},
	}.command()
}

func (c *call) listJobs(list func(*api.QueryOptions) ([]*api.JobListStub, *api.QueryMeta, error)) error {
	if name := c.given("evals", "all-allocs"); name != "" {
		return usageError(c.Command, "-%s needs a job", name)
	}
	jobs, meta, err := list(c.page())
	if err != nil {
		return err
	}
	return showList(c, jobs, meta, "No running jobs", func(jobs []*api.JobListStub) {
		header, everywhere := "ID|Type|Priority|Status|Submit Date", c.spansNamespaces()
		if everywhere {
			header = "ID|Namespace|Type|Priority|Status|Submit Date"
		}
		c.out.Table(header, printer.Rows(jobs, func(j *api.JobListStub) row {
			cells := row{j.ID, typeOfJob(j), j.Priority, statusOfJob(j.Status, j.Stop), timestamp(time.Unix(0, j.SubmitTime))}
			if everywhere {
				return slices.Insert(cells, 1, any(j.Namespace))
			}
			return cells
		}))
	})
}

func typeOfJob(j *api.JobListStub) string {
	switch {
	case j.ParameterizedJob:
		return j.Type + "/parameterized"
	case j.Periodic:
		return j.Type + "/periodic"
	}
	return j.Type
}

func statusOfJob(status string, stopped bool) string {
	if stopped {
		return status + " (stopped)"
	}
	return status
}

// jobReport is what `job status -json` gives for a job.
type jobReport struct {
	Summary          *api.JobSummary
	Allocations      []*api.AllocationListStub
	Evaluations      []*api.Evaluation
	LatestDeployment *api.Deployment
	Children         []*api.JobListStub `json:",omitempty"`
}

func (c *call) showJob(prefix string) error {
	if err := c.onlyForLists(); err != nil {
		return err
	}
	id, err := c.findJob(prefix)
	if err != nil {
		return err
	}
	job, _, err := c.api.Jobs().Info(id, c.query())
	if err != nil {
		return err
	}
	if c.Bool("short") && !c.formatted() {
		c.printJob(job)
		return nil
	}
	var r jobReport
	if r.Summary, _, err = c.api.Jobs().Summary(id, c.query()); err != nil {
		return err
	}
	if r.Evaluations, _, err = c.api.Jobs().Evaluations(id, c.query()); err != nil {
		return err
	}
	if r.Allocations, _, err = c.api.Jobs().Allocations(id, c.Bool("all-allocs"), c.query()); err != nil {
		return err
	}
	if r.LatestDeployment, _, err = c.api.Jobs().LatestDeployment(id, c.query()); err != nil {
		return err
	}
	if isPattern(job) {
		if r.Children, err = c.children(id); err != nil {
			return err
		}
	}
	return c.show([]jobReport{r}, func() { // a list, as Nomad's is
		if c.printJob(job); isPattern(job) {
			c.printPattern(job, r)
		} else {
			c.printJobReport(r)
		}
	})
}

func (c *call) printJob(job *api.Job) {
	rows := []row{
		{"ID", value(job.ID)},
		{"Name", value(job.Name)},
		{"Submit Date", timestamp(time.Unix(0, value(job.SubmitTime)))},
		{"Type", value(job.Type)},
		{"Priority", value(job.Priority)},
		{"Datacenters", strings.Join(job.Datacenters, ",")},
		{"Namespace", value(job.Namespace)},
		{"Node Pool", value(job.NodePool)},
		{"Status", statusOfJob(value(job.Status), value(job.Stop))},
		{"Periodic", job.IsPeriodic()},
		{"Parameterized", job.IsParameterized()},
	}
	for _, extra := range [][2]string{
		{"Next Periodic Launch", nextLaunch(job)}, {"Description", value(job.StatusDescription)},
		{"Parent ID", value(job.ParentID)}, {"Idempotency Token", value(job.DispatchIdempotencyToken)},
	} {
		if extra[1] != "" {
			rows = append(rows, row{extra[0], extra[1]})
		}
	}
	c.out.Pairs(rows)
}

func (c *call) printJobReport(r jobReport) {
	c.out.Heading("Summary")
	c.out.Table("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown", printer.Rows(sortedKeys(r.Summary.Summary), func(name string) row {
		g := r.Summary.Summary[name]
		return row{name, g.Queued, g.Starting, g.Running, g.Failed, g.Complete, g.Lost, g.Unknown}
	}))
	if c.given("evals", "verbose") != "" {
		c.out.Heading("Evaluations")
		c.evalTable(r.Evaluations)
	}
	if eval := r.waiting(); eval != nil {
		c.out.Heading("Placement Failure")
		c.out.Line("%s", strings.Join(placementFailures(eval.FailedTGAllocs), "\n"))
	}
	if rows := c.reschedules(r); len(rows) > 0 {
		c.out.Heading("Future Rescheduling Attempts")
		c.out.Table("Task Group|Eval ID|Eval Time", rows)
	}
	if r.LatestDeployment != nil {
		c.out.Heading("Latest Deployment")
		c.printDeployment(r.LatestDeployment)
	}
	c.out.Heading("Allocations")
	c.allocTable(r.Allocations)
}

// waiting returns the evaluation that says why some of the job has no node, or nil.
func (r jobReport) waiting() *api.Evaluation {
	failed := func(e *api.Evaluation) bool { return len(e.FailedTGAllocs) > 0 }
	blocked := slices.IndexFunc(r.Evaluations, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	if blocked >= 0 && failed(r.Evaluations[blocked]) {
		return r.Evaluations[blocked]
	}
	if newest := slices.IndexFunc(r.Evaluations, failed); newest >= 0 && (blocked >= 0 || rest.Total(r.Summary).Queued > 0) {
		return r.Evaluations[newest]
	}
	return nil
}

func (c *call) reschedules(r jobReport) []row {
	groups := map[string]string{} // by the evaluation that will reschedule them
	for _, alloc := range r.Allocations {
		if alloc.NextAllocation == "" {
			groups[alloc.FollowupEvalID] = alloc.TaskGroup
		}
	}
	var rows []row
	for _, eval := range r.Evaluations {
		if group, ok := groups[eval.ID]; ok && delayed(eval) {
			rows = append(rows, row{group, c.id(eval.ID), relative(eval.WaitUntil)})
		}
	}
	return rows
}

func jobAllocs() *cli.Command {
	return spec{
		name:    "allocs",
		args:    "JOB",
		usage:   "List a job's allocations",
		example: "drover job allocs web",
		flags:   formatFlags(boolFlag("all", "also list those of a purged job of the same name"), verboseFlag()),
		run: func(c *call) error {
			id, err := c.findJob(c.arg(0))
			if err != nil {
				return err
			}
			allocs, _, err := c.api.Jobs().Allocations(id, c.Bool("all"), c.query())
			if err != nil {
				return err
			}
			return c.show(allocs, func() { c.allocTable(allocs) })
		},
	}.command()
}
