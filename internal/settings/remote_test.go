package settings

import (
	"bytes"
	"os"
	"testing"

	"systole/internal/keys"
	"systole/internal/paths"
)

func TestJoiningAsARemote(t *testing.T) {
	k := keys.New()
	credential := k.Issue(keys.Identity{Name: "r1", Role: keys.RoleRemote, Generation: 2})
	pasted := append([]byte("\uFEFF\r\n"), bytes.ReplaceAll(credential.Marshal(), []byte("\n"), []byte("\r\n"))...)
	t.Setenv("PCMK_remote_port", "3125")
	for listen, want := range map[string]string{
		"": ":3125", "4000": ":4000", ":4000": ":4000", "192.0.2.1": "192.0.2.1:3121", "[::1]:9": "[::1]:9",
	} {
		root := paths.Root(t.TempDir())
		if _, err := JoinAsRemote(root, pasted, listen); err != nil || !IsRemote(root) {
			t.Fatalf("%q: %v", listen, err)
		}
		if r, err := LoadRemote(root); err != nil || r.Listen != want || r.Credential.Identity != credential.Identity {
			t.Errorf("%q gives %+v, %v", listen, r, err)
		}
	}
	for listen, content := range map[string][]byte{
		"1": []byte("junk"), "2": k.Issue(keys.Identity{Name: "n1", Role: keys.RoleController}).Marshal(), "0": pasted, "a b": pasted,
	} {
		root := paths.Root(t.TempDir())
		_, err := JoinAsRemote(root, content, listen)
		if left, _ := os.ReadDir(string(root)); err == nil || len(left) > 0 {
			t.Errorf("%q gives %v, and leaves %v", listen, err, left)
		}
	}
}
