package pair

import (
	"errors"
	"testing"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/liveness"
)

// silentFor advances a reach on the half without the first shot, whose peer has been silent since the clock began.
func silentFor(r *Reach, silence time.Duration, change func(*Situation)) (s Situation, call *Call, hangUp bool) {
	s = working()
	s.Applied = after(s.Applied, shotFor("b"))
	s.Now, s.Other.Silence, s.Answered = silence, silence, 0
	if change != nil {
		change(&s)
	}
	call, hangUp = r.Advance(&s)
	return s, call, hangUp
}

func TestDevicesAreCalledUntilTheyAnswer(t *testing.T) {
	var r Reach
	if _, call, _ := silentFor(&r, 2*time.Second, nil); call != nil {
		t.Fatal("they are called before the peer is overdue")
	}
	_, first, _ := silentFor(&r, 3*time.Second, nil)
	if _, second, _ := silentFor(&r, 4*time.Second, nil); first == nil || second != nil {
		t.Fatalf("the calls are %v and %v, and should be one at a time", first, second)
	}
	dark := errors.New("no route")
	r.Ended(5*time.Second, first, dark)
	if s, call, _ := silentFor(&r, 5*time.Second, nil); call != nil || s.Answered != 0 || !errors.Is(s.Unreached, dark) {
		t.Fatalf("straight after a failure the call is %v, with the answer at %s and the error %v", call, s.Answered, s.Unreached)
	}
	again := 5*time.Second + fencer.Pause(1)
	_, second, _ := silentFor(&r, again, nil)
	r.Ended(again, second, nil)
	silentFor(&r, again, nil)
	if s, call, _ := silentFor(&r, time.Minute, nil); call != nil || s.Answered != again || s.Unreached != nil {
		t.Errorf("after an answer the call is %v, with the answer at %s and the error %v", call, s.Answered, s.Unreached)
	}
	r.ShotFailed(dark)
	s, third, _ := silentFor(&r, time.Minute, nil)
	if third == nil || s.Answered != 0 {
		t.Errorf("after a failed shot the call is %v, with the answer at %s", third, s.Answered)
	}
	r.Ended(time.Minute, third, nil)
	if s, _, _ := silentFor(&r, time.Minute, nil); !errors.Is(s.Unreached, dark) {
		t.Errorf("an answer has made the failed shot %v", s.Unreached)
	}
}

func TestAnAnswerFromAnEarlierSilenceDoesNotCount(t *testing.T) {
	var r Reach
	_, stale, _ := silentFor(&r, 3*time.Second, nil)
	if _, _, hangUp := silentFor(&r, 0, func(s *Situation) { s.Other.Verdict = liveness.Heard }); !hangUp {
		t.Error("the call goes on though the peer is heard")
	}
	silentFor(&r, 3*time.Second, nil)
	r.Ended(3*time.Second, stale, nil)
	if s, _, _ := silentFor(&r, 4*time.Second, nil); s.Answered != 0 {
		t.Errorf("they count as having answered at %s", s.Answered)
	}
}

func TestADeviceThatNeverGaveAStatusIsNotWaitedFor(t *testing.T) {
	s, call, _ := silentFor(&Reach{}, 3*time.Second, func(s *Situation) { s.Mute = true })
	if call != nil || s.Answered != 3*time.Second {
		t.Errorf("the call is %v, with the answer at %s", call, s.Answered)
	}
}
