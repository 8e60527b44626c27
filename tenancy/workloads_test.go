package tenancy

import (
	"testing"

	"drover/acl"
	"drover/internal/model"
	"drover/namespace"
)

// attach sets the workload policies of eng/ml.
func (c *cluster) attach(by model.ID, policies ...string) error {
	r := c.as(by)
	return c.commit(r.PutNamespace("eng/ml", func(ns *namespace.Namespace) error { return r.Attach(ns, policies) }))
}

// taskReads reports whether a task of a job in one namespace reads a variable of another.
func (c *cluster) taskReads(home, job, in, path string) bool {
	s := c.Snapshot()
	task := &acl.Workload{Tasks: acl.Tasks{Namespace: s.Locate(home).ID, Job: job, Group: "g", Task: "t"}}
	return acl.NewWorkloadCaller(s, task).Variables(s.Locate(in)).On(path).Has(acl.ReadVariables)
}

func variablesOf(name, paths string) string {
	r := withPaths(rule{block: "namespace", pattern: name}, paths)
	return r.String()
}

func TestATaskReadsExactlyItsOwnVariables(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml")
	for _, tt := range []struct {
		job, in, path string
		want          bool
	}{
		{"web", "eng", "nomad/jobs", true},
		{"web", "eng", "nomad/jobs/web", true},
		{"web", "eng", "nomad/jobs/web/g/t", true},
		{"web", "eng", "nomad/jobs/web2", false},
		{"web", "eng", "nomad/jobs/web/other", false},
		{"web", "eng", "nomad/jobs/web/g/t/more", false},
		{"web", "eng/ml", "nomad/jobs/web", false},
		{"web/g", "eng", "nomad/jobs/web/g", false},
		{"*", "eng", "nomad/jobs/web", false},
	} {
		if got := c.taskReads("eng", tt.job, tt.in, tt.path); got != tt.want {
			t.Errorf("job %s reads %s in %s: %v", tt.job, tt.path, tt.in, got)
		}
	}
}

func TestAnAttachedPolicyIsCutToItsSubtreeUnlessTheClusterOwnsIt(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml", "eng/ml/train", "eng/web", "data")
	lead := c.lead("eng")
	c.must(c.policy(lead, "eng/shared", variablesOf("eng", "shared/*=read")))
	c.must(c.policy(lead, "eng/web/own", variablesOf("eng/web", "*=read")))
	c.must(c.policy(c.root, "datasets", variablesOf("data", "*=read")))
	says(t, "a sibling's", c.attach(lead, "eng/web/own"), "must belong to")
	says(t, "an admin's", c.attach(lead, "eng/admin"), "manage-*")
	says(t, "the cluster's", c.attach(lead, "datasets"), "Permission denied")
	says(t, "one to come", c.attach(lead, "eng/later"), "cannot find")
	c.must(c.attach(c.root, "datasets", "eng/ml/later"))
	says(t, "keeping those", c.attach(lead, "datasets", "eng/ml/later", "eng/shared"), "")
	c.must(c.policy(lead, "eng/ml/later", variablesOf("eng/ml", "later=read")))
	says(t, "making it manage", c.policy(lead, "eng/shared", `namespace "eng" { policy = "admin" }`), "manage-*")

	for _, tt := range []struct {
		home, in, path string
		want           bool
	}{
		{"eng/ml/train", "eng/ml", "shared/a", true},
		{"eng/ml/train", "eng/ml", "later", true},
		{"eng/ml/train", "data", "any", true},
		{"eng/ml/train", "eng", "shared/a", false},
		{"eng/web", "eng/ml", "shared/a", false},
	} {
		if got := c.taskReads(tt.home, "j", tt.in, tt.path); got != tt.want {
			t.Errorf("a task of %s reads %s in %s: %v", tt.home, tt.path, tt.in, got)
		}
	}
}

func TestTheGrantCheckCountsPathsAndWhatTasksHold(t *testing.T) {
	c := newCluster(t, "eng", "eng/ml")
	const manages = `namespace "eng" { capabilities = ["manage-policies", "manage-namespaces"] } `
	wary := c.holder("eng", "eng/wary", manages+variablesOf("eng", "*=read secret/*=deny"))
	says(t, "beside the deny", c.policy(wary, "eng/a", variablesOf("eng", "app/*=read")), "")
	says(t, "over it", c.policy(wary, "eng/b", variablesOf("eng", "s*=read")), `the path "s*"`)
	says(t, "over it, with it", c.policy(wary, "eng/b", variablesOf("eng", "*=read secret/*=deny")), "")
	says(t, "lifting it", c.policy(wary, "eng/b", variablesOf("eng", "app/*=read")), "lift a deny")

	runner := c.holder("eng", "eng/runner", manages+`namespace "eng" { capabilities = ["submit-job"] }`)
	says(t, "a job's own", c.policy(runner, "eng/c", variablesOf("eng", "nomad/jobs/web=read")), "")
	says(t, "another path", c.policy(runner, "eng/d", variablesOf("eng/ml", "app/db=read")), "variables:read")
	says(t, "attaching it", c.attach(runner, "eng/a"), "variables:read")
	c.must(c.attach(wary, "eng/a"))
	says(t, "once tasks hold it", c.policy(runner, "eng/d", variablesOf("eng/ml", "app/db=read")), "")
}
