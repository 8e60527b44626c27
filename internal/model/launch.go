package model

// Periodic launches a child of a job on a schedule.
type Periodic struct {
	Crons           []string
	TimeZone        string
	ProhibitOverlap bool
	Disabled        bool
}

// Parameterized launches a child of a job for each dispatch.
type Parameterized struct {
	Payload      string // optional, required or forbidden
	MetaRequired []string
	MetaOptional []string
}

// Launch is what a child has beyond its parent's pattern.
type Launch struct {
	Parent           string // its ID, in the same namespace
	Dispatched       bool
	Payload          []byte
	IdempotencyToken string
}

// IsPattern reports whether the job only launches children.
func (j *Job) IsPattern() bool { return j.Periodic != nil || j.Parameterized != nil }
