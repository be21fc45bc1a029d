package controller

import (
	"slices"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/api"
)

func address(id, ip string) string {
	params := `<instance_attributes id="` + id + `-params">` +
		`<nvpair id="` + id + `-ip" name="ip" value="` + ip + `"/></instance_attributes>`
	return strings.Replace(primitive(id), "<operations>", params+"<operations>", 1)
}

func TestARenamedResourceIsProbedOnceItsOldNameHasStopped(t *testing.T) {
	r := newRig(t, address("old", "a")+address("other", "b"), prefers("old", "n1")+prefers("other", "n3"))
	r.expect("stop")
	r.stalls["stop old n1"] = true
	r.resources, r.constraints = address("new", "a")+address("other", "b"), prefers("new", "n2")+prefers("other", "n3")
	r.configure()
	r.expect("stop start monitor", "stop old n1")
	// A resource that has not changed is recovered meanwhile.
	r.find("other", "n3", cib.ExitError)
	r.expect("stop start", "stop other n3", "start other n3")
	clear(r.stalls)
	r.expect("stop start", "start new n2")
}

func TestTwoResourcesSwapWhatTheyHold(t *testing.T) {
	r := newRig(t, address("x", "a")+address("y", "b"), prefers("x", "n1")+prefers("y", "n2"))
	r.expect("stop")
	r.stalls["stop y n2"] = true
	r.resources = address("x", "b") + address("y", "a")
	r.configure()
	r.run()
	if slices.Contains(r.did, "start x n1") {
		t.Errorf("x took its address while y held it: %q", r.did)
	}
	clear(r.stalls)
	if r.run(); !slices.Contains(r.did, "start x n1") || !slices.Contains(r.did, "start y n2") {
		t.Errorf("they did not both start: %q", r.did)
	}
}

func TestRestartsSlowDownUntilACleanup(t *testing.T) {
	r := newRig(t, primitive("web"), prefers("web", "n1"))
	r.fails["monitor web n1"] = cib.ExitNotRunning // which is also what its probe should say
	starts := func(runs int) int {
		r.did = nil
		for range runs {
			r.run()
		}
		return len(slices.DeleteFunc(r.did, func(action string) bool { return action != "start web n1" }))
	}
	if got := starts(12); got <= freeRelapses || got > freeRelapses+7 {
		t.Errorf("it started %d times in the first minute", got)
	}
	if got := starts(12); got != 2 {
		t.Errorf("it started %d times in the second minute", got)
	}
	problems := strings.Join(r.Problems(), "\n")
	if !strings.Contains(problems, "times in a row") || !strings.Contains(problems, "every 30s") {
		t.Errorf("status says: %s", problems)
	}
	clear(r.fails)
	if _, err := r.Controller.Cleanup(api.CleanupRequest{}); err != nil {
		t.Fatal(err)
	}
	r.did = nil
	r.expect("start", "start web n1")
}
