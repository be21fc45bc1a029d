package wake

import (
	"net"
	"time"
)

// HangUp closes a connection, and ends the reads and writes in progress, which
// closing a multiplexed stream does not.
func HangUp(conn net.Conn) {
	_ = conn.SetDeadline(time.Unix(1, 0))
	_ = conn.Close()
}
