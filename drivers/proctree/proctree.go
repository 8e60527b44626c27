// Package proctree finds the processes below another, from /proc.
//
// The task supervisor uses it, so it imports as little as that does.
package proctree

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

// Process is one entry of the process table.
type Process struct {
	PID int
	RSS uint64 // bytes
	// CPU time, with that of the children it has waited for.
	User, System time.Duration
}

// Table lists processes by their parent's ID.
type Table map[int][]Process

// Read takes a snapshot of the process table.
func Read() (Table, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	table := Table{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has just exited
		if process, parent, ok := parseStat(pid, stat); ok {
			table[parent] = append(table[parent], process)
		}
	}
	return table, nil
}

// The fields of /proc/PID/stat as proc(5) numbers them, and the unit of its times.
const (
	fieldState       = 3
	fieldParent      = 4
	fieldUser        = 14
	fieldSystem      = 15
	fieldChildUser   = 16
	fieldChildSystem = 17
	fieldRSS         = 24

	tick = time.Second / 100
)

func parseStat(pid int, stat []byte) (p Process, parent int, ok bool) {
	// The name before the state may itself hold spaces and parentheses.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= fieldRSS-fieldState {
		return Process{}, 0, false
	}
	field := func(number int) int64 {
		n, _ := strconv.ParseInt(string(fields[number-fieldState]), 10, 64)
		return n
	}
	return Process{
		PID:    pid,
		RSS:    uint64(field(fieldRSS)) * uint64(os.Getpagesize()),
		User:   time.Duration(field(fieldUser)+field(fieldChildUser)) * tick,
		System: time.Duration(field(fieldSystem)+field(fieldChildSystem)) * tick,
	}, int(field(fieldParent)), true
}

// Below returns the descendants of a process, parents first.
func (t Table) Below(pid int) []Process {
	found := append([]Process(nil), t[pid]...)
	// The snapshot is not atomic, so a reused ID could make a cycle.
	seen := map[int]bool{pid: true}
	for i := 0; i < len(found); i++ {
		if next := found[i].PID; !seen[next] {
			seen[next] = true
			found = append(found, t[next]...)
		}
	}
	return found
}
