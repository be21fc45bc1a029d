package secrets

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"systole/internal/api"
)

func TestTheLatestVersionWinsInAnyOrder(t *testing.T) {
	versions := []api.Secret{{Value: "first", Version: 1}, {Version: 2}, {Value: "third", Version: 3}, {Version: 4}}
	for count := 1; count <= len(versions); count++ {
		folder := Folder(filepath.Join(t.TempDir(), "secrets"))
		for _, i := range rand.New(rand.NewPCG(uint64(count), 0)).Perm(count) {
			versions[i].Resource, versions[i].Name = "db", "password"
			if err := folder.Update(versions[i]); err != nil {
				t.Fatal(err)
			}
		}
		if held, err := folder.List(); err != nil || len(held) != 1 || held[0] != versions[count-1] {
			t.Errorf("of %d versions it holds %v, %v", count, held, err)
		}
	}
}

func TestFilesWithoutAVersionOpen(t *testing.T) {
	folder := Folder(t.TempDir())
	if err := os.Mkdir(folder.path("db", ""), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"good": "sesame\n", "good.sign": "c8dae1c50e092f3d877192fc555b1dcf\n",
		"damaged": "sesam\n", "damaged.sign": "c8dae1c50e092f3d877192fc555b1dcf\n",
	} {
		if err := os.WriteFile(folder.path("db", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if held := fmt.Sprint(folder.Of("db")); held != "[{db good sesame 0}]" {
		t.Errorf("it holds %s", held)
	}
}
