package migrate

import (
	"fmt"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/testenv"
)

func TestNodesWithoutIDsOrWithoutAList(t *testing.T) {
	const (
		list      = "nodelist {\nnode {\nring0_addr: 192.0.2.1\n}\nnode {\nring0_addr: 192.0.2.2\n}\n}\n"
		multicast = "interface {\nbindnetaddr: 192.0.2.0\nmcastaddr: 239.255.1.1\n}\n"
		cleared   = "clear_node_high_bit: yes\n"
	)
	for name, c := range map[string]struct{ totem, rest, ids, want string }{
		"addresses only":       {"", list, "3221225985 3221225986", "a=3221225985[192.0.2.1] b=3221225986[192.0.2.2] "},
		"without the high bit": {cleared, list, "1073742337 1073742338", "a=1073742337[192.0.2.1] b=1073742338[192.0.2.2] "},
		"multicast":            {multicast, "", "3221225985 3221225986", "a=3221225985[192.0.2.1] b=3221225986[192.0.2.2] "},
		"multicast, no bit": {cleared + multicast, "", "1073742337 1073742338",
			"a=1073742337[192.0.2.1] b=1073742338[192.0.2.2] "},
		"multicast, chosen ids": {multicast, "", "1 2", "a=1[a] b=2[b] "},
	} {
		conf, err := parseCorosync("totem {\n" + c.totem + "}\n" + c.rest)
		testenv.Must(t, err)
		document := cib.NewDocument()
		nodes := document.Child("configuration").Child("nodes")
		for i, id := range strings.Fields(c.ids) {
			nodes.Add("node", "id", id, "uname", string(rune('a'+i)))
		}
		nodes.Add("node", "id", "far", "uname", "far", "type", "remote")
		controllers, err := readControllers(conf, document)
		var got string
		for _, controller := range controllers {
			got += fmt.Sprintf("%s=%s%v ", controller.Name, controller.ID, controller.Addresses)
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
