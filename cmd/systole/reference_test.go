package main

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const published = "../../docs/reference.md"
	folder := t.TempDir()
	if code := run("systole", []string{"manual", folder}); code != 0 {
		t.Fatalf("systole manual ended with %d", code)
	}
	want, err := os.ReadFile(filepath.Join(folder, "reference.md"))
	if err == nil && *update {
		err = os.WriteFile(published, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(published); !bytes.Equal(got, want) {
		t.Error("docs/reference.md is out of date; run: go test ./cmd/systole -run Reference -update")
	}
}
