package scheduler

import (
	"strings"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
	"drover/nodepool"
)

// key finds a job by its ID, which scripts keep unique across namespaces.
func (w *world) key(name string) model.JobKey {
	for record := range w.snap().Jobs(model.JobKey{}) {
		if record.Job.ID == name {
			return record.Job.JobKey
		}
	}
	return jobKey(name)
}

// amount reads "cpu:100,gpus:2,pool:gpu", and returns its words too.
func amount(text string, unset int64) (a namespace.Amount, words options) {
	_, words = parseLine(strings.NewReplacer(",", " ", ":", "=").Replace(text))
	for d := range namespace.Dimensions {
		if a[d] = unset; words[d.String()] != nil {
			a[d] = int64(words.number(d.String(), 0) * max(1, model.WholeGPU*model.OneIf(d == namespace.GPUs)))
		}
	}
	return a, words
}

// share makes a namespace, or replaces its limits.
func (w *world) share(name string, opts options) {
	s := namespace.Sharing{
		Priority:       namespace.Priority{Min: opts.number("min", 0), Max: opts.number("max", 0)},
		Scheduler:      namespace.Scheduler{Weight: opts.number("weight", 0), DedicatedWorkers: opts.number("dedicated", 0), MaxWorkers: opts.number("max_workers", 0)},
		LimitsEviction: opts["may_evict"] != nil,
	}
	if opts["protected"] != nil {
		s.Protected, s.ProtectedFromTop = new(opts.number("protected", 0) == 1), true
	}
	for _, root := range opts["may_evict"] {
		if ns := w.snap().NamespaceNamed(root); ns != nil {
			s.MayEvict = append(s.MayEvict, ns.ID)
		}
	}
	for _, text := range opts["quota"] {
		limit, words := amount(text, namespace.Unlimited)
		s.Quotas = append(s.Quotas, namespace.Quota{Pool: words.text("pool", ""), MinPriority: words.number("from", 0), Limit: limit})
	}
	for _, text := range opts["guarantee"] {
		floor, words := amount(text, 0)
		s.Guarantees = append(s.Guarantees, namespace.Guarantee{Pool: words.text("pool", "default"), Amount: floor})
	}
	w.must(&state.PutNamespace{Namespace: namespace.Namespace{Name: name, Limits: namespace.Limits{Sharing: s}}})
}

func describeScheduling(opts options) nodepool.Scheduling {
	s := nodepool.Scheduling{Algorithm: nodepool.Algorithm(opts.text("algorithm", "")), Preemption: map[model.JobType]bool{}}
	for _, kind := range []model.JobType{model.Service, model.Batch, model.System} {
		if opts["preempt"] != nil {
			s.Preemption[kind] = strings.Contains(opts.text("preempt", ""), string(kind))
		}
	}
	return s
}

func describePool(name string, opts options) nodepool.Pool {
	pool := nodepool.Pool{Name: name, Scheduling: describeScheduling(opts)}
	if below := opts.number("discount_below", 0); below > 0 {
		pool.Price.Discounts = []nodepool.Discount{{BelowPriority: below, Factor: 0.5}}
	}
	if most := opts.number("max", 0); most > 0 {
		pool.Machines = &nodepool.Machines{Provider: "p", Max: most, MaxSurge: 1}
	}
	return pool
}

// recount returns how much of some kinds of work a subtree has, from the allocations alone.
func recount(snap *state.Snapshot, root model.NamespaceID, counts func(namespace.Kind) bool) (sum namespace.Amount) {
	for a := range snap.Allocs(model.ID{}) {
		if a.Live() && snap.Namespace(a.Job.Namespace).Within(root) && counts(namespace.KindOf(snap, namespace.WorkOf(a))) {
			sum = sum.Plus(1, namespace.EntryOf(a).Charge)
		}
	}
	return sum
}

func (s *script) use(names []string) {
	for _, name := range names {
		sum := recount(s.snap(), s.snap().NamespaceNamed(name).ID, func(namespace.Kind) bool { return true })
		s.say("%s has %d allocations and %d MHz", name, sum[namespace.Allocations], sum[namespace.CPU])
	}
}

// barredByScan reports whether a quota or a guarantee keeps one more allocation from a node.
func (w *world) barredByScan(job *model.Job, group *model.Group, node *model.Node) bool {
	f := newFleet(w.snap(), "global", nil)
	c, s := f.newClaimant(job, group), f.seats[node.ID]
	return c.bar(c.entry(s, c.hardware(s))) != ""
}
