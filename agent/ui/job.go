package ui

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// jobHead is the top of each page of a job.
type jobHead struct {
	jobRef
	Tab     string
	Can     rights
	Job     *api.Job
	Summary *api.JobSummary
}

func (v *visit) jobHead(tab string) (h jobHead, err error) {
	h = jobHead{jobRef: v.jobRef(), Tab: tab}
	if err := v.get(h.api(""), &h.Job); err != nil {
		return h, missing(err, "There is no job %q in namespace %q.", h.ID, h.Namespace)
	}
	v.titled(h.ID, h.crumbs()[:2]...)
	if err := v.get(h.api("/summary"), &h.Summary); err != nil {
		return h, err
	}
	h.Can, err = v.rightsIn(h.Namespace, "")
	return h, err
}

// State is the status in more telling words.
func (h jobHead) State() string { return total(h.Summary).state(*h.Job.Status, h.Stopped()) }

// Stopped reports whether someone stopped the job.
func (h jobHead) Stopped() bool { return orZero(h.Job.Stop) }

// Launches reports whether the job is only a pattern for others.
func (h jobHead) Launches() bool { return h.Job.IsPeriodic() || h.Job.IsParameterized() }

type jobPage struct {
	jobHead
	Parent   string
	Groups   []groupRow
	Scalable bool
	Waiting  *rest.JobExplanation
	Rollout  *rollout
	Status   menu
	Allocs   paged[api.AllocationListStub]
	Children paged[jobRow]
}

// groupRow is a task group, and what one allocation of it asks for.
type groupRow struct {
	*api.TaskGroup
	Counts                   counts
	CPU, Cores, Memory, GPUs int
}

func newGroupRow(g *api.TaskGroup, summary *api.JobSummary) groupRow {
	row := groupRow{TaskGroup: g, Counts: counts(summary.Summary[*g.Name])}
	for _, task := range g.Tasks {
		r := orZero(task.Resources)
		row.CPU, row.Cores, row.Memory = row.CPU+orZero(r.CPU), row.Cores+orZero(r.Cores), row.Memory+orZero(r.MemoryMB)
		for _, device := range r.Devices {
			row.GPUs += int(orZero(device.Count))
		}
	}
	return row
}

func loadJob(v *visit) (p jobPage, err error) {
	if p.jobHead, err = v.jobHead("Overview"); err != nil {
		return p, err
	}
	p.Parent = orZero(p.Job.ParentID)
	for _, g := range p.Job.TaskGroups {
		p.Groups = append(p.Groups, newGroupRow(g, p.Summary))
	}
	if p.Launches() {
		p.Children, err = list[jobRow](v, at("/v1/jobs?namespace=%s&prefix=%s", p.Namespace, p.ID+"/"))
		return p, optional(err)
	}
	all, kind := total(p.Summary), *p.Job.Type
	p.Scalable = !p.Stopped() && (kind == api.JobTypeService || kind == api.JobTypeBatch) && p.Can.Any("scale-job", "submit-job")
	if all.Queued > 0 && !p.Stopped() { // explaining costs the scheduler a dry run
		if err := v.get(p.api("/explain"), &p.Waiting); err != nil {
			return p, err
		}
	}
	var latest *api.Deployment
	if err := v.get(p.api("/deployment"), &latest); err != nil {
		return p, err
	}
	if r := (rollout{latest, p.Can}); latest != nil && latest.JobVersion == *p.Job.Version && latest.Status != api.DeploymentStatusSuccessful && !p.Stopped() {
		p.Rollout = &r
	}
	p.Status = v.allocStatusMenu()
	p.Allocs, err = list[api.AllocationListStub](v, adding(p.api("/allocations"), "status", p.Status.Chosen))
	return p, err
}

func stopJob(v *visit) (done, error) {
	job := v.jobRef()
	if v.param("purge") != "" {
		return done{"/ui/jobs", fmt.Sprintf("Job %s is purged.", job.ID)}, v.delete(adding(job.api(""), "purge", "true"))
	}
	return done{job.URL(""), fmt.Sprintf("Job %s is stopping.", job.ID)}, v.delete(job.api(""))
}

func scaleJob(v *visit) (done, error) {
	job, group, f := v.jobRef(), v.param("group"), &fields{visit: v}
	count := int64(f.serial("count"))
	if f.err != nil {
		return done{}, f.err
	}
	in := api.ScalingRequest{Count: &count, Target: map[string]string{"Job": job.ID, "Group": group}, Message: "scaled in the console"}
	return done{job.URL(""), fmt.Sprintf("Group %s is scaling to %d.", group, count)}, v.put(job.api("/scale"), in, nil)
}

type versionsPage struct {
	jobHead
	Versions paged[version]
}

// versionsPerPage is low because each may hold a large job, and a difference several times its size.
const versionsPerPage = 6

// version has how it differs from the one before, unless it is the oldest that is kept.
type version struct {
	*api.Job
	Diff            *api.JobDiff
	Current, Proven bool
}

func loadVersions(v *visit) (p versionsPage, err error) {
	if p.jobHead, err = v.jobHead("Versions"); err != nil {
		return p, err
	}
	p.Versions, err = turnTo(v, func(from string) (page []version, next string, err error) {
		all, err := v.history(p.jobRef, from, versionsPerPage+1)
		for i, job := range all.Versions {
			if i == versionsPerPage {
				return page, fmt.Sprint(*job.Version), err
			}
			page = append(page, version{Job: job, Current: *job.Version >= *p.Job.Version, Proven: orZero(job.Stable)})
			if i < len(all.Diffs) {
				page[i].Diff = all.Diffs[i]
			}
		}
		return page, "", err
	})
	return p, err
}

// history returns so many versions from one down, or with "" from the newest, and the differences between them.
func (v *visit) history(job jobRef, from string, limit int) (all api.JobVersionsResponse, err error) {
	err = v.get(adding(adding(adding(job.api("/versions"), "diffs", "true"), "from_version", from), "limit", limit), &all)
	return all, err
}

func revertJob(v *visit) (done, error) {
	job, f := v.jobRef(), &fields{visit: v}
	to, seen := f.serial("version"), f.serial("current")
	if f.err != nil {
		return done{}, f.err
	}
	in := api.JobRevertRequest{JobID: job.ID, JobVersion: to, EnforcePriorVersion: &seen}
	return done{job.URL(""), fmt.Sprintf("Job %s is going back to version %d.", job.ID, to)}, v.put(job.api("/revert"), in, nil)
}
