package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

const withRawExec = `capabilities { enabled_task_drivers = ["raw_exec"] }` + "\n"

var secretShown = regexp.MustCompile(`Secret ID += (\S+)`)

// as returns the agent, as the holder of the token that a command printed uses it.
func (a *agent) as(printed string) *agent {
	a.t.Helper()
	match := secretShown.FindStringSubmatch(printed)
	if match == nil {
		a.t.Fatalf("no secret in:\n%s", printed)
	}
	holder := *a
	holder.token = match[1]
	return &holder
}

// startWithACLs starts a server and a client in one agent, which holds the management token.
func startWithACLs(t *testing.T) *agent {
	t.Helper()
	a := startAgent(t, "solo", withServer+withClient)
	admin := a.as(a.cli("acl", "bootstrap"))
	admin.awaitNodes(1)
	return admin
}

func (a *agent) namespaceFile(name, body string) string {
	return writeFile(a.t, a.dir, "namespace.hcl", fmt.Sprintf("name = %q\n%s", name, body))
}

// handOver makes a namespace with the limits, and returns its admin.
func (a *agent) handOver(name, limits string) *agent {
	a.t.Helper()
	a.cli("namespace", "apply", a.namespaceFile(name, limits))
	return a.as(a.cli("namespace", "delegate", "-ttl", "1h", name))
}

func (a *agent) policyFile(namespace, policy string) string {
	return writeFile(a.t, a.dir, "policy.hcl", fmt.Sprintf("namespace %q { policy = %q }", namespace, policy))
}

// soleAlloc demands that a job has only ever had one allocation, and waits for it to run.
func (a *agent) soleAlloc(namespace, job string) *api.AllocationListStub {
	a.t.Helper()
	return await(a, "/v1/job/"+job+"/allocations?namespace="+namespace, func(all allocs) bool {
		return len(all) == 1 && all[0].ClientStatus == "running" && all[0].DesiredStatus == "run"
	})[0]
}

func TestDelegateWorksWithNomadCLI(t *testing.T) {
	t.Parallel()
	cli := os.Getenv("NOMAD_CLI")
	if cli == "" {
		t.Skip("set NOMAD_CLI to a nomad binary")
	}
	nomad := func(a *agent, status int, args ...string) string {
		t.Helper()
		return spawn(t, "nomad "+strings.Join(args, " "), a.command(append([]string{cli}, args...)...)).exitsWith(status)
	}
	admin := startWithACLs(t)
	lead := admin.handOver("eng", withRawExec)

	nomad(lead, 0, "namespace", "apply", "eng/ml")
	nomad(lead, 0, "namespace", "apply", "eng/web")
	shows(t, nomad(lead, 1, "namespace", "apply", "sales"), "Permission denied")
	shows(t, nomad(lead, 0, "namespace", "list"), `^eng/ml `)
	nomad(lead, 0, "acl", "policy", "apply", "eng/ml/dev", lead.policyFile("eng/ml", "write"))
	shows(t, nomad(lead, 0, "acl", "policy", "info", "eng/ml/dev"), `^Name += eng/ml/dev$`)
	nomad(lead, 0, "acl", "role", "create", "-name", "eng/ml/team", "-policy", "eng/ml/dev")
	shows(t, nomad(lead, 0, "acl", "role", "info", "-by-name", "eng/ml/team"), `^Policies += eng/ml/dev$`)
	dev := lead.as(nomad(lead, 0, "acl", "token", "create", "-policy", "eng/ml/dev"))
	shows(t, nomad(lead, 1, "acl", "token", "create", "-type", "management"), "Permission denied")

	file := job{name: "web"}.file(dev)
	nomad(dev, 0, "job", "run", "-detach", "-namespace", "eng/ml", file)
	dev.soleAlloc("eng/ml", "web")
	shows(t, nomad(dev, 1, "job", "run", "-detach", "-namespace", "eng/web", file), "Permission denied")

	// Nomad's CLI knows nothing of our fields, so its writes must leave them alone.
	accessor := get[api.ACLToken](dev, "/v1/acl/token/self").AccessorID
	nomad(lead, 0, "acl", "token", "update", "-name", "renamed", accessor)
	shows(t, dev.cli("acl", "token", "self"), `^Name += renamed$`, `^Scope += eng$`)
	lead.cli("namespace", "apply", lead.namespaceFile("eng/ml", `max_token_ttl = "2h"`+"\ncapabilities { system_jobs = false }"))
	nomad(lead, 0, "namespace", "apply", "-description", "By name", "eng/ml")
	nomad(lead, 0, "namespace", "apply", lead.namespaceFile("eng/ml", `description = "By file"`))
	ns := get[rest.Namespace](lead, "/v1/namespace/eng/ml")
	if ttl := ns.MaxTokenTTL.Value; ns.Description != "By file" || ttl == nil || *ttl != 2*time.Hour || ns.HostAccess.Value == nil {
		t.Errorf("Nomad's writes left:\n%s", lead.cli("namespace", "inspect", "eng/ml"))
	}
}

