package controller

import (
	"time"

	"systole/cib"
)

// An action may be repeated this often without delay, and after that once a second.
// Otherwise an agent that always fails at once would keep the cluster busy.
const (
	throttleBurst = 20
	throttleEvery = time.Second
)

// throttle has the time at which each action has its full allowance of repeats again.
type throttle map[actionKey]time.Duration

// exhausted reports whether an action has used up its allowance. Notifications have no limit.
func (t throttle) exhausted(now time.Duration, a *cib.Action) bool {
	return a.Task != cib.TaskNotify && t[keyOf(a)]+throttleEvery > now+throttleBurst*throttleEvery
}

func (t throttle) count(now time.Duration, a *cib.Action) {
	t[keyOf(a)] = max(t[keyOf(a)], now) + throttleEvery
}

func (t throttle) sweep(now time.Duration) {
	for key, whole := range t {
		if whole <= now {
			delete(t, key)
		}
	}
}
