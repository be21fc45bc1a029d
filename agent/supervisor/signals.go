package supervisor

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// leaveVariable tells the next process that the one before it was asked to leave while it was restarting.
const leaveVariable = "SYSTOLE_LEAVE"

var signals = sync.OnceValue(func() chan os.Signal {
	// There is room for a burst of reloads, so that a request to leave behind them is not dropped.
	received := make(chan os.Signal, 256)
	if os.Getenv(leaveVariable) != "" {
		os.Unsetenv(leaveVariable)
		received <- syscall.SIGTERM
	}
	signal.Notify(received, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	return received
})

// Signals delivers each SIGTERM, SIGINT and SIGHUP that has come since it was first called.
func Signals() <-chan os.Signal { return signals() }

// Reexecute runs a binary in place of this process, and returns only if that fails. A SIGHUP is ignored until
// the next process calls [Signals], since the restart under way serves it. A request to leave is handed on.
func Reexecute(binary string) error {
	// An ignored signal stays ignored across exec, where a handled one would end the process.
	signal.Ignore(syscall.SIGHUP)
	environment := os.Environ()
	for len(signals()) > 0 {
		if <-signals() != syscall.SIGHUP {
			environment = append(environment, leaveVariable+"=1")
			break
		}
	}
	return syscall.Exec(binary, os.Args, environment)
}
