package executor

import (
	"context"
	"os"
	"os/exec"
	"reflect"
	"syscall"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/paths"
	"systole/internal/testenv"
)

// hold locks a file until it is closed. Agents can wait for that at no cost.
func hold(t *testing.T, path string) *os.File {
	file, err := os.Create(path)
	if err == nil {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestARestartKeepsHistoryAndMonitorsAndARebootDoesNot(t *testing.T) {
	b := newRig(t)
	last := b.succeed(action("web", cib.TaskStart), every(10*time.Millisecond, "web"))
	if info, err := os.Stat(b.journal.path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the notes, which hold parameters, are %v, %v", info, err)
	}
	b = b.restart()
	if !reflect.DeepEqual(b.report.Records, []cib.Record{last.Record}) {
		t.Errorf("got %+v\nwant %+v", b.report.Records, last.Record)
	}
	os.Remove(b.path("web.up"))
	u := b.next()
	if u.Result.Code != cib.ExitNotRunning || u.Result.Call <= last.Result.Call || b.calls("web", cib.TaskStart) != 1 {
		t.Errorf("got %+v after %q", u, b.read("web.calls"))
	}

	b.end()
	b.config.Boot++
	if b = start(t, b.config, 1); len(b.report.Records) > 0 {
		t.Errorf("after a reboot: %+v", b.report)
	}
}

const crashVariable = "EXECUTOR_TO_CRASH"

// beginAStart is a daemon that the test kills during an action.
func beginAStart(root paths.Root) {
	a := action("web", cib.TaskStart)
	a.Timeout, _ = time.ParseDuration(os.Getenv("TIMEOUT"))
	e, _ := New(Config{Node: string(root), Root: root, Boot: 1})
	attachment, _, _ := e.Attach(cib.Stamp{Term: 1}, func(cib.Update) {})
	_ = attachment.Submit([]cib.Order{{Stamp: cib.Stamp{Term: 1, Sequence: 1}, Action: a}})
	e.Run(context.Background())
}

// crashDuringStart returns the executor that follows one that was killed while its
// agent was waiting for the gate.
func crashDuringStart(t *testing.T, timeout string, meanwhile func(*rig, *os.File)) (*rig, *os.File) {
	b := newRig(t)
	b.end()
	os.Remove(b.journal.path)
	b.write("web.start.hook", "mkdir busy || : >overlap; flock -s gate true; echo still here >&2; rmdir busy")
	gate := hold(t, b.path("gate"))
	daemon := exec.Command(os.Args[0])
	daemon.Env = append(os.Environ(), crashVariable+"="+string(b.config.Root), "TIMEOUT="+timeout)
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	b.awaitCalls("web", cib.TaskStart, 1)
	_ = daemon.Process.Kill()
	_ = daemon.Wait()
	meanwhile(b, gate)
	b.config.Node = string(b.config.Root) // Agents are found by their node's name, and other tests have agents too.
	if b = start(t, b.config, 2); len(b.report.InFlight) != 1 {
		t.Fatalf("the report is %+v", b.report)
	}
	return b, gate
}

func TestAfterACrashTheAgentIsWaitedFor(t *testing.T) {
	b, gate := crashDuringStart(t, "90s", func(*rig, *os.File) {})
	b.submit(action("web", cib.TaskStop))
	b.succeed(action("other", cib.TaskStart))
	gate.Close()
	if u := b.next(); u.Stamp.Term != 1 || !u.Result.AsExpected() {
		t.Errorf("the start ended as %+v", u)
	}
	b.next()
	for _, name := range []string{"overlap", "web.up"} {
		if _, err := os.Stat(b.path(name)); err == nil {
			t.Errorf("two agents ran at once: there is a file %s after %q", name, b.read("web.calls"))
		}
	}
}

func TestAfterACrashAnOverdueAgentIsEndedAndNotRunAgain(t *testing.T) {
	b, _ := crashDuringStart(t, "3s", func(*rig, *os.File) {})
	if u := b.next(); u.Result.Outcome != cib.OutcomeTimeout || b.calls("web", cib.TaskStart) != 1 {
		t.Errorf("got %+v after %q", u, b.read("web.calls"))
	}
}

func TestAfterALongCrashAFinishedStartCounts(t *testing.T) {
	b, _ := crashDuringStart(t, "3s", func(b *rig, gate *os.File) {
		gate.Close()
		testenv.Eventually(t, "the orphan finishes", func() bool { _, err := os.Stat(b.path("web.up")); return err == nil })
		time.Sleep(2 * time.Second) // too little of its time is left to repeat it
	})
	if u := b.next(); !u.Result.AsExpected() || b.read("web.calls") != "start\nmonitor\n" {
		t.Errorf("got %+v after %q", u, b.read("web.calls"))
	}
}

func TestNotesThatCannotBeWrittenEndNothingAndNeverLie(t *testing.T) {
	b := newRig(t)
	b.succeed(action("web", cib.TaskMonitor))
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	b.mu.Lock()
	b.journal.close()
	b.journal.file = full
	b.mu.Unlock()
	testenv.WriteProgram(t, b.journal.path+".new/in-the-way", "")
	b.succeed(action("web", cib.TaskStart))
	if b = b.restart(); len(b.report.Records) > 0 {
		t.Errorf("the resource runs, and the notes say %+v", b.report.Records)
	}

	b.succeed(action("web", cib.TaskStart))
	os.RemoveAll(b.journal.path + ".new")
	testenv.Eventually(t, "the notes are written again", func() bool {
		b.succeed(action("web", cib.TaskNotify))
		_, notes, _ := b.journal.read()
		return len(notes) == 1
	})
}

func TestTheNotesStayBounded(t *testing.T) {
	b := newRig(t)
	failure := cib.Action{Kind: cib.ActionFail, Resource: "web", Reason: string(make([]byte, 4096))}
	for range 500 {
		b.do(failure)
	}
	if size := len(b.read("run/systole/executor.journal")); size > 2<<20 {
		t.Errorf("they are %d bytes long", size)
	}
	if got := b.restart().report.Records[0].Failures[0].Count; got != 500 {
		t.Errorf("the count is %d", got)
	}
}
