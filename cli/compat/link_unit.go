package compat

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"systole/internal/durable"
)

// The unit that stands in for Pacemaker's, and the link that starts it together with Systole's.
const (
	standInName = "pacemaker.service"
	standInPath = "/etc/systemd/system/" + standInName
	standInWant = "/etc/systemd/system/systole.service.wants/" + standInName
)

// ownMark begins a file that [Link] has written.
const ownMark = "# Written by systole compat link"

// standInUnit replaces Pacemaker's own unit, so that no second cluster manager starts. It refuses to be stopped on
// its own, since a script that stops Pacemaker would otherwise assume that the node's services have moved away.
const standInUnit = ownMark + `. crmsh and scripts ask whether this unit is active before they use the cluster.
[Unit]
Description=Stand-in for Pacemaker, active while Systole is
Requisite=systole.service
PartOf=systole.service
After=systole.service
RefuseManualStop=yes

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/true
`

func (l *linker) hasStandIn() bool {
	content, _ := os.ReadFile(l.at(standInPath)) // A unit that cannot be read is not ours.
	return bytes.HasPrefix(content, []byte(ownMark))
}

// systemctl acts on the running systemd. It reports false if there is none, or if the links are for another root.
func (l *linker) systemctl(arguments ...string) (ran bool, err error) {
	if !exists("/run/systemd/system") || filepath.Clean(l.at("/")) != "/" {
		return false, nil
	}
	if output, err := exec.Command("systemctl", arguments...).CombinedOutput(); err != nil {
		return true, fmt.Errorf("systemctl %s: %w: %s", arguments[0], err, bytes.TrimSpace(output))
	}
	return true, nil
}

func (l *linker) isActive(unit string) bool {
	ran, err := l.systemctl("is-active", "--quiet", unit)
	return ran && err == nil
}

// addStandIn leaves things alone if the admin has a unit of that name, or if Pacemaker itself is running.
func (l *linker) addStandIn() error {
	if exists(l.at(standInPath)) || l.isActive(standInName) {
		return nil
	}
	want := l.at(standInWant)
	if err := os.MkdirAll(filepath.Dir(want), 0o755); err != nil {
		return err
	}
	if err := errors.Join(removeIfThere(want), os.Symlink("../"+standInName, want)); err != nil {
		return err
	}
	if err := durable.WriteFile(l.at(standInPath), []byte(standInUnit), 0o644); err != nil {
		return err
	}
	_, err := l.systemctl("daemon-reload")
	if err == nil && l.isActive("systole.service") {
		_, err = l.systemctl("start", standInName)
	}
	return err
}

func (l *linker) removeStandIn() error {
	if !l.hasStandIn() {
		return nil
	}
	wasActive := l.isActive(standInName)
	if err := errors.Join(removeIfThere(l.at(standInWant)), os.Remove(l.at(standInPath))); err != nil {
		return err
	}
	_, err := l.systemctl("daemon-reload")
	if err == nil && wasActive {
		_, err = l.systemctl("stop", standInName) // Only with its file gone may it be stopped.
	}
	return err
}
