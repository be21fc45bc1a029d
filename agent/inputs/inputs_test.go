package inputs

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"systole/agent/core/controller"
	"systole/cib"
	"systole/internal/api"
)

func TestAFullQueueDropsItsOldestInputs(t *testing.T) {
	k := NewKeeper(t.TempDir(), slog.Default())
	const count = 3 * backlog
	for actions := 1; actions <= count; actions++ {
		k.Keep(controller.Input{Actions: actions})
	}
	k.Keep(controller.Input{})
	if len(k.queue) != backlog {
		t.Fatalf("%d inputs wait, not %d", len(k.queue), backlog)
	}
	for want := count - backlog + 1; want <= count; want++ {
		if got := (<-k.queue).Actions; got != want {
			t.Fatalf("input %d waits in the place of %d", got, want)
		}
	}
}

const configuration = `<cib><configuration><resources><primitive id="db" class="ocf" provider="lab" type="Journal">
<instance_attributes id="db-params"><nvpair id="db-key" name="key" value="open-sesame"/></instance_attributes>
</primitive></resources></configuration></cib>`

// keptFolder returns a folder whose keeper was ended with one input still waiting.
func keptFolder(t *testing.T) string {
	t.Helper()
	k := NewKeeper(filepath.Join(t.TempDir(), "inputs"), slog.Default())
	revision := api.Revision{Config: []byte(configuration)}
	k.Keep(controller.Input{Revision: revision, Status: &cib.Status{}, At: time.Now(), Actions: 1})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := k.Run(ctx); err != nil {
		t.Fatal(err)
	}
	return k.folder
}

func TestAnInputIsScrubbedOrElseDeleted(t *testing.T) {
	folder := keptFolder(t)
	whole, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(whole) != 1 {
		t.Fatalf("an agent that ended left the inputs %q, not one", whole)
	}
	content, _ := os.ReadFile(whole[0])
	if err := os.WriteFile(filepath.Join(folder, "torn.xml.gz"), content[:len(content)-8], 0o600); err != nil {
		t.Fatal(err)
	}
	scrubber := Scrubber{Folder: folder}
	if err := scrubber.Scrub([]cib.ParameterKey{{Resource: "db", Name: "key"}}); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); !slices.Equal(left, whole) {
		t.Fatalf("the inputs %q are left, not %q", left, whole)
	}
	text, err := read(whole[0])
	if err != nil || bytes.Contains(text, []byte("sesame")) || !bytes.Contains(text, []byte(cib.KeptOnNode)) {
		t.Errorf("the input is %s (%v)", text, err)
	}
}
