package exec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/manager"
	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/drivers/exec/container"
	"drover/drivers/supervised"
	"drover/internal/model"
)

const (
	cgroupRoot  = "/sys/fs/cgroup"
	tasksCgroup = "/drover"
	// The kernel's bounds on cpu.shares.
	minShares, maxShares = 2, 262144
)

// checkCgroups refuses a host on which some limit could not be set.
func checkCgroups() error {
	unified := cgroups.IsCgroup2UnifiedMode()
	offered, _ := cgroups.GetAllSubsystems() // none, if they cannot be listed
	for _, name := range []string{"memory", "cpu", "cpuset", "pids", "devices"} {
		dir := filepath.Join(cgroupRoot, name)
		if unified {
			dir = cgroupRoot
		}
		if !slices.Contains(offered, name) || unix.Access(dir, unix.W_OK) != nil {
			return fmt.Errorf("needs the %s cgroup controller, writable at %s", name, dir)
		}
	}
	if unified {
		return checkDeviceFilter()
	}
	return nil
}

func cgroupOf(stateDir string, resources *cgroups.Resources) *cgroups.Cgroup {
	return &cgroups.Cgroup{Path: tasksCgroup + "/" + container.ID(stateDir), Resources: resources}
}

func openCgroup(stateDir string) (cgroups.Manager, error) {
	return manager.New(cgroupOf(stateDir, &cgroups.Resources{}))
}

// limits returns a task's resources for cgroup v2 if unified, and else for v1.
func (c Config) limits(task *model.Task, cores []uint16, unified bool) *cgroups.Resources {
	limits := &cgroups.Resources{
		Memory:     max(task.MemoryMB, task.MemoryMaxMB) << 20,
		CpusetCpus: drivers.CoreList(cores),
		PidsLimit:  new(min(cmp.Or(c.PIDsLimit, drivers.DefaultPIDsLimit), drivers.MaxPIDsLimit)),
	}
	if task.MemoryMaxMB > task.MemoryMB {
		limits.MemoryReservation = task.MemoryMB << 20
	}
	shares := uint64(min(max(task.CPU, minShares), maxShares))
	if unified {
		limits.CpuWeight, limits.MemorySwap = cgroups.ConvertCPUSharesToCgroupV2Value(shares), limits.Memory // so no swap
	} else {
		limits.CpuShares, limits.MemorySwappiness = shares, new(uint64(0))
	}
	return limits
}

func confine(runs []supervised.Handle, cores []uint16) {
	for _, run := range runs {
		if group, err := openCgroup(run.StateDir); err == nil {
			_ = cgroups.WriteFile(group.Path("cpuset"), "cpuset.cpus", drivers.CoreList(cores)) // it may have just ended
		}
	}
}

// measure counts the memory that the limit counts, less the file cache that the kernel would drop first.
func measure(run supervised.Handle) (drivers.Usage, error) {
	group, err := openCgroup(run.StateDir)
	if err != nil {
		return drivers.Usage{}, err
	}
	stats, err := group.Stats(&cgroups.StatsOptions{Controllers: cgroups.CPU | cgroups.Memory})
	if err != nil {
		return drivers.Usage{}, err
	}
	memory, cpu := stats.MemoryStats, stats.CpuStats.CpuUsage
	return drivers.Usage{
		RSS:  memory.Usage.Usage - min(memory.Stats["inactive_file"], memory.Usage.Usage),
		User: time.Duration(cpu.UsageInUsermode), System: time.Duration(cpu.UsageInKernelmode),
	}, nil
}
