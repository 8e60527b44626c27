package httpapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"

	"drover/internal/jobdiff"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

const (
	maxSubmissionBytes  = 1 << 20
	maxTagBytes         = 128
	maxTagDescription   = 1024
	submissionItemBytes = 32 // what a variable is taken to cost beyond its text
)

func showVersions(c *call, record *state.JobRecord) (*api.JobVersionsResponse, error) {
	versions := c.versionsAsked(record)
	out, size := &api.JobVersionsResponse{Versions: []*api.Job{}}, 0
	for _, version := range versions {
		size += len(version.Source)
	}
	if err := c.WillHold(size); err != nil || len(versions) == 0 {
		return out, err
	}
	for _, version := range versions {
		job, err := c.view.Job(version)
		if err != nil {
			return nil, err
		}
		out.Versions = append(out.Versions, job)
	}
	base, err := c.diffBase(record)
	switch {
	case err != nil:
		return nil, err
	case base != nil:
		from, err := c.view.Job(base)
		if err != nil {
			return nil, err
		}
		for _, job := range out.Versions {
			out.Diffs = append(out.Diffs, jobdiff.Diff(from, job))
		}
	case c.params.flag("diffs"):
		for i, older := range out.Versions[1:] {
			out.Diffs = append(out.Diffs, jobdiff.Diff(older, out.Versions[i]))
		}
	}
	return out, nil
}

// versionsAsked returns the kept versions from ?from_version down, and no more than ?limit.
func (c *call) versionsAsked(record *state.JobRecord) []*model.Job {
	versions := record.Versions()
	if c.params.Get("from_version") != "" {
		from := c.params.number("from_version")
		versions = slices.DeleteFunc(versions, func(v *model.Job) bool { return v.Version > from })
	}
	if limit := c.params.number("limit"); 0 < limit && limit < uint64(len(versions)) {
		return versions[:limit]
	}
	return versions
}

// diffBase returns the version that ?diff_version or ?diff_tag names, if either does.
func (c *call) diffBase(record *state.JobRecord) (*model.Job, error) {
	switch name, number := c.params.Get("diff_tag"), c.params.Get("diff_version"); {
	case name != "" && number != "":
		return nil, refusal.Invalid.Errorf("give diff_tag or diff_version, not both")
	case number != "":
		return versionOf(record, c.params.number("diff_version"))
	case name == "":
		return nil, nil
	case record.Tag(name) == nil:
		return nil, refusal.NotFound.Errorf("tag %.64q of the job not found", name)
	default:
		return versionOf(record, record.Tag(name).Version)
	}
}

func versionOf(record *state.JobRecord, number uint64) (*model.Job, error) {
	if job := record.Version(number); job != nil {
		return job, nil
	}
	return nil, refusal.NotFound.Errorf("version %d of the job not found", number)
}

// revertJob submits an earlier version again, as the caller's own.
func revertJob(c *call, in *api.JobRevertRequest) (*written, error) {
	record, err := c.namedJob(in.JobID)
	if err != nil {
		return nil, err
	}
	current := record.Job
	if in.EnforcePriorVersion != nil && *in.EnforcePriorVersion != current.Version {
		return nil, refusal.Conflict.Errorf("current job has version %d; enforcing version %d", current.Version, *in.EnforcePriorVersion)
	}
	if in.JobVersion == current.Version {
		return nil, refusal.Invalid.Errorf("can't revert to current version")
	}
	old, err := versionOf(record, in.JobVersion)
	if err != nil {
		return nil, err
	}
	command := &state.RegisterJob{Job: new(*old), Eval: model.NewID(), Enforce: true, EnforceIndex: current.ModifyIndex}
	// Only one who could submit it unconfined lifts its confinement.
	command.Job.Confined = c.confinedFor(current) || old.Confined && c.caller.Confined(c.state.Namespace(old.Namespace))
	if err := cmp.Or(c.checkPriority(old), c.caller.CheckMounts(command.Job), command.Check(c.state)); err != nil {
		return nil, err
	}
	return c.schedule(current.Namespace, command, command.Eval)
}

// note commits a command that schedules nothing.
func (c *call) note(job *model.Job, command state.Command) (*written, error) {
	index, err := c.apply(job.Namespace, command)
	return &written{JobModifyIndex: job.ModifyIndex, Index: index}, err
}

func markStable(c *call, in *api.JobStabilityRequest) (*written, error) {
	record, err := c.namedJob(in.JobID)
	if err != nil {
		return nil, err
	}
	version, err := versionOf(record, in.JobVersion)
	if err == nil && in.Stable { // a failed deployment would run it
		err = c.checkAsTheirs(version)
	}
	if err != nil {
		return nil, err
	}
	return c.note(record.Job, &state.MarkStable{Job: record.Job.JobKey, Version: in.JobVersion, Stable: in.Stable})
}

// taggedJob takes apart the JOB/versions/TAG that stands for {version...} in a tag's route.
func (c *call) taggedJob() (record *state.JobRecord, tag string, err error) {
	const between = "/versions/"
	i := strings.LastIndex(c.name, between)
	if i >= 0 {
		c.name, tag = c.name[:i], c.name[i+len(between):]
	}
	if record, err = c.namedJob(""); err != nil {
		return nil, "", err
	}
	if tag == "" || len(tag) > maxTagBytes || strings.ContainsFunc(tag, func(r rune) bool { return r == '/' || unicode.IsControl(r) }) {
		return nil, "", refusal.Invalid.Errorf("a tag's name has 1 to %d bytes, and no slash or control character", maxTagBytes)
	}
	return record, tag, nil
}

func tagVersion(c *call, in *api.TagVersionRequest) (*written, error) {
	record, name, err := c.taggedJob()
	if err != nil {
		return nil, err
	}
	if len(in.Description) > maxTagDescription {
		return nil, refusal.Invalid.Errorf("a tag's description has at most %d bytes", maxTagDescription)
	}
	tag := state.VersionTag{Version: in.Version, Name: name, Description: in.Description}
	if in.Latest {
		tag.Version = cmp.Or(in.Version, record.Job.Version)
	}
	return c.note(record.Job, &state.TagVersion{Job: record.Job.JobKey, Tag: tag})
}

func untagVersion(c *call) (*written, error) {
	record, name, err := c.taggedJob()
	if err != nil {
		return nil, err
	}
	return c.note(record.Job, &state.UntagVersion{Job: record.Job.JobKey, Name: name})
}

// submissionOf returns what to keep of the file that came with a job, or a warning.
func submissionOf(in *api.JobSubmission) (kept *state.Submission, warnings []string) {
	if in == nil || in.Source == "" {
		return nil, nil
	}
	size := len(in.Source) + len(in.Format) + len(in.Variables)
	for name, value := range in.VariableFlags {
		size += len(name) + len(value) + submissionItemBytes
	}
	if size > maxSubmissionBytes {
		return nil, []string{fmt.Sprintf("the job's file is not kept: with its variables it is larger than %d MiB", maxSubmissionBytes>>20)}
	}
	return &state.Submission{Source: in.Source, Format: in.Format, VariableFlags: in.VariableFlags, Variables: in.Variables}, nil
}

func showSubmission(c *call, record *state.JobRecord) (*api.JobSubmission, error) {
	version := record.Job.Version
	if c.params.Has("version") {
		version = c.params.number("version")
	}
	s := record.SubmissionOf(version)
	if s == nil {
		return nil, cmp.Or(c.params.err, notFound("job source"))
	}
	return &api.JobSubmission{Source: s.Source, Format: s.Format, VariableFlags: s.VariableFlags, Variables: s.Variables}, c.WillHold(s.Size())
}
