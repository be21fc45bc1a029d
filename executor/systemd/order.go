package systemd

import (
	"context"
	"os"

	"github.com/coreos/go-systemd/v22/dbus"

	"systole/executor/agents"
)

// stopAfterSystole orders a unit so that a shutdown stops it only once Systole has left the cluster.
const stopAfterSystole = "[Unit]\nBefore=" + ownUnit + "\n"

// HoldAtShutdown keeps a shutdown from stopping some units before Systole has moved its resources away.
// A name such as "docker-.scope" stands for all units that begin so, present and future. It lasts for this boot.
func HoldAtShutdown(ctx context.Context, units string) error {
	path := dropInPath(units)
	if _, err := os.Stat(path); err == nil || !agents.SystemdRuns() {
		return nil
	}
	if err := writeRuntimeFile(path, "# Systole stops the containers that it manages.\n"+stopAfterSystole); err != nil {
		return err
	}
	b := newBus()
	defer b.close()
	err := b.call(ctx, func(ctx context.Context, conn *dbus.Conn) error { return conn.ReloadContext(ctx) })
	if err != nil {
		os.Remove(path) // so that the next call tries again
	}
	return err
}
