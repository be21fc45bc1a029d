package systemd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// ownUnit is the unit that Systole itself runs in.
const ownUnit = "systole.service"

// state is what systemd says of a unit.
type state struct {
	// name is the unit's own name, where it was asked for by an alias.
	name              string
	load, active, sub string
	// result is why the unit last ended: success, timeout, signal and so on.
	result string
	// hasJob is true while a start or a stop is queued or under way.
	hasJob  bool
	dropIns []string
	// stopKilled is true if a command that should have stopped it was itself killed.
	stopKilled bool
	// stopsToo are the units that systemd stops when it stops this one.
	stopsToo []string
	// before are the units that start after this one, and so stop before it.
	before []string
	// restarts is true if systemd would start it again by itself.
	restarts bool
}

func (s state) up() bool {
	return s.active == "active" || s.active == "reloading" || s.active == "refreshing"
}
func (s state) down() bool    { return s.active == "inactive" || s.active == "failed" }
func (s state) settled() bool { return !s.hasJob && (s.up() || s.down()) }

// cutShort reports whether systemd ended the unit's last stop by force.
func (s state) cutShort() bool {
	return s.active == "failed" && (s.result == "timeout" || s.stopKilled)
}

// needsNoClaim reports whether the unit's own files already say all that Systole's drop-in would.
func (s state) needsNoClaim() bool {
	return !s.restarts && slices.Contains(s.before, ownUnit) && !slices.Contains(s.dropIns, dropInPath(s.name))
}

// dying reports whether the unit has ended unasked, and systemd is clearing up.
func (s state) dying() bool {
	return !s.hasJob && (s.active == "deactivating" || strings.HasPrefix(s.sub, "auto-restart"))
}

func (s state) String() string {
	switch {
	case s.load != "loaded" && s.down():
		return s.name + " is " + s.load
	case s.result != "" && s.result != "success":
		return s.name + " is " + s.active + " (" + s.result + "); see journalctl -u " + s.name
	default:
		return s.name + " is " + s.active
	}
}

func (b *bus) state(ctx context.Context, unit string) (s state, err error) {
	err = b.call(ctx, func(ctx context.Context, conn *dbus.Conn) error {
		properties, err := conn.GetAllPropertiesContext(ctx, unit)
		if err != nil {
			return err
		}
		s = readState(properties)
		if s.active == "" {
			return errors.New("it gave no state for " + unit)
		}
		return nil
	})
	return s, err
}

func readState(properties map[string]any) state {
	text := func(name string) string { value, _ := properties[name].(string); return value }
	s := state{
		name: text("Id"), load: text("LoadState"), active: text("ActiveState"), sub: text("SubState"), result: text("Result"),
	}
	s.dropIns, _ = properties["DropInPaths"].([]string)
	s.before, _ = properties["Before"].([]string)
	s.restarts = text("Restart") != "" && text("Restart") != "no"
	// The exit statuses and the signals after which it is restarted in any case.
	forced, _ := properties["RestartForceExitStatus"].([]any)
	for _, list := range forced {
		codes, _ := list.([]int32)
		s.restarts = s.restarts || len(codes) > 0
	}
	for _, relation := range []string{"ConsistsOf", "RequiredBy", "RequisiteOf", "BoundBy", "PropagatesStopTo"} {
		units, _ := properties[relation].([]string)
		s.stopsToo = append(s.stopsToo, units...)
	}
	if job, _ := properties["Job"].([]any); len(job) > 0 {
		s.hasJob = job[0] != uint32(0)
	}
	for _, name := range []string{"ExecStop", "ExecStopPost"} {
		// Each command's record ends with the si_code and the status of its last run.
		const killed = int32(2) // CLD_KILLED
		commands, _ := properties[name].([][]any)
		s.stopKilled = s.stopKilled || slices.ContainsFunc(commands, func(c []any) bool {
			return len(c) > 2 && c[len(c)-2] == killed
		})
	}
	return s
}

// runtimeFile names a file in the folder of a unit's drop-ins for this boot.
func runtimeFile(unit, name string) string {
	return filepath.Join("/run/systemd/system", unit+".d", name)
}

func dropInPath(unit string) string { return runtimeFile(unit, "zz-systole.conf") }

// stopMarkPath exists while a stop of ours has yet to be judged, also across a
// restart of the daemon.
func stopMarkPath(unit string) string { return runtimeFile(unit, "systole-stopping") }

func writeRuntimeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		return err
	}
	// With a time that never changes, systemd sees no change in a file that is put back.
	return os.Chtimes(path, time.Time{}, time.Unix(1, 0))
}

// claim keeps systemd from restarting a unit behind the cluster's back, and from
// stopping it at shutdown before the cluster has moved it away.
func (b *bus) claim(ctx context.Context, s state) error {
	if s.needsNoClaim() {
		return nil
	}
	content := "# Systole manages this unit, and removes this file when it stops it.\n" + stopAfterSystole
	if filepath.Ext(s.name) == ".service" {
		content += "[Service]\nRestart=no\nRestartForceExitStatus=\n"
	}
	if present, _ := os.ReadFile(dropInPath(s.name)); string(present) != content {
		if err := writeRuntimeFile(dropInPath(s.name), content); err != nil {
			return err
		}
	} else if slices.Contains(s.dropIns, dropInPath(s.name)) {
		return nil
	}
	return b.reloadFor(ctx, s.name)
}

// release gives a stopped unit back. systemd hears of that a moment later, so that
// a restart of the unit waits for no reload.
func (b *bus) release(unit string) {
	if os.Remove(dropInPath(unit)) != nil {
		return
	}
	os.Remove(filepath.Dir(dropInPath(unit))) // if it is empty
	time.AfterFunc(time.Second, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_ = b.reloadFor(ctx, unit) // or else the next reload does it
	})
}

// reloadFor reloads systemd, unless its view of a unit's drop-in is right already.
// It often is: systemd forgets an idle unit, and reads it afresh when asked. And of
// many units that want a reload at once, one serves the rest.
func (b *bus) reloadFor(ctx context.Context, unit string) error {
	select {
	case b.reloading <- struct{}{}:
		defer func() { <-b.reloading }()
	case <-ctx.Done():
		return errors.New("systemd is still reloading")
	}
	// Each attempt looks first, since one that ran out of time has usually reloaded all the same.
	return b.call(ctx, func(ctx context.Context, conn *dbus.Conn) error {
		properties, err := conn.GetAllPropertiesContext(ctx, unit)
		isLoaded := slices.Contains(readState(properties).dropIns, dropInPath(unit))
		if _, missing := os.Stat(dropInPath(unit)); err != nil || isLoaded == (missing == nil) {
			return err
		}
		return conn.ReloadContext(ctx)
	})
}
