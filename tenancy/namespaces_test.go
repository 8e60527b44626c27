package tenancy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/acl"
	"drover/internal/model"
	"drover/namespace"
)

func TestLimitsAreSetFromAbove(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "eng/web", "eng/web/secret")
	limits := namespace.Limits{Drivers: only("raw_exec", "exec"), MaxTokenTTL: time.Hour}
	c.must(c.limit(c.root, "eng", limits))
	lead := c.holder("eng", "eng/admin", `namespace "eng" { policy = "admin" } namespace "eng/web/secret" { policy = "deny" }`)
	for _, tt := range []struct {
		name   string
		limits namespace.Limits
		words  string
	}{
		{"eng", limits, ""},
		{"eng", namespace.Limits{}, "from above"},
		{"sales", namespace.Limits{}, "Permission denied"},
		{"eng/a/b", namespace.Limits{}, "does not exist"},
		{"eng/ml", namespace.Limits{Drivers: only("raw_exec"), MaxTokenTTL: time.Minute}, ""},
		{"eng/ml", namespace.Limits{Drivers: only("docker")}, `which "eng" does not`},
		{"eng/ml", namespace.Limits{MaxTokenTTL: 2 * time.Hour}, `which "eng" sets`},
		{"eng/ml", namespace.Limits{Caps: namespace.Tally{Jobs: 1}}, "only there"},
		{"eng/ml", namespace.Limits{SystemJobs: new(true)}, "way to the host"},
		{"eng/ml", namespace.Limits{SystemJobs: new(true), Granted: namespace.HostAccess{SystemJobs: true}}, "way to the host"},
		{"eng/web", namespace.Limits{MaxTokenTTL: time.Minute}, "denies you"},
	} {
		says(t, fmt.Sprint(tt.name, tt.limits), c.limit(lead, tt.name, tt.limits), tt.words)
	}
	if s := c.Snapshot(); s.Chain(s.NamespaceNamed("eng/ml")).HostAccess().RawExec != "eng" {
		t.Error("applying the same limits again closed raw_exec")
	}
}

func TestAMoveOpensNoWayThatWasClosed(t *testing.T) {
	c := newCluster(t, "a", "a/x", "b")
	c.must(c.limit(c.root, "a/x", namespace.Limits{SystemJobs: new(true)}))
	c.must(c.limit(c.root, "a", namespace.Limits{SystemJobs: new(false)}))
	both := c.holder("", "both", `namespace "a" { policy = "admin" } namespace "b" { policy = "admin" }`)
	says(t, "a delegate", c.move(both, "a/x", "b/x"), "would open system_jobs")
	says(t, "a cluster admin", c.move(c.root, "a/x", "b/x"), "")
}

func TestTighteningMaxTokenTTLShortensTokens(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "ops")
	ml, ops, end := c.lead("eng/ml"), c.lead("ops"), c.now.Add(time.Hour)
	expires := func(who model.ID) model.Time { return c.Snapshot().TokenByAccessor(who).Expires }
	if c.must(c.limit(c.root, "eng", namespace.Limits{MaxTokenTTL: time.Hour})); expires(ml) != end || expires(ops) != 0 {
		t.Error("the limit should bind its own subtree, and no other")
	}
	if c.must(c.move(c.root, "ops", "eng/ops")); expires(ops) != end {
		t.Error("the limit should bind what moves in")
	}
	says(t, "a longer one", c.issue(ml, TokenSpec{Policies: []string{"eng/ml/admin"}, TTL: 2 * time.Hour}), `which namespace "eng" sets`)
}

