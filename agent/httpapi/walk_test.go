package httpapi

import (
	"bufio"
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/prometheus/client_golang/prometheus"

	"drover/internal/state"
	"drover/internal/wire/rest"
)

// probe is a request about the victim's things, or the cluster's.
type probe struct {
	request string
	body    any
	// shared means that others may be answered too, with what is theirs.
	shared bool
	// ends is what its rightful sender is told, where that can be no success: a simulated
	// node serves nothing, a lone server has no peers, and no provider vouches for anyone.
	ends string
}

// victim is the subtree eng/ml2. All that it names starts with "zz".
type victim struct {
	root, admin *agent
	ids         map[string]string // what a probe's $WORD stands for
	method      api.ACLAuthMethod
}

func newVictim(t *testing.T) *victim {
	root := startWithACLs(t, Config{Inspector: profiled, Metrics: prometheus.NewRegistry()}, "eng", "eng/ml2/zzold")
	root.ok("PUT /v1/node/pool/zzpool", nil)
	root.ok("PUT /v1/node/pool/zzspare", nil)
	for _, name := range []string{"eng/ml", "ops"} {
		root.ok("PUT /v1/namespace/"+name, `{"NodePoolConfiguration": {"Allowed": ["default", "last-*"]}}`)
	}
	root.ok("PUT /v1/namespace/eng/ml2", `{"Description": "zztext", "NodePoolConfiguration": {"Default": "zzpool"},
		"Capabilities": {"EnabledTaskDrivers": ["raw_exec"]}}`)
	v := &victim{root: root, admin: root.delegate("eng/ml2"), ids: map[string]string{"NODE": root.simulateIn("zzpool", 1)[0]}}
	a := v.admin
	a.ok("PUT /v1/namespaces/move?namespace=eng/ml2/zzold", rest.MoveRequest{To: "eng/ml2/zzchild"})
	still := job("zzjob", 1)
	still.Update = &api.UpdateStrategy{MinHealthyTime: new(4 * time.Minute)} // or a verdict on its health is written during the walk
	v.ids["EVAL"] = a.run("eng/ml2", still).EvalID
	a.ok("PUT /v1/jobs?namespace=eng/ml2", submit(scalable("zzscaled", 0)))
	v.ids["SCALING"] = a.ids("/v1/scaling/policies?namespace=eng/ml2")[0]
	a.ok("PUT /v1/jobs?namespace=eng/ml2", api.JobRegisterRequest{Job: parameterized("zzrender"), Submission: &api.JobSubmission{Source: "zzfile"}})
	a.ok("PUT /v1/jobs?namespace=eng/ml2", submit(periodic("zzrare")))
	v.ids["ALLOC"] = a.ids("/v1/allocations?namespace=eng/ml2")[0]
	v.ids["TOKEN"] = a.holding("", "eng/ml2/zzpolicy", rule("eng/ml2", "read")).accessor()
	v.ids["ADMIN"], v.ids["SECRET"] = a.accessor(), a.token
	v.ids["ROLE"] = parse[api.ACLRole](a.ok("PUT /v1/acl/role", role("eng/ml2/zzrole", "eng/ml2/zzpolicy"))).ID
	v.ids["JOIN"] = parse[rest.JoinToken](root.ok("PUT /v1/node/join-tokens", rest.JoinTokenRequest{Pool: "zzpool"})).ID

	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	der, err := x509.MarshalPKIXPublicKey(public)
	must(t, err)
	v.method = api.ACLAuthMethod{Name: "eng/ml2/zzmethod", Type: "JWT", TokenLocality: "local", MaxTokenTTL: time.Hour, Config: &api.ACLAuthMethodConfig{
		JWTValidationPubKeys: []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))}, BoundAudiences: []string{"zzaudience"},
	}}
	a.ok("PUT /v1/acl/auth-method", &v.method)
	v.ids["RULE"] = parse[api.ACLBindingRule](a.ok("PUT /v1/acl/binding-rule", victimsRule)).ID
	return v
}

const victimsRule = `{"AuthMethod": "eng/ml2/zzmethod", "BindType": "role", "BindName": "eng/ml2/zzrole"}`

func role(name, policy string) api.ACLRole {
	return api.ACLRole{Name: name, Policies: []*api.ACLRolePolicyLink{{Name: policy}}}
}

