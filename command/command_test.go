package command

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// result is what a user sees of a command.
type result struct {
	status         int
	stdout, stderr string
}

func run(ctx context.Context, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	status := Run(ctx, append([]string{"drover"}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// expect checks the exit status, and that the two streams hold each of the texts between them.
func (r result) expect(t *testing.T, status int, texts ...string) {
	t.Helper()
	missing := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return strings.Contains(r.stdout+r.stderr, text) })
	if r.status != status || len(missing) > 0 {
		t.Errorf("exit status %d, want %d; missing %q\nstdout:\n%s\nstderr:\n%s", r.status, status, missing, r.stdout, r.stderr)
	}
}

// routes answer requests with values that are sent as JSON.
type routes map[string]func(*http.Request) any

// serve starts a fake agent, and points the CLI at it alone.
func serve(t *testing.T, handlers routes) *httptest.Server {
	mux := http.NewServeMux()
	for pattern, handler := range handlers {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer := handler(r)
			if code, ok := answer.(int); ok {
				http.Error(w, http.StatusText(code), code)
				return
			}
			w.Header().Set("X-Nomad-Index", "1")
			w.Header().Set("X-Nomad-LastContact", "0")
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
	agent := httptest.NewServer(mux)
	t.Cleanup(agent.Close)
	for _, s := range settings {
		t.Setenv("NOMAD_"+s.variable, "")
		t.Setenv("DROVER_"+s.variable, "")
	}
	t.Setenv("DROVER_ADDR", agent.URL)
	return agent
}

func always(answer any) func(*http.Request) any { return func(*http.Request) any { return answer } }

func TestMistakesAreOneLine(t *testing.T) {
	serve(t, routes{"GET /v1/jobs": always(http.StatusForbidden)})
	for _, test := range []struct {
		line   string
		status int
		want   string
	}{
		{"jbo", 1, `unknown command "jbo"`},
		{"node pool lsit", 1, "`drover node pool -help`"},
		{"job status a b", 1, `unexpected argument "b"`},
		{"job run", 1, "missing FILE"},
		{"run --detatch x", 1, "unknown flag -detatch"},
		{"run -vault-namespace=a x", 1, "-vault-namespace is not supported"},
		{"plan -policy-override x", 255, "-policy-override is not supported"},
		{"plan missing.hcl", 255, "missing.hcl"},
		{"job status -json -t x", 1, "-json cannot be used with -t"},
		{"job status -per-page -1", 1, "per-page"},
		{"job status -address localhost:1", 1, "must start with http://"},
		{"job status", 1, "drover acl bootstrap"},
		{"node drain -enable -force -deadline 1m a", 1, "-deadline cannot be used with -force"},
		{"node drain -enable", 1, "ID or -self"},
		{"operator simulate -nodes 1 -gpus 65", 1, "-gpus"},
		{"operator api //elsewhere.invalid/v1/jobs", 1, "not a path"},
	} {
		t.Run(test.line, func(t *testing.T) {
			got := run(t.Context(), "", strings.Fields(test.line)...)
			got.expect(t, test.status, test.want)
			if got.stdout != "" || strings.Count(got.stderr, "\n") != 1 {
				t.Errorf("want one line on stderr alone, got %+v", got)
			}
		})
	}
}

func TestWithoutAnAgent(t *testing.T) {
	serve(t, nil).Close()
	run(t.Context(), "", "status").expect(t, 1, "drover agent -dev", "DROVER_ADDR")
	run(t.Context(), exampleJob, "validate", "-").expect(t, 0, "only the syntax was checked")
	run(t.Context(), "", "-version").expect(t, 0, "Drover v")

	t.Setenv("DROVER_NAMESPACE", "from-the-environment")
	t.Setenv("DROVER_CACERT", "missing.pem")
	got := run(t.Context(), "", "run", "-output", "--var", "name=Ada, Grace", "../examples/hello.nomad.hcl")
	got.expect(t, 0, `"Job": {`, "Hello, Ada, Grace,", `"Namespace": null`)
}

func TestExamplesParse(t *testing.T) {
	paths, _ := filepath.Glob("../examples/*.nomad.hcl")
	short := filepath.Join(t.TempDir(), "short.hcl")
	run(t.Context(), "", "init", "-short", short).expect(t, 0)
	run(t.Context(), "", "init", short).expect(t, 1, "already exists")
	for _, path := range append(paths, short) {
		run(t.Context(), "", "run", "-output", path).expect(t, 0, `exec"`)
	}
}

func TestWhichNamespaceWins(t *testing.T) {
	serve(t, routes{"PUT /v1/jobs": func(r *http.Request) any {
		return api.JobRegisterResponse{EvalID: "in-" + r.FormValue("namespace")}
	}})
	submit := func(body string, flags ...string) result {
		return run(t.Context(), `job "j" {`+body+`}`, slices.Concat([]string{"run", "-detach"}, flags, []string{"-"})...)
	}
	t.Setenv("NOMAD_NAMESPACE", "nomad")
	submit("").expect(t, 0, "in-nomad")
	t.Setenv("DROVER_NAMESPACE", "drover")
	submit("").expect(t, 0, "in-drover")
	submit("", "-namespace", "flag").expect(t, 0, "in-flag")
	submit(`namespace = "file"`, "-namespace", "flag").expect(t, 0, "in-file")
}

func TestPrefixes(t *testing.T) {
	var stopped []string
	serve(t, routes{
		"GET /v1/jobs": func(r *http.Request) any {
			jobs := []api.JobListStub{{ID: "help"}, {ID: "web"}, {ID: "web2"}, {ID: "worker"}}
			return slices.DeleteFunc(jobs, func(j api.JobListStub) bool { return !strings.HasPrefix(j.ID, r.FormValue("prefix")) })
		},
		"DELETE /v1/job/{id}": func(r *http.Request) any {
			stopped = append(stopped, r.PathValue("id"))
			return api.JobDeregisterResponse{}
		},
	})
	for _, test := range []struct {
		line, answer string
		status       int
		want         string
		stopped      []string
	}{
		{"stop web help", "", 0, "stopped", []string{"web", "help"}},
		{"stop we", "", 1, "multiple jobs:\n  web ", nil},
		{"stop web nothing", "", 1, `no job with prefix or ID "nothing" found in namespace "default"`, nil},
		{"stop wo", "", 1, "not confirmed", nil},
		{"stop wo", "y\n", 0, `stop job "worker"?`, []string{"worker"}},
		{"stop -yes wo", "", 0, "stopped", []string{"worker"}},
	} {
		stopped = nil
		run(t.Context(), test.answer, strings.Fields(test.line)...).expect(t, test.status, test.want)
		if !slices.Equal(stopped, test.stopped) {
			t.Errorf("%s stopped %q, want %q", test.line, stopped, test.stopped)
		}
	}
}

func TestTablesCarryNoEscapes(t *testing.T) {
	node := rest.NodeStub{Simulated: true, NodeListStub: api.NodeListStub{Name: "a\x1b[2J\tb\n\u009b\u202e"}}
	serve(t, routes{"GET /v1/nodes": always([]rest.NodeStub{node})})
	run(t.Context(), "", "node", "status").expect(t, 0, `a\x1b[2J\tb\n\u009b\u202e (simulated)`)
}

func TestAllocationsMarkSimulatedNodes(t *testing.T) {
	serve(t, routes{
		"GET /v1/nodes":             always([]rest.NodeStub{{Simulated: true, NodeListStub: api.NodeListStub{ID: "n"}}}),
		"GET /v1/jobs":              always([]api.JobListStub{{ID: "j"}}),
		"GET /v1/job/j/allocations": always(allocs{{NodeID: "n", NodeName: "node"}}),
	})
	run(t.Context(), "", "job", "allocs", "-verbose", "j").expect(t, 0, "node (simulated)")
}

func TestJoinTokenIsAloneOnStdout(t *testing.T) {
	serve(t, routes{"PUT /v1/node/join-tokens": always(rest.JoinToken{Token: "secret", Servers: []string{"a:4647", "b:4647"}})})
	got := run(t.Context(), "", "node", "pool", "join-token", "default")
	got.expect(t, 0, "-servers a:4647,b:4647 -join-token secret")
	if got.stdout != "secret\n" {
		t.Errorf("stdout is %q", got.stdout)
	}
}

func TestNamespaceAndPoolFiles(t *testing.T) {
	var sent api.Namespace // a pool has the same fields
	keep := func(r *http.Request) any {
		sent = api.Namespace{}
		return json.NewDecoder(r.Body).Decode(&sent)
	}
	serve(t, routes{"PUT /v1/namespace": keep, "PUT /v1/node/pools": keep})
	read, _ := json.Marshal(api.Namespace{Name: "a", Meta: map[string]string{"k": "v"}, CreateIndex: 7})
	for _, test := range []struct{ command, file, refusal string }{
		{"namespace", "\ufeffname = \"a\"\r\nmeta { k = \"v\" }\r\n", ""},
		{"namespace", string(read), ""},
		{"namespace", "name = \"a\"\nquota = \"q\"", "<stdin>:2: quota is not supported"},
		{"node pool", `node_pool "a" { meta { k = "v" } }`, ""},
		{"node pool", `{"Name": "a", "Meta": {"k": "v"}}`, ""},
		{"node pool", `node_pool "a" { price { cpu_hour = 1 } }`, "unknown key node_pool.a.price.cpu_hour"},
		{"node pool", `node_pool "a" {} node_pool "b" {}`, "one node_pool"},
	} {
		got := run(t.Context(), test.file, strings.Fields(test.command+" apply -")...)
		if test.refusal != "" {
			got.expect(t, 1, test.refusal)
		} else if got.expect(t, 0, `"a"`); sent.Name != "a" || sent.Meta["k"] != "v" {
			t.Errorf("%q was sent as %+v", test.file, sent)
		}
	}
}

func TestTailFindsWholeLines(t *testing.T) {
	id, long := strings.Repeat("a", fullIDLength), strings.Repeat("x", 20_000)
	log := fmt.Sprintf("1%[1]s\n2%[1]s\n3%[1]s\n", long)
	serve(t, routes{
		"GET /v1/allocation/{id}": always(api.Allocation{ID: id, Job: &api.Job{TaskGroups: []*api.TaskGroup{{Tasks: []*api.Task{{Name: "only"}}}}}}),
		"GET /v1/client/fs/logs/{id}": func(r *http.Request) any {
			back, _ := strconv.Atoi(r.FormValue("offset"))
			return api.StreamFrame{Data: []byte(log[max(len(log)-back, 0):])}
		},
	})
	for flag, want := range map[string]string{"-n=2": log[len(long)+2:], "-tail": log, "-n=0": "", "-c=3": "xx\n"} {
		if got := run(t.Context(), "", "logs", flag, id); got.stdout != want || got.status != 0 {
			t.Errorf("logs %s gave %d bytes, want %d: %s", flag, len(got.stdout), len(want), got.stderr)
		}
	}
}

func TestBrokenSnapshotKeepsTheOldFile(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Digest", "sha-256=of-something-else")
		fmt.Fprint(w, "new")
	}))
	defer agent.Close()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("backup", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t.Context(), "", "operator", "snapshot", "save", "-address", agent.URL, "backup").expect(t, 1, "checksum")
	files, _ := os.ReadDir(".")
	if text, _ := os.ReadFile("backup"); string(text) != "old" || len(files) != 1 {
		t.Errorf("the file holds %q, among %v", text, files)
	}
}
