package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
)

const appAfterWeb = `<rsc_order id="o" first="web" then="app"/>`

// add has an admin add resources to a settled cluster.
func (r *rig) add(resources, constraints string) {
	r.resources, r.constraints = r.resources+resources, r.constraints+constraints
	r.configure()
}

func TestEachHeldActionSaysWhichRuleHoldsItAndWhy(t *testing.T) {
	for _, c := range []struct {
		rule, words string
		cause       func(*rig)
	}{
		{"no-session", "start of web on n2 is held back: n2 is not taking orders", func(r *rig) {
			r.add(primitive("web", "target-role=Stopped"), prefers("web", "n2"))
			r.run()
			r.cutOff("n2")
			r.resources = primitive("web")
		}},
		{"busy-group", "start of app on n3 is held back: an action from an earlier plan is still running on app", func(r *rig) {
			r.stalls["start web n2"] = true
			r.add(primitive("web")+primitive("app"), prefers("web", "n2")+prefers("app", "n3")+appAfterWeb)
			r.run()
			r.resources = primitive("web", "target-role=Stopped") + primitive("app")
			r.constraints = prefers("app", "n3") + `<rsc_order id="o" first="web" then="app" kind="Optional"/>`
		}},
		{"probes", "start of web on n2 is held back: the probes of web", func(r *rig) {
			r.stalls["monitor web n3"] = true
			r.add(primitive("web"), prefers("web", "n2"))
		}},
		{"handover", "probe of site on n1 is held back: site is new or has changed", func(r *rig) {
			r.add(primitive("web"), prefers("web", "n2"))
			r.run()
			r.stalls["stop web n2"], r.resources, r.constraints = true, primitive("site"), ""
		}},
		{"batch-limit", "is held back: the cluster is running as many actions as batch-limit allows", func(r *rig) {
			r.options["batch-limit"], r.stalls["monitor web n1"], r.stalls["monitor web n2"] = "1", true, true
			r.add(primitive("web"), "")
		}},
		{"node-action-limit", "on n2 is held back: n2 is running as many actions as node-action-limit allows", func(r *rig) {
			r.options["node-action-limit"], r.stalls["monitor web n2"], r.stalls["monitor app n2"] = "1", true, true
			r.add(primitive("web")+primitive("app"), "")
		}},
		{"migration-limit", "is held back: n2 takes part in as many migrations as migration-limit allows", func(r *rig) {
			r.add(primitive("a", "allow-migrate=true")+primitive("b", "allow-migrate=true"), prefers("a", "n2")+prefers("b", "n2"))
			r.run()
			r.options["migration-limit"], r.stalls["migrate_to a n2"], r.stalls["migrate_to b n2"] = "1", true, true
			r.constraints = prefers("a", "n3") + prefers("b", "n3")
		}},
		{"stray-migration", "departure of n2 is held back: n2 must first be checked", func(r *rig) {
			r.add(primitive("vm", "allow-migrate=true"), prefers("vm", "n3"))
			r.run()
			r.stalls["migrate_to vm n3"], r.constraints = true, prefers("vm", "n2")
			r.configure()
			r.run()
			r.leave("n2")
		}},
		{"left-running", "start of app on n3 follows start of web on n3, which is held back: n2 left with web", func(r *rig) {
			r.add(primitive("web"), prefers("web", "n2"))
			r.run()
			r.depart("n2")
			r.add(primitive("app"), prefers("web", "n3")+prefers("app", "n3")+appAfterWeb)
		}},
		{"unanswered-node", "start of web on n1 is held back: nothing starts until n3 has answered or been fenced", func(r *rig) {
			r.add(primitive("web", "target-role=Stopped", "requires=nothing"), prefers("web", "n1"))
			r.run()
			r.lose("n3")
			r.Controller, r.resources = New(2, r.World), primitive("web", "requires=nothing")
		}},
		{"absent-target", "stop of web on n3 is held back: it makes way for a start on r1", func(r *rig) {
			r.add(remote("r1")+primitive("web"), prefers("r1", "n2")+strings.Replace(prefers("web", "n3"), "100", "10", 1))
			r.run()
			r.resources = strings.Replace(r.resources, metaAttributes("r1"), metaAttributes("r1", "target-role=Stopped"), 1)
			r.configure()
			r.run()
			r.cutOff("r1")
			r.run()
			r.Controller, r.resources = New(2, r.World), remote("r1")+primitive("web")
			r.constraints += strings.Replace(prefers("web", "r1"), "/>", ` resource-discovery="never"/>`, 1)
		}},
		{"no-quorum", "fencing (reboot) of n2 is held back: n1 has no quorum", func(r *rig) {
			r.options["no-quorum-policy"] = string(cib.QuorumIgnore)
			r.configure()
			r.Controller = New(0, r.World)
		}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			r := newRig(t, "", "")
			r.run()
			c.cause(r)
			r.configure()
			r.run()
			held := r.Progress().Held
			expected := func(h api.HeldAction) bool { return h.Rule == c.rule && strings.Contains(h.String(), c.words) }
			if !slices.ContainsFunc(held, expected) {
				t.Errorf("held are %q, after %q", held, r.did)
			}
		})
	}
}

func TestAnActionRepeatsTwentyTimesAtOnceAndThenOnceASecond(t *testing.T) {
	limit, start := throttle{}, &cib.Action{Task: cib.TaskStart, Resource: "web"}
	for now, want := range []int{20, 1, 1} {
		allowed := 0
		for at := time.Hour + time.Duration(now)*time.Second; !limit.exhausted(at, start); allowed++ {
			limit.count(at, start)
		}
		if allowed != want {
			t.Errorf("in second %d it ran %d times", now, allowed)
		}
	}
}

func TestAnEditOfAnUnconnectedRemotesHistoryDoesNotKeepItsConnectionFromMoving(t *testing.T) {
	r := newRig(t, remote("r1")+primitive("web"), prefers("r1", "n2")+prefers("web", "n3"))
	r.expect("start", "start r1 n2", "start web n3")
	r.cutOff("r1")
	r.find("r1", "n2", cib.ExitError)
	r.resources, r.constraints = remote("r1"), prefers("r1", "n2")
	r.configure()
	r.run()
	if slices.ContainsFunc(r.Progress().Held, func(h api.HeldAction) bool { return strings.HasPrefix(h.Action, "delete") }) {
		t.Errorf("held are %q", r.Progress().Held)
	}
}
