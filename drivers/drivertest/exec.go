package drivertest

import (
	"context"
	"io"
	"strings"
	"syscall"

	"drover/drivers"
)

func shell(script string) []string { return []string{"sh", "-c", script} }

// Exec runs a script beside a task, and returns all that it printed.
func (f *Fixture) Exec(run drivers.Run, script string) string {
	f.Helper()
	var out strings.Builder
	_, err := run.Exec(f.Context(), drivers.Exec{Command: shell("exec 2>&1; " + script), Stdout: &out, Stderr: io.Discard})
	f.Check(err)
	return out.String()
}

func execPlain(f *Fixture) {
	const identity = `echo "$GREETING"; id; pwd; readlink /proc/self/ns/mnt; readlink /proc/self/ns/pid; echo end`
	f.Task.Env["GREETING"] = "hello"
	run := f.Start(identity + "; " + untilGo)
	f.AwaitOutput("end\n")
	f.leave(run)
	run = f.attach()
	if got, want := f.Exec(run, identity), f.Log("stdout.0"); got != want {
		f.Errorf("the command is %q, and the task %q", got, want)
	}

	var stdout, stderr strings.Builder
	input := strings.Repeat("more than a pipe holds\n", 10_000)
	exit, err := run.Exec(f.Context(), drivers.Exec{
		Command: shell("cat; echo complaint >&2; test -t 1 || exit 6"),
		Stdin:   strings.NewReader(input), Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil || exit.Code != 6 || stdout.String() != input || stderr.String() != "complaint\n" {
		f.Errorf("exit %+v, %v; %d of %d bytes on stdout, stderr %q", exit, err, stdout.Len(), len(input), stderr.String())
	}

	command := drivers.Exec{Command: []string{"no-such-program"}, Stdout: io.Discard, Stderr: io.Discard}
	if exit, err := run.Exec(f.Context(), command); err == nil && exit.Success() {
		f.Error("a program that does not exist succeeded")
	}
	f.letGo()
	f.wantExit(run, 0, 0)
	command.Command = []string{"true"}
	if _, err := run.Exec(f.Context(), command); err == nil {
		f.Error("a run that has ended took a command")
	}
}

func execTerminal(f *Fixture) {
	stdin, typing := io.Pipe() // it stays open, as a user's terminal does
	defer typing.Close()
	go typing.Write([]byte("typed\n")) //nolint:errcheck // the output tells
	resize := make(chan drivers.Size, 1)
	resize <- drivers.Size{Height: 31, Width: 97}
	var out strings.Builder
	exit, err := f.Start(Idle).Exec(f.Context(), drivers.Exec{
		Command: shell(`read line; until [ "$(stty size)" = "31 97" ]; do sleep 0.01; done 2>/dev/null
			test -c "$(tty)" && echo "got $line" >/dev/tty; echo complaint >&2; exit 2`),
		TTY: true, Stdin: stdin, Stdout: &out, Resize: resize,
	})
	if err != nil || exit.Code != 2 || !strings.HasSuffix(out.String(), "got typed\r\ncomplaint\r\n") {
		f.Errorf("exit %+v, %v; output %q", exit, err, out.String())
	}
}

func execCutShort(f *Fixture) {
	run := f.Start(Idle)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	for _, cut := range []struct {
		name string
		do   func()
	}{
		{"cancelled", cancel},
		{"stopped", func() { run.Stop(syscall.SIGKILL, 0) }},
	} {
		succeeded := make(chan bool, 1)
		go func() {
			exit, err := run.Exec(ctx, drivers.Exec{
				Command: shell(`exec 9>"$LOCAL/held"; flock 9; touch "$LOCAL/` + cut.name + `"; ` + Idle),
				Stdout:  io.Discard, Stderr: io.Discard,
			})
			succeeded <- err == nil && exit.Success()
		}()
		f.awaitFile(cut.name)
		cut.do()
		if <-succeeded {
			f.Errorf("a command that was %s succeeded", cut.name)
		}
		f.await("the end of a command that was "+cut.name, func() bool { return !f.held() })
		ctx = f.Context()
	}
}