func TestCapsCoverAWholeTopLevelSubtree(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "ops")
	c.must(c.limit(c.root, "eng", namespace.Limits{Caps: namespace.Tally{Namespaces: 2, ACLObjects: 2}}))
	lead := c.lead("eng/ml")
	const read = `namespace "eng/ml" { policy = "read" }`
	says(t, "a namespace", c.limit(lead, "eng/ml/x", namespace.Limits{}), "cap of 2 namespaces")
	says(t, "a move", c.move(c.root, "ops", "eng/ops"), "cap of 2 namespaces")
	says(t, "a policy", c.policy(lead, "eng/ml/read", read), "cap of 2 acl_objects")
	says(t, "a token", c.issue(lead, TokenSpec{Policies: []string{"eng/ml/admin"}}), "cap of 2 acl_objects")
	says(t, "an edit", c.policy(lead, "eng/ml/admin", read), "")
}

func TestAnOldNameIsReservedAndMatchesNoGlob(t *testing.T) {
	c := newCluster(t, "eng", "eng-ml", "eng-ml/train", "ops")
	lead, globbed := c.lead("eng-ml"), c.holder("", "globbed", `namespace "eng-*" { policy = "read" }`)
	c.must(c.move(c.root, "eng-ml", "eng/ml"))
	if ns, err := c.as(lead).Namespace("eng-ml/train"); err != nil || ns.Name != "eng/ml/train" || c.can(globbed, "eng-ml", acl.ReadJob) {
		t.Errorf("the old name gives %v, %v, or the glob still matches", ns, err)
	}
	says(t, "the moved policy", c.issue(lead, TokenSpec{Policies: []string{"eng/ml/admin", "eng-ml/admin"}}), "")
	says(t, "taking the name", c.move(c.root, "ops", "eng-ml"), "taken")
	says(t, "moving below itself", c.move(c.root, "eng", "eng-ml/eng"), "below itself")
	says(t, "freeing it from below", c.commit(c.as(lead).Unalias("eng-ml")), "Permission denied")
	says(t, "moving back", c.move(c.root, "eng/ml", "eng-ml"), "")
	c.must(c.commit(c.as(c.root).Unalias("eng/ml")))
	if c.must(c.limit(c.root, "eng/ml", namespace.Limits{})); c.can(lead, "eng/ml", acl.ReadJob) {
		t.Error("the freed name kept its old admin")
	}
}

