package state

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"drover/internal/model"
	"drover/ledger"
	"drover/namespace"
	"drover/nodepool"
)

// bill is core-, GiB- and GPU-seconds and cost, by account.
type bill map[string][4]float64

func (b bill) add(a ledger.Account, amounts [4]float64) {
	for m, sum := range b[fmt.Sprint(a)] {
		amounts[m] += sum
	}
	b[fmt.Sprint(a)] = amounts
}

func billOf(s *Snapshot, from, to model.Time) bill {
	b := bill{}
	for account, a := range s.Used(from, to) {
		b.add(*account, [4]float64{a.Of(ledger.Cores), a.Of(ledger.Memory), a.Of(ledger.GPUs), a.Of(ledger.Cost)})
	}
	return b
}

func sameBill(t *testing.T, got, want bill) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-5, 0)); diff != "" { // cores are counted in millionths
		t.Fatalf("the bill differs (-want +got):\n%s", diff)
	}
}

func saved(t *testing.T, s *Snapshot) []byte {
	var out bytes.Buffer
	check(t, s.Save(&out))
	return out.Bytes()
}

// stretch is a time for which one allocation was live on unchanged terms.
type stretch struct {
	account   ledger.Account
	from, to  model.Time
	perSecond [4]float64
}

// billedHistory does random things to a cluster, and keeps a record of its own of what was live.
type billedHistory struct {
	*cluster
	*rand.Rand
	made      int
	coreMHz   map[model.ID]float64 // by allocation
	stretches []stretch
}

func (h *billedHistory) newID() model.ID {
	h.made++
	return model.ID{byte(h.made), byte(h.made >> 8), 7}
}

func anyOf[T any](h *billedHistory, all ...T) (one T) {
	if len(all) == 0 {
		return one
	}
	return all[h.IntN(len(all))]
}

// run lets time pass and tries a command, which may be refused.
func (h *billedHistory) run(command Command) {
	s := h.Snapshot()
	h.now = h.now.Add(time.Duration(h.Int64N(int64(anyOf(h, time.Second, time.Second, time.Hour, 30*time.Hour)))))
	if h.IntN(150) == 0 {
		h.now = h.now.Add(300 * ledger.Day)
	} else if h.IntN(20) == 0 {
		h.now = h.now.Add(-time.Minute) // a new leader's clock
	}
	_ = h.try(command)
	h.record(s, h.Snapshot().Time)
}

func (h *billedHistory) record(s *Snapshot, until model.Time) {
	for a := range s.Allocs(model.ID{}) {
		if _, seen := h.coreMHz[a.ID]; !seen {
			info := s.Node(a.Node).Info
			h.coreMHz[a.ID] = float64(info.Total.CPU) / float64(info.Cores)
		}
		if !a.Live() {
			continue
		}
		ns, pool, r := s.Namespace(a.Job.Namespace), s.Pool(a.Pool), a.Group.Resources
		account := ledger.Account{Path: ns.Path, Namespace: ns.Name, Job: a.Job.ID[:1], Pool: pool.Name, Priority: s.Priority(ns.ID, a.Job.Priority)}
		cores, gib, gpus := float64(r.CPU)/h.coreMHz[a.ID]+float64(r.Cores), float64(r.MemoryMB)/1024, 0.0
		if a.Hardware != nil {
			gpus = float64(a.Hardware.GPUShare) / 1000
		}
		p := pool.Price
		cost := (cores*p.CoreHour + gib*p.GiBHour + gpus*p.GPUHour) * p.Factor(account.Priority) / 3600
		h.stretches = append(h.stretches, stretch{account, s.Time, until, [4]float64{cores, gib, gpus, cost}})
	}
}

func (h *billedHistory) recount(from, to model.Time) bill {
	b := bill{}
	for _, s := range h.stretches {
		if seconds := time.Duration(min(s.to, to) - max(s.from, from)).Seconds(); seconds > 0 {
			b.add(s.account, [4]float64{s.perSecond[0] * seconds, s.perSecond[1] * seconds, s.perSecond[2] * seconds, s.perSecond[3] * seconds})
		}
	}
	return b
}

