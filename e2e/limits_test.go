package e2e

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

const (
	memoryCap = 512 << 20
	// softCap is the collector's goal. Garbage, and the gaps that large values leave in the heap, are mapped too,
	// and on a busy machine they alone can reach the cap.
	softCap = 192 << 20
	cpuCap  = 10 // seconds of the agent's processor time for one refusal, which a busy machine does not stretch
)

// startCapped starts a server that dies if it maps more than memoryCap.
func startCapped(t *testing.T, config string) *agent {
	if _, err := exec.LookPath("prlimit"); err != nil {
		t.Skip("needs prlimit")
	} else if underRace {
		t.Skip("the race detector maps more than the cap")
	}
	a := newAgent(t, "capped")
	a.configure(withServer + config)
	a.wrap = []string{"env", "GOMAXPROCS=2", fmt.Sprint("GOMEMLIMIT=", softCap), "prlimit", fmt.Sprint("--data=", memoryCap), "--stack=1048576"} // threads' stacks count
	a.start().bootstrapACL()
	return a
}

func (a *agent) cpuSeconds() float64 {
	times, err := a.process().Times()
	check(a.t, err)
	return times.User + times.System
}

// put is a write of body.
type put struct {
	path string
	body any
}

// refuses demands that a write, or with no body a read, is refused cheaply and with an answer that matches want.
func (a *agent) refuses(limit string, p put, want string) {
	a.t.Helper()
	method, began := http.MethodPut, a.cpuSeconds()
	if p.body == nil {
		method = http.MethodGet
	}
	_, err := a.call(method, p.path, p.body, nil)
	if a.hasExited() {
		a.t.Fatalf("%s: the agent died", limit)
	}
	answer := fmt.Sprint(err)
	if r, ok := errors.AsType[*refused](err); ok {
		answer = fmt.Sprintf("%d %s", r.status, r.body)
	}
	spent := a.cpuSeconds() - began
	a.t.Logf("%s: refused in %.2f s of processor time", limit, spent)
	if !regexp.MustCompile("(?s)^"+want).MatchString(answer) || spent > cpuCap {
		a.t.Errorf("%s: want /%s/, and got %.600s", limit, want, answer)
	}
}

func (a *agent) accepts(p put) {
	a.t.Helper()
	_, err := a.call(http.MethodPut, p.path, p.body, nil)
	check(a.t, err)
}

func x(n int) string { return strings.Repeat("x", n) }

func parsing(text string) put { return put{"/v1/jobs/parse", api.JobsParseRequest{JobHCL: text}} }

func valued(expression string) put {
	return parsing(`job "j" {` + "\nmeta { k = " + expression + " }\n}")
}

func submitting(change func(*api.Job, *api.TaskGroup, *api.Task)) put {
	j := sleeperJob("j", 1)
	change(j, j.TaskGroups[0], j.TaskGroups[0].Tasks[0])
	return put{"/v1/jobs", api.JobRegisterRequest{Job: j}}
}

// numbered returns n copies of an item, each named by its number.
func numbered[T any](n int, item T, name func(*T, string)) (all []*T) {
	for i := range n {
		all = append(all, new(item))
		name(all[i], fmt.Sprint("n", i))
	}
	return all
}

func named(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("n", i))
	}
	return names
}

