// Package fingerprint finds out what a machine is and has. It sends nothing over the network.
package fingerprint

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/mem"
	"golang.org/x/sys/unix"

	"drover/client/hoststats"
	"drover/internal/model"
	"drover/internal/version"
)

// assumedMHz is for machines, mostly ARM ones, that do not tell their speed.
const assumedMHz = 2000

// Options is what the operator decides.
type Options struct {
	AllocDir         string          // its volume is the node's disk
	NetworkInterface string          // empty: that of the default route, or loopback
	Total            model.Resources // overrides each dimension that is not 0
	HostNetworks     map[string]HostNetwork
	ReservableCores  []uint16 // nil: all that the agent may use
	ReservedCores    []uint16 // for the host
	CPUClass         string   // empty: by the hardware
}

// Detect returns the node's Name, Address, Version, Attributes, Cores, Total, NUMA and HostNetworks.
func Detect(options Options) (model.NodeInfo, error) {
	node := model.NodeInfo{
		Version:    version.Number,
		Total:      options.Total,
		Attributes: map[string]string{"drover.version": version.Number, "nomad.version": version.Nomad},
	}
	for _, step := range []func(*model.NodeInfo, Options) error{system, processor, cores, memory, hardware, storage, network, hostNetworks} {
		if err := step(&node, options); err != nil {
			return node, err
		}
	}
	// An attribute that is not known is not set, rather than empty.
	maps.DeleteFunc(node.Attributes, func(_, value string) bool { return value == "" })
	return node, nil
}

func system(node *model.NodeInfo, _ Options) (err error) {
	if node.Name, err = os.Hostname(); err != nil {
		return fmt.Errorf("reading the host's name: %w", err)
	}
	a := node.Attributes
	a["unique.hostname"] = node.Name
	a["kernel.name"] = runtime.GOOS
	a["kernel.version"], _ = host.KernelVersion()
	a["kernel.arch"], _ = host.KernelArch()
	a["os.name"], _, a["os.version"], _ = host.PlatformInformation()
	var signals []string
	for signal := unix.Signal(1); signal <= unix.SIGSYS; signal++ {
		signals = append(signals, unix.SignalName(signal))
	}
	a["os.signals"] = strings.Join(signals, ",")
	return nil
}

func processor(node *model.NodeInfo, _ Options) error {
	var first cpu.InfoStat
	if all, _ := cpu.Info(); len(all) > 0 {
		first = all[0]
	}
	mhz := cmp.Or(int64(first.Mhz), cpuid.CPU.Hz/1e6, assumedMHz)
	node.Cores = runtime.NumCPU()
	node.Total.CPU = cmp.Or(node.Total.CPU, mhz*int64(node.Cores))
	a := node.Attributes
	a["cpu.arch"] = runtime.GOARCH
	a["cpu.modelname"] = cmp.Or(first.ModelName, cpuid.CPU.BrandName)
	a["cpu.numcores"] = strconv.Itoa(node.Cores)
	a["cpu.frequency"] = strconv.FormatInt(mhz, 10)
	a["cpu.totalcompute"] = strconv.FormatInt(node.Total.CPU, 10)
	return nil
}

func memory(node *model.NodeInfo, _ Options) error {
	bytes := uint64(node.Total.MemoryMB) << 20
	if bytes == 0 {
		stat, err := mem.VirtualMemory()
		if err != nil {
			return fmt.Errorf("measuring memory (set client.memory_total_mb): %w", err)
		}
		bytes = stat.Total
	}
	node.Total.MemoryMB = int64(bytes >> 20)
	node.Attributes["memory.totalbytes"] = strconv.FormatUint(bytes, 10)
	return nil
}

// storage offers what is free, since the volume is shared with the host.
func storage(node *model.NodeInfo, options Options) error {
	usage, err := disk.Usage(options.AllocDir)
	if err != nil {
		return fmt.Errorf("measuring the disk of %s: %w", options.AllocDir, err)
	}
	node.Total.DiskMB = cmp.Or(node.Total.DiskMB, int64(usage.Free>>20))
	a := node.Attributes
	a["unique.storage.volume"] = hoststats.VolumeOf(options.AllocDir).Device
	a["unique.storage.bytestotal"] = strconv.FormatUint(usage.Total, 10)
	a["unique.storage.bytesfree"] = strconv.FormatUint(usage.Free, 10)
	return nil
}