func (h *billedHistory) registerNode(node model.ID) {
	info := nodeInfo()
	info.Cores, info.Total = 300+h.IntN(700), model.Resources{CPU: 1 << 20, MemoryMB: 1 << 20, DiskMB: 1 << 20, Cores: 300, GPUs: 300}
	h.run(&Enrol{Credential: nodepool.Credential{ID: node, Pool: h.Snapshot().PoolNamed(map[model.ID]string{node1: "default", node2: "gpu"}[node]).ID, Expires: 1 << 62}})
	h.run(&RegisterNode{ID: node, Credential: node, Info: info})
}

func (h *billedHistory) step() {
	s := h.Snapshot()
	ns, record := anyOf(h, slices.Collect(s.Namespaces(""))...), anyOf(h, slices.Collect(s.Jobs(model.JobKey{}))...)
	alloc, node := anyOf(h, slices.Collect(s.Allocs(model.ID{}))...), anyOf(h, node1, node2)
	switch n := h.IntN(20); {
	case n < 1:
		h.run(&PutPool{Pool: nodepool.Pool{Name: anyOf(h, "default", "gpu"), Price: nodepool.Price{
			CoreHour: float64(1 + h.IntN(3)), GiBHour: 0.25, GPUHour: 2.5, Discounts: []nodepool.Discount{{BelowPriority: 40, Factor: anyOf(h, 0, 0.5)}},
		}}})
	case n < 4:
		limits := namespace.Limits{Sharing: namespace.Sharing{Priority: namespace.Priority{Max: anyOf(h, 0, 30, 60)}}}
		h.run(&PutNamespace{Namespace: namespace.Namespace{Name: anyOf(h, "a", "b", "a/c", ns.Name), Limits: limits}})
	case n < 5:
		if to := s.NamespaceNamed(anyOf(h, "a", "b")); to != nil && !to.Within(ns.ID) && ns.ID != model.DefaultNamespace && len(to.Path) < 3 {
			h.run(&MoveNamespace{ID: ns.ID, Parent: to.ID, Segment: fmt.Sprint("m", s.Index)})
		}
	case n < 6:
		h.deleteNamespace(ns)
	case n < 7:
		h.run(&PurgeNode{node})
		h.registerNode(node)
	case n < 8:
		for _, c := range slices.Collect(s.Garbage(s.Time, Retention{})) {
			h.run(c)
		}
	case n < 10:
		for _, c := range slices.Collect(s.UnsettledUsage(s.Time)) {
			h.run(c)
		}
	case n < 13 || record == nil:
		h.registerJob(ns.ID)
	case n < 17:
		h.place(record.Job, node)
	case n < 18:
		h.run(&StopJob{Job: record.Job.JobKey, Purge: h.IntN(2) == 0, Eval: h.newID()})
	case alloc != nil:
		h.run(anyOf[Command](h, report(alloc.Node, alloc.ID, model.AllocRunning), report(alloc.Node, alloc.ID, model.AllocFailed), &StopAlloc{Alloc: alloc.ID, Eval: h.newID()}))
	}
}

func (h *billedHistory) deleteNamespace(ns *namespace.Namespace) {
	for record := range h.Snapshot().NamespaceJobs(model.JobKey{Namespace: ns.ID}) {
		h.run(&StopJob{Job: record.Job.JobKey, Purge: true, Eval: h.newID()})
	}
	h.run(&DeleteNamespace{ID: ns.ID, Recursive: true})
}

// registerJob names a child after its parent, whose name is one letter.
func (h *billedHistory) registerJob(ns model.NamespaceID) {
	job := fullJob(model.JobKey{Namespace: ns, ID: anyOf(h, "x", "y", "p/1", "p/2")}, h.newID().String())
	job.Priority, job.Groups[0].Ports = anyOf(h, 20, 50, 90), nil
	if job.ID == "y" {
		job.Groups[0].Resources.Cores = 2
	} else if job.ID != "x" {
		job.Launch = &model.Launch{Parent: "p"}
	}
	h.run(&RegisterJob{Job: job, Eval: h.newID()})
}

// place adds allocations, and updates in place those that there are.
func (h *billedHistory) place(job *model.Job, node model.ID) {
	var edits []Edit
	for a := range h.Snapshot().JobAllocs(job) {
		if a.Live() {
			edits = append(edits, Edit{ID: a.ID, Adopt: true})
		}
	}
	hardware := anyOf(h, nil, &model.Hardware{GPUShare: 143}, &model.Hardware{GPUShare: 2000})
	h.run(h.plan(job.JobKey, edits, Placement{ID: h.newID(), Node: node, Hardware: hardware}, Placement{ID: h.newID(), Node: node1}))
}

