package lab

import (
	"os"
	"strings"
	"time"

	"systole/internal/testenv"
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

// Roll runs "systole cluster roll" on a node, and reboots the nodes that ask for it. It returns
// how the command ended, once no roll is under way on any node.
func (r Reboots) Roll(n *Node, arguments ...string) Result {
	r.lab.t.Helper()
	underWay := func() bool {
		status := n.Try("systole", "status")
		return status.Code != 0 || strings.Contains(status.Stdout, "A roll is under way")
	}
	command := func() Result {
		result := n.Try(append([]string{"systole", "cluster", "roll"}, arguments...)...)
		for deadline := time.Now().Add(2 * testenv.Patience); underWay() && time.Now().Before(deadline); {
			time.Sleep(200 * time.Millisecond)
		}
		return result
	}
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
