package scheduler

import (
	"bytes"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
	"drover/nodepool"
)

var histories = flag.Uint64("histories", 200, "how many random histories to check")

// TestRandomHistories interleaves users, nodes, passes and commits at random. The
// world audits every total after each entry; at the end, once all is quiet, each job
// must have what it asked for unless a scan finds no room, and the log and a
// snapshot must rebuild the same state.
func TestRandomHistories(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newScript(t, seed, 2+int(seed%7))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.Join(s.out, "\n"))
				}
			})
			w := s.world
			audit := w.onCommit
			w.onCommit = func(commit state.Commit) {
				audit(commit)
				w.checkDeployments(commit)
				w.checkHandovers(commit)
			}
			w.must(&state.PutPool{Pool: nodepool.Pool{Name: "other"}})
			var saved bytes.Buffer
			var savedAt int
			for step := range 300 {
				w.randomStep()
				if step == 150 {
					savedAt = len(w.log)
					if err := w.snap().Save(&saved); err != nil {
						t.Fatal(err)
					}
				}
			}
			w.quiesce()
			for record := range w.snap().Jobs(model.JobKey{}) {
				w.checkJob(record)
			}

			restored := state.New()
			if _, err := restored.Restore(&saved); err != nil {
				t.Fatal(err)
			}
			w.checkReplay("the log", state.New(), 0)
			w.checkReplay("a snapshot and the log after it", restored, savedAt)
		})
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }

func (w *world) randomNode() {
	_, opts := parseLine(strings.Join([]string{
		pick(w, "dc=a", "dc=b"), pick(w, "", "meta.rack=r1", "meta.rack=r2"), pick(w, "", "", "cpu=2000 memory=8000", "reserved_port=80"),
	}, " "))
	w.addNode(w.snap().PoolNamed(pick(w, "default", "default", "other")).ID, describeNode(opts))
}

func (w *world) randomJob(name string) *model.Job {
	jobType := map[byte]string{'s': "service", 'b': "batch", 'y': "system", 'z': "sysbatch"}[name[0]]
	words := []string{
		"type=" + jobType, pick(w, "", "", "pool=other", "pool=all"), pick(w, "", "", "dc=a"), pick(w, "", "", "groups=g,h"),
		pick(w, "cpu=300", "cpu=1500", "memory=2500", "disk=1500"), pick(w, "", "", "port=80", "port=0"), pick(w, "", "image=2"),
		pick(w, "", "", `constraint="meta.rack = r1"`, `constraint="node.unique.name != n2"`),
		pick(w, "", "", `distinct="node.unique.id 1"`, `distinct="meta.rack 2"`, `distinct="node.unique.id 2 job"`),
		pick(w, "", "max_parallel=1", "max_parallel=2"), pick(w, "", "attempts=1"),
		pick(w, "", "", "lost_after=2m", "lost_after=2m keep=keep_replacement", "lost_after=2m replace=0", "stop_after=1m"),
	}
	if !model.JobType(jobType).PerNode() {
		words = append(words, fmt.Sprint("count=", w.rng.IntN(7)),
			pick(w, "", "spread=meta.rack", `spread="node.datacenter a:70"`, "spread=node.unique.name"),
			pick(w, "", `affinity="50 meta.rack = r2"`, `affinity="-20 node.unique.name = n1"`))
	}
	if jobType == "service" {
		words = append(words, pick(w, "", "canary=1", "canary=2", "canary=1 auto_promote=1"), pick(w, "", "auto_revert=1"),
			pick(w, "", "", "progress=0s", "progress=2m"), pick(w, "", "", "", "ephemeral=sticky", "ephemeral=migrate"), pick(w, "", "migrate=2"))
	}
	_, opts := parseLine(strings.Join(words, " "))
	return w.job(name, opts)
}

