package services

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestAlertsTellOfResourcesAttributesNodesAndFencing(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	for _, n := range l.Nodes {
		n.WriteFile("/usr/local/bin/note", `#!/bin/sh
echo $CRM_alert_kind $CRM_alert_node $CRM_alert_rsc $CRM_alert_task $CRM_alert_attribute_name `+
			`$CRM_alert_attribute_value $CRM_alert_desc >>$CRM_alert_recipient
`, 0o755)
		n.WriteFile("/usr/local/bin/hang", "#!/bin/sh\nexec sleep 600\n", 0o755)
	}
	l.Create(`<alert id="hung" path="/usr/local/bin/hang"/>`, `<alert id="note" path="/usr/local/bin/note">
<select><select_nodes/><select_fencing/><select_resources/><select_attributes/></select>
  <recipient id="file" value="/tmp/alerts"/></alert>`)
	l.Create(lab.Journalled("web"), lab.Location("web", "n3", "100"), lab.Location("web", "n1", "50"))
	l.AwaitActive("web", "n3")
	n1 := l.Node("n1")
	n1.Run("attrd_updater", "-n", "load", "-U", "7")
	l.Node("n3").PowerOff()
	l.AwaitActive("web", "n1")
	for _, line := range []string{
		"attribute n1 load 7\n", "node n3 lost\n", "fencing n3 reboot Operation reboot of n3 by ", "resource n1 web start ok\n",
	} {
		testenv.Eventually(t, "one alert: "+line, func() bool { return strings.Count(n1.Try("cat", "/tmp/alerts").Stdout, line) == 1 })
	}
}
