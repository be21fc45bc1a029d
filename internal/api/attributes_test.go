package api

import (
	"context"
	"errors"
	"testing"
)

func TestAnIncrementIsNeverSentAgain(t *testing.T) {
	for value, want := range map[string]bool{"7": true, "value": true, "value++": false, "value+=2": false} {
		_, _ = SetAttribute.Call(t.Context(), TransportFunc(func(_ context.Context, call Call) ([]byte, error) {
			if call.Repeatable != want {
				t.Errorf("setting %q is repeatable: %t", value, call.Repeatable)
			}
			return nil, errors.ErrUnsupported
		}), AttributeUpdate{Name: "count", Value: value})
	}
}
