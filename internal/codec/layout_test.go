package codec

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"systole/cib"
)

func marshalByLibrary(value any) []byte {
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.SetOmitEmpty(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// agreesWithTheLibrary checks that a value is written to the library's bytes, and that those are read as it reads them.
func agreesWithTheLibrary[T any](t rapid.TB, value T) {
	// This makes each empty list none, as the wire does.
	var want T
	if err := msgpack.Unmarshal(marshalByLibrary(value), &want); err != nil {
		t.Fatal(err)
	}
	encoded := marshalByLibrary(want)
	if got, err := Marshal(want); err != nil || !bytes.Equal(got, encoded) {
		t.Fatalf("wrote %q, %v; want %q", got, err, encoded)
	}
	if got, err := Unmarshal[T](encoded); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("read %+v, %v; want %+v", got, err, want)
	}
}

func TestHistoriesAndOrdersAreCodedAsTheLibraryWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agreesWithTheLibrary(t, rapid.Make[[]cib.History]().Draw(t, "histories"))
		agreesWithTheLibrary(t, rapid.Make[cib.Order]().Draw(t, "order"))
	})
}

func TestEachFormIsCodedAsTheLibraryWould(t *testing.T) {
	type Inner struct{ Number int64 }
	type embedding struct {
		Inner
		Skipped bool `msgpack:"-"`
	}
	type tree struct {
		At       time.Time
		Until    *time.Time
		Times    []time.Time
		Blob     []byte
		Names    []string
		ByName   map[string]Inner
		Embeds   embedding
		Optional *Inner
		Next     *tree
		Children []tree
	}
	at := time.Unix(1700000000, 5)
	leaf := tree{At: at, Until: &at, Times: []time.Time{at}, Blob: []byte{0}, Names: []string{""}, Optional: &Inner{}}
	agreesWithTheLibrary(t, tree{})
	agreesWithTheLibrary(t, (*tree)(nil))
	agreesWithTheLibrary(t, []tree{})
	agreesWithTheLibrary(t, &tree{
		ByName: map[string]Inner{"a": {-1}}, Embeds: embedding{Inner{1 << 40}, true}, Next: &leaf, Children: []tree{{}, leaf},
	})
}

func TestAnotherVersionsFieldsAreFoundOrSkipped(t *testing.T) {
	type newer struct {
		Last   string
		LastAt []cib.Pair
		First  int
	}
	type older struct {
		First int
		Last  string
	}
	data, _ := Marshal(newer{"z", []cib.Pair{{Name: "First"}}, 1})
	if got, err := Unmarshal[older](data); err != nil || got != (older{1, "z"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
