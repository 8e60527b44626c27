package fingerprint

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"drover/internal/model"
)

// UsableCores returns the logical CPUs that the agent may run on.
func UsableCores() ([]uint16, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("listing the cores: %w", err)
	}
	var usable []uint16
	for core := 0; len(usable) < set.Count(); core++ {
		if set.IsSet(core) {
			usable = append(usable, uint16(core))
		}
	}
	return usable, nil
}

func cores(node *model.NodeInfo, options Options) error {
	usable, err := UsableCores()
	if err != nil {
		return err
	}
	for _, core := range options.ReservableCores {
		if !slices.Contains(usable, core) {
			return fmt.Errorf("client.reservable_cores has core %d, but the agent may use only %v", core, usable)
		}
	}
	byNode := map[int][]uint16{}
	for _, core := range usable {
		if (options.ReservableCores == nil || slices.Contains(options.ReservableCores, core)) && !slices.Contains(options.ReservedCores, core) {
			numa := numaNode(core)
			byNode[numa] = append(byNode[numa], core)
			node.Total.Cores++
		}
	}
	// A NUMA node with no core to offer keeps its place, so that an index is the kernel's number.
	for _, numa := range slices.Sorted(maps.Keys(byNode)) {
		node.NUMA = append(node.NUMA, make([][]uint16, numa+1-len(node.NUMA))...)
		node.NUMA[numa] = byNode[numa]
	}
	node.Attributes["cpu.reservablecores"] = strconv.FormatInt(node.Total.Cores, 10)
	return nil
}

// numaNode returns 0 where the kernel knows of no NUMA.
func numaNode(core uint16) int {
	links, _ := filepath.Glob(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/node[0-9]*", core))
	if len(links) == 0 {
		return 0
	}
	numa, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(links[0]), "node"))
	return numa
}
