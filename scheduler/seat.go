package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"drover/internal/model"
	"drover/internal/pack"
)

// seat is a node and the running total of what is on it or on its way there.
type seat struct {
	host
	usage   model.Usage
	class   *class // nil while the node takes no new work
	fit     fitNode
	spreads bool // its pool prefers the emptiest node

	hold *hold
	held model.Resources // what hold means to take

	stale bool // the index is behind usage
	freed bool // and room may have appeared
}

// class is the schedulable nodes that differ only in their unique.* facts and
// their usage, so that one of them answers most constraints for all.
type class struct {
	key    string
	sample host
	root   *seat
	size   int

	first      *seat // with firstAsk free; nil if that is not known
	firstAsk   model.Resources
	firstMerit merit // it holds while no seat is stale
}

func classKey(h host) string {
	info := h.Info
	key := pack.Append(nil, h.Pool)
	key = pack.Append(pack.Append(key, info.Capacity()), coreCPU(info, 1))
	words := []string{info.Datacenter, info.Class}
	for _, facts := range []map[string]string{info.Attributes, info.Meta} {
		for _, name := range slices.Sorted(maps.Keys(facts)) {
			if !strings.HasPrefix(name, "unique.") {
				words = append(words, name, facts[name])
			}
		}
		key, words = pack.Append(key, words), words[:0]
	}
	for _, name := range slices.Sorted(maps.Keys(info.Drivers)) {
		if info.Drivers[name].Healthy {
			words = append(words, name)
		}
	}
	key, words = pack.Append(pack.Append(key, words), info.NetworkModes), sortedKeys(info.HostNetworks)
	for _, name := range sortedKeys(info.HostVolumes) {
		words = append(words, strconv.FormatBool(info.HostVolumes[name].ReadOnly)+" "+name)
	}
	for _, gpu := range info.GPUs {
		words = append(words, strconv.Itoa(gpu.Share)+" "+gpu.Model)
	}
	return string(pack.Append(key, words))
}

func (s *seat) free() model.Resources { return s.Info.Capacity().Spare(s.usage.Resources) }

// ask returns what one more of a group would take of the seat.
func (s *seat) ask(group *model.Group) model.Resources {
	ask := group.Resources
	ask.CPU += coreCPU(s.Info, ask.Cores)
	return ask
}

// fullness is the mean share of CPU, memory and disk that would be in use with ask
// added, after the number of GPUs that would be left. It is negated where the emptiest node is best.
func (s *seat) fullness(ask model.Resources) float64 {
	used, capacity := s.usage.Plus(ask), s.Info.Capacity()
	part := func(used, capacity int64) float64 { return float64(used) / float64(max(capacity, 1)) }
	fullness := (part(used.CPU, capacity.CPU)+part(used.MemoryMB, capacity.MemoryMB)+part(used.DiskMB, capacity.DiskMB))/3 - float64(capacity.GPUs-used.GPUs)
	if s.spreads {
		return -fullness
	}
	return fullness
}

// lacks returns what the seat has too little of for one more of the group, or "".
func (s *seat) lacks(group *model.Group, devices []deviceRule) string {
	switch ask, free := s.ask(group), s.free(); {
	case ask.GPUs > 0 && (ask.GPUs > free.GPUs || s.lacksGPUs(devices)):
		return "gpus"
	case ask.Cores > free.Cores:
		return "cores"
	case ask.CPU > free.CPU:
		return "cpu"
	case ask.MemoryMB > free.MemoryMB:
		return "memory"
	case ask.DiskMB > free.DiskMB:
		return "disk"
	}
	_, lack := s.choosePorts(group.Ports, nil)
	return lack
}

// choosePorts returns a free port for each one asked, or what prevents that.
// Dynamic ports are sought from a random one, if rng is not nil, so that a port
// just given up is unlikely to be the next one taken.
func (s *seat) choosePorts(asked []model.Port, rng *rand.Rand) (ports []uint16, lack string) {
	if len(asked) == 0 {
		return nil, ""
	}
	ports = make([]uint16, len(asked))
	for i, p := range asked {
		if ports[i] = p.Static; p.Static != 0 && !s.usage.PortFree(s.Info, p.Static) {
			return nil, "network: reserved port collision " + p.Label + "=" + strconv.Itoa(int(p.Static))
		}
	}
	first := max(int(s.Info.DynamicPorts.First), 1)
	size := int(s.Info.DynamicPorts.Last) - first + 1
	start, tried := 0, 0
	if rng != nil && size > 0 {
		start = rng.IntN(size)
	}
	for i := range ports {
		for ; ports[i] == 0; tried++ {
			if tried >= size {
				return nil, "network: dynamic ports"
			}
			port := uint16(first + (start+tried)%size)
			if s.usage.PortFree(s.Info, port) && !slices.Contains(ports, port) {
				ports[i] = port
			}
		}
	}
	return ports, ""
}
