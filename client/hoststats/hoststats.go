// Package hoststats measures the use of a machine, in the shape that
// /v1/client/stats has.
package hoststats

import (
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/mem"
)

// Stats is one reading.
type Stats struct {
	Memory           Memory
	CPU              []CPU
	DiskStats        []Disk
	AllocDirStats    Disk
	Uptime           uint64  // seconds
	CPUTicksConsumed float64 // MHz
	Timestamp        int64
}

// Memory is in bytes.
type Memory struct{ Total, Available, Used, Free uint64 }

// CPU is how one core spent its time since the reading before, in percent.
type CPU struct {
	CPU                       string
	User, System, Idle, Total float64
}

// Disk is one volume. Sizes are in bytes.
type Disk struct {
	Device, Mountpoint             string
	Size, Used, Available          uint64
	UsedPercent, InodesUsedPercent float64
}

// Sampler takes readings when asked, at most one a second.
type Sampler struct {
	AllocDir   string
	MHzPerCore float64

	mu    sync.Mutex
	last  Stats
	times map[string]cpu.TimesStat
}

// Read returns a recent reading. The first gives the CPU's use since boot.
func (s *Sampler) Read() (Stats, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Sub(time.Unix(0, s.last.Timestamp)).Abs() < time.Second {
		return s.last, nil
	}
	memory, memoryErr := mem.VirtualMemory()
	times, timesErr := cpu.Times(true)
	uptime, uptimeErr := host.Uptime()
	own, diskErr := measure(VolumeOf(s.AllocDir), s.AllocDir)
	if err := errors.Join(memoryErr, timesErr, uptimeErr, diskErr); err != nil {
		return Stats{}, err
	}
	stats := Stats{
		Memory:    Memory{memory.Total, memory.Available, memory.Used, memory.Free},
		DiskStats: []Disk{}, AllocDirStats: own, Uptime: uptime, Timestamp: now.UnixNano(),
	}
	volumes, _ := disk.Partitions(false) // a container may show none
	for _, volume := range volumes {
		if usage, err := measure(volume, volume.Mountpoint); err == nil {
			stats.DiskStats = append(stats.DiskStats, usage)
		}
	}
	before := s.times
	s.times = map[string]cpu.TimesStat{}
	for _, core := range times {
		s.times[core.CPU] = core
		share := shares(before[core.CPU], core)
		stats.CPU = append(stats.CPU, share)
		stats.CPUTicksConsumed += share.Total / 100 * s.MHzPerCore
	}
	s.last = stats
	return stats, nil
}

func shares(before, after cpu.TimesStat) CPU {
	busy := func(t cpu.TimesStat) float64 { return t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal }
	worked, idled := busy(after)-busy(before), after.Idle+after.Iowait-before.Idle-before.Iowait
	if worked+idled <= 0 {
		return CPU{CPU: after.CPU, Idle: 100}
	}
	scale := 100 / (worked + idled)
	return CPU{after.CPU, (after.User - before.User) * scale, (after.System - before.System) * scale, idled * scale, worked * scale}
}

func measure(volume disk.PartitionStat, path string) (Disk, error) {
	usage, err := disk.Usage(path)
	if err != nil {
		return Disk{}, err
	}
	return Disk{volume.Device, volume.Mountpoint, usage.Total, usage.Used, usage.Free, usage.UsedPercent, usage.InodesUsedPercent}, nil
}

// VolumeOf returns the mount that holds path, or nothing if that cannot be told.
func VolumeOf(path string) (volume disk.PartitionStat) {
	path, _ = filepath.EvalSymlinks(path)
	mounts, _ := disk.Partitions(true)
	for _, mount := range mounts {
		below, err := filepath.Rel(mount.Mountpoint, path)
		if err == nil && filepath.IsLocal(below) && len(mount.Mountpoint) >= len(volume.Mountpoint) {
			volume = mount
		}
	}
	return volume
}
