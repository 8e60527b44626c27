package scheduler

import (
	"fmt"
	"slices"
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
			a[d] = int64(words.number(d.String(), 0) * max(1, model.WholeGPU*oneIf(d == namespace.GPUs)))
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
	return pool
}

// describeOffers gives a node two NUMA nodes, each with half of its cores and GPUs. GPUs
// are linked best within pairs, then within a NUMA node. The last is cut into slices, if any.
func describeOffers(info *model.NodeInfo, opts options) {
	info.Cores, info.NUMA = opts.number("cores", 0), make([][]uint16, 2)
	for core := range info.Cores {
		info.NUMA[core*2/info.Cores] = append(info.NUMA[core*2/info.Cores], uint16(core))
	}
	cards, cuts := opts.number("gpus", 0), opts.number("slices", 0)
	for i := range cards + max(cuts-1, 0) {
		gpu := model.GPU{ID: fmt.Sprint("g", i), Model: opts.text("model", "A"), Share: model.WholeGPU, NUMA: min(i*2/cards, 1), Attributes: map[string]string{"memory": opts.text("vram", "80 GiB")}}
		if cuts > 0 && i >= cards-1 {
			gpu.Model, gpu.Share = "slice", model.WholeGPU/cuts
		}
		for j := range cards {
			gpu.Links = append(gpu.Links, 1+oneIf(j*2/cards == gpu.NUMA)+10*oneIf(i/2 == j/2))
		}
		info.GPUs = append(info.GPUs, gpu)
	}
	info.Total.Cores, info.Total.GPUs = int64(info.Cores), int64(len(info.GPUs))
	if opts["volume"] != nil {
		info.HostVolumes = map[string]model.HostVolume{opts.text("volume", ""): {ReadOnly: opts["read_only"] != nil}}
	}
	if opts["host_network"] != nil {
		info.HostNetworks = map[string]string{opts.text("host_network", ""): "192.0.2.1"}
	}
	info.NetworkModes = opts["mode"]
}

func describeNeeds(g *model.Group, opts options) {
	task := g.Tasks[0]
	task.MemoryMB, task.MemoryMaxMB, task.Cores = g.Resources.MemoryMB, int64(opts.number("memory_max", 0)), opts.number("cores", 0)
	if g.Resources.Cores = int64(task.Cores); task.Cores > 0 {
		g.Resources.CPU = 0
	}
	if g.Resources.GPUs = int64(opts.number("gpus", 0)); g.Resources.GPUs > 0 {
		request := model.DeviceRequest{Model: opts.text("model", ""), Count: int(g.Resources.GPUs)}
		for _, text := range opts["device"] {
			request.Constraints = append(request.Constraints, parseConstraint(text))
		}
		for _, text := range opts["likes"] {
			request.Affinities = append(request.Affinities, model.Affinity{Constraint: parseConstraint(text), Weight: 50})
		}
		task.Devices = []model.DeviceRequest{request}
	}
	for _, source := range opts["volume"] {
		g.Volumes = append(g.Volumes, model.Volume{Source: source, ReadOnly: opts["read_only"] != nil})
	}
	for _, name := range opts["host_network"] {
		g.Ports = append(g.Ports, model.Port{Label: "p", HostNetwork: name})
	}
	g.Network.Mode = opts.text("mode", "")
}

func describeHardware(a *model.Allocation) (text string) {
	if h := a.Hardware; h != nil {
		text = "{" + strings.Trim(strings.Join(h.GPUs, ",")+" "+strings.Trim(fmt.Sprint(h.Cores), "[]"), " ") + "}"
	}
	if a.Gang != nil {
		text += fmt.Sprintf("(%d of %d)", a.Gang.Rank, a.Gang.Size)
	}
	return text
}

// fault withdraws some of a node's GPUs, and returns the others.
func (w *world) fault(node model.ID, gpus []string) {
	info := *w.snap().Node(node).Info
	info.GPUs = slices.Clone(info.GPUs)
	for i, gpu := range info.GPUs {
		if info.GPUs[i].Fault = ""; slices.Contains(gpus, gpu.ID) {
			info.GPUs[i].Fault = "XID 79"
		}
	}
	w.must(&state.RegisterNode{ID: node, Credential: node, Info: &info})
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
