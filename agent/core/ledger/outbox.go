package ledger

import "time"

// retryPause is how long a proposal that failed is not sent again.
const retryPause = 50 * time.Millisecond

// Proposal is a command that a state machine wants committed. The state machine
// repeats it until the ledger shows it, and Key identifies the repeats.
type Proposal struct {
	Key     string
	Command Command
}

// Outbox allows only one proposal with each key to be under way. Its zero value is ready to use.
type Outbox struct {
	// notBefore has an entry for each key that is under way or has just failed.
	notBefore map[string]time.Duration
}

// Take reports whether to send a proposal now. If so, Done must follow.
func (o *Outbox) Take(now time.Duration, key string) bool {
	if now < o.notBefore[key] {
		return false
	}
	if o.notBefore == nil {
		o.notBefore = map[string]time.Duration{}
	}
	o.notBefore[key] = 1<<63 - 1
	return true
}

// Done ends a proposal. If it succeeded, the ledger that the state machines see
// from now on must show it.
func (o *Outbox) Done(now time.Duration, key string, err error) {
	for other, at := range o.notBefore {
		if at <= now {
			delete(o.notBefore, other)
		}
	}
	if delete(o.notBefore, key); err != nil {
		o.notBefore[key] = now + retryPause
	}
}
