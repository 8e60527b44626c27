//go:build cgo

package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"drover/internal/model"
)

var pciScores = map[nvml.GpuTopologyLevel]int{
	nvml.TOPOLOGY_SYSTEM:     model.LinkAcrossSockets,
	nvml.TOPOLOGY_NODE:       model.LinkSameSocket,
	nvml.TOPOLOGY_HOSTBRIDGE: model.LinkHostBridge,
	nvml.TOPOLOGY_MULTIPLE:   model.LinkSwitches,
	nvml.TOPOLOGY_SINGLE:     model.LinkOneSwitch,
	nvml.TOPOLOGY_INTERNAL:   model.LinkSameBoard,
}

// nvLinks counts a card's active links by where they lead.
type nvLinks struct {
	switches int
	peers    map[string]int // by PCI address
}

func readNVLinks(device nvml.Device) nvLinks {
	links := nvLinks{peers: map[string]int{}}
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, ret := device.GetNvLinkState(link); ret != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		if kind, ret := device.GetNvLinkRemoteDeviceType(link); ret == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			links.switches++
		} else if pci, ret := device.GetNvLinkRemotePciInfo(link); ret == nvml.SUCCESS {
			links.peers[pciAddress(pci)]++
		}
	}
	return links
}

// linkCards scores the path between each two cards.
func linkCards(cards []card, devices []nvml.Device) {
	links := make([]nvLinks, len(cards))
	for i := range cards {
		links[i], cards[i].Links = readNVLinks(devices[i]), map[string]int{}
		for j := range i {
			// NVSwitches join every card to every other, over all of its links.
			score := model.LinkNVLink * (links[i].peers[cards[j].PCI] + min(links[i].switches, links[j].switches))
			if level, ret := devices[i].GetTopologyCommonAncestor(devices[j]); ret == nvml.SUCCESS {
				score += pciScores[level]
			}
			cards[i].Links[cards[j].UUID], cards[j].Links[cards[i].UUID] = score, score
		}
	}
}
