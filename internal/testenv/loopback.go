package testenv

import (
	"fmt"
	"math/rand/v2"
)

// Loopback returns a random one of the sixteen million loopback addresses, so
// that a test node can use fixed ports beside any other test.
func Loopback() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
}