func TestMoveRestartsNoTask(t *testing.T) {
	t.Parallel()
	admin := startWithACLs(t)
	lead, team := admin.handOver("eng", withRawExec+`max_token_ttl = "720h"`), admin.handOver("eng-ml", withRawExec)
	web := job{name: "web", inJob: `namespace = "eng-ml"`, script: "echo hello; exec sleep 600"}
	team.run(web)
	alloc, pids := team.soleAlloc("eng-ml", "web"), awaitSleepers(t, "web", 1, admin)

	shows(t, lead.exits(1, "namespace", "move", "eng-ml", "eng/ml"), "Permission denied")
	shows(t, admin.cli("namespace", "move", "-dry-run", "eng-ml", "eng/ml"), `^policy +eng/admin `, `max_token_ttl`)
	shows(t, lead.cli("job", "status", "-namespace", "eng/**"), "No running jobs")
	admin.cli("namespace", "move", "eng-ml", "eng/ml")
	shows(t, lead.cli("job", "status", "-namespace", "eng/**"), `^web +eng/ml +service +50 +running`)
	shows(t, lead.cli("namespace", "status", "eng/ml"), `^Aliases\neng-ml$`)

	// The old token and the old name go on working.
	shows(t, team.cli("acl", "token", "self"), `^Scope += eng/ml$`, `^Policies += \[eng/ml/admin\]$`)
	team.awaitLog(alloc.ID, "hello")
	team.run(web)
	web.inJob = `namespace = "eng/ml"`
	team.run(web)
	admin.cli("namespace", "delegate", "-ttl", "1h", "eng/ml")
	for _, name := range []string{"eng-ml", "eng/ml"} {
		if stored := get[api.Job](team, "/v1/job/web?namespace="+name); *stored.Version != 0 || *stored.Namespace != "eng/ml" {
			t.Errorf("through %s, the job is version %d in %s", name, *stored.Version, *stored.Namespace)
		}
	}

	shows(t, admin.exits(1, "namespace", "delete", "-recursive", "-yes", "eng-ml"), `is an old name of "eng/ml"`)
	admin.cli("namespace", "unalias", "eng-ml")
	team.exits(1, "job", "status", "-namespace", "eng-ml", "web")
	admin.cli("namespace", "delegate", "-ttl", "1h", "eng/ml")
	if now := team.soleAlloc("eng/ml", "web"); now.ID != alloc.ID || now.TaskStates["t"].Restarts != 0 {
		t.Errorf("allocation %s became %s, with %d restarts", alloc.ID, now.ID, now.TaskStates["t"].Restarts)
	}
	demandSleepers(t, "web", pids, admin)
}