func TestLimitsAreRefusedCheaply(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	nested := func(open, close string, n int) string { return strings.Repeat(open, n) + strings.Repeat(close, n) }
	dynamic := func(label, inner string) string {
		return fmt.Sprintf("dynamic %q {\nfor_each = range(1000)\nlabels = [\"n${%[1]s.value}\"]\ncontent {\n%s\n}\n}", label, inner)
	}
	type (
		J = *api.Job
		G = *api.TaskGroup
		T = *api.Task
	)
	template := func(text string) put {
		return submitting(func(_ J, _ G, t T) { t.Templates = []*api.Template{{EmbeddedTmpl: &text, DestPath: new("local/f")}} })
	}
	policy := func(rules string) put { return put{"/v1/acl/policy/p", api.ACLPolicy{Name: "p", Rules: rules}} }

	parent := sleeperJob("parent", 1)
	parent.Type, parent.ParameterizedJob = new("batch"), &api.ParameterizedJobConfig{MetaOptional: []string{"k"}}
	parent.Datacenters = named(256)
	parent.TaskGroups[0].Tasks = numbered(100, *parent.TaskGroups[0].Tasks[0], func(t T, name string) { t.Name = name })
	parent.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{SizeMB: new(100_000)}
	poll(t, func() error {
		_, err := a.call(http.MethodPut, "/v1/jobs", api.JobRegisterRequest{Job: parent}, nil)
		return err
	})

	for _, test := range []struct {
		limit string
		put   put // with no body, a read
		want  string
	}{
		{"body", put{"/v1/jobs", x(9 << 20)}, `413 `},
		{"public body", put{"/v1/acl/bootstrap", x(5 << 10)}, `413 `},
		{"headers", put{path: "/v1/jobs?prefix=" + x(80<<10)}, `431 `},
		{"filter", put{path: "/v1/jobs?filter=" + x(5<<10)}, `400 .*filter`},
		{"filter's nesting", put{path: "/v1/jobs?filter=" + strings.Repeat("(", 1000) + "ID==a" + strings.Repeat(")", 1000)}, `400 .*filter`},
		{"filter's look-ups", put{path: "/v1/jobs?filter=" + url.QueryEscape(strings.Repeat("any Datacenters as d { ", 4)+`ID == ""`+strings.Repeat(" }", 4))}, `400 .*100000`},
		{"topics", put{path: "/v1/event/stream?" + strings.Repeat("topic=Job&", 257)}, `400 .*256`},
		{"join token's life", put{"/v1/node/join-tokens", rest.JoinTokenRequest{Pool: "default", TTL: 366 * 24 * time.Hour}}, `400 .*8760h`},
		{"join token's uses", put{"/v1/node/join-tokens", rest.JoinTokenRequest{Pool: "default", Uses: 1_000_001}}, `400 .*1000000`},
		{"pool's meta", put{"/v1/node/pools", api.NodePool{Name: "p", Meta: map[string]string{"k": x(17 << 10)}}}, `400 .*(16 KiB|16384)`},

		{"job file", parsing("#" + x(1<<20)), `400 .*(1 MiB|1048576)`},
		{"file of variables", put{"/v1/jobs/parse", api.JobsParseRequest{JobHCL: `job "j" {}`, Variables: "#" + x(1<<20)}}, `400 .*(1 MiB|1048576)`},
		{"nesting of templates", valued(nested(`"${`, `}"`, 200_000)), `400 .*64`},
		{"objects of JSON", parsing(`{"job":{"j":{"group":[{}` + strings.Repeat(",{}", 300_000) + "]}}}"), `400 .*50,?000`},
		{"nesting of brackets", valued(nested("[", "]", 400_000)), `400 .*64`},
		{"nesting of blocks", parsing(nested("a {\n", "}\n", 100_000)), `400 .*64`},
		{"nesting of JSON", parsing(`{"job":` + nested("[", "]", 400_000) + "}"), `400 .*64`},
		{"operators", valued("1" + strings.Repeat("+1", 200_000)), `400 .*1,?000`},
		{"names", valued(x(257)), `400 .*256`},
		{"numbers", valued("1e999999999"), `400 .*1e308`},
		{"small numbers", valued("1e-999999"), `400 .*1e-308`},
		{"range", valued("range(1e9)"), `400 .*1,?024`},
		{"dynamic blocks", parsing("job \"j\" {\n" + dynamic("group", dynamic("task", "")) + "\n}"), `400 .*(50,?000|work)`},
		{"work of loops", valued("[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]"), `400 .*(work|10s)`}, // on a busy machine the clock runs out first
		{"work under try", valued(`try(format("%999999999d", 1), "")`), `400 .*work`},
		{"work of bcrypt", valued(`bcrypt("a", 31)`), `400 .*work`},
		{"work of functions", valued(`format("%999999999d", 1)`), `400 .*work`},

		{"job", submitting(func(j J, _ G, _ T) { j.SetMeta("k", x(2<<20)) }), `400 .*(1 MiB|1048576)`},
		{"count", submitting(func(_ J, g G, _ T) { g.Count = new(1 << 40) }), `400 .*50,?000`},
		{"groups", submitting(func(j J, g G, _ T) { j.TaskGroups = numbered(1001, *g, func(g G, name string) { g.Name = &name }) }), `400 .*1,?000`},
		{"tasks", submitting(func(_ J, g G, t T) { g.Tasks = numbered(257, *t, func(t T, name string) { t.Name = name }) }), `400 .*256`},
		{"rules", submitting(func(j J, _ G, _ T) {
			j.Constraints = numbered(4097, *api.NewConstraint("${meta.k}", "=", ""), func(c *api.Constraint, name string) { c.RTarget = name })
		}), `400 .*4,?096`},
		{"inherited meta", submitting(func(j J, g G, t T) {
			j.SetMeta("k", x(500<<10))
			g.Tasks = numbered(250, *t, func(t T, name string) { t.Name = name })
		}), `400 .*4 MiB`},
		{"services", submitting(func(_ J, g G, _ T) {
			g.Services = numbered(65, api.Service{}, func(s *api.Service, name string) { s.Name = name })
		}), `400 .*64`},
		{"regular expression", submitting(func(j J, _ G, _ T) {
			j.Constrain(api.NewConstraint("${meta.k}", "regexp", strings.Repeat("a{1000}", 1000)))
		}), `400 .*1,?000`},
		{"job ID", submitting(func(j J, _ G, _ T) { j.ID = new(x(256)) }), `400 .*255`},
		{"job's name", submitting(func(j J, _ G, _ T) { j.Name = new(x(256)) }), `400 .*255`},
		{"group's name", submitting(func(_ J, g G, _ T) { g.Name = new(x(256)) }), `400 .*255`},
		{"port's label", submitting(func(_ J, g G, _ T) { g.Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: x(256)}}}} }), `400 .*255`},
		{"problems", submitting(func(_ J, g G, t T) {
			g.Tasks = numbered(150, *t, func(t T, name string) { t.Name, t.Driver = name, name })
		}), `400 .*and 5\d more`},
		{"task's name", submitting(func(_ J, _ G, t T) { t.Name = x(201) }), `400 .*200`},
		{"datacenters", submitting(func(j J, _ G, _ T) { j.Datacenters = named(257) }), `400 .*256`},
		{"ports", submitting(func(_ J, g G, _ T) {
			g.Networks = []*api.NetworkResource{{}}
			for _, label := range named(257) {
				g.Networks[0].DynamicPorts = append(g.Networks[0].DynamicPorts, api.Port{Label: label})
			}
		}), `400 .*256 ports`},
		{"checks", submitting(func(_ J, g G, _ T) { g.Services = []*api.Service{{Name: "s", Checks: make([]api.ServiceCheck, 65)}} }), `400 .*check.*64`},
		{"check's interval", submitting(func(_ J, g G, _ T) {
			g.Services = []*api.Service{{Name: "s", Checks: []api.ServiceCheck{{Type: "tcp", Interval: time.Millisecond, Timeout: time.Millisecond}}}}
		}), `400 .*(interval.*1s.*timeout.*1s|interval.*timeout.*1s)`},
		{"volumes", submitting(func(_ J, g G, _ T) {
			g.Volumes = map[string]*api.VolumeRequest{}
			for _, name := range named(257) {
				g.Volumes[name] = &api.VolumeRequest{Name: name, Type: "host", Source: name}
			}
		}), `400 .*volume.*256`},
		{"mounts", submitting(func(_ J, _ G, t T) { t.VolumeMounts = slices.Repeat([]*api.VolumeMount{{}}, 257) }), `400 .*mount.*256`},
		{"artifacts", submitting(func(_ J, _ G, t T) { t.Artifacts = slices.Repeat([]*api.TaskArtifact{{}}, 257) }), `400 .*artifact.*256`},
		{"identities", submitting(func(_ J, _ G, t T) { t.Identities = slices.Repeat([]*api.WorkloadIdentity{{}}, 257) }), `400 .*identity.*256`},
		{"actions", submitting(func(_ J, _ G, t T) { t.Actions = slices.Repeat([]*api.Action{{}}, 257) }), `400 .*action.*256`},
		{"templates", submitting(func(_ J, _ G, t T) { t.Templates = slices.Repeat([]*api.Template{{}}, 65) }), `400 .*template.*64`},
		{"devices", submitting(func(_ J, _ G, t T) { t.Resources.Devices = slices.Repeat([]*api.RequestedDevice{{Name: "gpu"}}, 17) }), `400 .*device.*16`},
		{"device's count", submitting(func(_ J, _ G, t T) {
			t.Resources.Devices = []*api.RequestedDevice{{Name: "gpu", Count: new(uint64(1025))}}
		}), `400 .*1,?024`},
		{"cpu", submitting(func(_ J, _ G, t T) { t.Resources.CPU = new(1 << 40) }), `400 .*1000000000`},
		{"disk", submitting(func(_ J, g G, _ T) { g.EphemeralDisk = &api.EphemeralDisk{SizeMB: new(1 << 40)} }), `400 .*1000000000`},
		{"logs", submitting(func(_ J, g G, _ T) { g.EphemeralDisk = &api.EphemeralDisk{SizeMB: new(10)} }), `400 .*log`},
		{"memory", submitting(func(_ J, _ G, t T) { t.Resources.MemoryMB = new(1 << 40) }), `400 .*1000000000`},
		{"reschedule attempts", submitting(func(_ J, g G, _ T) {
			g.ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(10_001), Unlimited: new(false), Interval: new(time.Hour)}
		}), `400 .*10,?000`},
		{"crons", submitting(func(j J, _ G, _ T) {
			j.Type, j.Periodic = new("batch"), &api.PeriodicConfig{Specs: slices.Repeat([]string{"@daily"}, 33)}
		}), `400 .*crons.*32`},
		{"parameters", submitting(func(j J, _ G, _ T) {
			j.Type, j.ParameterizedJob = new("batch"), &api.ParameterizedJobConfig{MetaOptional: named(257)}
		}), `400 .*256`},
		{"dispatch's payload", put{"/v1/job/parent/dispatch", api.JobDispatchRequest{Payload: make([]byte, 17<<10)}}, `400 .*16384`},
		{"dispatch's meta", put{"/v1/job/parent/dispatch", api.JobDispatchRequest{Meta: map[string]string{"k": x(65 << 10)}}}, `400 .*64 KiB`},
		{"dispatch's meta over all tasks", put{"/v1/job/parent/dispatch", api.JobDispatchRequest{Meta: map[string]string{"k": x(60 << 10)}}}, `400 .*4 MiB`},
		{"tag", put{"/v1/job/parent/versions/" + x(129) + "/tag", api.TagVersionRequest{}}, `400 .*128`},
		{"tag's description", put{"/v1/job/parent/versions/v/tag", api.TagVersionRequest{Description: x(1025)}}, `400 .*1024`},
		{"scaling event", put{"/v1/job/parent/scale", api.ScalingRequest{Target: map[string]string{"Group": "g"}, Message: x(9 << 10)}}, `400 .*8 KiB`},
		{"template's variables", template(strings.Repeat("{{$v := 1}}", 2001)), `400 .*2,?000`},
		{"template's actions", template(strings.Repeat("{{1}}", 10_001)), `400 .*10,?000`},
		{"template's nesting", template(nested("{{if 1}}", "{{end}}", 4000)), `400 .*100`},

		{"policy", policy("#" + x(256<<10)), `400 .*(256 KiB|262144)`},
		{"policy's rules", policy(`namespace "` + strings.Join(named(1001), `" { policy = "read" } namespace "`) + `" { policy = "read" }`), `400 .*limit is 1,?000`},
		{"policy's nesting", policy(nested("a {", "}", 50_000)), `400 .*32`},
		{"variable", put{"/v1/var/v", api.Variable{Items: api.VariableItems{"k": x(64 << 10)}}}, `400 .*64 KiB`},
		{"variable's path", put{"/v1/var/" + x(129), api.Variable{Items: api.VariableItems{"k": "v"}}}, `400 .*128`},
		{"namespace's name", put{"/v1/namespace?parents=true", api.Namespace{Name: x(100) + "/" + x(100) + "/" + x(100)}}, `400 .*255`},
		{"namespace's depth", put{"/v1/namespace?parents=true", api.Namespace{Name: "a" + strings.Repeat("/a", 8)}}, `400 .*8`},
		{"namespace's meta", put{"/v1/namespace", api.Namespace{Name: "a", Meta: map[string]string{"k": x(17 << 10)}}}, `400 .*(16 KiB|16384)`},
	} {
		a.refuses(test.limit, test.put, test.want)
	}

	var snapshot bytes.Buffer
	zipped := gzip.NewWriter(&snapshot)
	files, meta := tar.NewWriter(zipped), `{"Format": 1}`
	check(t, files.WriteHeader(&tar.Header{Name: "drover.json", Size: int64(len(meta))}))
	_, err := io.WriteString(files, meta)
	check(t, errors.Join(err, files.WriteHeader(&tar.Header{Name: "state.bin", Size: 16<<30 + 1}), zipped.Close()))
	shows(t, a.exits(1, "operator", "snapshot", "restore", writeFile(t, a.dir, "snapshot", snapshot.String())), "limit of 17179869184")

	deep := writeFile(t, a.dir, "deep.hcl", nested("a {", "}", 200_000))
	for _, command := range [][]string{{"namespace", "apply", deep}, {"node", "pool", "apply", deep}} {
		shows(t, spawn(t, "drover", a.command(slices.Concat(a.wrap, []string{binary}, command)...)).exitsWith(1), `deep.hcl.*32`)
	}
}

