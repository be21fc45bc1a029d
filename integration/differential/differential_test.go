package differential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"systole/cib"
	"systole/cli/compat"
	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestToolsAgreeWithPacemakers(t *testing.T) {
	testenv.NeedFile(t, "/usr/sbin/cibadmin", "pacemaker-cli-utils")
	if target, _ := os.Readlink("/usr/sbin/cibadmin"); strings.Contains(target, "systole") {
		testenv.Lacks(t, "Pacemaker's own cibadmin, where there is a link to Systole")
	}
	ours := t.TempDir()
	for _, path := range compat.Paths() {
		testenv.Must(t, os.Symlink(lab.Binary(t), filepath.Join(ours, filepath.Base(path))))
	}
	scripts, err := filepath.Glob("testdata/*.txt")
	testenv.Must(t, err)
	for _, script := range scripts {
		text, err := os.ReadFile(script)
		testenv.Must(t, err)
		var fixture string
		for i, line := range strings.Split(string(text), "\n") {
			if name, found := strings.CutPrefix(line, "@ "); found {
				fixture = name
			} else if line != "" && line[0] != '#' {
				c := newComparison(fixture, line)
				t.Run(fmt.Sprintf("%s:%d", filepath.Base(script), i+1), func(t *testing.T) {
					t.Parallel()
					c.check(t, ours)
				})
			}
		}
	}
}

type comparison struct{ fixture, mode, command string }

func newComparison(fixture, line string) comparison {
	if mode, command, _ := strings.Cut(line, " "); mode == "x" || mode == "~" {
		return comparison{fixture, mode, command}
	}
	return comparison{fixture, "", line}
}

// outcome is how a command ended.
type outcome struct {
	code                     int
	stdout, stderr, document string
}

func (c comparison) check(t *testing.T, ours string) {
	want, got := c.run(t, "/usr/sbin:/usr/lib/pacemaker"), c.run(t, ours)
	const notFound = 127
	if got.code != want.code || got.code == notFound {
		t.Errorf("%s\nexit %d, where Pacemaker gives %d\nours: %s\ntheirs: %s", c.command, got.code, want.code, got.stderr,
			want.stderr)
	}
	if c.mode == "x" {
		want.stdout, got.stdout = canonical(t, want.stdout), canonical(t, got.stdout)
	}
	if c.mode != "~" && got.stdout != want.stdout {
		t.Errorf("%s\nthe output differs:\n%s", c.command, udiff.Unified("pacemaker", "systole", want.stdout, got.stdout))
	}
	if got.document != want.document {
		t.Errorf("%s\nthe CIB differs:\n%s", c.command, udiff.Unified("pacemaker", "systole", want.document, got.document))
	}
}

func (c comparison) run(t *testing.T, tools string) outcome {
	folder := t.TempDir()
	testenv.Must(t, os.CopyFS(folder, os.DirFS("testdata")))
	file := filepath.Join(folder, "cib.xml")
	fixture, err := os.ReadFile(filepath.Join("testdata", c.fixture))
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(file, fixture, 0o600))

	// Systole answers in the dialect of the release whose schemas it finds.
	testenv.Must(t, os.Symlink("/usr", filepath.Join(folder, "usr")))

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", c.command)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = folder, &stdout, &stderr
	cmd.Env = []string{"PATH=" + tools + ":/usr/bin", "CIB_file=" + file, "CIB_shadow_dir=.", "SYSTOLE_ROOT=" + folder, "TZ=UTC"}
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		testenv.Must(t, err)
	}
	document, err := os.ReadFile(file)
	testenv.Must(t, err)
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), canonical(t, string(document))}
}

// canonical spells a document with its attributes in order, and without those
// that depend on when and by whom it was written.
func canonical(t *testing.T, text string) string {
	root, err := cib.ParseString(text)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	for e := range cib.NewElement("").Append(root).Walk() {
		e.Attrs = slices.DeleteFunc(e.Attrs, func(a cib.Attr) bool { return slices.Contains(volatile(e.Name), a.Name) })
		e.Remove(e.Child("errors"))
		slices.SortFunc(e.Attrs, func(a, b cib.Attr) int { return strings.Compare(a.Name, b.Name) })
	}
	return string(root.XML())
}

func volatile(element string) []string {
	switch element {
	case "cib":
		return []string{"epoch", "num_updates", "cib-last-written", "update-origin", "update-client", "update-user"}
	case "last_update", "last_change":
		return []string{"time"}
	}
	return []string{"crm-debug-origin"}
}
