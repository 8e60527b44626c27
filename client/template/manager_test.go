package template

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/internal/model"
)

func showing(name string, change model.ChangeMode) model.Template {
	return model.Template{Data: `V={{ (nomadVar "` + name + `").v }}`, Destination: "local/" + name, Change: change, Signal: "SIGHUP"}
}

func (f *fixture) told(want Change) {
	f.Helper()
	if got := <-f.changes; !reflect.DeepEqual(got, want) {
		f.Errorf("the task was told %+v, want %+v", got, want)
	}
}

func TestWaitsForWhatIsMissingThenFollowsIt(t *testing.T) {
	t.Parallel()
	env, script, once := showing("env", model.ChangeRestart), showing("script", model.ChangeScript), showing("env", model.ChangeSignal)
	env.Env, script.Script = true, &model.Script{Command: "reload"}
	once.Once, once.Destination = true, "local/once"
	f := newFixture(t, env, script, once, showing("signal", model.ChangeSignal))
	f.setVar("script", "1")
	f.setVar("signal", "1")
	m := f.start()
	if got := <-f.waiting; got != "Missing: variable env (does not exist)" {
		t.Errorf("while it waits it says %q", got)
	}
	f.setVar("env", "1")
	if got := f.wait(m)["V"]; got != "1" {
		t.Errorf("V is %q", got)
	}

	f.setVar("signal", "2")
	f.told(Change{Signals: []string{"SIGHUP"}})
	f.holds("local/signal", "V=2")
	f.setVar("script", "2")
	f.told(Change{Scripts: []*model.Script{script.Script}})
	f.setVar("env", "2")
	f.told(Change{Restart: true})
	if got := f.wait(m)["V"]; got != "2" {
		t.Errorf("after a change V is %q", got)
	}
	f.holds("local/once", "V=1")

	f.setVar("env", `\nnot a variable`)
	if err := <-f.failed; !strings.Contains(err.Error(), "local/env: its output is not KEY=value") {
		t.Errorf("it failed with %v", err)
	}
	f.holds("local/env", "V=2")
}

func TestAfterAnAgentRestartOnlyADifferenceIsAChange(t *testing.T) {
	t.Parallel()
	same := showing("same", model.ChangeRestart)
	same.Env = true
	f := newFixture(t, same, showing("other", model.ChangeSignal), model.Template{Data: "{{ sprig_uuidv4 }}", Destination: "id"})
	f.setVar("same", "1")
	f.setVar("other", "1")
	m := f.start()
	f.wait(m)
	m.Close()

	f.mu.Lock()
	f.away = true
	f.mu.Unlock()
	f.task.Started, f.task.Running = true, true
	if got := f.start().Env()["V"]; got != "1" {
		t.Errorf("with no servers V is %q", got)
	}
	for _, value := range []string{"2", "3"} {
		f.setVar("other", value)
		f.told(Change{Signals: []string{"SIGHUP"}})
	}
}

func TestPathsAreConfined(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ source, destination, want string }{
		{"", "../other/x", "outside"},
		{"", "${UP}/x", "outside"},
		{"", "/../../x", "outside"},
		{"", "link/x", "escapes"},
		{"${UP}/x", "x", "outside"},
		{"link/secret", "x", "escapes"},
		{"pipe", "x", "neither a regular file"},
	} {
		f, outside := newFixture(t, model.Template{Source: c.source, Destination: c.destination}), t.TempDir()
		f.must(os.WriteFile(filepath.Join(outside, "secret"), nil, 0o600))
		f.must(os.Symlink(outside, filepath.Join(f.task.Dir, "link")))
		f.must(syscall.Mkfifo(filepath.Join(f.task.Dir, "pipe"), 0o600))
		if _, err := f.start().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestFilesAreReplacedNotFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t,
		model.Template{Data: `[[ env "A" ]]{{ x }}`, LeftDelim: "[[", RightDelim: "]]", Destination: "/alloc/a/b", Perms: 0o750 | os.ModeSetuid},
		model.Template{Data: `{{ file "../alloc/a/b" }}`, Destination: "/local/link"})
	victim := filepath.Join(t.TempDir(), "victim")
	f.must(os.Symlink(victim, filepath.Join(f.task.Dir, "local/link")))
	f.wait(f.start())
	f.holds("local/link", "1{{ x }}")
	if _, err := os.Stat(victim); err == nil {
		t.Error("a link was followed")
	}
	if info, err := os.Stat(filepath.Join(f.task.SharedDir, "a/b")); err != nil || info.Mode() != 0o750 {
		t.Errorf("the shared file is %v, %v", info, err)
	}
}

// A reboot empties the secrets. The start that follows needs no restart for their return.
func TestFilesRenderedBeforeAStartAreNoChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, model.Template{Data: "text", Destination: "lost"}, showing("late", model.ChangeSignal))
	f.task.Started = true
	m := f.start()
	<-f.waiting
	f.setVar("late", "1")
	f.wait(m)
	f.setVar("late", "2")
	f.told(Change{Signals: []string{"SIGHUP"}})
}

// It is not parallel, since it takes the share of the whole process.
func TestWatchesPastTheirShareOfStreamsPoll(t *testing.T) {
	t.Run("the task's", func(t *testing.T) { pollsWithout(t, 64, func(m *Manager) slots { return m.blocking }) })
	t.Run("the node's", func(t *testing.T) { pollsWithout(t, 384, func(*Manager) slots { return nodeBlocking }) })
}

func pollsWithout(t *testing.T, size int, share func(*Manager) slots) {
	f := newFixture(t, model.Template{Data: `{{ nomadVarExists "v" }}`, Destination: "v", Change: model.ChangeRestart})
	f.task.API = roundTrip(func(r *http.Request) (*http.Response, error) {
		if r.FormValue("index") != "0" {
			t.Error("a query blocked:", r.URL)
		}
		return f.RoundTrip(r)
	})
	taken := make(chan struct{})
	f.task.Token = func(context.Context) (string, error) { <-taken; return "identity", nil }
	m := Start(Config{Wait: Wait{Min: 1}, BlockQueryWait: time.Millisecond}, f.task)
	if cap(share(m)) != size {
		t.Fatalf("the share is %d", cap(share(m)))
	}
	for range size {
		share(m) <- struct{}{} // an earlier test's query may still be ending
		defer share(m).free()
	}
	defer m.Close()
	close(taken)
	f.wait(m)
	f.setVar("v", "1")
	f.told(Change{Restart: true})
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
