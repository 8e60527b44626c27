package scheduler

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

var tenants = []string{"a", "a/x", "a/y", "b", "b/x", "c"}

// TestRandomSharing runs random work under random limits. No entry may take a
// subtree past a quota, evict protected work or break a gang. Then the scheduler must
// come to rest, with nothing left for a fresh leader to do, and every guarantee that fits met.
func TestRandomSharing(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newScript(t, seed, 2+int(seed%7))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.Join(s.out, "\n"))
				}
			})
			do := func(words ...string) {
				s.say("> %s", strings.Join(words, " "))
				args, opts := parseLine(strings.Join(words, " "))
				s.do(args[0], args[1:], opts)
			}
			w, audit := s.world, s.onCommit
			w.onCommit = func(commit state.Commit) {
				audit(commit)
				w.checkQuotas(commit)
				w.checkEvictions(commit)
			}
			do("pool other", pick(w, "", "discount_below=20", "algorithm=spread"))
			do("scheduler", pick(w, "", "preempt=service,batch", "preempt=service,batch,system"))
			do("nodes 3")
			do("nodes 1 gpus=4 cores=4")
			do("nodes 1 pool=other")
			for _, name := range tenants {
				do("namespace", name, w.randomLimits(name))
			}
			for range 150 {
				w.randomSharingStep(do)
			}
			w.quiesce()
			for record := range w.snap().Jobs(model.JobKey{}) {
				if !record.Job.Gang {
					w.checkJob(record)
					w.checkGuarantee(record)
				}
			}
			w.checkReplay("the log", state.New(), 0)
		})
	}
}

func (w *world) randomLimits(name string) string {
	return strings.Join([]string{
		pick(w, "", "", "max=60", "min=30"), pick(w, "", "", "", "protected=1", "protected=0"), pick(w, "", "", "may_evict=a", "may_evict=none"),
		pick(w, "", "weight=2"), pick(w, "", "", "quota=cpu:6000", "quota=from:20,cpu:4000", "quota=pool:other,allocations:1 quota=from:70,gpus:2,cpu:3000"),
		pick(w, "", fmt.Sprint("guarantee=cpu:", 6000/len(name)), fmt.Sprint("guarantee=gpus:1,cpu:", 3000/len(name))),
	}, " ")
}

func (w *world) randomSharingStep(do func(...string)) {
	number := w.rng.IntN(12)
	name, node := fmt.Sprint("j", number), fmt.Sprint("n", 1+w.rng.IntN(w.nodes))
	switch n := w.rng.IntN(100); {
	case n < 25:
		w.step()
	case n < 45 && len(w.plans) > 0:
		w.commitPlan(w.rng.IntN(len(w.plans)))
	case n < 50:
		w.settle()
	case n < 72:
		kind := []string{"type=service", "type=batch", "type=batch gang=1", "type=service", "type=batch", "max_parallel=1 canary=1 auto_promote=1", "gang=1 groups=g,h"}[number%7]
		do("job", name, kind, "ns="+tenants[number%len(tenants)], fmt.Sprint("count=", 1+w.rng.IntN(5)), pick(w, "", "", "", "pool=all", "pool=other"),
			pick(w, "priority=10", "priority=25", "priority=50", "priority=80"), pick(w, "cpu=1000", "cpu=1000", "cpu=2000", "cpu=4000", "gpus=1", "gpus=2 cores=1"))
	case n < 76 && w.snap().Job(w.key(name)) != nil:
		do(pick(w, "stop", "purge"), name)
	case n < 82:
		w.obey()
	case n < 90 && len(w.allocs()) > 0:
		w.report(pick(w, w.allocs()...), pick(w, model.AllocFailed, model.AllocComplete))
	case n < 93:
		tenant := pick(w, tenants...)
		do("namespace", tenant, w.randomLimits(tenant))
	case n < 95:
		do(pick(w, "drain", "undrain", "undrain"), node)
	case n < 96:
		do("fault n4", pick(w, "", "g0", "g1 g2"))
	case n < 97:
		w.failOver()
	default:
		w.wait(pick(w, time.Second, time.Minute, 10*time.Minute))
	}
}

func (w *world) checkQuotas(commit state.Commit) {
	// A second copy that comes to count was placed under the limits of its time.
	if len(commit.Entries) == 0 || len(commit.Entries[0].Namespaces) > 0 ||
		slices.ContainsFunc(commit.Entries[0].Allocs, func(c state.Change[model.Allocation]) bool {
			return c.Old != nil && c.New != nil && c.Old.Shadow != c.New.Shadow
		}) {
		return
	}
	for ns := range commit.After.Namespaces("") {
		for _, q := range ns.Limits.Sharing.Quotas {
			counts := func(k namespace.Kind) bool {
				return k.Priority >= q.MinPriority && (q.Pool == "" || q.Pool == k.PoolName)
			}
			before, after := recount(commit.Before, ns.ID, counts), recount(commit.After, ns.ID, counts)
			for d := range namespace.Dimensions {
				if after[d] > before[d] && after[d] > q.Limit[d] {
					w.t.Fatalf("%s went from %d to %d %s, past its quota of %d", ns.Name, before[d], after[d], d, q.Limit[d])
				}
			}
		}
	}
}

