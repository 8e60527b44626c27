package view

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/compile"
	"drover/internal/model"
	"drover/internal/state"
)

// A View holds decoded versions up to keptSources bytes, and keptJobs of any size, since a job's allocations
// mix its versions. Long lists keep each job's allocations together, so they seldom come back to one.
const keptSources, keptJobs = 64 << 10, 4

// Job renders one version of a job.
func (v *View) Job(version *model.Job) (*api.Job, error) {
	if job := v.jobs[version]; job != nil {
		return job, nil
	}
	if v.jobs == nil || len(v.jobs) >= keptJobs && v.jobBytes+len(version.Source) > keptSources {
		v.jobs, v.jobBytes = map[*model.Job]*api.Job{}, 0
	}
	job, err := v.JobAsOf(version, v.state.RecordOf(version))
	if err != nil {
		return nil, err
	}
	v.jobs[version], v.jobBytes = job, v.jobBytes+len(version.Source)
	return job, nil
}

// Source renders a version as it was submitted, without a status.
func (v *View) Source(version *model.Job) (*api.Job, error) {
	if v.meter != nil {
		if err := v.meter.WillHold(v.jobBytes + len(version.Source)); err != nil {
			return nil, err
		}
	}
	return compile.Source(version, v.NamespaceName(version.Namespace))
}

// JobAsOf renders a version with the status in record, which is nil for a purged job.
func (v *View) JobAsOf(version *model.Job, record *state.JobRecord) (*api.Job, error) {
	job, err := v.Source(version)
	if err != nil {
		return nil, err
	}
	if next := v.state.Pool(v.state.Successor(version.Pool)); next != nil && v.state.Pool(version.Pool) == nil && v.state.PoolNamed(*job.NodePool) != next {
		job.NodePool = new(next.Name) // the name in its file is an alias no longer
	}
	status, index := state.JobDead, version.ModifyIndex
	if record != nil {
		status = record.Status
		if record.Job.Version == version.Version {
			index, job.StatusDescription = record.StatusIndex, new(record.Skipped)
		}
		job.Stable = new(slices.Contains(record.Stable, version.Version))
		if tag := record.TagOf(version.Version); tag != nil {
			job.VersionTag = &api.JobVersionTag{Name: tag.Name, Description: tag.Description, TaggedTime: int64(tag.Time)}
		}
	}
	v.identifyPolicies(version, job)
	job.Status, job.ModifyIndex = new(string(status)), &index
	return job, nil
}

// JobStub is an item of a list of jobs.
type JobStub struct {
	api.JobListStub
	NodePool string
}

// JobStub renders a job for a list.
func (v *View) JobStub(record *state.JobRecord, withMeta bool) (*JobStub, error) {
	job, summary := record.Job, v.Summary(record)
	stub := &JobStub{NodePool: v.PoolName(job.Pool), JobListStub: api.JobListStub{
		ID: job.ID, Name: job.Name, Namespace: summary.Namespace, Datacenters: job.Datacenters,
		Type: string(job.Type), Priority: job.Priority, Stop: job.Stop, Status: string(record.Status), JobSummary: summary,
		CreateIndex: job.CreateIndex, ModifyIndex: record.StatusIndex, JobModifyIndex: job.ModifyIndex, SubmitTime: int64(job.SubmitTime),
		Periodic: job.Periodic != nil, ParameterizedJob: job.Parameterized != nil, StatusDescription: record.Skipped,
	}}
	if job.Launch != nil {
		stub.ParentID = job.Launch.Parent
	}
	if withMeta {
		full, err := v.Job(job)
		if err != nil {
			return nil, err
		}
		stub.Meta = full.Meta
	}
	return stub, nil
}