// probes are in an order in which all can succeed.
func (v *victim) probes() (all []probe) {
	const in = "?namespace=eng/ml2"
	add := func(p probe, method string, paths ...string) {
		for _, path := range paths {
			p.request = method + " /v1/" + path
			all = append(all, p)
		}
	}
	put := func(body any, paths ...string) { add(probe{body: body}, "PUT", paths...) }
	all = slices.Concat(v.deploymentProbes(), v.serviceProbes(), v.secretProbes(), v.execProbes(), v.sharingProbes(), v.upkeepProbes(),
		v.operationProbes())

	add(probe{shared: true}, "GET", "status/leader", "status/peers", "regions", "agent/health", "deployments", "namespaces",
		"nodes", "node/pools", "acl/policies", "acl/policy/self", "acl/roles", "acl/tokens", "acl/tokens?scope=eng/ml2", "acl/token/self", "acl/rights"+in,
		"acl/auth-methods", "acl/binding-rules", "acl/audit", "acl/explain"+in+"&capability=read-job", "metrics",
		"metrics/access?node_id=$NODE", "node/pool/default/jobs", "node/pool/all/nodes")
	add(probe{}, "GET", "jobs"+in, "allocations"+in, "evaluations"+in, "evaluations/count"+in, "event/stream"+in, "acl/audit"+in,
		"job/zzjob"+in, "job/zzjob/summary"+in, "job/zzjob/scale"+in, "job/zzjob/versions"+in, "job/zzjob/allocations"+in,
		"job/zzjob/evaluations"+in, "job/zzjob/deployment"+in, "job/zzjob/deployments"+in,
		"allocation/$ALLOC", "allocation/$ALLOC/checks", "allocation/$ALLOC/services", "client/allocation/$ALLOC/checks",
		"evaluation/$EVAL", "evaluation/$EVAL/allocations", "node/$NODE", "node/$NODE/allocations", "node/join-tokens",
		"namespace/eng/ml2", "namespace/eng/ml2/zzold", "node/pool/zzpool", "node/pool/zzpool/nodes", "node/pool/zzpool/jobs",
		"acl/policy/eng/ml2/zzpolicy", "acl/role/$ROLE", "acl/role/name/eng/ml2/zzrole", "acl/token/$TOKEN",
		"acl/explain"+in+"&capability=read-job&accessor=$TOKEN", "acl/auth-method/eng/ml2/zzmethod", "acl/binding-rule/$RULE",
		"agent/self", "agent/members", "operator/raft/configuration", "operator/snapshot")
	add(probe{}, "GET", "job/zzrender/submission"+in, "job/zzjob/actions"+in, "scaling/policies"+in, "scaling/policy/$SCALING")
	all = append(all, probe{request: "GET /debug/pprof/goroutine"})
	add(probe{ends: `"Servers"`}, "GET", "operator/autopilot/health")

	onNode := probe{ends: "is simulated"}
	add(onNode, "GET", "client/fs/ls/$ALLOC", "client/fs/stat/$ALLOC", "client/fs/cat/$ALLOC", "client/fs/readat/$ALLOC",
		"client/fs/stream/$ALLOC", "client/fs/logs/$ALLOC", "client/allocation/$ALLOC/stats", "client/allocation/$ALLOC/gc",
		"client/stats?node_id=$NODE", "client/metadata?node_id=$NODE", "client/gc?node_id=$NODE")
	add(onNode, "PUT", "client/allocation/$ALLOC/restart", "client/allocation/$ALLOC/signal", "client/allocation/$ALLOC/gc",
		"client/metadata?node_id=$NODE", "client/gc?node_id=$NODE", "client/gpu/GPU-0/restore?node_id=$NODE")
	add(probe{ends: "no-server"}, "PUT", "agent/force-leave?node=no-server", "operator/raft/transfer-leadership?id=no-server")
	add(probe{ends: "no-server"}, "DELETE", "operator/raft/peer?id=no-server")
	add(probe{ends: "missing address"}, "PUT", "agent/join")
	add(probe{ends: "already done", shared: true}, "PUT", "acl/bootstrap")
	add(probe{ends: "one-time token is unknown", body: `{"OneTimeSecretID": "$SECRET"}`}, "PUT", "acl/token/onetime/exchange")
	add(probe{ends: "login failed:", body: `{"AuthMethodName": "eng/ml2/zzmethod", "LoginToken": "x"}`}, "PUT", "acl/login")
	const oidc = `{"AuthMethodName": "eng/ml2/zzmethod", "RedirectURI": "http://localhost/", "ClientNonce": "n"`
	add(probe{ends: "login failed:", body: oidc + "}"}, "PUT", "acl/oidc/auth-url")
	add(probe{ends: "login failed:", body: oidc + `, "State": "s", "Code": "c"}`}, "PUT", "acl/oidc/complete-auth")

	add(probe{shared: true, body: `{"Context": "all"}`}, "PUT", "search"+in)
	add(probe{shared: true}, "PUT", "acl/token/onetime")
	put(api.JobsParseRequest{JobHCL: `job "zzjob" {}`}, "jobs/parse"+in)
	put(map[string]any{"Job": job("zzjob", 2)}, "validate/job"+in, "job/zzjob/plan"+in, "jobs"+in, "job/zzjob"+in)
	put(nil, "job/zzjob/evaluate"+in, "job/zzjob/stable"+in, "job/zzjob/versions/zztag/tag"+in, "job/zzjob/revert"+in, "job/zzrare/periodic/force"+in)
	put(`{"Target": {"Group": "main"}, "Count": 1}`, "job/zzscaled/scale"+in)
	put(aScene, "job/zzrender/dispatch"+in)
	add(probe{}, "DELETE", "job/zzjob/versions/zztag/tag"+in)
	put(`{"Name": "eng/ml2/zznew"}`, "namespace", "namespace/eng/ml2/zznew")
	put(`{"To": "eng/ml2/zzmoved"}`, "namespaces/move?namespace=eng/ml2/zznew")
	put(`{"Name": "zzpool"}`, "node/pools", "node/pool/zzpool")
	put(`{"Description": "x"}`, "node/pool/zzpool/update")
	add(probe{ends: "finds no place", body: `{"With": "default"}`}, "PUT", "node/pool/zzpool/replace?dry_run=true")
	put(`{"Pool": "zzspare"}`, "node/$NODE/move?dry_run=true")
	put(`{"Pool": "zzpool"}`, "node/join-tokens")
	put(api.ACLPolicy{Rules: rule("eng/ml2", "write")}, "acl/policy/eng/ml2/zzpolicy")
	put(role("eng/ml2/zzother", "eng/ml2/zzpolicy"), "acl/role")
	put(role("eng/ml2/zzrole", "eng/ml2/admin"), "acl/role/$ROLE")
	put(tokenFor("eng/ml2", "eng/ml2/admin"), "acl/token", "acl/token/$TOKEN")
	put(&v.method, "acl/auth-method", "acl/auth-method/eng/ml2/zzmethod")
	put(victimsRule, "acl/binding-rule", "acl/binding-rule/$RULE")
	put(`{"Eligibility": "ineligible"}`, "node/$NODE/eligibility")
	put(nil, "namespaces/unalias?namespace=eng/ml2/zzold", "allocation/$ALLOC/stop", "node/$NODE/drain", "node/$NODE/purge", "system/gc")
	add(probe{}, "DELETE", "job/zzjob"+in, "acl/binding-rule/$RULE", "acl/auth-method/eng/ml2/zzmethod", "acl/token/$TOKEN",
		"acl/role/$ROLE", "acl/policy/eng/ml2/zzpolicy", "namespace/eng/ml2/zzchild", "node/join-token/$JOIN", "node/pool/zzspare")
	put(v.root.get("/v1/operator/snapshot").body, "operator/snapshot")
	return all
}