func (w *world) randomStep() {
	name := pick(w, "s1", "s2", "s3", "b1", "b2", "y1", "z1")
	node := nodeID(1 + w.rng.IntN(w.nodes+1))
	var alloc *model.Allocation
	if all := w.allocs(); len(all) > 0 {
		alloc = pick(w, all...)
	}
	try := func(command state.Command) { _ = w.apply(command) } // refusals are part of a history
	switch n := w.rng.IntN(112); {
	case n < 25:
		w.step()
	case n < 45 && len(w.plans) > 0:
		w.commitPlan(w.rng.IntN(len(w.plans)))
	case n < 45:
		w.step()
	case n < 49 && w.nodes < 8:
		w.randomNode()
	case n < 60:
		try(&state.RegisterJob{Job: w.randomJob(name), Eval: w.newID()})
	case n < 63:
		try(&state.StopJob{Job: jobKey(name), Purge: n == 60, Eval: w.newID()})
	case n < 70:
		w.obey()
	case n < 78 && alloc != nil:
		w.report(alloc, pick(w, model.AllocFailed, model.AllocComplete, model.AllocRunning))
	case n < 80 && alloc != nil:
		try(&state.StopAlloc{Alloc: alloc.ID, Eval: w.newID()})
	case n < 83:
		try(&state.SilenceNodes{IDs: []model.ID{node}})
	case n < 88 && w.snap().Node(node) != nil:
		w.must(&state.RegisterNode{ID: node, Credential: node, Info: w.snap().Node(node).Info})
	case n < 91:
		try(&state.SetDrain{Node: node, MarkEligible: true, Drain: pick(w, nil, nil, &model.Drain{Deadline: time.Minute})})
	case n < 92:
		try(&state.PurgeNode{ID: node})
	case n < 93:
		w.failOver()
	case n < 94:
		w.sched.DryRun(w.randomJob(name))
		w.audit()
	case n < 95:
		for command := range w.snap().Garbage(w.now, state.Retention{}) {
			w.must(command)
		}
	case n < 96:
		w.limit(pick(w, nil, nil, options{"deny_pools": {"other"}}, options{"drivers": {"docker"}}))
	case n < 100:
		w.randomSteer()
	case n < 104: // a calm spell, so that deployments and drains get somewhere
		w.settle()
		w.obey()
		w.wait(11 * time.Second)
		w.settle()
	case n < 107 && w.snap().Job(jobKey(name)) != nil:
		try(&state.RegisterJob{Job: w.newImage(w.snap().Job(jobKey(name)).Job), Eval: w.newID()})
	default:
		w.wait(pick(w, time.Second, 15*time.Second, time.Minute))
	}
}

// quiesce lets the nodes obey and time pass until nothing more will happen.
func (w *world) quiesce() {
	for range 1000 {
		if w.settle(); w.obey() || w.releaseDeployments() {
			continue
		}
		if len(w.alarms) == 0 {
			entries := len(w.log)
			w.failOver()
			w.settle()
			for _, a := range w.allocs() {
				if a.ModifyIndex >= uint64(firstIndex+entries) {
					w.t.Fatalf("a wake-up was lost: a fresh leader changed %s", label(a))
				}
			}
			return
		}
		w.wait(10 * time.Second)
	}
	w.t.Fatal("the cluster does not come to rest")
}

func (w *world) checkJob(record *state.JobRecord) {
	job := record.Job
	if record.Unsettled > 0 && record.OpenEvals == 0 {
		w.t.Errorf("%s has failed allocations that nothing will look at", job.ID)
	}
	if job.Stop {
		if record.Live+record.OpenEvals > 0 {
			w.t.Errorf("%s is stopped, yet has %d live allocations and %d open evaluations", job.ID, record.Live, record.OpenEvals)
		}
		return
	}
	allocs := slices.Collect(w.snap().JobAllocs(job))
	for _, group := range job.Groups {
		if w.snap().DeploymentOf(job).Group(group.Name).OnTrial() {
			continue // the version before fills the slots that it had
		}
		held := map[slot]bool{}
		for _, a := range allocs {
			at := slotOf(a)
			switch {
			case a.Group.Name != group.Name || a.Stop != model.NotStopped:
			case a.Live() && (held[at] || a.Canary || a.Index >= group.Count || w.snap().Node(a.Node).Status != model.NodeReady):
				w.t.Errorf("%s should not be live", label(a))
			case a.Live() || a.Job == job && !a.Unsettled():
				held[at] = true
			}
		}
		for node := range w.snap().Nodes(model.ID{}) {
			wanted := len(held) < group.Count
			if job.Type.PerNode() {
				wanted = !held[slot{node: node.ID}] && record.Status != state.JobDead
			}
			if wanted && w.fitsByScan(job, group, node) && !w.barredByScan(job, group, node) {
				w.t.Errorf("%s.%s lacks an allocation that fits on %s", job.ID, group.Name, node.Info.Name)
			}
		}
		if lacking := group.Count - len(held); !job.Type.PerNode() && record.Queued(group.Name) < lacking {
			w.t.Errorf("%s.%s lacks %d, and shows %d queued", job.ID, group.Name, lacking, record.Queued(group.Name))
		}
	}
}

// fitsByScan decides from the stored rows alone, with no running total or index.
func (w *world) fitsByScan(job *model.Job, group *model.Group, node *model.Node) bool {
	snap := w.snap()
	s := &seat{host: hostOf(snap, "global", node)}
	for a := range snap.NodeAllocs(node.ID) {
		if a.Live() {
			s.usage.Add(a.Claim())
		}
	}
	limits := newLimits(group)
	for a := range snap.JobAllocs(job) {
		if a.Live() {
			limits.add(hostOf(snap, "global", snap.Node(a.Node)), 1, a.Group.Name != group.Name)
		}
	}
	return node.Schedulable() && permitFor(snap, job).allows(s.host) && compileRules(job, group).suits(s.host) && s.lacks(group, compileRules(job, group).devices) == "" && limits.objection(s.host) == ""
}

