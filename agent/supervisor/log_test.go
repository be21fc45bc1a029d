package supervisor

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"systole/internal/testenv"
)

func TestABlockedLogCostsLinesAndSaysHowMany(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	log := newLog(writer, nil)
	const total = 6000
	for i := range total {
		log.Info("line", "number", i, "filler", strings.Repeat("x", 1000))
	}
	testenv.Eventually(t, "the log is said to be blocked", func() bool { return len(log.Problems("n1")) > 0 })
	problem := log.Problems("n1")[0]

	kept, lines := 0, bufio.NewScanner(reader)
	for lines.Scan() && strings.Contains(lines.Text(), fmt.Sprintf("number=%d ", kept)) {
		kept++
	}
	dropped := total - kept
	if dropped == 0 || !strings.HasSuffix(lines.Text(), fmt.Sprint("lines=", dropped)) {
		t.Fatalf("after %d lines in order came %.200q", kept, lines.Text())
	}
	if !strings.Contains(problem, fmt.Sprintf("and %d have been dropped", dropped)) {
		t.Errorf("%d lines were dropped, and status said: %s", dropped, problem)
	}

	log.Info("again")
	if !lines.Scan() || !strings.Contains(lines.Text(), "again") || len(log.Problems("n1")) > 0 {
		t.Errorf("once it was read again, the log had %q and the problems %q", lines.Text(), log.Problems("n1"))
	}
}
