package process

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Tick is the unit in which the kernel tells when a process began. USER_HZ is 100 wherever Go runs.
const Tick = 10 * time.Millisecond

// reapers are the processes that can inherit what an agent leaves behind: init, and any ancestor of this process.
var reapers = sync.OnceValue(func() []int {
	found := []int{1}
	for pid := os.Getppid(); pid > 1; {
		found = append(found, pid)
		s, _ := readStat(pid)
		pid = s.parent
	}
	return found
})

// Orphans returns the processes that may have outlived their parents, as daemons do.
func Orphans() (pids []int) {
	for _, reaper := range reapers() {
		children, _ := os.ReadFile(procPath(reaper, "task/"+strconv.Itoa(reaper)+"/children"))
		for word := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(word); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Began returns the Uptime at which a process began, rounded down to a Tick, and whether it still runs.
func Began(pid int) (began time.Duration, runs bool) {
	s, exists := readStat(pid)
	return s.started, exists && !s.zombie
}

// Variable returns a variable of the environment that a process was executed with, or "".
func Variable(pid int, name string) string {
	environment, _ := os.ReadFile(procPath(pid, "environ"))
	for setting := range strings.SplitSeq(string(environment), "\x00") {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}