func (w *world) checkReplay(what string, store *state.Store, from int) {
	for i, entry := range w.log[from:] {
		_ = store.Apply(uint64(firstIndex+from+i), entry) // refused as it was the first time
	}
	store.Publish()
	if err := store.Audit(); err != nil {
		w.t.Fatal(err)
	}
	rows := func(s *state.Snapshot) []any {
		return []any{
			s.Index, s.Time, s.TableIndex(state.Allocs), s.Counts(), slices.Collect(s.Pools("")), slices.Collect(s.Nodes(model.ID{})),
			slices.Collect(s.Jobs(model.JobKey{})), slices.Collect(s.Allocs(model.ID{})), slices.Collect(s.Evals(model.ID{})),
			slices.Collect(s.Deployments(model.ID{})),
		}
	}
	for i, want := range rows(w.snap()) {
		if !reflect.DeepEqual(want, rows(store.Snapshot())[i]) {
			w.t.Errorf("%s gives other %T", what, want)
		}
	}
}

// mixedWorld has random nodes in two pools, and audits nothing until asked.
func mixedWorld(t *testing.T, seed uint64, nodes int) *world {
	w := newWorld(t, seed, Alone.Slice)
	w.onCommit = func(state.Commit) {}
	w.must(&state.PutPool{Pool: nodepool.Pool{Name: "other"}})
	for range nodes {
		w.randomNode()
	}
	return w
}

// TestIndexAgreesWithScan places one allocation at a time on a cluster of mixed
// nodes, and demands the fullest node that a scan finds, or none.
func TestIndexAgreesWithScan(t *testing.T) {
	for seed := range uint64(10) {
		w := mixedWorld(t, seed, 40)
		for i := range 250 {
			_, opts := parseLine(fmt.Sprintf("cpu=%d memory=%d disk=%d %s %s", 1+w.rng.IntN(1500), 1+w.rng.IntN(1500), 1+w.rng.IntN(1500),
				pick(w, "", "", "port=80", "port=0"), pick(w, "", "pool=all", `constraint="meta.rack = r1"`)))
			job := w.job(fmt.Sprint("job", i), opts)
			var want model.ID
			fullest := 0.0
			for node := range w.snap().Nodes(model.ID{}) {
				if fullness := w.sched.fleet.seats[node.ID].fullness(job.Groups[0].Resources); w.fitsByScan(job, job.Groups[0], node) && fullness > fullest+1e-9 {
					want, fullest = node.ID, fullness
				}
			}
			w.must(&state.RegisterJob{Job: job, Eval: w.newID()})
			w.settle()
			var got model.ID
			for a := range w.snap().JobAllocs(w.snap().Job(job.JobKey).Job) {
				got = a.Node
			}
			if got != want && (got.IsZero() || w.sched.fleet.seats[got].fullness(model.Resources{}) < fullest-1e-9 || want.IsZero()) {
				t.Fatalf("seed %d, job %d: the index chose %q, and a scan %q", seed, i, got, want)
			}
		}
		w.audit()
	}
}

func TestFreedRoomCostsFewPassesHoweverManyWait(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.onCommit = func(state.Commit) {}
	s.run("nodes 1")
	for i := range 500 {
		s.run(fmt.Sprint("job batch", i, " type=batch cpu=4000"))
	}
	s.report(s.latest("batch0["), model.AllocComplete)
	if passes := s.settle(); passes != 1 || !s.latest("batch1[").Live() {
		t.Errorf("one free slot took %d passes, want only the one that fills it", passes)
	}
}

func TestSmallTenantPassesBetweenSlicesOfLargeJobs(t *testing.T) {
	s := newScript(t, 1, 5)
	s.run("nodes 10")
	s.must(&state.PutNamespace{Namespace: namespace.Namespace{Name: "quiet"}})
	for i := range 5 {
		s.must(&state.RegisterJob{Job: s.job(fmt.Sprint("flood", i), options{"count": {"30"}}), Eval: s.newID()})
	}
	quiet := s.job("quiet", nil)
	quiet.Namespace = s.snap().NamespaceNamed("quiet").ID
	s.must(&state.RegisterJob{Job: quiet, Eval: s.newID()})
	s.settle()
	if ahead := slices.Index(s.allocs(), s.latest("quiet")); ahead != 5 || len(s.allocs()) != 151 {
		t.Errorf("%d of %d allocations were placed before the quiet tenant's, want one slice of 5", ahead, len(s.allocs()))
	}
}

func TestNoJobMakesAPassLongOrAPlanLarge(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.onCommit = func(state.Commit) {}
	s.run("nodes 2000")
	s.must(&state.RegisterJob{Job: s.job("wide", options{"count": {"1000"}, "spread": {"node.unique.id"}}), Eval: s.newID()})
	if passes := s.settle(); passes < 4 || len(s.allocs()) != 1000 {
		t.Errorf("ranking every node for each of %d placements took only %d passes", len(s.allocs()), passes)
	}

	groups := "g" + strings.Join(strings.Fields(strings.Trim(fmt.Sprint(s.rng.Perm(1000)), "[]")), ",g")
	s.run("job wordy groups=" + groups + " dc=" + strings.Repeat("x", 100_000))
	if size := len(s.log[len(s.log)-1]); size > 1<<20 || s.snap().Job(jobKey("wordy")).Queued("g999") != 1 {
		t.Errorf("explaining 1,000 groups took an entry of %d bytes", size)
	}
}
