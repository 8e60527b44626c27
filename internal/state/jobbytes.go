package state

import (
	"drover/internal/model"
	"drover/namespace"
)

// size is what a job counts toward the cap on job_bytes.
func (r *JobRecord) size() int {
	size := len(r.Job.Source)
	for _, job := range r.History {
		size += len(job.Source)
	}
	for i := range r.Submissions {
		size += r.Submissions[i].Size()
	}
	for _, tag := range r.Tags {
		size += len(tag.Name) + len(tag.Description)
	}
	return size
}

// Size returns the bytes of its text, or 0 for nil.
func (s *Submission) Size() int {
	if s == nil {
		return 0
	}
	size := len(s.Source) + len(s.Variables)
	for name, value := range s.VariableFlags {
		size += len(name) + len(value)
	}
	return size
}

// CheckJobBytes refuses a command that would keep more of jobs than the cap allows. Stopping
// and scaling always pass. The leader checks this and Apply does not, since a log from before
// the cap must replay as it did. So writes that are under way together may pass it a little.
func (s *Snapshot) CheckJobBytes(command Command) error {
	var key model.JobKey
	more := 1
	switch c := command.(type) {
	case *RegisterJob:
		key, more = c.Job.JobKey, len(c.Job.Source)+c.Submission.Size()
	case *TagVersion:
		key = c.Job
	case *DispatchJob:
		key = c.Job
	case *ForcePeriodic:
		key = c.Job
	case *LaunchPeriodic:
		key = c.Job
	default:
		return nil
	}
	return s.checkCaps(key.Namespace, namespace.Tally{JobBytes: more})
}
