package view

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// allocated renders what an allocation holds on its node.
func allocated(a *model.Allocation, node *model.NodeInfo) *api.AllocatedResources {
	out := &api.AllocatedResources{Tasks: make(map[string]*api.AllocatedTaskResources, len(a.Group.Tasks)), Shared: shared(a, node)}
	for _, t := range a.Group.Tasks {
		cores, gpus := a.Hardware.Of(a.Group, t.Name)
		cpu := t.CPU
		if len(cores) > 0 {
			cpu = a.Hardware.CPU * int64(len(cores)) / int64(len(a.Hardware.Cores))
		}
		out.Tasks[t.Name] = &api.AllocatedTaskResources{
			Cpu:     api.AllocatedCpuResources{CpuShares: cpu, ReservedCores: cores},
			Memory:  api.AllocatedMemoryResources{MemoryMB: t.MemoryMB, MemoryMaxMB: t.MemoryMaxMB},
			Devices: allocatedGPUs(gpus, node),
		}
	}
	return out
}

// allocatedGPUs gathers GPUs by model.
func allocatedGPUs(ids []string, node *model.NodeInfo) (devices []*api.AllocatedDeviceResource) {
	for _, id := range ids {
		var name string // stays empty if the node no longer has it
		if i := slices.IndexFunc(node.GPUs, func(gpu model.GPU) bool { return gpu.ID == id }); i >= 0 {
			name = node.GPUs[i].Model
		}
		if len(devices) == 0 || devices[len(devices)-1].Name != name {
			devices = append(devices, &api.AllocatedDeviceResource{Vendor: "nvidia", Type: "gpu", Name: name})
		}
		last := devices[len(devices)-1]
		last.DeviceIDs = append(last.DeviceIDs, id)
	}
	return devices
}

func shared(a *model.Allocation, node *model.NodeInfo) api.AllocatedSharedResources {
	out, asked := api.AllocatedSharedResources{DiskMB: a.Group.Resources.DiskMB}, a.Group.Network
	if len(a.Ports) == 0 && !asked.Isolated() {
		return out
	}
	network := &api.NetworkResource{Mode: cmp.Or(asked.Mode, model.HostMode), IP: node.Address, Hostname: asked.Hostname}
	if dns := asked.DNS; dns != nil {
		network.DNS = &api.DNSConfig{Servers: dns.Servers, Searches: dns.Searches, Options: dns.Options}
	}
	out.Networks = []*api.NetworkResource{network}
	for i, p := range a.Group.Ports {
		port := api.Port{Label: p.Label, Value: int(a.Ports[i]), To: int(p.To), HostNetwork: cmp.Or(p.HostNetwork, "default")}
		address := cmp.Or(node.HostNetworks[p.HostNetwork], node.Address)
		out.Ports = append(out.Ports, api.PortMapping{Label: port.Label, Value: port.Value, To: port.To, HostIP: address})
		if p.Static != 0 {
			network.ReservedPorts = append(network.ReservedPorts, port)
		} else {
			network.DynamicPorts = append(network.DynamicPorts, port)
		}
	}
	return out
}
