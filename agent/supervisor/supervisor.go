// Package supervisor tells systemd how the agent is doing. Outside systemd
// every call does nothing.
package supervisor

import (
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// Ready says that the agent takes calls.
func Ready() { notify(daemon.SdNotifyReady) }

// Reloading says that the agent is about to execute itself again.
func Reloading() { notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec()) }

// Stopping says that the node is leaving the cluster.
func Stopping() { notify(daemon.SdNotifyStopping) }

// Alive must be called on each tick of [Ticker].
func Alive() { notify(daemon.SdNotifyWatchdog) }

// Ticker ticks as often as the unit's WatchdogSec needs, or never.
func Ticker() (ticks <-chan time.Time, stop func()) {
	interval, err := daemon.SdWatchdogEnabled(false)
	if err != nil || interval == 0 {
		return nil, func() {}
	}
	ticker := time.NewTicker(interval / 3)
	return ticker.C, ticker.Stop
}
