package template

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"drover/internal/model"
)

// fixture is a task, and servers that answer blocking queries from a map of paths.
type fixture struct {
	*testing.T
	task    Task
	waiting chan string
	changes chan Change
	failed  chan error

	mu      sync.Mutex
	index   int
	answers map[string]string
	away    bool
	news    chan struct{}
}

func newFixture(t *testing.T, templates ...model.Template) *fixture {
	dir := t.TempDir()
	f := &fixture{
		T: t, waiting: make(chan string, 9), changes: make(chan Change, 9), failed: make(chan error, 1),
		index: 1, answers: map[string]string{}, news: make(chan struct{}),
	}
	f.task = Task{
		Templates: templates, Namespace: "default", Dir: filepath.Join(dir, "t"), SharedDir: filepath.Join(dir, "alloc"), UID: -1, GID: -1,
		Lookup: func(name string) (string, bool) {
			value, found := map[string]string{"A": "1"}[name]
			return value, found
		},
		Expand: func(text string) string { return os.Expand(text, func(string) string { return "../.." }) },
		API:    f, Token: func(context.Context) (string, error) { return "identity", nil }, Log: slog.New(slog.DiscardHandler),
		Waiting: func(message string) { f.waiting <- message },
		Changed: func(c Change) { f.changes <- c },
		Failed:  func(err error) { f.failed <- err },
	}
	f.must(errors.Join(os.MkdirAll(filepath.Join(f.task.Dir, "local"), 0o755), os.Mkdir(f.task.SharedDir, 0o755)))
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	for {
		f.mu.Lock()
		index, news, away := strconv.Itoa(f.index), f.news, f.away
		body, found := f.answers[r.URL.Path]
		f.mu.Unlock()
		if away || r.Header.Get("X-Nomad-Token") != "identity" {
			return nil, errors.New("no servers")
		}
		if r.URL.Query().Get("index") != index {
			w := httptest.NewRecorder()
			if w.Header().Set("X-Nomad-Index", index); !found {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = w.WriteString(body)
			return w.Result(), nil
		}
		select {
		case <-news:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

// serve also brings the servers back.
func (f *fixture) serve(path, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers[path], f.away = body, false
	f.index++
	close(f.news)
	f.news = make(chan struct{})
}

func (f *fixture) setVar(path, value string) {
	f.serve("/v1/var/"+path, `{"Path": "`+path+`", "Items": {"v": "`+value+`"}}`)
}

func (f *fixture) start() *Manager {
	m := Start(Config{Wait: Wait{Min: 1}, RetryBackoff: 1e6, FunctionDenylist: []string{"md5sum"}}, f.task)
	f.Cleanup(m.Close)
	return m
}

func (f *fixture) wait(m *Manager) map[string]string {
	f.Helper()
	env, err := m.Wait(f.Context())
	f.must(err)
	return env
}

func (f *fixture) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(filepath.Join(f.task.Dir, name)); err != nil || string(got) != want {
		f.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}
