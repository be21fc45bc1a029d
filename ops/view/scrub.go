package view

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
)

// minScrubbed is the length below which a secret would match too much other text.
const minScrubbed = 4

// scrubber returns a replacer that blanks secrets in a text, also in the forms that JSON, XML and shells quote them in.
func scrubber(secrets []string) *strings.Replacer {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < minScrubbed })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var replacements []string
	for _, secret := range slices.Compact(secrets) {
		inJSON, _ := json.Marshal(secret)
		inXML := bytes.TrimPrefix(bytes.TrimSpace(cib.AppendAttribute(nil, "a", secret)), []byte("a="))
		inShell := strings.ReplaceAll(secret, "'", `'\''`)
		for _, spelling := range []string{secret, string(inJSON[1 : len(inJSON)-1]), string(inXML[1 : len(inXML)-1]), inShell} {
			replacements = append(replacements, spelling, cib.Redacted)
		}
	}
	return strings.NewReplacer(replacements...)
}

// Scrubber returns a function that blanks, in an agent's output, the values that stacks hide. The node
// that ran the agent has blanked those that were hidden at the time, but not those that a stack has adopted since.
func Scrubber(ctx context.Context, c *ops.Cluster) (func(string) string, error) {
	hidden, err := c.HiddenPlaces(ctx)
	if err != nil || len(hidden) == 0 {
		return scrubber(nil).Replace, err
	}
	root, err := c.Document(ctx)
	if err != nil {
		return nil, err
	}
	_, secrets := define.Mask(ctx, root, hidden)
	return scrubber(secrets).Replace, nil
}
