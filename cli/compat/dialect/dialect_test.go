package dialect

import (
	"os"
	"path/filepath"
	"testing"

	"systole/internal/testenv"
)

func TestTheInstalledSchemasDecide(t *testing.T) {
	folder := t.TempDir()
	install := func(name, content string) Dialect {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
		return Installed(folder)
	}
	expect := func(got, want Dialect) {
		t.Helper()
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	expect(Installed(filepath.Join(folder, "absent")), Dialect{Pacemaker2: true})

	install("api-result.rng", "")
	install("api-result-2.9.rng", "")
	install("resources-2.4.rng", "")
	expect(install("api-result-2.25.rng", ""),
		Dialect{
			Pacemaker2: true, NoMaintenance: true, NoDescription: true, NoRemoved: true, NoFencingNames: true, version: "2.25",
		})

	install("resources-2.29.rng", `<attribute name="maintenance"/><attribute name="description"/>`)
	expect(install("api-result-2.38.rng", ""), Dialect{NoRemoved: true, NoFencingNames: true, version: "2.38"})
}