var placeholder = regexp.MustCompile(`\$[A-Z]{4,}`)

func (v *victim) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string { return cmp.Or(v.ids[word[1:]], word) })
}

// send reads of an event stream only what was waiting.
func (v *victim) send(a *agent, p probe) answer {
	if text, ok := p.body.(string); ok {
		p.body = v.fill(text)
	}
	if !strings.Contains(p.request, "event/stream") {
		return a.call(v.fill(p.request), p.body)
	}
	resp, err := a.open(p.request, nil)
	must(a.t, err)
	defer resp.Body.Close()
	var text strings.Builder
	for lines := bufio.NewScanner(resp.Body); !strings.Contains(text.String(), "last-event") && lines.Scan(); {
		text.WriteString(lines.Text())
	}
	return answer{a.t, resp.StatusCode, resp.Header, text.String()}
}

var (
	victimsName = regexp.MustCompile(`\bzz[a-z]+|eng/ml2`)
	rsaModulus  = regexp.MustCompile(`"n":"[\w-]{342}"`) // of a published key: it is random, so may spell anything
)

// leaks returns what an answer tells of the victim that its request did not hold.
func (v *victim) leaks(p probe, got answer) (found []string) {
	body, _ := json.Marshal(p.body)
	sent, told := v.fill(p.request+string(body)), fmt.Sprint(got.header, got.body)
	secrets := victimsName.FindAllString(rsaModulus.ReplaceAllString(told, ""), -1)
	for _, id := range v.ids {
		secrets = append(secrets, id)
	}
	for _, secret := range secrets {
		if strings.Contains(told, secret) && !strings.Contains(sent, secret) {
			found = append(found, secret)
		}
	}
	return found
}

