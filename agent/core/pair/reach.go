package pair

import (
	"cmp"
	"time"

	"systole/agent/core/fencer"
)

// Reach finds out when this node's fence devices answer, during one silence of the peer. A
// node without the first shot counts its delay from then. The zero value has found out nothing.
type Reach struct {
	// answered is [Situation.Answered].
	answered time.Duration
	// callErr is why the last call failed, and shotErr why the last shot did. A device that answers may still be unable to fence.
	callErr, shotErr error
	// hasAnswer is true once the devices have answered.
	hasAnswer bool
	// call is the one under way, or nil.
	call      *Call
	failures  int
	notBefore time.Duration
}

// Call asks for the devices that would fence a node to be tried, in a way that changes nothing.
type Call struct{ Target string }

// Advance completes the situation with what is known of the devices. It returns a
// call that is to be made, or says that the call under way is no longer wanted.
func (r *Reach) Advance(s *Situation) (call *Call, hangUp bool) {
	if s.Leading || !s.PeerIsOverdue(s.Applied.Members[s.Peer]) {
		hangUp, *r = r.call != nil, Reach{}
		return nil, hangUp
	}
	// The node with the first shot needs no answer, and is about to use the devices.
	aboutToShoot := s.Applied.FirstShot.Node == s.Self && s.Other.Silence < 2*s.Timing.Tolerance
	switch {
	case r.hasAnswer || r.call != nil || aboutToShoot || s.Now < r.notBefore:
	case s.Mute || !s.Options.Fencing:
		r.hasAnswer, r.callErr = true, nil
	default:
		r.call = &Call{s.Peer}
		call = r.call
	}
	if r.hasAnswer && r.answered == 0 {
		r.answered = s.Other.Silence
	}
	s.Answered, s.Unreached = r.answered, cmp.Or(r.callErr, r.shotErr)
	return call, false
}

// Ended takes the result of a call. That of a call from an earlier silence is dropped.
func (r *Reach) Ended(now time.Duration, call *Call, err error) {
	if call != r.call {
		return
	}
	r.call, r.hasAnswer, r.callErr = nil, err == nil, err
	if err != nil {
		r.failures++
		r.notBefore = now + fencer.Pause(r.failures)
	}
}

// ShotFailed forgets that the devices have answered, so that they are tried again.
func (r *Reach) ShotFailed(err error) { *r = Reach{shotErr: err} }
