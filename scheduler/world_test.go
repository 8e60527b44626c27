package scheduler

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
	"drover/nodepool"
)

// world is a store and a scheduler with no goroutines and no clock, so that a
// test chooses when each pass runs and when each plan commits.
type world struct {
	t     testing.TB
	store *state.Store
	sched *Scheduler
	rng   *rand.Rand
	now   model.Time
	slice int

	log      [][]byte // every entry, from firstIndex
	plans    []submitted
	alarms   map[model.JobKey]model.Time
	nodes    int
	onCommit func(state.Commit)
}

type submitted struct {
	plan *state.Plan
	done func(error)
}

const firstIndex = 3

func newWorld(t testing.TB, seed uint64, slice int) *world {
	w := &world{t: t, store: state.New(), rng: rand.New(rand.NewPCG(seed, 1)), now: model.Time(time.Hour), slice: slice}
	w.onCommit = func(state.Commit) { w.audit() }
	w.failOver()
	return w
}

// failOver starts a new leader, and loses the plans in flight.
func (w *world) failOver() {
	w.plans, w.alarms = nil, map[model.JobKey]model.Time{}
	w.sched = New(w.snap(), Config{Region: "global", Submit: func(plan *state.Plan, done func(error)) {
		w.plans = append(w.plans, submitted{plan, done})
	}})
	w.sched.config.Pace = func() Pace { return Pace{w.slice, Alone.Parts, Alone.Ahead} }
	w.sched.setAlarm = func(key model.JobKey, at model.Time) {
		if w.alarms[key] = at; at == 0 {
			delete(w.alarms, key)
		}
	}
}

func (w *world) snap() *state.Snapshot { return w.store.Snapshot() }

func (w *world) newID() model.ID { return (&pass{rng: w.rng}).newID() }

func (w *world) apply(command state.Command) error {
	entry := state.Encode(command)
	state.Stamp(entry, w.now)
	w.log = append(w.log, entry)
	err := w.store.ApplyTwin(uint64(firstIndex+len(w.log)-1), entry, state.Twin(command)) // as a leader does
	commit := w.store.Publish()
	w.sched.Observe(commit)
	w.onCommit(commit)
	return err
}

func (w *world) must(command state.Command) {
	w.t.Helper()
	if err := w.apply(command); err != nil {
		w.t.Fatalf("%T: %v", command, err)
	}
}

// step runs one pass, if a job waits for one.
func (w *world) step() bool {
	if w.sched.queue.waiting() == 0 {
		return false
	}
	shared := newWorker(0)
	next := w.sched.queue.take(shared, Alone)
	w.sched.schedule(next.work, w.now, w.rng)
	w.sched.queue.worked(shared, next, 0)
	return true
}

func (w *world) commitPlan(i int) {
	s := w.plans[i]
	w.plans = slices.Delete(w.plans, i, i+1)
	s.done(w.apply(s.plan))
}

// settle schedules until nothing is left to do, and returns how many passes that took.
func (w *world) settle() (passes int) {
	for ; passes < 5000; passes++ {
		for len(w.plans) > 0 {
			w.commitPlan(0)
		}
		if !w.step() {
			return passes
		}
	}
	w.t.Fatal("the scheduler does not come to rest")
	return passes
}

// wait moves the clock on, and rings the alarms that are due.
func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	byName := func(a, b model.JobKey) int { return slices.Compare([]byte(a.ID), []byte(b.ID)) }
	for _, key := range slices.SortedFunc(maps.Keys(w.alarms), byName) {
		if w.alarms[key] <= w.now {
			delete(w.alarms, key)
			w.sched.look(key, model.TriggerRollout)
		}
	}
}

