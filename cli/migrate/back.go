package migrate

import (
	"context"
	"fmt"
	"strings"

	"systole/cib"
	"systole/ops"
)

// Release puts the cluster in maintenance mode, and returns a shell script that
// hands it to Pacemaker. The script holds the configuration, secrets included.
func Release(ctx context.Context, c *ops.Cluster) ([]byte, error) {
	if err := c.NeedLive(); err != nil {
		return nil, err
	}
	state, err := c.Read(ctx)
	if err == nil {
		err = refuseGuests(state.Inspect())
	}
	if err != nil {
		return nil, err
	}
	if err := c.Edit(ctx, "hand over to Pacemaker", func(root *cib.Element) error {
		return setMaintenance(root, true)
	}); err != nil {
		return nil, err
	}
	if err := c.Settle(ctx, nil); err != nil {
		return nil, err
	}
	if state, err = c.Read(ctx); err != nil {
		return nil, err
	}
	return handoverScript(state.Root, state.Status), nil
}

func handoverScript(root *cib.Element, status *cib.Status) []byte {
	config := root.Child("configuration").Clone()
	// Pacemaker 3 knows the options' older names, and Pacemaker 2 only those.
	for pair := range config.Child("crm_config").Walk() {
		if option, known := cib.ClusterOptions.Find(pair.Get("name")); known {
			pair.Set("name", option.Name)
		}
	}
	script := []byte(`#!/bin/sh
# Written by systole migrate back. Run it once, on one node, when Pacemaker runs on all.
set -eu
if pacemakerd --features | grep -q systole; then
	echo "The tools here are still Systole's: run systole compat unlink" >&2
	exit 1
fi
`)
	line := func(format string, words ...string) {
		quoted := make([]any, len(words))
		for i, word := range words {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		script = fmt.Appendf(script, format+"\n", quoted...)
	}
	for _, node := range status.Nodes {
		if !node.Remote && node.Online {
			line(`until cibadmin --query --xpath %s >/dev/null 2>&1; do echo waiting for %s; sleep 1; done`,
				"//node_state[@uname='"+node.Name+"'][@join='member']", node.Name)
		}
	}
	line(`printf %%s %s | cibadmin --replace --scope configuration --xml-pipe`, string(config.XML()))
	line("# Pacemaker has probed with the parameters that it last knew.\ncrm_resource --refresh")
	for _, node := range status.Nodes {
		for _, pair := range carried(node.Attributes) {
			line("attrd_updater --node %s --name %s --update %s", node.Name, pair.Name, pair.Value)
		}
	}
	for _, ticket := range status.Tickets {
		for _, attr := range ticket.Element().Attrs[1:] {
			line("crm_ticket --force --ticket %s --set-attr %s --attr-value %s", ticket.ID, attr.Name, attr.Value)
		}
	}
	return append(script, `crm_resource --wait

CIB_file=$(mktemp)
trap 'rm -f "$CIB_file"' EXIT
cibadmin --query >"$CIB_file"
export CIB_file
crm_attribute --set-name cib-bootstrap-options --name maintenance-mode --update false
crm_simulate --xml-file "$CIB_file" --run
echo
echo "If that summary is what you want, run: crm_attribute --name maintenance-mode --update false"
`...)
}