func TestLimitsOnWhatAJobKeeps(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	j := sleeperJob("j", 0)
	j.TaskGroups = numbered(11, *j.TaskGroups[0], func(g *api.TaskGroup, name string) { g.Name = &name })
	for version := range uint64(65) {
		j.SetMeta("version", fmt.Sprint(version))
		a.accepts(put{"/v1/jobs", api.JobRegisterRequest{Job: j}})
		if tag := (put{fmt.Sprint("/v1/job/j/versions/v", version, "/tag"), api.TagVersionRequest{Version: version}}); version < 64 {
			a.accepts(tag)
		} else {
			a.refuses("tags", tag, `409 .*64 tags`)
		}
	}

	for i, g := range j.TaskGroups {
		for range 21 {
			a.accepts(put{"/v1/job/j/scale", api.ScalingRequest{Target: map[string]string{"Group": *g.Name}, Message: x(8 << 10)}})
		}
		kept := 0
		for _, status := range get[api.JobScaleStatusResponse](a, "/v1/job/j/scale").TaskGroups {
			kept += len(status.Events)
		}
		if want := min(20*(i+1), 200); kept != want {
			t.Errorf("%d scaling events are kept of %d groups, want %d", kept, i+1, want)
		}
	}

	var answer api.JobRegisterResponse
	_, err := a.call(http.MethodPut, "/v1/jobs", api.JobRegisterRequest{Job: sleeperJob("large", 0), Submission: &api.JobSubmission{Source: x(7 << 20)}}, &answer)
	shows(t, fmt.Sprint(answer.Warnings, err), "not kept: .* 1 MiB")
	a.refuses("a file that was not kept", put{path: "/v1/job/large/submission?version=0"}, `404 `)
}

