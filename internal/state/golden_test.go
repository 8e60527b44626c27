package state

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/go-cmp/cmp"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/namespace"
	"drover/nodepool"
)

var newGolden = flag.String("new-golden", "", "write the present formats to this new folder of testdata")

// Each folder of testdata holds a log and a snapshot as some release wrote them,
// and the state that both stand for. They are never rewritten: a change of format
// adds a folder, and must go on reading the old ones.
func TestStoredFormatsStillRead(t *testing.T) {
	if *newGolden != "" {
		writeGolden(t, filepath.Join("testdata", *newGolden))
	}
	folders, _ := filepath.Glob("testdata/*")
	kinds := map[byte]bool{}
	for _, folder := range folders {
		want := string(read(t, folder, "state.json"))
		replayed, log := New(), bytes.NewReader(read(t, folder, "log"))
		for index := uint64(firstIndex); log.Len() > 0; index++ {
			var entry []byte
			check(t, pack.ReadFrame(log, &entry, pack.MaxFrame))
			check(t, replayed.Apply(index, entry))
			kinds[entry[1]] = true
		}
		restored, err := New().Restore(bytes.NewReader(read(t, folder, "snapshot")))
		check(t, err)
		for what, snap := range map[string]*Snapshot{"log": replayed.Publish().After, "snapshot": restored.After} {
			if diff := cmp.Diff(want, dump(t, snap)); diff != "" {
				t.Errorf("%s/%s reads differently (-want +got):\n%s", folder, what, diff)
			}
		}
	}
	for kind, command := range commands {
		if command != nil && !kinds[byte(kind)] {
			t.Errorf("no golden log has a %v: add one to everyCommand, and run with -new-golden", command)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, folder, name string) []byte {
	data, err := os.ReadFile(filepath.Join(folder, name))
	check(t, err)
	return data
}

// dump writes a row to a line. It leaves out zero fields, so that a new field changes nothing.
func dump(t testing.TB, s *Snapshot) string {
	var out bytes.Buffer
	line := func(row ...any) {
		check(t, json.MarshalWrite(&out, row, json.OmitZeroStructFields(true), json.Deterministic(true), jsonv1.FormatDurationAsNano(true),
			jsontext.AllowInvalidUTF8(true), json.WithMarshalers(json.MarshalFunc(func(id model.ID) ([]byte, error) { return json.Marshal(id.String()) }))))
		out.WriteByte('\n')
	}
	line(s.Index, s.Time, s.Cluster, s.changed[:Audit+1], s.simulated)
	line(slices.Collect(s.Namespaces("")), slices.Collect(s.Pools("")))
	line(slices.Collect(s.tokens.all()), slices.Collect(s.joinTokens.all()), slices.Collect(s.credentials.all()))
	var tallies []namespace.Tally
	for tally := range s.tallies.all() {
		tallies = append(tallies, *tally)
		tallies[len(tallies)-1].JobBytes = 0 // it is derived, and earlier releases did not count it
	}
	line(slices.Collect(s.Aliases()), tallies)
	line(slices.Collect(s.Policies()), slices.Collect(s.Roles()))
	line(slices.Collect(s.AuthMethods()), slices.Collect(s.bindingRules.all()), slices.Collect(s.oneTimeTokens.all()))
	line(slices.Collect(s.audit.all()))
	for node := range s.nodes.all() {
		line(node)
	}
	for record := range s.jobs.all() {
		line(record)
	}
	for e := range s.Evals(model.ID{}) {
		line(e)
	}
	for a := range s.Allocs(model.ID{}) {
		row := *a
		row.Job, row.Group, row.Tasks = nil, nil, nil
		if row.Pool == s.poolOf(a) { // it is filled in where a release did not store it
			row.Pool = 0
		}
		tasks, err := a.Tasks.Unpack()
		check(t, err)
		line(a.Name(), a.Job.Version, row, tasks)
	}
	for d := range s.Deployments(model.ID{}) {
		line(d)
	}
	for key := range s.rootKeys.all() {
		line(key)
	}
	for v := range s.variables.all() {
		line(v)
	}
	for meter := range s.meters.all() {
		line(meter)
	}
	for row := range s.lines.all() {
		line(row)
	}
	for op := range s.operationIDs.all() {
		line(op)
	}
	for m := range s.Machines() {
		line(m)
	}
	return out.String()
}

func writeGolden(t *testing.T, folder string) {
	c := everyCommand(t)
	var log, snapshot bytes.Buffer
	for _, entry := range c.log {
		check(t, pack.WriteFrame(&log, entry))
	}
	check(t, c.Snapshot().Save(&snapshot))
	check(t, os.Mkdir(folder, 0o755))
	for name, data := range map[string][]byte{"log": log.Bytes(), "snapshot": snapshot.Bytes(), "state.json": []byte(dump(t, c.Snapshot()))} {
		check(t, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
}

// everyCommand uses each command and each of its fields, so that all leave a trace.
func everyCommand(t testing.TB) *cluster {
	c := newCluster(t)
	meta := map[string]string{"owner": "eng"}
	c.do(&SetAuthority{Sealed: []byte("sealed")},
		&BootstrapACL{Token: acl.Token{Accessor: id(90), SecretHash: acl.HashSecret("a"), Name: "Bootstrap Token", Management: true}})
	c.do(&BootstrapACL{Token: acl.Token{Accessor: id(91), SecretHash: acl.HashSecret("b")}, Reset: c.Snapshot().Index})
	for _, name := range []string{"kept", "deleted"} {
		c.do(&PutNamespace{Namespace: namespace.Namespace{Name: name, Description: "A team", Meta: meta}}, &PutPool{Pool: nodepool.Pool{Name: name, Description: "A pool", Meta: meta}})
	}
	pool := c.Snapshot().PoolNamed("kept").ID
	c.do(&DeleteNamespace{ID: c.Snapshot().NamespaceNamed("deleted").ID}, &DeletePool{ID: c.Snapshot().PoolNamed("deleted").ID})

	for n := range byte(3) {
		c.do(&AddJoinToken{Token: nodepool.JoinToken{ID: id(80 + n), SecretHash: nodepool.Hash{n}, Pool: pool, UsesLeft: 2, Expires: 1 << 62, Simulated: true}})
	}
	c.do(&RevokeJoinToken{ID: id(81)},
		&Enrol{Token: id(80), Credential: nodepool.Credential{ID: id(70), KeyHash: nodepool.Hash{7}, Pool: pool, Simulator: true, Expires: 1 << 61}},
		&Enrol{Credential: nodepool.Credential{ID: id(71), Pool: pool, Expires: 1}},
		&RenewCredential{ID: id(70), Expires: 1 << 62},
		&RegisterNode{ID: id(5), Credential: id(70), Info: nodeInfo()},
		&SetEligibility{Node: id(5)})
	for n := range byte(4) {
		c.addNode(id(1 + n))
	}

	c.do(&RegisterJob{Job: fullJob(web, "v0"), Eval: id(40), EvalPriority: 70, Enforce: true})
	first := c.plan(web, nil,
		Placement{ID: id(20), Node: node1, Ports: []uint16{80}}, Placement{ID: id(21), Node: node2, Index: 1, Ports: []uint16{80}},
		Placement{ID: id(22), Node: node1, Index: 2, Ports: []uint16{81}}, Placement{ID: id(23), Node: node2, Index: 3, Ports: []uint16{81}})
	done := NewEval(id(40), c.Snapshot().Job(web).Job, model.TriggerRegister, 70)
	done.Status, done.Previous, done.Blocked, done.WaitUntil = model.EvalComplete, id(39), id(41), 5
	done.Shortfalls = []model.Shortfall{{
		Group: "g", Missing: 1, Ask: model.Resources{CPU: 1}, Pool: "default", InPool: 2,
		Datacenters: map[string]int{"dc1": 2}, Filtered: map[string]int{"a = b": 1}, Exhausted: map[string]int{"cpu": 1},
	}}
	first.Eval, first.Evals = done.ID, []*model.Evaluation{done}
	tasks := model.PackTasks([]model.TaskState{{
		Name: "t", Phase: model.TaskRunning, Failed: true, Restarts: 1, StartedAt: 2, FinishedAt: 3, LastRestart: 4,
		Events: []model.TaskEvent{{Type: model.EventTerminated, Time: 5, Message: "Exit Code: 6", ExitCode: 6, Signal: 7, FailsTask: true}},
	}})
	c.do(first, report(node1, id(22), model.AllocFailed),
		&ReportAllocs{Reports: []Report{{node1, []model.AllocUpdate{{ID: id(20), Status: model.AllocRunning, Ready: true, Restarts: 1, Tasks: tasks}}}}},
		&SilenceNodes{IDs: []model.ID{node2, id(3)}},
		&RegisterJob{Job: fullJob(web, "v1"), Eval: id(42), Enforce: true, EnforceIndex: c.Snapshot().Job(web).Job.ModifyIndex})
	c.do(c.plan(web, []Edit{{ID: id(21), Silent: model.AllocUnknown}, {ID: id(23), Silent: model.AllocUnknown}}))
	second := c.plan(web, []Edit{
		{ID: id(20), Adopt: true, Health: model.Healthy}, {ID: id(23), Reconnected: true},
		{ID: id(22), Stop: model.StopRescheduled, GaveUp: true, Followup: id(43)},
	}, Placement{
		ID: id(24), Node: node1, Index: 2, Ports: []uint16{81}, Health: model.HealthAwaited, Previous: new(id(22)),
		Attempts: []model.Attempt{{Time: 8, Alloc: id(22), Node: node1, Step: 1}},
	})
	second.Groups[0].Queued = 1
	c.do(second, &StopAlloc{Alloc: id(24), Eval: id(44)},
		&SetDrain{Node: node1, Drain: &model.Drain{Deadline: time.Hour, IgnoreSystemJobs: true}, Accessor: id(90), Meta: meta},
		&SetEligibility{Node: node2}, &SetDrain{Node: node2, MarkEligible: true}, &PurgeNode{id(4)})

	for n, name := range []string{"stopped", "purged", "collected"} {
		key, base := model.JobKey{Namespace: model.DefaultNamespace, ID: name}, byte(50+4*n)
		c.do(&RegisterJob{Job: fullJob(key, name), Eval: id(base)})
		c.do(&StopJob{Job: key, Purge: name == "purged", Eval: id(base + 2), EvalPriority: 80})
	}
	collected := c.Snapshot().Job(model.JobKey{Namespace: model.DefaultNamespace, ID: "collected"}).Job
	closing := c.plan(collected.JobKey, nil)
	for e := range c.Snapshot().JobEvals(collected) {
		closed := *e
		closed.Status = model.EvalComplete
		closing.Evals = append(closing.Evals, &closed)
	}
	c.do(closing, &Collect{
		Jobs: []model.JobKey{collected.JobKey}, Evals: []model.ID{id(54)}, Nodes: []model.ID{id(3)},
		JoinTokens: []model.ID{id(82)}, Credentials: []model.ID{id(71)},
	})
	everyACLCommand(c, everyTreeCommand(c))
	c.do(&SettleUsage{})
	everyDeploymentCommand(c)
	everySharingCommand(c)
	everyLaunchCommand(c)
	everySecretCommand(c)
	c.do(&SettleUsage{})
	everyOperatorCommand(c)
	everyTransferCommand(c)
	everyMachineCommand(c)
	return c
}

// act is the authority of a command that is made now.
func (c *cluster) act(action string, path ...model.NamespaceID) Act {
	return Act{c.Snapshot().Index, &acl.AuditRecord{
		Actor: id(90), ActorName: "Bootstrap Token", Action: action, Object: "object", Detail: "detail", Namespace: "eng", Path: path,
	}}
}

// everyTreeCommand leaves eng and eng/ml, with a confined job, and returns the ID of eng.
func everyTreeCommand(c *cluster) model.NamespaceID {
	choice := func(allowed string) namespace.Choice {
		return namespace.Choice{Only: true, Allowed: []string{allowed}, Denied: []string{"denied"}}
	}
	c.do(&PutNamespace{c.act("namespace.create", 0), namespace.Namespace{Name: "eng", Limits: namespace.Limits{
		Drivers: choice(model.RawExecDriver), NetworkModes: choice("host"), Pools: choice("gpu-*"), DefaultPool: "default",
		HostVolumes: choice("data"), Privileged: new(false), SystemJobs: new(true), MaxTokenTTL: time.Hour,
		Granted: namespace.HostAccess{RawExec: true, Privileged: true, SystemJobs: true, HostVolumes: []string{"data"}},
		Caps:    namespace.Tally{Namespaces: 10, Jobs: 20, WaitingAllocs: 30, ACLObjects: 40},
	}}})
	named := func(name string) model.NamespaceID { return c.Snapshot().NamespaceNamed(name).ID }
	for _, name := range []string{"eng-ml", "eng/old", "eng/old/below"} {
		c.do(&PutNamespace{Namespace: namespace.Namespace{Name: name}})
	}
	eng := named("eng")
	c.do(&MoveNamespace{c.act("namespace.move", eng), named("eng-ml"), eng, "ai"})
	c.do(&MoveNamespace{ID: named("eng/ai"), Parent: eng, Segment: "ml"})
	c.do(&Unalias{c.act("namespace.unalias", eng), eng, "ai"})
	c.do(&DeleteNamespace{Act: c.act("namespace.delete", eng), ID: named("eng/old"), Recursive: true})
	job := fullJob(model.JobKey{Namespace: named("eng/ml"), ID: "train"}, "confined")
	job.Confined = true
	c.do(&RegisterJob{Job: job, Eval: id(65)})
	return eng
}

// everyACLCommand makes two of each object, and deletes the second.
func everyACLCommand(c *cluster, eng model.NamespaceID) {
	issuance := acl.Issuance{Issuer: id(90), Lineage: []model.ID{id(90)}, ManageUntil: 1 << 61}
	rules := acl.Rules{
		Namespaces: []acl.Rule{
			{Pattern: "eng", Namespace: eng, Grant: acl.Admin, Variables: []acl.PathRule{{Path: "a/*", Grant: acl.SetOf(acl.ReadVariables)}, {Path: "b", Deny: true}}},
			{Pattern: "eng/*", Deny: true},
		},
		Pools:       []acl.Rule{{Pattern: "gpu", Grant: acl.SetOf(acl.ScalePool)}},
		HostVolumes: []acl.Rule{{Pattern: "data", Grant: acl.SetOf(acl.MountReadOnly)}},
		Cluster:     acl.SetOf(acl.SaveSnapshot), ClusterDeny: acl.SetOf(acl.WriteNode),
	}
	config := acl.MethodConfig{
		PublicKeys: []string{"key"}, JWKSURL: "https://example.com/keys", JWKSCACert: "ca", DiscoveryURL: "https://example.com", DiscoveryCAs: []string{"ca"},
		ClientID: "drover", SealedSecret: []byte("sealed"), EnablePKCE: true, DisableUserInfo: true, Scopes: []string{"groups"},
		RedirectURIs: []string{"http://localhost:4649"}, BoundAudiences: []string{"drover"}, BoundIssuers: []string{"issuer"}, SigningAlgs: []string{"ES256"},
		ExpirationLeeway: 1, NotBeforeLeeway: 2, ClockSkewLeeway: 3,
		ClaimMappings: map[string]string{"sub": "user"}, ListClaimMappings: map[string]string{"groups": "groups"},
	}
	for n, name := range []string{"kept", "deleted"} {
		at := func(kind byte) model.ID { return id(100 + 10*byte(n) + kind) }
		object := func(kind byte) acl.Object {
			return acl.Object{ID: at(kind), Owner: eng, Name: name, Description: "An object"}
		}
		c.do(&PutACL{Act: c.act("policy.write", eng), Policy: &acl.Policy{Object: object(0), Text: "text", Rules: rules}})
		c.do(&PutACL{Role: &acl.Role{Object: object(1), Policies: []model.ID{at(0)}}},
			&PutACL{Method: &acl.AuthMethod{
				Object: object(2), Issuance: issuance, Type: "OIDC", Default: true, Global: true,
				MaxTokenTTL: time.Hour, TokenNameFormat: "${value.user}", Config: config, Delegated: true,
			}},
			&PutACL{BindingRule: &acl.BindingRule{
				ID: at(3), Method: id(102), Owner: eng, Description: "A rule", Selector: "a in list.groups",
				Type: acl.BindRole, Name: "eng/" + name, Target: at(1), OwnerName: "eng", Issuance: issuance,
			}},
			&PutACL{Token: &acl.Token{
				Accessor: at(4), SecretHash: acl.HashSecret(name), Name: name, Global: true, Scope: eng, Policies: []model.ID{at(0)},
				Awaited: []string{"later", "never"}, Roles: []model.ID{at(1)}, Method: id(102), Issuance: issuance, Expires: 1 << 62,
			}},
			&PutACL{OneTimeToken: &acl.OneTimeToken{SecretHash: acl.HashSecret(name), Accessor: at(4), Sealed: []byte("sealed"), Expires: 1 << 62}})
	}
	c.do(&PutACL{Policy: &acl.Policy{Object: acl.Object{ID: id(120), Name: "later"}}},
		&PutACL{Token: &acl.Token{Accessor: id(121), SecretHash: acl.HashSecret("heir"), Issuance: acl.Issuance{Lineage: []model.ID{id(114)}}}},
		&PutACL{Token: &acl.Token{Accessor: id(122), SecretHash: acl.HashSecret("expired"), Expires: 1}},
		&PutACL{OneTimeToken: &acl.OneTimeToken{SecretHash: acl.HashSecret("expired"), Accessor: id(122), Expires: 1}})
	c.do(&DeleteACL{
		Act: c.act("token.delete", eng), Policy: id(110), Role: id(111), Method: id(112), BindingRule: id(113),
		Token: id(114), Descendants: true, OneTimeToken: new(acl.HashSecret("deleted")),
	})
	c.do(&Collect{Tokens: []model.ID{id(122)}, OneTimeTokens: []model.ID{oneTimeID(acl.HashSecret("expired"))}, Audit: []uint64{c.Snapshot().Index}})
}

func TestDamagedOrNewerDataIsRefusedAndChangesNothing(t *testing.T) {
	c := everyCommand(t)
	before := dump(t, c.Snapshot())
	var saved bytes.Buffer
	check(t, c.Snapshot().Save(&saved))
	for size := 0; size < saved.Len(); size += 61 {
		if _, err := c.Restore(io.LimitReader(bytes.NewReader(saved.Bytes()), int64(size))); err == nil {
			t.Fatalf("a snapshot cut to %d of %d bytes was restored", size, saved.Len())
		}
	}
	var newer bytes.Buffer
	check(t, pack.WriteFrame(&newer, header{Format: snapshotFormat + 1}))
	if _, err := c.Restore(&newer); err == nil {
		t.Error("a snapshot of a newer format was restored")
	}
	for _, at := range []int{0, 1} { // the format and the kind
		entry := Encode(&PurgeNode{node1})
		entry[at] = 200
		if _, ok := errors.AsType[UnreadableError](c.Apply(1000, entry)); !ok {
			t.Errorf("an entry with byte %d unknown was not reported unreadable", at)
		}
	}
	if after := dump(t, c.Publish().After); after != before {
		t.Error("the state changed")
	}
}
