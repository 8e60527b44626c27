package model

import (
	"io/fs"
	"time"
)

// ChangeMode is what happens to a running task when one of its files is rewritten.
type ChangeMode string

// The change modes.
const (
	ChangeNoop    ChangeMode = "noop"
	ChangeRestart ChangeMode = "restart"
	ChangeSignal  ChangeMode = "signal"
	ChangeScript  ChangeMode = "script"
)

// Template is a file that the node renders for a task, and keeps current.
type Template struct {
	Data        string
	Source      string // in place of Data; it and Destination may hold ${...} references
	Destination string
	Perms       fs.FileMode
	UID, GID    *int // nil: the task's user
	LeftDelim   string
	RightDelim  string
	Env         bool // it holds variables for the task's environment
	Once        bool
	Strict      bool // error_on_missing_key

	Change ChangeMode
	Signal string
	Script *Script
	Splay  time.Duration
	// A change is rendered once nothing else has changed for WaitMin, or after WaitMax.
	WaitMin, WaitMax time.Duration
}

// Script is the command that ChangeScript runs in the task.
type Script struct {
	Command     string
	Args        []string `codec:",allownil"`
	Timeout     time.Duration
	FailOnError bool
	OnFirst     bool // it also runs once the task has first started
}

// Artifact is a download that a task needs. Its text may hold ${...} references.
type Artifact struct {
	Source      string
	Destination string
	Mode        string            // any, file or dir
	Options     map[string]string `codec:",allownil"`
	Headers     map[string]string `codec:",allownil"`
	Insecure    bool
	Chown       bool
}

// Identity says how a task is given a signed identity.
type Identity struct {
	Name     string        // empty: the one that is a token for Drover's own API
	Audience []string      `codec:",allownil"`
	TTL      time.Duration // 0: it lasts as long as the allocation
	Env      bool
	File     bool
	Path     string     // of the file, within the task's folder; empty: the usual one
	Change   ChangeMode // when it is renewed
	Signal   string
}
