package session

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/executor"
	"systole/internal/paths"
	"systole/internal/testenv"
)

// startNode runs a real executor.
func startNode(t *testing.T) *Node {
	e, err := executor.New(executor.Config{
		Node: "n1", Root: paths.Root(t.TempDir()), Boot: 7, Logger: slog.New(slog.DiscardHandler),
	})
	testenv.Must(t, err)
	stopped := make(chan struct{})
	go func() {
		e.Run(t.Context())
		close(stopped)
	}()
	t.Cleanup(func() { <-stopped })
	return &Node{Arrival: ledger.Arrival{Node: "n1", Boot: 7}, Version: "test", Executor: e}
}

// leader is the elected node's end of one session, and what has come out of it.
type leader struct {
	*Driver
	conn     net.Conn
	welcomes chan controller.Welcome
	updates  chan []cib.Update
	ended    chan error
}

func open(t *testing.T, node *Node, stamp cib.Stamp) *leader {
	near, far := net.Pipe()
	l := &leader{NewDriver(), near, make(chan controller.Welcome, 1), make(chan []cib.Update, 100), make(chan error, 1)}
	go func() { _ = Serve(t.Context(), far, node) }()
	go func() {
		l.ended <- l.Run(t.Context(), near, Hello{stamp},
			func(w controller.Welcome) { l.welcomes <- w }, func(u []cib.Update) { l.updates <- u })
	}()
	return l
}

func await[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testenv.Patience):
		t.Fatalf("no %T has come", value)
	}
	return value
}

// probe is an order for an agent that is not installed, so it has a result and runs nothing.
func probe(resource string, term, sequence uint64) []cib.Order {
	return []cib.Order{{Stamp: cib.Stamp{Term: term, Sequence: sequence}, Action: cib.Action{
		Kind: cib.ActionRun, Task: cib.TaskMonitor, Resource: resource, Node: "n1", Timeout: time.Minute,
		Agent: cib.Agent{Class: "ocf", Provider: "absent", Type: "Absent"}, Expect: cib.ExitNotRunning,
	}}}
}

func TestANewSessionIsToldWhatBecameOfTheOrdersOfABrokenOne(t *testing.T) {
	node := startNode(t)
	first := open(t, node, cib.Stamp{Term: 1, Sequence: 1})
	if welcome := await(t, first.welcomes); welcome.Arrival != node.Arrival || welcome.Flushing || len(welcome.Report.Records) > 0 {
		t.Fatalf("the welcome is %+v", welcome)
	}
	order := probe("web", 1, 2)
	first.Send(order)
	if update := await(t, first.updates)[0]; !update.Finished || update.Stamp != order[0].Stamp {
		t.Fatalf("the update is %+v", update)
	}
	_ = first.conn.Close()
	if await(t, first.ended) == nil {
		t.Error("a broken session ended without an error")
	}
	records := await(t, open(t, node, cib.Stamp{Term: 1, Sequence: 3}).welcomes).Report.Records
	if len(records) != 1 || records[0].History.ID != "web" {
		t.Errorf("the records are %+v", records)
	}
}

func TestALaterTermEndsTheSessionOfAnEarlierAndKeepsItOut(t *testing.T) {
	node := startNode(t)
	old := open(t, node, cib.Stamp{Term: 1, Sequence: 1})
	await(t, old.welcomes)
	next := open(t, node, cib.Stamp{Term: 2, Sequence: 1})
	await(t, next.welcomes)
	_ = await(t, old.ended)

	stale := open(t, node, cib.Stamp{Term: 1, Sequence: 9})
	if err := await(t, stale.ended); err == nil || strings.Contains(err.Error(), "closed") || len(stale.welcomes) > 0 {
		t.Errorf("the earlier term was not refused with a reason: %v", err)
	}
	next.Send(probe("web", 2, 2))
	await(t, next.updates)
}

func TestAnOrderWithAnOldStampEndsTheSessionAndIsNotRun(t *testing.T) {
	node := startNode(t)
	l := open(t, node, cib.Stamp{Term: 2, Sequence: 5})
	await(t, l.welcomes)
	l.Send(probe("web", 1, 6))
	_ = await(t, l.ended)
	if report := await(t, open(t, node, cib.Stamp{Term: 3}).welcomes).Report; len(report.Records)+len(report.InFlight) > 0 {
		t.Errorf("the report is %+v", report)
	}
}

func TestResultsWaitForAttributesToSpreadAndTheWelcomeDoesNot(t *testing.T) {
	node, flushing, flushed := startNode(t), make(chan struct{}), make(chan struct{})
	node.Flush = func(ctx context.Context) {
		select {
		case flushing <- struct{}{}:
			<-flushed
		case <-ctx.Done():
		}
	}
	l := open(t, node, cib.Stamp{Term: 1, Sequence: 1})
	if !await(t, l.welcomes).Flushing {
		t.Fatal("the welcome does not say that a flush is under way")
	}
	l.Send(probe("web", 1, 2))
	for _, size := range []int{0, 1} {
		await(t, flushing)
		if len(l.updates) > 0 {
			t.Fatalf("%+v came before its flush had ended", <-l.updates)
		}
		flushed <- struct{}{}
		if batch := await(t, l.updates); len(batch) != size {
			t.Fatalf("the batch is %+v", batch)
		}
	}
}