func TestTighteningAParentStopsNothing(t *testing.T) {
	t.Parallel()
	admin := startWithACLs(t)
	lead := admin.handOver("eng", withRawExec)
	lead.cli("namespace", "apply", "eng/ml")
	const inML = `namespace = "eng/ml"`
	lead.run(job{name: "steady", inJob: inML})
	lead.run(job{name: "replaced", inJob: inML})
	pids, replaced := awaitSleepers(t, "steady", 1, admin), lead.soleAlloc("eng/ml", "replaced")

	admin.cli("namespace", "apply", admin.namespaceFile("eng", `capabilities { disabled_task_drivers = ["raw_exec"] }`))
	const reason = `raw_exec.* is not allowed by namespace .*eng`
	shows(t, lead.exits(1, "job", "run", job{name: "new", inJob: inML}.file(lead)), reason)
	shows(t, lead.exits(2, "alloc", "stop", replaced.ID), reason)
	awaitSleepers(t, "replaced", 0, admin)
	shows(t, lead.cli("job", "status", "-namespace", "eng/ml", "replaced"), reason)

	admin.cli("namespace", "apply", admin.namespaceFile("eng", withRawExec))
	awaitSleepers(t, "replaced", 1, admin)
	demandSleepers(t, "steady", pids, admin)
}

func TestNewTokenWorksAtOnceEverywhere(t *testing.T) {
	t.Parallel()
	leader, followers := planCluster(t, 3, steadyRaft).start().awaitLeader()
	admin := leader.as(leader.cli("acl", "bootstrap"))
	client := admin.joinClients("c1")[0]
	lead := admin.handOver("eng", withRawExec)
	lead.run(job{name: "web", inJob: `namespace = "eng"`, script: "echo hello; exec sleep 600"})
	alloc := lead.soleAlloc("eng", "web").ID
	lead.awaitLog(alloc, "hello")

	paths := []string{"/v1/job/web?namespace=eng", "/v1/job/web?namespace=eng&stale", "/v1/client/fs/logs/" + alloc + "?task=t&type=stdout&plain=true"}
	for _, through := range slices.Concat(followers, []*agent{client}) {
		for _, path := range paths {
			// A follower that is frozen while the token is made lags when it is asked.
			lagging := slices.Contains(followers, through)
			if lagging {
				through.signal(syscall.SIGSTOP)
			}
			var token api.ACLToken
			_, err := lead.call(http.MethodPut, "/v1/acl/token", &api.ACLToken{Type: "client", Policies: []string{"eng/admin"}, ExpirationTTL: 10 * time.Minute}, &token)
			through.signal(syscall.SIGCONT)
			check(t, err)
			holder := *through
			holder.token = token.SecretID
			if _, err := holder.call(http.MethodGet, path, nil, nil); err != nil {
				t.Errorf("through %s: %v", through.name, err)
			}
		}
	}
	shows(t, client.as(lead.cli("namespace", "delegate", "-ttl", "10m", "eng")).cli("alloc", "logs", alloc), `^hello$`)
}