func (w *world) checkEvictions(commit state.Commit) {
	for _, entry := range commit.Entries {
		for _, c := range entry.Allocs {
			if c.Old == nil || c.New == nil || c.Old.Eviction == c.New.Eviction {
				continue
			}
			if namespace.KindOf(commit.After, namespace.WorkOf(c.Old)).Protected {
				w.t.Fatalf("%s was protected", label(c.Old))
			}
			// A member that a scale-down has made surplus may still be on its way out.
			record := commit.After.RecordOf(c.Old.Job)
			if record == nil {
				continue
			}
			job := record.Job
			wanted := func(a *model.Allocation) bool {
				return a.Live() && job.Group(a.Group.Name) != nil && a.Index < job.Group(a.Group.Name).Count
			}
			if c.Old.Job.Gang && slices.ContainsFunc(slices.Collect(commit.After.JobAllocs(job)), wanted) {
				w.t.Fatalf("the gang %s was evicted in part", c.Old.Job.ID)
			}
		}
	}
}

// checkGuarantee fails if a job waits within its guarantee while a node could be
// cleared for it of work that is neither protected nor under any guarantee of its own.
func (w *world) checkGuarantee(record *state.JobRecord) {
	job, f := record.Job, newFleet(w.snap(), "global", nil)
	if record.Queued("g") == 0 || w.snap().DeploymentOf(job).Group("g").OnTrial() { // what waits then may be of the version before
		return
	}
	c := f.newClaimant(job, job.Groups[0])
	for _, s := range f.seats {
		if !c.suits(s) || c.footingOn(s).reclaims == 0 || c.bar(c.leastOn(s)) != "" {
			continue
		}
		cleared := &seat{host: s.host}
		for a := range w.snap().NodeAllocs(s.ID) {
			top := f.pathOf(a.Job.Namespace)[0]
			if a.Live() && (top == c.path()[0] || f.guarantors[top] != nil || a.Job.Gang || f.books.Kind(namespace.WorkOf(a)).Protected) {
				cleared.usage.Add(a.Claim())
			}
		}
		if cleared.lacks(c.group, c.rules.devices) == "" {
			w.t.Errorf("%s waits within its guarantee, and could have %s", job.ID, s.Info.Name)
		}
	}
}

func TestSharesConvergeOnTheWeights(t *testing.T) {
	for seed := range uint64(5) {
		s := newScript(t, seed, Alone.Slice)
		s.onCommit = func(state.Commit) {}
		weight := map[string]float64{}
		s.run("nodes 30")
		for _, name := range tenants {
			weight[name] = float64(1 + s.rng.IntN(4))
			s.run(fmt.Sprint("namespace ", name, " weight=", weight[name]))
		}
		// The first to come takes everything.
		for _, i := range s.rng.Perm(len(tenants)) {
			for j := range pick(s.world, 1, 4) {
				s.run(fmt.Sprintf("job j%d-%d type=batch ns=%s count=600 cpu=%d", i, j, tenants[i], pick(s.world, 500, 1000)))
			}
		}
		for range 40 {
			for a := range s.snap().Allocs(model.ID{}) {
				if a.Live() && s.rng.IntN(12) == 0 {
					s.report(a, model.AllocComplete)
				}
			}
			s.settle()
		}
		use := func(name string) float64 {
			return float64(recount(s.snap(), s.snap().NamespaceNamed(name).ID, func(namespace.Kind) bool { return true })[namespace.CPU])
		}
		top := 120_000 / (weight["a"] + weight["b"] + weight["c"])
		for name, want := range map[string]float64{
			"a": top * weight["a"], "b": top * weight["b"], "c": top * weight["c"],
			"a/x": use("a") * weight["a/x"] / (1 + weight["a/x"] + weight["a/y"]), "b/x": use("b") * weight["b/x"] / (1 + weight["b/x"]),
		} {
			if math.Abs(use(name)-want) > 6000 {
				t.Errorf("seed %d: with weights %v, %s has %.0f MHz of 120,000, want about %.0f", seed, weight, name, use(name), want)
			}
		}
	}
}

