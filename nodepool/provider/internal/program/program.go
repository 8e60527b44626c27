// Package program runs a program for a provider, within limits of time and output.
package program

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// maxOutput is the most that a program may write to each of stdout and stderr.
	maxOutput = 1 << 20

	maxQuote = 600
	// pipeDelay is how long to read on once a program has exited, if a child of it holds its output open.
	pipeDelay = time.Second
)

var errTooMuch = fmt.Errorf("it wrote more than %d MiB", maxOutput>>20)

// WithTimeout is context.WithTimeout, with a cause that names the limit.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
}

// Run runs argv, without a shell, and returns its stdout. When ctx ends it kills
// the whole process group. Its error quotes the end of stderr without the secrets,
// and none of the arguments.
func Run(ctx context.Context, argv []string, stdin io.Reader, secrets ...string) ([]byte, error) {
	// The parent-death signal is tied to the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stdout, err := Capture(ctx, func(ctx context.Context, stdout, stderr io.Writer) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, stdout, stderr, pipeDelay
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
			return err
		}
		return nil
	}, secrets...)
	if err != nil {
		return stdout, fmt.Errorf("%s: %w", filepath.Base(argv[0]), err)
	}
	return stdout, nil
}

// Capture is Run for a program that run starts in some other way. run must return
// when its context ends.
func Capture(ctx context.Context, run func(ctx context.Context, stdout, stderr io.Writer) error, secrets ...string) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &output{stop: stop}, &output{stop: stop}
	err := run(ctx, stdout, stderr)
	if stdout.full || stderr.full {
		return nil, errTooMuch
	}
	if err == nil {
		return stdout.text.Bytes(), nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx) // stderr may end within a secret
	}
	if said := Quote(stderr.text.String(), secrets...); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return stdout.text.Bytes(), err
}

// Quote returns the end of what a program said, on one line and without the secrets.
func Quote(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "<redacted>")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || 0x7f <= r && r <= 0x9f }), " ")
	if len(text) > maxQuote {
		text = "..." + text[len(text)-maxQuote:]
	}
	return strings.ToValidUTF8(text, "")
}

// output stops the program when it has written too much.
type output struct {
	text bytes.Buffer
	full bool
	stop context.CancelCauseFunc
}

func (o *output) Write(p []byte) (int, error) {
	if o.text.Len()+len(p) > maxOutput {
		o.full = true
		o.stop(errTooMuch)
		return 0, errTooMuch
	}
	return o.text.Write(p)
}
