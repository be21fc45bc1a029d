package process

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// favours says whether this process is shielded from the OOM killer, and
// whether it is preferred by the CPU scheduler, as its unit arranges.
var favours = sync.OnceValues(func() (shielded, preferred bool) {
	adjustment, _ := os.ReadFile("/proc/self/oom_score_adj")
	// The system call gives 20 minus the nice value.
	priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return strings.HasPrefix(string(adjustment), "-"), priority > 20
})

// withdrawFavours keeps a child, and so the service that it starts, from
// inheriting them. A child that has already ended needs nothing.
func withdrawFavours(pid int) {
	shielded, preferred := favours()
	if shielded {
		_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("0"), 0)
	}
	if preferred {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, 0)
	}
}
