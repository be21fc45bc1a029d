package hot

import "testing"

func TestAShortSecretIsMaskedOnlyAsAWholeWord(t *testing.T) {
	var secrets Secrets
	for _, secret := range []string{"1", "a=b", "sesame"} {
		secrets.addText(secret)
	}
	for message, want := range map[string]string{
		"fence-n1 is stopped on 192.0.2.1": "fence-n1 is stopped on 192.0.2.1",
		`the value "1" is not allowed`:     `the value "******" is not allowed`,
		"it is 1. With pin=1, or [1]":      "it is ******. With pin=******, or [******]",
		"opensesame, a=b":                  "open******, ******",
	} {
		if got := secrets.Mask(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
