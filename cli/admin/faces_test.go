package admin

import (
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"systole/internal/testenv"
)

// TestEachChangeToANodeOrAResourceIsOnEveryFace holds the commands that have a dry run against the HTTP API and the console.
func TestEachChangeToANodeOrAResourceIsOnEveryFace(t *testing.T) {
	text, err := os.ReadFile("../../web/openapi.json")
	testenv.Must(t, err)
	var document struct{ Paths map[string]json.RawMessage }
	testenv.Must(t, json.Unmarshal(text, &document))
	console, err := os.ReadFile("../../web/console/actions.js")
	testenv.Must(t, err)

	prefixes := map[string]string{"node": "/nodes/{node}/", "resource": "/resources/{id}/"}
	// These commands change definitions or membership. The console only shows those, and their routes have other names.
	exempt := map[string][]string{
		"node":     strings.Fields("attribute utilization add remove replace set"),
		"resource": strings.Fields("create update delete meta utilization trace untrace ungroup clone promotable unclone"),
	}
	for _, cmd := range family((&app{stdout: io.Discard, stderr: io.Discard}).root()) {
		if !cmd.HasParent() || prefixes[cmd.Parent().Name()] == "" || cmd.Flags().Lookup("dry-run") == nil {
			continue
		}
		if slices.Contains(exempt[cmd.Parent().Name()], cmd.Name()) {
			continue
		}
		name, path := cmd.CommandPath(), prefixes[cmd.Parent().Name()]+cmd.Name()
		if document.Paths[path] == nil {
			t.Errorf("%s has no route %s in web/openapi.json", name, path)
		}
		if !regexp.MustCompile(`(?m)^  "?` + cmd.Name() + `"?: \{`).Match(console) {
			t.Errorf("%s has no verb in web/console/actions.js", name)
		}
	}
}