func nodeID(n int) (id model.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func newNodeInfo() *model.NodeInfo {
	return &model.NodeInfo{
		Datacenter: "dc1", Meta: map[string]string{}, Drivers: map[string]model.Driver{model.RawExecDriver: {Healthy: true}},
		Total:        model.Resources{CPU: 4000, MemoryMB: 4000, DiskMB: 4000},
		DynamicPorts: model.PortRange{First: 20000, Last: 20002},
	}
}

func (w *world) addNode(pool model.PoolID, info *model.NodeInfo) {
	w.nodes++
	id := nodeID(w.nodes)
	info.Name = fmt.Sprint("n", w.nodes)
	w.must(&state.Enrol{Credential: nodepool.Credential{ID: id, Pool: pool, Expires: 1 << 62}})
	w.must(&state.RegisterNode{ID: id, Credential: id, Info: info})
}

func (w *world) report(a *model.Allocation, status model.AllocStatus) {
	update := model.AllocUpdate{ID: a.ID, Status: status, Ready: status == model.AllocRunning}
	w.must(&state.ReportAllocs{Reports: []state.Report{{Node: a.Node, Updates: []model.AllocUpdate{update}}}})
}

// obey has the ready nodes start what is wanted and stop what is not.
func (w *world) obey() (changed bool) {
	for _, a := range w.allocs() {
		if node := w.snap().Node(a.Node); node == nil || node.Status != model.NodeReady || a.Status.Terminal() {
			continue
		}
		if a.Stop != model.NotStopped {
			w.report(a, model.AllocComplete)
			changed = true
		} else if a.Status != model.AllocRunning {
			w.report(a, model.AllocRunning)
			changed = true
		}
	}
	return changed
}

// allocs returns every allocation, oldest first.
func (w *world) allocs() []*model.Allocation {
	return slices.SortedStableFunc(w.snap().Allocs(model.ID{}), func(a, b *model.Allocation) int {
		return slices.Compare([]uint64{a.CreateIndex, uint64(a.Index)}, []uint64{b.CreateIndex, uint64(b.Index)})
	})
}

// audit checks that nothing is over-committed, and that every cached total equals a recount.
func (w *world) audit() {
	w.t.Helper()
	if err := w.store.Audit(); err != nil {
		w.t.Fatal(err)
	}
	f := w.sched.fleet
	recount, books := map[model.ID]*model.Usage{}, namespace.NewBooks(w.snap())
	count := func(node model.ID, claim model.Claim) {
		if recount[node] == nil {
			recount[node] = new(model.Usage)
		}
		recount[node].Add(claim)
	}
	for a := range w.snap().Allocs(model.ID{}) {
		if a.Live() && f.inFlight[a.ID] == nil {
			count(a.Node, a.Claim())
			books.Post(namespace.EntryOf(a), 1)
		}
	}
	for _, p := range f.inFlight {
		if books.Post(p.planned.entry, 1); p.planned.live {
			count(p.seat.ID, p.claim)
		}
	}
	if !books.Equal(f.books) {
		w.t.Fatal("the books differ from a recount")
	}
	for pool := range w.snap().Pools("") {
		if pool.Machines == nil && f.capacity[pool.ID] != w.snap().PoolCapacity(pool.ID) {
			w.t.Fatalf("the capacity of pool %s differs from a recount", pool.Name)
		}
	}
	indexed := 0
	for id, s := range f.seats {
		want := recount[id]
		if delete(recount, id); want == nil {
			want = new(model.Usage)
		}
		if !s.usage.Equal(want) {
			w.t.Fatalf("node %s has usage %v, and a recount gives %v", id, s.usage, *want)
		}
		if node := w.snap().Node(id); (s.class != nil) != (node != nil && node.Schedulable()) {
			w.t.Fatalf("node %s is wrongly in or out of the index", id)
		}
		indexed += model.OneIf(s.class != nil)
	}
	for _, c := range f.classes {
		everySeat(c.root, func(s *seat) {
			if indexed--; s.class != c || s.fit.free != s.free() {
				w.t.Fatalf("the index is behind for node %s", s.ID)
			}
		})
	}
	if len(recount) > 0 || indexed != 0 {
		w.t.Fatalf("%d nodes in use have no seat, and the index is off by %d", len(recount), indexed)
	}
}
