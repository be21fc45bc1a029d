package executor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/testenv"
)

// ownAgent installs a copy of Holder for one test to damage.
func ownAgent(t *testing.T) (name, path string) {
	name = strings.ReplaceAll(t.Name(), "/", "-")
	path = filepath.Join(os.Getenv("OCF_ROOT"), "resource.d/test", name)
	testenv.WriteProgram(t, path, holderScript)
	return name, path
}

var damages = map[string]func(t *testing.T, path string){
	"missing":             func(_ *testing.T, path string) { os.Remove(path) },
	"not executable":      func(_ *testing.T, path string) { _ = os.Chmod(path, 0o644) },
	"no such interpreter": func(t *testing.T, path string) { testenv.WriteProgram(t, path, "#!/bin/nothing\n") },
	"CRLF":                func(t *testing.T, path string) { testenv.WriteProgram(t, path, "#!/bin/sh\r\nexit 0\r\n") },
	"empty":               func(t *testing.T, path string) { testenv.WriteProgram(t, path, "") },
	"foreign binary":      func(t *testing.T, path string) { testenv.WriteProgram(t, path, "\x7fELF\x02\x01\x01\x00\x00\x00") },
}

func TestAnAgentThatCannotRunHasStartedNothing(t *testing.T) {
	for kind, damage := range damages {
		t.Run(kind, func(t *testing.T) {
			b := newRig(t)
			agent, path := ownAgent(t)
			damage(t, path)
			if u := b.do(by(agent, holding(cib.TaskMonitor, "a"))); !u.Result.Unavailable() || u.Result.Reason == "" {
				t.Errorf("the probe gives %+v", u.Result)
			}
			if u := b.do(by(agent, holding(cib.TaskStart, "a"))); u.Result.Outcome != cib.OutcomeNotInstalled {
				t.Errorf("the start gives %+v", u.Result)
			}
			b.succeed(by(agent, holding(cib.TaskStop, "a")))
		})
	}
}

func TestAnAgentThatCanNoLongerRunProvesNoStop(t *testing.T) {
	check := func(t *testing.T, damage func(*testing.T, string)) {
		b := newRig(t)
		agent, path := ownAgent(t)
		stop := by(agent, holding(cib.TaskStop, "a"))
		b.succeed(by(agent, holding(cib.TaskStart, "a")))
		damage(t, path)
		if u := b.do(stop); !u.Result.CouldNotRun() || !u.Record.History.MayBeActive() {
			t.Errorf("the stop gives %+v", u.Result)
		}
		b.do(forget)
		if u := b.do(by(agent, holding(cib.TaskMonitor, "a"))); !u.Record.History.MayBeActive() {
			t.Errorf("the probe after a cleanup gives %+v", u.Result)
		}
		os.Remove(path)
		testenv.WriteProgram(t, path, holderScript)
		if b.succeed(stop); b.held() != "" {
			t.Errorf("%s is left", b.held())
		}
	}
	for kind, damage := range damages {
		t.Run(kind, func(t *testing.T) { check(t, damage) })
	}
	t.Run("lacks a program", func(t *testing.T) {
		check(t, func(t *testing.T, path string) { testenv.WriteProgram(t, path, "#!/usr/bin/env no-such-python\n") })
	})
}

func TestOnlyAnAgentThatNeverWorkedIsExcusedAFailedStop(t *testing.T) {
	b := newRig(t)
	agent, path := ownAgent(t)
	testenv.WriteProgram(t, path, "#!/bin/sh\necho 'No module named boto3' >&2\nexit 1\n")
	b.do(by(agent, holding(cib.TaskMonitor, "a")))
	if r := b.do(by(agent, holding(cib.TaskStop, "a"))).Result; !r.CouldNotRun() || !strings.Contains(r.Reason, "boto3") {
		t.Errorf("the stop of a broken agent gives %+v", r)
	}
	b.write("db.start.hook", "exit 1")
	b.write("db.stop.hook", "exit 1")
	b.do(action("db", cib.TaskStart))
	if r := b.do(action("db", cib.TaskStop)).Result; r.AsExpected() || r.CouldNotRun() {
		t.Errorf("the failed stop of a working agent gives %+v", r)
	}
}
