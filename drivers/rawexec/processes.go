package rawexec

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/drivers/proctree"
	"drover/drivers/supervised"
)

// confine sets the affinity of every thread of these runs. Each supervisor's
// own affinity records what its task was last given.
func confine(runs []supervised.Handle, cores []uint16) {
	set := cpuSet(cores)
	runs = slices.DeleteFunc(runs, func(run supervised.Handle) bool { return hasAffinity(run.Supervisor, set) })
	if len(runs) == 0 {
		return
	}
	for range 2 { // the second pass finds what was forked during the first
		table, _ := proctree.Read()
		for _, run := range runs {
			_ = setAffinity(run.Supervisor, set) // any of them may have exited
			for _, process := range table.Below(run.Supervisor) {
				_ = setAffinity(process.PID, set)
			}
		}
	}
}

func cpuSet(cores []uint16) *unix.CPUSet {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(int(core))
	}
	return &set
}

func hasAffinity(pid int, set *unix.CPUSet) bool {
	var current unix.CPUSet
	return unix.SchedGetaffinity(pid, &current) == nil && current == *set
}

// setAffinity returns the error of the process's first thread, since others come and go.
func setAffinity(pid int, set *unix.CPUSet) error {
	err := unix.SchedSetaffinity(pid, set)
	threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = unix.SchedSetaffinity(id, set)
		}
	}
	return err
}

// processCache lets one reading of the process table serve a pass over all tasks.
type processCache struct {
	mu    sync.Mutex
	table proctree.Table
	read  time.Time
}

func (c *processCache) showing(parent int) (proctree.Table, error) {
	const maxAge = 100 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	if time.Since(c.read) > maxAge || c.table[parent] == nil {
		c.table, err = proctree.Read()
		c.read = time.Now()
	}
	return c.table, err
}

func (c *processCache) measure(run supervised.Handle) (drivers.Usage, error) {
	table, err := c.showing(run.Supervisor)
	var usage drivers.Usage
	for _, process := range table.Below(run.Supervisor) {
		usage.RSS += process.RSS
		usage.User += process.User
		usage.System += process.System
	}
	return usage, err
}