// versions changes with all that a request can write but a one-time token and the audit trail.
func (v *victim) versions() (indexes []uint64) {
	s := v.root.server.State().Snapshot()
	for _, table := range []state.Table{
		state.Namespaces, state.Pools, state.Nodes, state.Jobs, state.Evals, state.JoinTokens,
		state.Tokens, state.Policies, state.Roles, state.AuthMethods, state.BindingRules,
	} {
		indexes = append(indexes, s.TableIndex(table))
	}
	return indexes
}

// widened returns a probe, and for one that reads, the same of other namespaces and of any server.
func widened(p probe) []probe {
	all := []probe{p}
	if !strings.HasPrefix(p.request, "GET ") && !strings.Contains(p.request, "/search") {
		return all
	}
	path, query, _ := strings.Cut(p.request, "?")
	query = strings.TrimPrefix(query, "namespace=eng/ml2")
	for _, wider := range []string{"namespace=*", "namespace=*&stale&per_page=1", "namespace=eng/**"} {
		all = append(all, probe{request: path + "?" + wider + "&" + query, body: p.body, shared: true})
	}
	return all
}

func TestNoRouteServesAnotherTenant(t *testing.T) {
	t.Parallel()
	v := newVictim(t)
	root, expiring := v.root, tokenFor("eng/ml2", "eng/ml2/admin")
	expiring.ExpirationTTL = time.Nanosecond
	strangers := map[string]*agent{
		"no token": root.as(""), "an expired token": root.as(root.issue(expiring).SecretID),
		"the admin of eng/ml": root.delegate("eng/ml"), "the admin of ops": root.delegate("ops"),
		"an unscoped admin of eng/ml": root.holding("", "ml", rule("eng/ml", "admin")),
	}
	for _, name := range []string{"eng/ml2", "eng/ml", "ops"} {
		root.ok("PUT /v1/namespace/"+name+"/last-event", nil)
	}
	root.ok("PUT /v1/node/pool/last-event", nil)
	probes := v.probes()

	before := v.versions()
	for who, stranger := range strangers {
		for _, p := range probes {
			for _, p := range widened(p) {
				got := v.send(stranger, p)
				if refused := got.status == http.StatusForbidden || got.status == http.StatusNotFound; !refused && !p.shared {
					t.Errorf("%s with %s: %d %.200s", p.request, who, got.status, got.body)
				}
				if leaks := v.leaks(p, got); leaks != nil {
					t.Errorf("%s with %s tells of %v: %.300s", p.request, who, leaks, got.body)
				}
			}
		}
		equal(t, "tables' indexes after requests with "+who, v.versions(), before)
	}

	table, probed := newRouter(routes()), map[string]bool{}
	for _, p := range probes {
		got := v.send(v.admin, p)
		if got.status == http.StatusForbidden {
			got = v.send(root, p)
		}
		if p.ends == "" && got.status != http.StatusOK || !strings.Contains(got.body, p.ends) {
			t.Errorf("%s fails for its rightful sender too, so proves nothing: %d %.200s", p.request, got.status, got.body)
		}
		if strings.Contains(got.body, root.token) || strings.Contains(got.body, v.admin.token) {
			t.Errorf("%s gives away a token's secret", p.request)
		}
		method, target, _ := strings.Cut(p.request, " ")
		route, _, err := table.find(httptest.NewRecorder(), httptest.NewRequest(method, target, nil))
		must(t, err)
		probed[route.pattern] = true
	}
	for _, r := range routes() {
		if !probed[r.pattern] {
			t.Errorf("%s has no probe: add one to victim.probes", r.pattern)
		}
	}
}