func TestACLCommands(t *testing.T) {
	t.Parallel()
	admin := startWithACLs(t)
	handed := admin.cli("namespace", "delegate", "-parents", "eng/ml")
	shows(t, handed, `^Created namespace "eng/ml"`, `^Scope += eng/ml$`, `cannot use the raw_exec driver`)
	lead := admin.as(handed)
	shows(t, lead.exits(1, "job", "run", "-namespace", "eng/ml", job{name: "web"}.file(lead)), "Permission denied.*enabled_task_drivers")
	field := func(name string, args ...string) string {
		return strings.TrimSpace(lead.cli(append(args, "-t", "{{."+name+"}}")...))
	}

	lead.cli("namespace", "apply", "eng/ml/a")
	apply := []string{"acl", "policy", "apply", "eng/ml/read", "rules.hcl"}
	writeFile(t, lead.dir, "rules.hcl", "namespace \"eng/ml\" {\n  polcy = \"read\"\n}")
	shows(t, lead.exits(1, apply...), `rules.hcl:2: unknown key .*polcy`)
	writeFile(t, lead.dir, "rules.hcl", "\ufeffnamespace \"eng/ml\" { policy = \"read\" }\r\nnamespace \"eng/ml/a\" { policy = \"read\" }\r\n")
	shows(t, lead.cli(apply...), `^Warning: rules.hcl: .*"eng/ml/a" adds nothing`)
	lead.cli("acl", "policy", "apply", "eng/ml/a/admin", lead.policyFile("eng/ml/a", "deny"))
	shows(t, lead.exits(1, "namespace", "delegate", "eng/ml/a"), "exists with other rules")
	shows(t, lead.cli("acl", "policy", "list"), `^eng/ml/read `, `^eng/ml/admin +Admin of eng/ml`)
	shows(t, lead.cli("acl", "policy", "info", "eng/ml/read"), `^namespace "eng/ml" { policy = "read" }$`)

	role := field("ID", "acl", "role", "create", "-name", "eng/ml/team", "-policy", "eng/ml/read")
	shows(t, lead.cli("acl", "role", "update", "-policy", "eng/ml/a/admin", role), `^Policies += eng/ml/\S+,eng/ml/\S+$`)
	shows(t, lead.cli("acl", "role", "list"), role+` +eng/ml/team`)
	shows(t, lead.cli("acl", "role", "info", "-by-name", "eng/ml/team"), role)

	dev := lead.as(lead.cli("acl", "token", "create", "-role-name", "eng/ml/team", "-ttl", "1h"))
	accessor := get[api.ACLToken](dev, "/v1/acl/token/self").AccessorID
	shows(t, dev.cli("acl", "policy", "self"), `^eng/ml/read `)
	shows(t, admin.cli("acl", "policy", "self"), "management token")
	shows(t, lead.exits(2, "acl", "explain", "-namespace", "eng/ml/a", "-accessor", accessor, "read-job"), `^eng/ml/a/admin .* deny$`)
	shows(t, lead.exits(1, "acl", "explain", "-namespace", "eng/ml", "raed-job"), "raed-job")
	shows(t, lead.cli("acl", "role", "update", "-no-merge", "-name", "eng/ml/crew", "-policy", "eng/ml/read", role), `^Policies += eng/ml/read$`)
	dev.cli("acl", "explain", "-namespace", "eng/ml/a", "read-job")
	shows(t, lead.cli("acl", "token", "update", "-name", "dev", accessor), `^Name += dev$`, `^Expiry Time += 2`, role+` +eng/ml/crew`)
	shows(t, admin.cli("acl", "token", "list", "-scope", "eng"), `^dev +client +false +`+accessor+` +false +eng/ml$`)
	shows(t, lead.cli("acl", "audit", "-per-page", "1"), `eng/ml admin .* token\.`, "-page-token")

	lead.cli("acl", "role", "delete", role)
	lead.cli("acl", "policy", "delete", "eng/ml/read")
	lead.cli("acl", "token", "delete", accessor)
	lead.exits(1, "acl", "token", "info", accessor)

	// What inspect prints can be applied again.
	admin.cli("namespace", "apply", admin.namespaceFile("eng", withRawExec+"max_token_ttl = \"9h\"\ncaps { jobs = 7 }\nnode_pool_config { allowed = [] }"))
	admin.cli("namespace", "apply", writeFile(t, admin.dir, "eng.json", admin.cli("namespace", "inspect", "eng")))
	admin.cli("namespace", "apply", "-description", "Kept", "eng")
	shows(t, lead.cli("namespace", "status", "eng/ml"), `^Max token TTL +9h0m0s +eng$`, `^jobs +0 +7$`, `^raw_exec +open +eng$`, `^Node pools +(none|only default) +eng$`)
	shows(t, admin.cli("namespace", "list", "eng/ml"), `\AName +Description\neng/ml .*\n└── eng/ml/a .*\n\z`)

	shows(t, admin.exits(1, "namespace", "delete", "eng"), "has namespaces below it")
	shows(t, admin.exits(1, "namespace", "delete", "-recursive", "eng"), "not confirmed")
	admin.cli("namespace", "delete", "-recursive", "-yes", "eng")
	lead.exits(1, "acl", "token", "self")
}