func TestCapsOfATenant(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	a.cli("namespace", "apply", a.namespaceFile("eng", withRawExec+
		"caps { namespaces = 2, jobs = 2, waiting_allocations = 50001, acl_objects = 1, variable_bytes = 1000 }"))
	const below = "?namespace=eng/ml" // a cap covers the whole subtree
	namespace := func(name string) put { return put{"/v1/namespace", api.Namespace{Name: name}} }
	job := func(id string, count int) put {
		return put{"/v1/jobs" + below, api.JobRegisterRequest{Job: sleeperJob(id, count)}}
	}
	policy := func(name string) put {
		return put{"/v1/acl/policy/" + name, api.ACLPolicy{Name: name, Rules: `namespace "eng/ml" { policy = "read" }`}}
	}
	variable := func(path string) put {
		return put{"/v1/var/" + path + below, api.Variable{Items: api.VariableItems{"k": x(600)}}}
	}
	for _, test := range []struct {
		cap          string
		within, past put
	}{
		{"2 namespaces", namespace("eng/ml"), namespace("eng/web")},
		{"50001 waiting_allocations", job("a", 50_000), job("b", 50_000)},
		{"2 jobs", job("b", 0), job("c", 0)},
		{"1 acl_objects", policy("eng/ml/a"), policy("eng/b")},
		{"1000 variable_bytes", variable("a"), variable("b")},
	} {
		a.accepts(test.within)
		await(a, "/v1/namespace/eng", func(ns rest.Namespace) bool { // allocations wait once the scheduler has seen them
			return ns.Effective.Holds.Jobs == 0 || ns.Effective.Holds.WaitingAllocations > 0
		})
		a.refuses(test.cap, test.past, `409 .*cap of `+test.cap)
	}
}