func TestConsequencesOfAMove(t *testing.T) {
	c := newCluster(t, "eng", "eng/old", "eng/old/ml", "eng/old/ml/train", "eng/new")
	c.must(c.limit(c.root, "eng/new", namespace.Limits{Pools: only("gpu")}))
	c.must(c.policy(c.root, "eng/old/p", `namespace "eng/old" { capabilities = ["read-job"] }`))
	c.must(c.policy(c.root, "eng/new/p", `namespace "eng/new" { capabilities = ["read-logs"] }`))
	c.holder("", "auditors", `namespace "eng/new" { policy = "read" }`)
	r := c.as(c.lead("eng"))
	move, err := r.MoveNamespace("eng/old/ml", "eng/new/ml")
	c.must(err)
	want := Consequences{
		From: "eng/old/ml", To: "eng/new/ml", Namespaces: 2, HiddenGains: 2, NewLimits: []string{"node pools: only [gpu], set by eng/new"},
		Gains: []AccessChange{{"policy", "eng/new/p", acl.SetOf(acl.ReadLogs)}}, Losses: []AccessChange{{"policy", "eng/old/p", acl.SetOf(acl.ReadJob)}},
	}
	if diff := cmp.Diff(want, r.Consequences(move)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	c.must(c.limit(c.root, "eng/old/ml/train", namespace.Limits{Pools: only("cpu")}))
	says(t, "limits that no longer fit", c.move(c.root, "eng/old/ml", "eng/new/ml"), `which "eng/new" does not`)
}

func TestAuditRecordsStayWithTheAncestorsOfTheirTime(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "eng/gone", "eng/secret", "ops")
	eng := c.holder("eng", "engs", `namespace "eng" { policy = "admin" } namespace "eng/secret" { policy = "deny" }`)
	ops := c.holder("ops", "opss", `namespace "ops" { policy = "admin" }`)
	c.must(c.move(c.root, "eng/ml", "ops/ml"))
	c.must(c.limit(c.root, "ops/ml/new", namespace.Limits{}))
	c.must(c.commit(c.as(c.root).DeleteNamespace("eng/gone", false)))
	c.must(c.commit(c.as(c.root).DeleteNamespace("eng/secret", false)))
	c.must(c.limit(c.root, "eng/gone", namespace.Limits{}))
	heir := c.holder("eng/gone", "heirs", `namespace "eng/gone" { policy = "admin" }`)
	for who, want := range map[model.ID]string{
		eng:  "create eng/gone, delete eng/gone, move eng/ml, create eng/gone, create eng/ml, create eng",
		ops:  "create ops/ml/new, move eng/ml, create ops, create eng/ml",
		heir: "create eng/gone",
	} {
		var seen []string
		for record := range c.Snapshot().AuditTrail(0) {
			if c.as(who).SeesAudit(record) && record.Action != "token.create" {
				seen = append(seen, strings.TrimPrefix(record.Action, "namespace.")+" "+record.Object)
			}
		}
		if got := strings.Join(seen, ", "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARefusalIsTheSameWhetherOrNotWhatIsHiddenExists(t *testing.T) {
	refusals := func(c *cluster) (all []string) {
		lead := c.lead("eng/ml")
		r := c.as(lead)
		for _, ns := range []string{"eng/web", "eng/mlx", "sales", "old"} {
			_, read := r.Namespace(ns)
			_, policy := r.Policy(ns + "/admin")
			for _, err := range []error{
				read, policy, c.limit(lead, ns+"/x", namespace.Limits{}), c.move(lead, ns, "eng/ml/x"), c.move(lead, "eng/ml/train", ns+"/x"),
				c.commit(r.DeleteNamespace(ns, true)), c.commit(r.Unalias(ns)), c.commit(r.DeletePolicy(ns + "/admin")),
				c.commit(r.DeleteAuthMethod(ns + "/sso")), c.commit(r.PutRole(RoleSpec{Name: "eng/ml/r", Policies: []string{ns + "/admin"}})),
				c.policy(lead, "eng/ml/p", `namespace "`+ns+`" { policy = "read" }`),
				c.issue(lead, TokenSpec{Policies: []string{ns + "/admin"}}), c.issue(lead, TokenSpec{Scope: ns, Policies: []string{"eng/ml/admin"}}),
			} {
				all = append(all, fmt.Sprint(err))
			}
		}
		return all
	}
	full := newCluster(t, "eng", "eng/ml", "eng/ml/train", "eng/web", "eng/mlx", "sales", "old")
	for _, ns := range []string{"eng/web", "eng/mlx", "sales", "old"} {
		full.lead(ns)
		full.binding(full.root, ns+"/sso", acl.BindPolicy, ns+"/admin")
	}
	full.must(full.move(full.root, "old", "sales/hidden"))
	got := refusals(full)
	if diff := cmp.Diff(refusals(newCluster(t, "eng", "eng/ml", "eng/ml/train")), got); diff != "" || slices.Contains(got, "<nil>") {
		t.Errorf("a call succeeded, or the refusals differ (-absent +present):\n%s", diff)
	}
}

func TestARefusalQuotesNoPolicyThatTheCallerMayNotRead(t *testing.T) {
	c := newCluster(t, "eng", "eng/merger")
	lead := c.holder("eng", "leads", `namespace "eng" { policy = "admin" } namespace "eng/m*" { policy = "deny" }`)
	theirs := c.holder("eng", "lawyers", `namespace "eng/merger" { policy = "read" }`)
	if err := c.commit(c.as(lead).DeleteToken(theirs, false)); err == nil || strings.Contains(err.Error(), "merger") {
		t.Errorf("got %v", err)
	}
}
