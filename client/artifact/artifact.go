// Package artifact downloads a task's files over HTTP or with git.
//
// All that touches the network or parses a foreign format happens in a child
// process without privileges, which cannot write the allocation's folder. It
// sends the result as a tar stream, which the agent distrusts as it unpacks it.
package artifact

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"drover/internal/model"
)

// ErrInvalid marks a failure that another attempt would only repeat.
var ErrInvalid = errors.New("invalid artifact")

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// Fetcher downloads artifacts. Calls may overlap.
type Fetcher struct {
	config  Config
	staging string
	sweep   sync.Once
}

// New returns a Fetcher that keeps downloads under way in staging, which is its own.
func New(config Config, staging string) *Fetcher {
	config.complete()
	return &Fetcher{config: config, staging: staging}
}

// Request is one artifact of one task.
type Request struct {
	Spec model.Artifact
	// Expand resolves the ${...} references in Spec.
	Expand   func(string) string
	AllocDir string
	Task     string
	// User is given the files if Spec.Chown is set. Empty: they stay the agent's.
	User string
	GID  *int // nil: the user's
}

// Fetch puts an artifact in place, over any files of the same names. Its errors hold no credentials.
func (f *Fetcher) Fetch(ctx context.Context, r Request) error {
	source, err := parseSource(r.Spec, r.Expand)
	if err != nil {
		return err
	}
	if err := f.fetch(ctx, r, source); err != nil {
		return fmt.Errorf("artifact %s: %w", source, err)
	}
	return nil
}

func (f *Fetcher) fetch(ctx context.Context, r Request, s source) error {
	to, err := r.destination()
	if err != nil {
		return err
	}
	o := order{Source: s, FileName: to.file, Config: f.config}
	limits, timeout := Limits{Bytes: f.config.UnpackedSize, Files: f.config.UnpackedFiles}, f.config.HTTPTimeout
	if s.Git {
		limits.Files, timeout = 0, f.config.GitTimeout
	}
	if r.Spec.Chown && r.User != "" && os.Geteuid() == 0 {
		if limits.owner, err = lookUp(r.User); err != nil {
			return invalid("chown: %w", err)
		}
		limits.owner.GID = *cmp.Or(r.GID, &limits.owner.GID)
	}
	into, err := to.open(r.AllocDir, limits.owner)
	if err != nil {
		return err
	}
	defer into.Close()
	if o.Scratch, o.User, err = f.makeScratch(); err != nil {
		return err
	}
	defer os.RemoveAll(o.Scratch)
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not fetched within the node's limit of %s", timeout))
		defer cancel()
	}
	return runChild(ctx, o, func(stream io.Reader) error { return Untar(stream, into, limits) })
}

// makeScratch returns a folder for one child, and the user that it must become, if any.
func (f *Fetcher) makeScratch() (dir string, user *account, err error) {
	f.sweep.Do(func() { _ = os.RemoveAll(f.staging) }) // what an agent that was killed left
	if err := cmp.Or(os.MkdirAll(f.staging, 0o711), os.Chmod(f.staging, 0o711)); err != nil {
		return "", nil, err
	}
	if os.Geteuid() != 0 {
		dir, err = os.MkdirTemp(f.staging, "")
		return dir, nil, err
	}
	parent := f.staging
	if !anyoneReaches(parent) {
		parent = os.TempDir() // git insists on absolute paths
	}
	if dir, err = os.MkdirTemp(parent, childName); err != nil {
		return "", nil, err
	}
	user = unprivileged()
	return dir, user, os.Chown(dir, user.UID, user.GID)
}

func anyoneReaches(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == filepath.Dir(dir) || anyoneReaches(filepath.Dir(dir)))
}

// runChild has a child carry out an order, and hands its output to unpack.
func runChild(ctx context.Context, o order, unpack func(io.Reader) error) error {
	running, kill := context.WithCancel(ctx)
	defer kill()
	child := exec.CommandContext(running, "/proc/self/exe")
	child.Args, child.Env, child.Dir = []string{childName}, o.Config.environment(o.Scratch), o.Scratch
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGKILL) }
	child.WaitDelay = time.Second
	var complaint tail
	child.Stderr = &complaint
	orders, inErr := child.StdinPipe()
	stream, outErr := child.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	_ = json.NewEncoder(orders).Encode(o) // a child that does not read it fails
	unpackErr := unpack(stream)
	if unpackErr != nil && !errors.Is(unpackErr, io.ErrUnexpectedEOF) {
		kill()
	}
	err := child.Wait()
	switch code := child.ProcessState.ExitCode(); {
	case err == nil:
		return unpackErr
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case code == exitInvalid:
		return invalid("%s", &complaint)
	case code == exitFailed:
		return errors.New(complaint.String())
	}
	return cmp.Or(unpackErr, err)
}

// tail keeps the end of what a program says, which is where it says what went wrong.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const limit = 600
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-limit):]
	return len(p), nil
}

func (t *tail) String() string {
	return strings.Join(strings.Fields(string(bytes.ToValidUTF8(t.text, nil))), " ")
}
