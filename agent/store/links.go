package store

import (
	"fmt"
	"strings"

	"systole/internal/wire"
)

// describeLinks names the links that are down to controllers that are still
// reached. Their loss is no event, so nothing else would tell an admin of it.
func describeLinks(self string, links []wire.Link) string {
	reached := map[string]bool{}
	for _, link := range links {
		reached[link.Peer] = reached[link.Peer] || link.Up
	}
	var down []string
	for _, link := range links {
		if !link.Up && reached[link.Peer] {
			down = append(down, fmt.Sprintf("%s at %s", link.Peer, link.Address))
		}
	}
	if len(down) == 0 {
		return ""
	}
	return fmt.Sprintf("%s has lost its link to %s, and uses another way; see systole cluster show", self, strings.Join(down, " and to "))
}