func TestCapsOnWhatATenantKeeps(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	a.cli("namespace", "apply", a.namespaceFile("eng", withRawExec+"caps { job_bytes = 100000 }"))
	submit := func(id string, source int) error {
		request := api.JobRegisterRequest{Job: sleeperJob(id, 0), Submission: &api.JobSubmission{Format: "hcl2", Source: strings.Repeat("#", source)}}
		_, err := a.call(http.MethodPut, "/v1/jobs?namespace=eng", request, nil)
		return err
	}
	check(t, submit("first", 60_000))
	shows(t, fmt.Sprint(submit("second", 60_000)), `409 .*100000 job_bytes`)

	a.cli("namespace", "apply", a.namespaceFile("eng", withRawExec+"caps { job_bytes = 1000 }"))
	shows(t, a.exits(1, "job", "tag", "apply", "-namespace", "eng", "-name", "kept", "first"), "job_bytes")
	a.cli("job", "stop", "-namespace", "eng", "-detach", "-purge", "first")
	if held := get[rest.Namespace](a, "/v1/namespace/eng").Effective.Holds.JobBytes; held != 0 {
		t.Errorf("with no jobs, the namespace holds %d bytes of them", held)
	}

	move := func(to string) error {
		_, err := a.call(http.MethodPut, "/v1/namespaces/move?namespace=eng", rest.MoveRequest{To: to}, nil)
		return err
	}
	for i := range 8 {
		check(t, move("eng"+strconv.Itoa(i)))
	}
	shows(t, fmt.Sprint(move("ninth")), `409 .*8 old names`)
	check(t, move("eng"))
}

func TestOpenStreamsAndConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	const connections, monitors = 1024, 32
	a := startCapped(t, "")
	open := func(path string) (status int) {
		// From an address of its own, so that no other connection counts.
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(a.ip)}}).Dial("tcp", a.ip+":4646")
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: a\r\nX-Nomad-Token: "+a.token+"\r\n\r\n") // the read will tell
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)                                        //nolint:bodyclose // it stays open
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%s was neither served nor refused", path)
		} else if err != nil {
			return 0
		}
		return response.StatusCode
	}
	for i := range connections + 1 {
		path, want := "/v1/event/stream", http.StatusOK
		switch {
		case i < monitors:
			path = "/v1/agent/monitor"
		case i == monitors:
			path, want = "/v1/agent/monitor", http.StatusTooManyRequests
		case i == connections:
			want = 0
		}
		if status := open(path); status != want {
			t.Fatalf("connection %d, for %s, got the status %d, want %d", i+1, path, status, want)
		}
	}
	check(t, a.register("still-served", 0))
}
