package controller

import (
	"time"

	"systole/cib"
)

// An action may be repeated this often at once, and then once a second, so that
// an agent that fails at once for ever does not keep the cluster spinning.
const (
	throttleBurst = 20
	throttleEvery = time.Second
)

// throttle has the time at which each action's allowance is whole again.
type throttle map[deed]time.Duration

func (t throttle) allow(now time.Duration, a *cib.Action) bool {
	key := deedOf(a)
	whole := max(t[key], now) + throttleEvery
	if whole > now+throttleBurst*throttleEvery && a.Task != cib.TaskNotify {
		return false
	}
	t[key] = whole
	return true
}

func (t throttle) sweep(now time.Duration) {
	for key, whole := range t {
		if whole <= now {
			delete(t, key)
		}
	}
}
