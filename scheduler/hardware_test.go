package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"drover/internal/model"
	"drover/internal/state"
)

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
			gpu.Links = append(gpu.Links, 1+model.OneIf(j*2/cards == gpu.NUMA)+10*model.OneIf(i/2 == j/2))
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
