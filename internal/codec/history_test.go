package codec

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"systole/cib"
)

// encodesAsTheLibraryWould compares a type's encoding with that of a twin that has no encoder of ours.
func encodesAsTheLibraryWould[T, Twin any](t *testing.T, twin func(T) Twin) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[T]().Draw(t, "value")
		// An empty list comes back as none, which the two tests for emptiness agree on.
		encoded, _ := Marshal(twin(value))
		value, _ = Unmarshal[T](encoded)
		got, err := Marshal(value)
		if err != nil || !bytes.Equal(got, encoded) {
			t.Fatalf("got %q, %v; want %q", got, err, encoded)
		}
	})
}

func TestHistoriesAreEncodedAsTheLibraryWould(t *testing.T) {
	type (
		history   cib.History
		agent     cib.Agent
		operation cib.Operation
		digests   cib.Digests
		stamp     cib.Stamp
	)
	encodesAsTheLibraryWould(t, func(v cib.History) history { return history(v) })
	encodesAsTheLibraryWould(t, func(v cib.Agent) agent { return agent(v) })
	encodesAsTheLibraryWould(t, func(v cib.Operation) operation { return operation(v) })
	encodesAsTheLibraryWould(t, func(v cib.Digests) digests { return digests(v) })
	encodesAsTheLibraryWould(t, func(v cib.Stamp) stamp { return stamp(v) })
}

func TestHistoriesRoundTrip(t *testing.T) {
	want := []cib.History{{ID: "a", Operations: []cib.Operation{{Call: 1}, {Call: 2, Digests: cib.Digests{All: "x"}}}}, {ID: "b"}}
	data, _ := Marshal(want)
	if got, err := Unmarshal[[]cib.History](data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
