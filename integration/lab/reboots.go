package lab

import (
	"os"
	"time"
)

// Reboots stands in for "systemctl reboot" on nodes without systemd. No node can reboot anything,
// so the stand-in only leaves a note, and the lab then stops the node's agent and cycles its power.
type Reboots struct{ lab *Lab }

// StandInForReboots gives each node that stand-in.
func (l *Lab) StandInForReboots() Reboots {
	l.t.Helper()
	for _, n := range l.Nodes {
		n.WriteFile("/usr/local/sbin/systemctl", "#!/bin/sh\n[ \"$*\" = reboot ] && touch /mnt/"+n.Name+"/reboot\n", 0o755)
	}
	return Reboots{l}
}

// During reboots the nodes that ask for it, for as long as a command runs.
func (r Reboots) During(command func() Result) Result {
	r.lab.t.Helper()
	ended := make(chan Result, 1)
	go func() { ended <- command() }()
	for {
		select {
		case result := <-ended:
			return result
		case <-time.After(20 * time.Millisecond):
		}
		for _, n := range r.lab.Nodes {
			if os.Remove(r.lab.path(n.Name, "reboot")) == nil {
				n.StopAgent()
				n.Reboot()
			}
		}
	}
}
