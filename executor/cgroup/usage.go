package cgroup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Usage is what the processes of one resource use.
type Usage struct {
	Resource  string
	Processes int
	// Memory is in bytes: the private memory of each process, and the shared memory of the one that has most.
	Memory uint64
	// CPU is the processor time since the resource's start, with that of the processes that have ended.
	CPU time.Duration
}

// Usage measures each resource that has a process in its cgroup.
func (t *Tree) Usage() (all []Usage) {
	if t == nil {
		return nil
	}
	for _, resource := range t.resources() {
		folder := t.folderOf(resource)
		if pids := processesIn(folder); len(pids) > 0 {
			all = append(all, Usage{Resource: resource, Processes: len(pids), Memory: memoryOf(pids), CPU: cpuTimeOf(folder)})
		}
	}
	return all
}

// processesIn lists the ids of the processes in a cgroup, and in any that a service has made below it.
func processesIn(folder string) (pids []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			list, _ := os.ReadFile(filepath.Join(path, "cgroup.procs")) // A cgroup that has gone holds nothing.
			pids = append(pids, strings.Fields(string(list))...)
		}
		return nil
	})
	return pids
}

// memoryOf counts shared memory once, since a server's workers all map the same programs and buffers.
// The exact shares are in smaps, but reading that takes seconds for a large database, and stalls it.
func memoryOf(pids []string) uint64 {
	var private, mostShared uint64
	for _, pid := range pids {
		var size, resident, shared uint64
		pages, _ := os.ReadFile("/proc/" + pid + "/statm")
		if _, err := fmt.Sscan(string(pages), &size, &resident, &shared); err == nil {
			private, mostShared = private+resident-shared, max(mostShared, shared)
		}
	}
	return (private + mostShared) * uint64(os.Getpagesize())
}

// cpuTimeOf reads cpu.stat, which a cgroup has even without the cpu controller.
func cpuTimeOf(folder string) time.Duration {
	stat, _ := os.ReadFile(filepath.Join(folder, "cpu.stat"))
	for line := range strings.Lines(string(stat)) {
		var microseconds int64
		if _, err := fmt.Sscanf(line, "usage_usec %d", &microseconds); err == nil {
			return time.Duration(microseconds) * time.Microsecond
		}
	}
	return 0
}
