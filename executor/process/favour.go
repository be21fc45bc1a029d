package process

import (
	"bytes"
	"os"
	"runtime"
	"sync"
	"syscall"
)

const oomAdjustment = "/proc/self/oom_score_adj"

// favours gives this process's shield against the OOM killer and its nice value,
// as its unit arranges them. Either is zero if it is no favour.
var favours = sync.OnceValues(func() (shield []byte, nice int) {
	if adjustment, _ := os.ReadFile(oomAdjustment); bytes.HasPrefix(adjustment, []byte("-")) {
		shield = adjustment
	}
	// The system call gives 20 minus the nice value.
	priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return shield, min(0, 20-priority)
})

// forks counts the children that are being started, while which the shield is down.
var forks struct {
	sync.Mutex
	count int
}

// withoutFavours gives them up while a child is started, so that neither it nor the
// service that it starts inherits them. Taking them from the child would come too late
// for what it has started by then.
func withoutFavours(start func()) {
	shield, nice := favours()
	if nice < 0 {
		// A nice value belongs to one thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, 0)
		defer func() { _ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, nice) }()
	}
	if shield != nil {
		countFork(+1, 1, []byte("0"))
		defer countFork(-1, 0, shield)
	}
	start()
}

// countFork changes the count, and writes the adjustment if that makes it a given number.
func countFork(change, when int, adjustment []byte) {
	forks.Lock()
	defer forks.Unlock()
	forks.count += change
	if forks.count == when {
		_ = os.WriteFile(oomAdjustment, adjustment, 0)
	}
}
