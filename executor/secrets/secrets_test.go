package secrets

import (
	"testing"

	"systole/cib"
)

func TestAPasswordInsideAnotherParameterIsBlanked(t *testing.T) {
	params := cib.Pairs{
		{Name: "url", Value: "pg://me:in-a-url@db:5432/shop"},
		{Name: "options", Value: `-e DB_PASSWORD="in-a-variable" --token after-a-flag --port 5432`},
	}
	got := Blank("me at db:5432 tried in-a-url, in-a-variable and after-a-flag", params, nil)
	if want := "me at db:5432 tried ******, ****** and ******"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
