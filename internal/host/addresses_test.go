package host

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"systole/internal/settings"
)

func TestAMachineMustBeTheControllerThatItSeemsToBe(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}
	for nodes, want := range map[string]string{
		"n1=192.0.2.1 n2=192.0.2.2":            "",
		"N1.example.com=[2001:db8::1]:6000":    "",
		"n1=n1.example.com":                    "",
		"n1=127.0.0.9":                         "",
		"n1=192.0.2.11 n2=192.0.2.2":           "n1 is given the address 192.0.2.11, but this machine has only 192.0.2.1, 2001:db8::1",
		"n1=192.0.2.1,198.51.100.1":            "the address 198.51.100.1",
		"node1=192.0.2.1 node2=192.0.2.2":      "its host name is n1, not node1",
		"n2=192.0.2.2 n3=n3.example.com":       "none of the controllers",
		"n1=192.0.2.2 n2=192.0.2.1 n3=1.2.3.4": "n1 is given the address 192.0.2.2",
	} {
		cluster, err := settings.New("shop", strings.Fields(nodes))
		if err != nil {
			t.Fatal(err)
		}
		err = CheckPlace(cluster, "n1", own)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", nodes, err, want)
		}
		if errors.Is(err, ErrStranger) != strings.HasPrefix(want, "none") {
			t.Errorf("%s: %v is taken for the wrong kind", nodes, err)
		}
	}
}
