package boot

import (
	"bytes"
	"testing"
)

func TestAMachinesCardIsChosenWhateverTheOrderAndWhateverIsAdded(t *testing.T) {
	low, high, bridge := []byte{2, 0, 0, 0, 0, 1}, []byte{2, 0, 0, 0, 0, 2}, []byte{0, 0, 0, 0, 0, 9}
	for name, cards := range map[string][]card{
		"as found":         {{}, {low, low}, {high, high}},
		"in another order": {{}, {high, high}, {low, low}},
		"bonded":           {{}, {nil, high}, {low, high}, {high, high}},
		"beside a bridge":  {{}, {nil, bridge}, {low, low}},
		"in a container":   {{}, {nil, low}, {nil, bridge}},
	} {
		if got := stablestAddress(cards); !bytes.Equal(got, low) {
			t.Errorf("%s: %x", name, got)
		}
	}
}
