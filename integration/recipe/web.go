package recipe

import (
	"context"
	"testing"

	"systole/integration/lab"
)

// StartVisitor starts a client that fetches the page at the service's address.
func StartVisitor(t testing.TB, from *lab.Node) *Client {
	t.Helper()
	return StartClient(t, func(context.Context, int) error {
		_, err := from.Get("http://" + lab.ServiceAddress)
		return err
	})
}
