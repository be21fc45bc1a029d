package backup

import (
	"bytes"
	"reflect"
	"testing"

	"systole/cib"
	"systole/internal/api"
)

func sample(t testing.TB) (api.Backup, []byte) {
	b := api.Backup{
		Settings: []byte("settings"), Key: []byte("key"), Config: []byte("<cib/>"), Revision: 7,
		Stacks: []api.Stack{{Name: "shop", Record: []byte{0, 1, 255}}}, Generations: map[string]uint64{"r1": 2},
		Tickets: []cib.TicketState{{ID: "site", Granted: true, LastGranted: 9, Attributes: cib.Pairs{{Name: "owner", Value: "a"}}}},
	}
	archive, err := Pack(b)
	if err != nil {
		t.Fatal(err)
	}
	return b, archive
}

func TestABackupComesBackWholeOrNotAtAll(t *testing.T) {
	want, archive := sample(t)
	if got, err := Unpack(bytes.NewReader(archive)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v, %v", got, err)
	}
	for at := range archive {
		if _, err := Unpack(bytes.NewReader(archive[:at])); err == nil {
			t.Fatalf("the first %d bytes pass for a backup", at)
		}
		damaged := bytes.Clone(archive)
		damaged[at] ^= 4
		if got, err := Unpack(bytes.NewReader(damaged)); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("damage at byte %d goes unseen", at)
		}
	}
}