func TestWorkersFollowTheTree(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.run("nodes 1")
	s.run("namespace a max_workers=1")
	s.run("namespace a/x")
	s.run("namespace b")
	for i, ns := range []string{"a", "a/x", "b", "b"} {
		s.must(&state.RegisterJob{Job: s.job(fmt.Sprint(ns, i), options{"ns": {ns}}), Eval: s.newID()})
	}
	take := func(ns string) string {
		w := newWorker(0)
		if ns != "" {
			w.serves = s.snap().NamespaceNamed(ns).ID
		}
		if p := s.sched.queue.take(w, Alone); p != nil {
			return p.job.ID
		}
		return "nothing"
	}
	got := []string{take("a/x"), take("a"), take(""), take(""), take("")}
	if want := []string{"a/x1", "nothing", "b2", "b3", "nothing"}; !slices.Equal(got, want) {
		t.Errorf("the workers took %v, want %v", got, want)
	}
	if a := s.sched.Tenants()[s.snap().NamespaceNamed("a").ID]; a.Busy != 1 || a.Queued != 1 {
		t.Errorf("a has %+v, want one job at work and one queued", *a)
	}
}

func TestADedicatedWorkerIsHiredWhileRunning(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.onCommit = func(state.Commit) {}
	s.run("nodes 1")
	s.run("namespace a")
	planned := make(chan string)
	s.sched = New(s.snap(), Config{Submit: func(plan *state.Plan, _ func(error)) { planned <- plan.Job.ID }}) // with no shared worker
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		s.sched.Run(ctx)
		close(stopped)
	}()
	s.must(&state.RegisterJob{Job: s.job("other", nil), Eval: s.newID()})
	s.must(&state.RegisterJob{Job: s.job("own", options{"ns": {"a"}}), Eval: s.newID()})
	s.share("a", options{"dedicated": {"1"}})
	if job := <-planned; job != "own" {
		t.Errorf("the worker took %s", job)
	}
	stop()
	<-stopped
	if queued, _ := s.sched.Backlog(); queued != 1 {
		t.Errorf("%d jobs are queued, want the other tenant's", queued)
	}
}

func TestTwoLargeGangsBothRun(t *testing.T) {
	for seed := range uint64(5) {
		s := newScript(t, seed, 3)
		s.run("nodes 4 gpus=8")
		s.run("job small type=batch count=12 gpus=2")
		for _, name := range []string{"first", "second"} {
			_, opts := parseLine("type=batch gang=1 count=3 gpus=8")
			s.must(&state.RegisterJob{Job: s.job(name, opts), Eval: s.newID()})
		}
		done := func(name string) bool { return s.snap().Job(jobKey(name)).Status == state.JobDead }
		for round := 0; !done("first") || !done("second"); round++ {
			if round == 200 {
				t.Fatalf("seed %d: the gangs never both ran", seed)
			}
			s.run(fmt.Sprint("job more", round, " type=batch gpus=1"))
			for a := range s.snap().Allocs(model.ID{}) {
				if a.Live() && s.rng.IntN(4) == 0 {
					s.report(a, model.AllocComplete)
				}
			}
		}
	}
}

func TestAGangThatGrowsIsStillEvictedWhole(t *testing.T) {
	const grow, evict = "job train gang=1 count=2 cpu=2000", "job urgent priority=90 cpu=4000"
	for _, lines := range [][]string{{grow, evict}, {evict, grow}} {
		s := newScript(t, 1, Alone.Slice)
		for _, line := range []string{"scheduler preempt=service", "nodes 1", "job train gang=1 cpu=2000", "job filler priority=10 cpu=2000", "nodes 1 cpu=2000"} {
			s.run(line)
		}
		for _, line := range lines { // both are planned before either lands
			args, opts := parseLine(line)
			s.do(args[0], args[1:], opts)
			s.step()
		}
		s.settle()
		if live := s.snap().Job(jobKey("train")).Live; live != 0 {
			t.Errorf("after %q, %d members run without the rest", lines, live)
		}
	}
}

func TestATenantRunsOnlySoFarAheadOfTheLog(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.onCommit = func(state.Commit) {}
	s.run("nodes 20")
	s.run("namespace quiet")
	s.sched.config.Pace = func() Pace { return Reserved }
	passes := func() (n int) {
		for p := s.sched.queue.take(newWorker(0), Reserved); p != nil; p = s.sched.queue.take(newWorker(0), Reserved) {
			s.sched.schedule(p.work, s.now, s.rng)
			n++
		}
		return n
	}
	for i := range 3 {
		s.must(&state.RegisterJob{Job: s.job(fmt.Sprint("flood", i), options{"count": {"200"}}), Eval: s.newID()})
	}
	if n := passes(); n != 1 || len(s.plans[0].plan.Groups[0].Place) != Reserved.Slice {
		t.Fatalf("the flood got %d passes before any plan had landed, want one slice", n)
	}
	s.must(&state.RegisterJob{Job: s.job("small", options{"ns": {"quiet"}}), Eval: s.newID()})
	if passes() != 1 || s.plans[1].plan.Job.ID != "small" {
		t.Fatal("the other tenant was held up")
	}
	if s.commitPlan(0); passes() != 1 {
		t.Error("the flood did not go on once its plan had landed")
	}
}
