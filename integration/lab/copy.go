package lab

import "fmt"

// StartCopyOf makes the node a copy of a controller, as cloning its virtual machine does, and starts the
// copy's agent under the original's name. The journal and the fence device still know the node by its own.
// With sameAddress it also takes the original's address, and not only its files.
func (n *Node) StartCopyOf(original *Node, sameAddress bool) {
	n.lab.t.Helper()
	// One command, so that the original is frozen for much less than any tolerance. It may run no process at all.
	original.Sh(`rm -rf /mnt/copied; mkdir /mnt/copied; trap 'kill -s CONT -- -1 || :' EXIT; kill -s STOP -- -1 || :
		cp -a /var/lib/systole/store /var/lib/systole/boot /mnt/copied`)
	original.CopyTo(n, "/etc/systole")
	n.Sh("mkdir -p /var/lib/systole; cp -a /mnt/copied/. /var/lib/systole")
	if sameAddress {
		n.Sh(fmt.Sprintf("ip address flush dev eth0 && ip address add %s/24 dev eth0", original.Address))
	}
	n.agent.Store(n.Spawn("agent", "systole", "agent", "--node", original.Name))
}