func TestBillEqualsARecount(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := &billedHistory{cluster: newCluster(t), Rand: rand.New(rand.NewPCG(seed, 0)), coreMHz: map[model.ID]float64{}}
			h.do(&SettleUsage{}, &PutPool{Pool: nodepool.Pool{Name: "gpu"}})
			h.registerNode(node1)
			h.registerNode(node2)
			for range 200 {
				if h.step(); h.IntN(40) == 0 {
					_, err := h.Restore(bytes.NewReader(saved(t, h.Snapshot())))
					check(t, err)
				}
			}
			s := h.Snapshot()
			now := s.Time.Add(90 * time.Minute)
			h.record(s, now)
			if len(h.recount(0, now)) == 0 {
				t.Fatal("nothing ran")
			}
			some := func() model.Time { return now.Add(-time.Duration(h.Int64N(int64(10 * ledger.Day)))) }
			for _, asked := range [][2]model.Time{{0, now}, {0, some()}, {some(), now}, {some(), some()}, {some(), some()}} {
				from, to := ledger.Period(asked[0], asked[1], now)
				sameBill(t, billOf(s, from, to), h.recount(from, to))
			}

			replayed := New()
			for i, entry := range h.log {
				_ = replayed.Apply(uint64(firstIndex+i), entry)
			}
			r := replayed.Publish().After
			if !cmp.Equal(slices.Collect(r.lines.all()), slices.Collect(s.lines.all())) || !cmp.Equal(slices.Collect(r.meters.all()), slices.Collect(s.meters.all())) {
				t.Error("the log alone makes another ledger than it did with restores in between")
			}
		})
	}
}

func TestWorkFromBeforeTheLedgerCountsFromItsOpening(t *testing.T) {
	c := newCluster(t)
	c.addNode(node1)
	c.do(&RegisterJob{Job: fullJob(web, "v0"), Eval: id(40)})
	c.do(c.plan(web, nil, Placement{ID: id(20), Node: node1}))
	c.now = c.now.Add(ledger.Day)
	c.do(slices.Collect(c.Snapshot().UnsettledUsage(c.now))[0])

	want := bill{}
	want.add(ledger.Account{Path: []model.NamespaceID{model.DefaultNamespace}, Namespace: "default", Job: "web", Pool: "default", Priority: 60},
		[4]float64{100 * 500 / (1100 / 4.0), 100 * 64 / 1024.0})
	sameBill(t, billOf(c.Snapshot(), 0, c.now.Add(100*time.Second)), want)
}

func TestLedgerStaysBoundedUnderUniqueNames(t *testing.T) {
	c := newCluster(t)
	c.do(&SettleUsage{})
	const jobs, hours = ledger.MaxNamed + 50, 2
	for n := range jobs * hours {
		account := &ledger.Account{Path: []model.NamespaceID{model.DefaultNamespace}, Job: fmt.Sprint("job", n)}
		m := &ledger.Meter{Account: account, Held: ledger.Held{ledger.Memory: 1024}, Since: c.now.Add(time.Duration(n/jobs) * time.Hour)}
		c.db.post(m, m.Since.Add(time.Second))
	}
	for _, stage := range []struct {
		after             time.Duration
		lines, gibSeconds int
	}{
		{ledger.Day, hours * (ledger.MaxNamed + 1), jobs * hours},
		{ledger.KeepHours, ledger.MaxNamed + 1, jobs * hours},
		{ledger.KeepDays, 0, 0},
	} {
		c.now = c.now.Add(stage.after)
		for command := range c.Publish().After.UnsettledUsage(c.now) {
			c.do(command)
		}
		var lines, sum float64
		for _, amount := range c.Snapshot().Used(0, c.now) {
			lines, sum = lines+1, sum+amount.Of(ledger.Memory)
		}
		if int(lines) != stage.lines || int(math.Round(sum)) != stage.gibSeconds {
			t.Errorf("%v later there are %v lines with %v GiB-seconds, want %+v", stage.after, lines, sum, stage)
		}
	}
}
