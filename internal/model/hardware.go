package model

import (
	"fmt"
	"slices"
)

// WholeGPU is the Share of a card that is not divided.
const WholeGPU = 1000

// PCIAttribute is the attribute of a GPU that holds its card's address.
const PCIAttribute = "pci_bus_id"

// GPUProblemAttribute is the attribute of a node that says why cards of its machine
// are not offered, or are not being watched.
const GPUProblemAttribute = "gpu.problem"

// What goes into the score of a link: the path over PCIe, and each NVLink.
const (
	LinkAcrossSockets = 10
	LinkSameSocket    = 20
	LinkHostBridge    = 30
	LinkSwitches      = 40
	LinkOneSwitch     = 50
	LinkSameBoard     = 60
	LinkNVLink        = 100
)

// GPU is a card, or a MIG slice of one, that a node offers.
type GPU struct {
	ID    string // its UUID
	Model string // as in nvidia/gpu/MODEL
	Share int    // thousandths of a card
	// Attributes are what ${device.attr.*} refers to. A quantity has its unit, as in "81559 MiB".
	Attributes map[string]string
	NUMA       int // an index into NodeInfo.NUMA, or -1
	// Links scores the path to each of the node's GPUs, in their order. Higher is faster.
	Links []int
	Fault string // why it is withdrawn; empty while it is healthy
}

// DeviceRequest asks for GPUs, all of one model.
type DeviceRequest struct {
	Model string // empty: any
	Count int
	// Their operands are literals, ${device.model}, ${device.vendor}, ${device.type}, ${device.ids} and ${device.attr.*}.
	Constraints []Constraint `codec:",allownil"`
	Affinities  []Affinity   `codec:",allownil"`
}

// Hardware is the cores and GPUs that an allocation alone may use. Each list is
// dealt out to the group's tasks in order.
type Hardware struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	Cores []uint16 `codec:",allownil"` // logical CPUs
	GPUs  []string `codec:",allownil"` // their IDs

	CPU      int64 // MHz: what the cores count for
	GPUShare int64 // the sum of the GPUs' Share
}

// Of returns a task's part of h, which may be nil.
func (h *Hardware) Of(group *Group, task string) (cores []uint16, gpus []string) {
	if h == nil {
		return nil, nil
	}
	cores, gpus = h.Cores, h.GPUs
	for _, t := range group.Tasks {
		c, g := min(t.Cores, len(cores)), min(t.GPUs(), len(gpus))
		if t.Name == task {
			return cores[:c], gpus[:g]
		}
		cores, gpus = cores[c:], gpus[g:]
	}
	return nil, nil
}

// Faulty reports whether one of h's GPUs has been withdrawn, or is gone from the node. h may be nil.
func (h *Hardware) Faulty(node *NodeInfo) bool {
	return h != nil && slices.ContainsFunc(h.GPUs, func(id string) bool {
		return !slices.ContainsFunc(node.GPUs, func(gpu GPU) bool { return gpu.ID == id && gpu.Fault == "" })
	})
}

// GPUs returns how many the task asks for.
func (t *Task) GPUs() (count int) {
	for _, request := range t.Devices {
		count += request.Count
	}
	return count
}

// Gang is what a member of a gang is told of the others.
type Gang struct {
	Rank, Size int
	// The member of rank 0 is at this address, with these ports for its group's labels.
	Address string
	Ports   map[string]uint16
}

// GPUNews says in sentences how a node's GPUs have changed.
func GPUNews(was, now *NodeInfo) (news []string) {
	find := func(gpus []GPU, id string) int {
		return slices.IndexFunc(gpus, func(gpu GPU) bool { return gpu.ID == id })
	}
	if problem := now.Attributes[GPUProblemAttribute]; problem != "" && problem != was.Attributes[GPUProblemAttribute] {
		news = append(news, "GPU detection: "+problem)
	}
	if outcome := gpuDriverNews(was.GPUDriver, now.GPUDriver); outcome != "" {
		news = append(news, outcome)
	}
	added := 0
	for _, gpu := range now.GPUs {
		var fault string
		if i := find(was.GPUs, gpu.ID); i >= 0 {
			fault = was.GPUs[i].Fault
		} else {
			added++
		}
		if gpu.Fault != fault && gpu.Fault != "" {
			news = append(news, "GPU "+gpu.ID+" withdrawn: "+gpu.Fault)
		} else if gpu.Fault != fault {
			news = append(news, "GPU "+gpu.ID+" is back in service")
		}
	}
	if gone := len(was.GPUs) + added - len(now.GPUs); added+gone > 0 {
		news = append(news, fmt.Sprintf("GPUs changed: %d new, %d gone", added, gone))
	}
	return news
}

// PressureNews says in a sentence what a node's Pressure has become.
func PressureNews(pressure string) string {
	if pressure == "" {
		return "Node takes new work again: its disk has recovered"
	}
	return "Node takes no new work: " + pressure
}
