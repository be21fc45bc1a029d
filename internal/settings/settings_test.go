package settings

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"systole/internal/keys"
	"systole/internal/paths"
)

func TestSetupWritesWhatLoadReadsAndReplacesNothing(t *testing.T) {
	root := paths.Root(t.TempDir())
	if _, err := Load(root); !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	if err := Setup(root, "shop", []string{"n1=192.0.2.1,2001:db8::1", "n2=[2001:DB8::2]:6000, Two.Example"}); err != nil {
		t.Fatal(err)
	}
	if err := Setup(root, "other", []string{"n1=192.0.2.1"}); err == nil || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("a second setup: %v", err)
	}
	s, err := Load(root)
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Concat(s.Controllers[0].MeshAddresses(), s.Controllers[1].MeshAddresses())
	want := []string{"192.0.2.1:5410", "[2001:db8::1]:5410", "[2001:db8::2]:6000", "two.example:5410"}
	if !slices.Equal(got, want) || s.Controllers[1].ID != "2" {
		t.Errorf("%v in %+v", got, s)
	}
	if info, err := os.Stat(root.Settings(keys.FileName)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key: %v, %v", info, err)
	}
}

func TestBadNodesAreRefusedByName(t *testing.T) {
	for nodes, words := range map[string]string{
		"":                               "at least one",
		"n1":                             "NODE=ADDRESS",
		"n1=":                            "neither an IP address nor a host name",
		"n1=192.0.2.300":                 "neither an IP address nor a host name",
		"n1=192.0.2.1/24":                "neither an IP address nor a host name",
		"n1=0.0.0.0":                     "not the address of one machine",
		"n1=192.0.2.1:0":                 "port",
		"n1=192.0.2.1:http":              "port",
		"n/1=192.0.2.1":                  "node name",
		"n1=192.0.2.1 N1=192.0.2.2":      "the name n1 is used twice",
		"n1=192.0.2.1 n2=192.0.2.1:5410": "is used twice, by n1 and by n2",
	} {
		if _, err := New("shop", strings.Fields(nodes)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: %v", nodes, err)
		}
	}
}

const typed = `version = 1
cluster = "shop"
[[controller]]
name = "n1"
addresses = ["192.0.2.1"]
`

func TestAFileAsPeopleTypeIt(t *testing.T) {
	clean, err := Parse([]byte(typed))
	if err != nil || clean.Controllers[0].ID != "1" {
		t.Fatal(clean, err)
	}
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(typed, "\n", "\r\n\r\n"), strings.Replace(typed, "name", "Name", 1), strings.TrimSpace(typed),
	} {
		if s, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(s, clean) {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text, words := range map[string]string{
		typed + "witnes = true":                  `unknown setting "controller.witnes"`,
		typed + "witness = true":                 "a witness needs",
		typed + "id = ":                          "line 6",
		strings.Replace(typed, "= 1", "= 2", 1):  "newer Systole",
		strings.TrimPrefix(typed, "version = 1"): "version = 1",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAHostFindsItselfWithOrWithoutItsDomain(t *testing.T) {
	s, _ := New("shop", []string{"n1.example.com=192.0.2.1", "n10=192.0.2.10", "db.a=192.0.2.2", "db.b=192.0.2.3"})
	for host, want := range map[string]string{"N1": "n1.example.com", "n10.example.com": "n10", "db": "", "n": ""} {
		if self, err := s.Self(host); self.Name != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", host, self.Name, err)
		}
	}
}

func TestAHostNameIsBoundOnEveryInterface(t *testing.T) {
	got := Binds([]string{"192.0.2.1:5410", "one.example:5410", "two.example:5410", "[2001:db8::1]:6000", "localhost:7000"})
	if want := []string{"[2001:db8::1]:6000", "localhost:7000", ":5410"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(typed))
	f.Fuzz(func(t *testing.T, content []byte) {
		s, err := Parse(content)
		if err != nil {
			return
		}
		written, err := s.Marshal()
		if again, parseErr := Parse(written); err != nil || parseErr != nil || !reflect.DeepEqual(s, again) {
			t.Errorf("%+v does not survive being saved: %v, %v", s, err, parseErr)
		}
	})
}
