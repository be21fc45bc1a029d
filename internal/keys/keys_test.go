package keys

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// shake runs a handshake, and returns what each end makes of it.
func shake(client, server *tls.Config) (clientErr, serverErr error) {
	near, far := net.Pipe()
	defer near.Close()
	result := make(chan error, 1)
	go func() {
		defer far.Close()
		_ = far.SetDeadline(time.Now().Add(time.Minute))
		result <- tls.Server(far, server).Handshake()
	}()
	conn := tls.Client(near, client)
	if clientErr = conn.Handshake(); clientErr == nil {
		_, _ = conn.Read(make([]byte, 1))
	}
	_ = near.Close()
	return clientErr, <-result
}

func TestOnlyTheWantedPeerOfTheSameKeyIsAccepted(t *testing.T) {
	old, next := NewSecret(), NewSecret()
	n1, n2 := Identity{Name: "n1", Role: RoleController}, Identity{Name: "n2", Role: RoleController}
	for name, c := range map[string]struct {
		client, server *Keys
		as             Identity
		refusal        string
	}{
		"the same key":   {FromSecrets(old), FromSecrets(old), n1, ""},
		"half accepting": {FromSecrets(old), FromSecrets(old, next), n1, ""},
		"half using":     {FromSecrets(next, old), FromSecrets(old, next), n1, ""},
		"half retired":   {FromSecrets(next, old), FromSecrets(next), n1, ""},
		"another name":   {FromSecrets(old), FromSecrets(old), Identity{Name: "n3", Role: RoleController}, "it is n3, not n1"},
		"a remote's":     {FromSecrets(old), FromSecrets(old), Identity{Name: "n1", Role: RoleRemote}, "certificate of a remote"},
	} {
		clientErr, serverErr := shake(c.client.Issue(c.as).Config(n2), c.server.Issue(n2).Config(n1))
		err := errors.Join(clientErr, serverErr)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := FromSecrets(next).Issue(n2).Check(FromSecrets(old).Issue(n1).certificates[0].Leaf, n1); !errors.Is(err, ErrForeign) {
		t.Errorf("a retired key: %v", err)
	}
}

func TestAWrongClockRefusesNobody(t *testing.T) {
	id := Identity{Name: "n1", Role: RoleController}
	config := New().Issue(id).Config(id)
	for _, year := range []int{1970, 12000} {
		config.Time = func() time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
		if err := errors.Join(shake(config, config)); err != nil {
			t.Errorf("in %d: %v", year, err)
		}
	}
}

func TestAKeyFileSurvivesEditorsAndNotDamage(t *testing.T) {
	k := FromSecrets(NewSecret(), NewSecret())
	clean := k.Marshal()
	edited := append([]byte("\uFEFF"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))...)
	for _, content := range [][]byte{clean, edited, bytes.TrimSpace(clean)} {
		if read, err := Parse(content); err != nil || !slices.Equal(read.Secrets(), k.Secrets()) {
			t.Errorf("%v", err)
		}
	}
	for _, content := range [][]byte{nil, clean[:50], k.Issue(Identity{Name: "r1", Role: RoleRemote}).Marshal()} {
		if _, err := Parse(content); err == nil {
			t.Errorf("%q passes for a key", content)
		}
	}
}

func TestASecretPrintsAsItsFingerprint(t *testing.T) {
	if shown := fmt.Sprint(NewSecret()); len(shown) != 12 {
		t.Errorf("it prints as %s", shown)
	}
}
