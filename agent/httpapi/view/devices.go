package view

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// devices gathers GPUs by model. A model's attributes are those on which its GPUs agree.
func devices(gpus []model.GPU) (groups []*api.NodeDeviceResource) {
	var shared []map[string]string
	for _, gpu := range gpus {
		i := slices.IndexFunc(groups, func(g *api.NodeDeviceResource) bool { return g.Name == gpu.Model })
		if i < 0 {
			i, shared = len(groups), append(shared, maps.Clone(gpu.Attributes))
			groups = append(groups, &api.NodeDeviceResource{Vendor: "nvidia", Type: "gpu", Name: gpu.Model, Attributes: map[string]*api.Attribute{}})
		}
		maps.DeleteFunc(shared[i], func(name, value string) bool { return gpu.Attributes[name] != value })
		groups[i].Instances = append(groups[i].Instances, &api.NodeDevice{
			ID: gpu.ID, Healthy: gpu.Fault == "", HealthDescription: gpu.Fault,
			Locality: &api.NodeDeviceLocality{PciBusID: gpu.Attributes[model.PCIAttribute]},
		})
	}
	for i, attributes := range shared {
		for name, text := range attributes {
			groups[i].Attributes[name] = deviceAttribute(text)
		}
	}
	return groups
}

func deviceAttribute(text string) *api.Attribute {
	number, unit, isQuantity := strings.Cut(text, " ")
	if n, err := strconv.ParseInt(number, 10, 64); isQuantity && err == nil {
		return &api.Attribute{IntVal: &n, Unit: unit}
	}
	return &api.Attribute{StringVal: &text}
}
