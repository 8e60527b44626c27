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
	usage model.Usage
	class *class // nil while the node takes no new work
	fit   fitNode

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
}

func classKey(h host) string {
	info := h.Info
	key := pack.Append(nil, h.Pool)
	key = pack.Append(key, info.Capacity())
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
	return string(pack.Append(key, words))
}

func (s *seat) free() model.Resources { return s.Info.Capacity().Minus(s.usage.Resources) }

// fullness is the mean share of CPU, memory and disk that would be in use with ask added.
func (s *seat) fullness(ask model.Resources) float64 {
	used, capacity := s.usage.Plus(ask), s.Info.Capacity()
	part := func(used, capacity int64) float64 { return float64(used) / float64(max(capacity, 1)) }
	return (part(used.CPU, capacity.CPU) + part(used.MemoryMB, capacity.MemoryMB) + part(used.DiskMB, capacity.DiskMB)) / 3
}

// lacks returns what the seat has too little of for one more of the group, or "".
func (s *seat) lacks(group *model.Group) string {
	switch ask, free := group.Resources, s.free(); {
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
