// Package template renders a task's files from its environment, variables and the
// service catalogue, and keeps them current.
//
// A template is a tenant's program run inside the agent. It reads the cluster with
// the task's own identity, touches no file outside the task's folder and the shared
// one, and is metered in time and memory.
package template

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"drover/internal/model"
)

// Config is a client's settings for all templates. The zero value is the defaults.
type Config struct {
	// FunctionDenylist names functions that fail when they are called.
	FunctionDenylist []string
	// Wait is for templates that set none. If it is zero, it is 1s to 10s.
	Wait Wait
	// WaitBounds limits what a template may set. A zero Max is no limit.
	WaitBounds Wait
	// BlockQueryWait is how long a query for changes stays open; 0: 5 minutes.
	BlockQueryWait time.Duration
	// A failed query is tried again for ever, after RetryBackoff (0: 250ms), which
	// doubles up to RetryMaxBackoff (0: 5s).
	RetryBackoff, RetryMaxBackoff time.Duration
}

// Wait delays a render until nothing has changed for Min, or at most for Max.
type Wait struct{ Min, Max time.Duration }

// Task is a task with templates. Its functions are called from the manager's own
// goroutines, with no lock held, and may be called just after Close.
type Task struct {
	Templates []model.Template
	Namespace string
	// Started means that the task has run before, as after an agent's restart. The
	// files on disk then count as rendered, and only a difference from them is a change.
	Started bool
	// Running means that it runs now, and so must hear of changes even before Wait is called.
	Running bool

	Dir, SharedDir string // on the host; both exist
	// UID and GID own the files whose templates name no owner; -1: the agent's.
	UID, GID int

	// Lookup finds one of the task's variables or a fact of its node. It must know
	// nothing that the task inherits from the agent.
	Lookup func(name string) (string, bool)
	// Expand resolves the ${...} references in paths.
	Expand func(string) string

	// API reaches the servers' HTTP API, whatever the request's host. Token returns the
	// task's identity, and is called only if a template reads from the cluster.
	API   http.RoundTripper
	Token func(context.Context) (string, error)
	Log   *slog.Logger

	// Waiting says what the templates lack, whenever that changes.
	Waiting func(message string)
	// Changed is called when files were rewritten since Wait last returned, after their splay.
	Changed func(Change)
	// Failed says that a template that had rendered no longer can. The manager has
	// stopped, and the task should fail.
	Failed func(error)
}

// Change is what rewritten files ask of the running task. With Restart, the rest is empty.
type Change struct {
	Restart bool
	Signals []string // each once
	Scripts []*model.Script
}
