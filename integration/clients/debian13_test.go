//go:build long

package clients

import (
	"testing"

	"systole/integration/lab"
)

// debian13 has Pacemaker 3.0, pcs 0.12, crmsh 5, and what the recipes need.
func debian13(t *testing.T) string {
	return lab.Debian(t, "trixie", "pacemaker", "pacemaker-cli-utils", "pcs", "crmsh", "resource-agents", "postgresql", "nginx")
}

func TestDebian13(t *testing.T) {
	system := debian13(t)
	for name, test := range map[string]func(*testing.T, string){
		"pcs":            drivePcs,
		"pcs-properties": setPropertiesWithPcs,
		"pcs-nodes":      findNodesWithPcs,
		"crmsh":          driveCrmsh,
		"upgrade":        upgradePacemakersPackage,
		"web-address":    deployWebAddress,
	} {
		t.Run(name, func(t *testing.T) { test(t, system) })
	}
}
