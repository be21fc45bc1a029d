package hardware

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/internal/wake"
)

// BoardHost names the machine, among a lab's others, that runs the boards.
const BoardHost = "boards"

// The login of each board.
const (
	BoardUser     = "admin"
	BoardPassword = "correct-horse"
)

const boardSettings = `name "%[1]s"
set_working_mc 0x20
startlan 1
  addr %[2]s 623
  priv_limit admin
  allowed_auths_admin md5 straight
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "/usr/sbin/chassis %[1]s"
user 2 true "%[3]s" "%[4]s" admin 10 md5 straight
`

const boardCommands = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
mc_enable 0x20
`

// chassis is what ipmi_sim runs to get or set a node's power. A file asks the test to boot the node.
const chassis = `#!/bin/sh
node=$1
switch() { printf 'action=%s\nplug=%s\n' "$1" "$node" | /usr/sbin/fence_lab; }
case "$2 $3 $4" in
"set power 0") rm -f "/mnt/$node/booting" && switch off ;;
"set power 1") touch "/mnt/$node/booting" ;;
"get power "*) if [ -e "/mnt/$node/booting" ] || switch status; then echo power:1; else echo power:0; fi ;;
esac
`

// BoardAddress returns the address of the board of the controller with that index, from 0.
func BoardAddress(index int) string { return fmt.Sprint("192.0.2.", 101+index) }

// InstallBoards gives each controller a management board, which OpenIPMI's simulator plays
// on the lab's network. A node that its board powers on boots, and starts its agent.
func InstallBoards(t testing.TB, l *lab.Lab) {
	t.Helper()
	testenv.NeedProgram(t, "ipmi_sim", "openipmi")
	testenv.NeedProgram(t, "ipmitool", "ipmitool")
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
	host := l.Node(BoardHost)
	host.WriteFile("/usr/sbin/chassis", chassis, 0o755)
	host.WriteFile("/etc/board.commands", boardCommands, 0o644)
	var booting sync.WaitGroup
	t.Cleanup(booting.Wait)
	for i, n := range l.Controllers {
		settings := "/etc/board." + n.Name
		host.Run("ip", "address", "add", BoardAddress(i)+"/24", "dev", "eth0")
		host.WriteFile(settings, fmt.Sprintf(boardSettings, n.Name, BoardAddress(i), BoardUser, BoardPassword), 0o600)
		host.Spawn("board-"+n.Name, "ipmi_sim", "--nostdio", "--nopersist", "-s", "/tmp", "-c", settings, "-f",
			"/etc/board.commands")
		booting.Go(func() {
			for request := filepath.Join(l.Folder, n.Name, "booting"); wake.After(t.Context(), 50*time.Millisecond); {
				if _, err := os.Stat(request); err == nil {
					n.Reboot()
					_ = os.Remove(request)
				}
			}
		})
	}
}
