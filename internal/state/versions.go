package state

import (
	"bytes"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

const (
	keptVersions = 6 // of a job, besides those with a tag and the newest stable one
	maxTags      = 64
)

// VersionTag names a version of a job, and keeps it.
type VersionTag struct {
	Version     uint64
	Name        string
	Description string
	Time        model.Time
}

// Versions returns every kept version, newest first.
func (r *JobRecord) Versions() []*model.Job { return append([]*model.Job{r.Job}, r.History...) }

// Version returns a kept version, or nil.
func (r *JobRecord) Version(number uint64) *model.Job {
	for _, job := range r.Versions() {
		if job.Version == number {
			return job
		}
	}
	return nil
}

// TagOf returns a version's tag, or nil.
func (r *JobRecord) TagOf(version uint64) *VersionTag {
	return first(r.Tags, func(t VersionTag) bool { return t.Version == version })
}

// Tag finds a tag by its name.
func (r *JobRecord) Tag(name string) *VersionTag {
	return first(r.Tags, func(t VersionTag) bool { return t.Name == name })
}

// SubmissionOf returns the file of a version, or nil.
func (r *JobRecord) SubmissionOf(version uint64) *Submission {
	return first(r.Submissions, func(s Submission) bool { return s.Version == version })
}

func first[T any](list []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return &list[i]
	}
	return nil
}

// without is slices.DeleteFunc for a list that older snapshots share.
func without[T any](list []T, unwanted func(T) bool) []T {
	if list = slices.DeleteFunc(slices.Clone(list), unwanted); len(list) == 0 {
		return nil
	}
	return list
}

func (r *JobRecord) setSubmission(s Submission) {
	s.Version = r.Job.Version
	r.Submissions = append(without(r.Submissions, func(old Submission) bool { return old.Version == s.Version }), s)
}

func (db *db) addVersion(record *JobRecord, job *model.Job) {
	was := record.Job
	job.CreateIndex, job.Version = was.CreateIndex, was.Version+1
	record.Job, record.History = job, record.Versions()
	for _, s := range record.Submissions { // a stop or a revert has the file that its text came from
		if bytes.Equal(record.Version(s.Version).Source, job.Source) {
			record.setSubmission(s)
			break
		}
	}
	record.trimHistory()
	db.stampVersion(record, was)
}

func (r *JobRecord) trimHistory() {
	kept, fallback := 1, first(r.History, func(job *model.Job) bool { return !job.Stop && slices.Contains(r.Stable, job.Version) })
	r.History = without(r.History, func(job *model.Job) bool {
		if r.TagOf(job.Version) != nil {
			return false
		}
		kept++
		return kept > keptVersions && (fallback == nil || job != *fallback)
	})
	r.Stable = without(r.Stable, func(version uint64) bool { return r.Version(version) == nil })
	r.Submissions = without(r.Submissions, func(s Submission) bool { return r.Version(s.Version) == nil })
}

// stampVersion completes the job's new version. was is the one before, if any.
func (db *db) stampVersion(record *JobRecord, was *model.Job) {
	job := record.Job
	job.ModifyIndex, job.SubmitTime = db.Index, db.Time
	for _, g := range job.Groups {
		record.group(g.Name)
	}
	if job.OnSchedule() && (was == nil || !was.OnSchedule() || !sameSchedule(was.Periodic, job.Periodic)) {
		record.LaunchedTo = db.Time // a new schedule owes nothing for the past
	}
}

func sameSchedule(a, b *model.Periodic) bool {
	return a.TimeZone == b.TimeZone && slices.Equal(a.Crons, b.Crons)
}

// keptVersion finds a job that still has a version.
func (db *db) keptVersion(key model.JobKey, version uint64) (*JobRecord, error) {
	record := db.Job(key)
	if record == nil {
		return nil, errNoJob
	}
	if record.Version(version) == nil {
		return nil, refusal.NotFound.Errorf("job %q at version %d not found", key.ID, version)
	}
	return record, nil
}

// annotate returns a job's record, for a change that reads of its versions show.
func (db *db) annotate(was *JobRecord) *JobRecord {
	record := db.editJob(was.Job.JobKey, was.Job.CreateIndex)
	record.StatusIndex = db.Index
	return record
}

// MarkStable says whether a failed deployment may go back to a version.
type MarkStable struct {
	Job     model.JobKey
	Version uint64
	Stable  bool
}

func (c *MarkStable) apply(db *db) error {
	was, err := db.keptVersion(c.Job, c.Version)
	if err != nil {
		return err
	}
	record := db.annotate(was)
	if record.Stable = without(record.Stable, func(v uint64) bool { return v == c.Version }); c.Stable {
		record.Stable = append(record.Stable, c.Version)
	}
	return nil
}

// TagVersion gives a version a tag, in place of any that it has.
type TagVersion struct {
	Job model.JobKey
	Tag VersionTag
}

func (c *TagVersion) apply(db *db) error {
	was, err := db.keptVersion(c.Job, c.Tag.Version)
	if err != nil {
		return err
	}
	if same := was.Tag(c.Tag.Name); same != nil && same.Version != c.Tag.Version {
		return refusal.Conflict.Errorf("tag %q already exists on version %d of job %q", same.Name, same.Version, c.Job.ID)
	}
	others := without(was.Tags, func(t VersionTag) bool { return t.Version == c.Tag.Version })
	if len(others) >= maxTags {
		return refusal.Conflict.Errorf("job %q has %d tags, which is the limit", c.Job.ID, maxTags)
	}
	c.Tag.Time = db.Time
	db.annotate(was).Tags = append(others, c.Tag)
	return nil
}

// UntagVersion removes a tag. Its version goes too, if only the tag kept it.
type UntagVersion struct {
	Job  model.JobKey
	Name string
}

func (c *UntagVersion) apply(db *db) error {
	was := db.Job(c.Job)
	if was == nil {
		return errNoJob
	}
	if was.Tag(c.Name) == nil {
		return refusal.NotFound.Errorf("tag %.64q not found on job %q", c.Name, c.Job.ID)
	}
	record := db.annotate(was)
	record.Tags = without(record.Tags, func(t VersionTag) bool { return t.Name == c.Name })
	record.trimHistory()
	return nil
}
