package command

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// record is a route that keeps the body that it was sent.
func record(body *string, answer any) func(*http.Request) any {
	return func(r *http.Request) any {
		text, _ := io.ReadAll(r.Body)
		*body = string(text)
		return answer
	}
}

func TestNamespaceFileSaysEverything(t *testing.T) {
	var sent string
	serve(t, routes{"PUT /v1/namespace": record(&sent, nil)})
	for _, test := range []struct{ file, sent, refusal string }{
		{file: "", sent: `"HostAccess":null,"MaxTokenTTL":null,"Caps":null`},
		{file: `node_pool_config { allowed = [] }`, sent: `{"Default":"","Allowed":[],"Denied":null}`},
		{file: `node_pool_config { default = "gpu" }`, sent: `{"Default":"gpu","Allowed":null,"Denied":null}`},
		{file: `capabilities { disabled_network_modes = ["host"] }`, sent: `"DisabledNetworkModes":["host"]`},
		{file: `capabilities { system_jobs = false, host_volumes = [] }`, sent: `{"HostVolumes":[],"Privileged":null,"SystemJobs":false}`},
		{file: `max_token_ttl = "1s"`, sent: `"MaxTokenTTL":1000000000`},
		{file: `caps { waiting_allocations = 3, acl_objects = 4 }`, sent: `"WaitingAllocations":3,"ACLObjects":4`},
		{file: "capabilities {\n privilged = true\n}", refusal: "<stdin>:3: unknown key capabilities.privilged; did you mean privileged?"},
		{file: `max_token_ttl = "a month"`, refusal: "<stdin>:2: max_token_ttl: expected a duration"},
		{file: "", sent: `"Priority":null,"Eviction":null,"Scheduler":null,"Quotas":null,"Guarantees":null`},
		{file: `priority { min = 1, default = 40, max = 70 }`, sent: `"Priority":{"Min":1,"Default":40,"Max":70}`},
		{file: `eviction { protected = false }`, sent: `{"Protected":false,"MayEvict":null}`},
		{file: `eviction { may_evict = [] }`, sent: `{"Protected":null,"MayEvict":[]}`},
		{file: `eviction { may_evict = ["eng"] }`, sent: `"MayEvict":["eng"]`},
		{
			file: `scheduler { dedicated_workers = 1, max_workers = 4, weight = 2, writes_per_second = 200 }`,
			sent: `{"DedicatedWorkers":1,"MaxWorkers":4,"Weight":2,"WritesPerSecond":200}`,
		},
		{file: `quota { cpu = 0, gpus = 0 }`, sent: `"CPU":0,"Memory":null,"GPUs":0,"Allocations":null`},
		{
			file: `quota { memory = 1, allocations = 2 } quota { pool = "gpu", min_priority = 10, gpus = 0.5 }`,
			sent: `"Memory":1,"GPUs":null,"Allocations":2},{"Pool":"gpu","MinPriority":10,"CPU":null,"Memory":null,"GPUs":0.5,`,
		},
		{file: `guarantee { pool = "a", gpus = 8 } guarantee { pool = "b", cpu = 1, memory = 2 }`, sent: `"GPUs":8},{"Pool":"b","CPU":1,"Memory":2,`},
		{file: `quota { memroy = 1 }`, refusal: "<stdin>:2: unknown key quota.memroy; did you mean memory?"},
		{file: `quota = ""`, sent: `"Quotas":null`},
		{file: `quota = "dev"`, refusal: "<stdin>:2: quota is not supported: there are no named quotas; `drover quota apply"},
		{file: `vault { default = "v" }`, refusal: "vault is not supported"},
	} {
		t.Run(test.file, func(t *testing.T) {
			sent = ""
			got := run(t.Context(), "name = \"a\"\n"+test.file, "namespace", "apply", "-")
			if test.refusal != "" {
				got.expect(t, 1, test.refusal)
				return
			}
			fromHCL := sent
			if got.expect(t, 0); !strings.Contains(sent, test.sent) {
				t.Errorf("want %s in %s", test.sent, sent)
			}
			if run(t.Context(), fromHCL, "namespace", "apply", "-json", "-").expect(t, 0); sent != fromHCL {
				t.Errorf("as JSON, %s was sent as %s", fromHCL, sent)
			}
		})
	}
}

func TestNomadQuotaFileShowsItsBlock(t *testing.T) {
	const file = `name = "dev"
		description = "for developers"
		limit {
			region = "global"
			region_limit {
				cpu    = 2500
				memory = -1
				device "nvidia/gpu" { count = 2 }
			}
		}`
	serve(t, routes{})
	for _, command := range []string{"namespace", "quota"} {
		run(t.Context(), file, command, "apply", "-").expect(t, 1, "no named quotas", "cpu    = 2500", "memory = 0", "gpus   = 2")
	}
}

func TestNamespaceNameKeepsWhatIsStored(t *testing.T) {
	var sent string
	stored := rest.Namespace{Namespace: api.Namespace{Name: "a/b", Meta: map[string]string{"k": "v"}}, MaxTokenTTL: rest.Set(new(time.Hour))}
	serve(t, routes{"GET /v1/namespace/{name...}": always(stored), "PUT /v1/namespace": record(&sent, nil)})
	run(t.Context(), "", "namespace", "apply", "-description", "new", "a/b").expect(t, 0)
	var got rest.Namespace
	if err := json.Unmarshal([]byte(sent), &got); err != nil || got.Description != "new" || got.Meta["k"] != "v" || got.MaxTokenTTL.Given {
		t.Errorf("sent %s (%v)", sent, err)
	}
}

func TestTreeWithGaps(t *testing.T) {
	var visible []api.Namespace
	for name := range strings.FieldsSeq("ops/db eng/web eng-old eng/ml/a/x eng eng/ml eng/ml/b eng/web/a") {
		visible = append(visible, api.Namespace{Name: name, Description: "."})
	}
	serve(t, routes{"GET /v1/namespaces": always(visible)})
	run(t.Context(), "", "namespace", "list").expect(t, 0, `
eng                 .
├── eng/ml          .
│   ├── eng/ml/a/x  .
│   └── eng/ml/b    .
└── eng/web         .
    └── eng/web/a   .
eng-old             .
ops/db              .
`)
}

func TestTokenScopeAndSecretAreNeverLost(t *testing.T) {
	var sent string
	serve(t, routes{"PUT /v1/acl/token": record(&sent, map[string]string{"SecretID": "the-secret", "Scope": "eng"})})
	create := func(flags ...string) result {
		return run(t.Context(), "", append([]string{"acl", "token", "create", "-policy", "p"}, flags...)...)
	}
	create("-scope", "eng", "-ttl", "1h", "-json").expect(t, 0, `"Scope": "eng"`)
	if !strings.Contains(sent, `"Scope":"eng"`) || !strings.Contains(sent, `"ExpirationTTL":"1h0m0s"`) {
		t.Errorf("sent %s", sent)
	}
	create("-t", "{{.Secret}}").expect(t, 1, "the-secret")
	create("-scope", "").expect(t, 1, "-scope is empty")
	create("-namespace", "eng").expect(t, 1, "use -scope")
	create("-ttl", "-1h").expect(t, 1, "negative")
}
