package migrate

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/joho/godotenv"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/executor/fence"
	"systole/executor/fence/sbd"
	"systole/internal/paths"
	"systole/scheduler"
)

// checkFencing examines the fence devices, and this node's sbd settings.
func (r *Report) checkFencing(root paths.Root, config *cib.Config) {
	now := time.Now()
	options, devices := config.Options(now), scheduler.FenceDevices(config, &cib.Status{Quorate: true}, now)
	shared := false
	for _, device := range devices {
		r.checkDevice(root, device)
		shared = shared || fencing.IsDisk(device.Agent)
	}
	settings, err := sbd.ReadSettings(root)
	switch {
	case err != nil:
		r.block(settings.Path, "%v", err)
	case len(settings.Disks()) > 0 && !shared:
		r.note(settings.Path,
			"SBD_DEVICE has no effect without a fence device for it; after the move, run systole fence disk setup")
	}
	if !shared && options.WatchdogTimeout == 0 {
		return
	}
	r.note("sbd", "Systole feeds the watchdog and watches the disks itself: once Pacemaker has stopped, "+
		"run systemctl disable sbd on each node")
	if !shared && len(r.Nodes) == 2 {
		r.block("CIB", "a pair cannot fence by watchdog alone; add a shared disk or a fence device, or a third node")
	}
	timeout := cib.WatchdogTimeout(options.Tolerance)
	if shared {
		timeout = cib.DiskWatchdogTimeout(options.Tolerance)
	}
	r.checkSBD(settings, timeout)
}

// StartsSBD reports whether sbd is enabled. Systole's stand-in for pacemaker.service would then
// start it too, and it would hold the watchdog.
func StartsSBD(root paths.Root) bool {
	_, err := os.Lstat(filepath.Join(string(root), "/etc/systemd/system/pacemaker.service.requires/sbd.service"))
	return err == nil
}

func (r *Report) checkDevice(root paths.Root, device cib.FenceDevice) {
	switch {
	case fencing.IsDisk(device.Agent):
		if _, err := fence.DiskPaths(root, fencing.DiskList(device)); err != nil {
			r.block(device.ID, "%v", err)
		}
		if cib.BoolOr(device.Params.Get("crashdump"), false) {
			r.note(device.ID, "crashdump has no effect: a node that gets a message is reset by its watchdog")
		}
	case fencing.IsBuiltIn(device.Agent):
		if hosts := device.Params.Get("pcmk_host_list"); hosts != "" {
			r.note(device.ID, "its pcmk_host_list is carried over: only %s will fence by watchdog", hosts)
		}
	default:
		// An agent that is not installed has a note of its own.
		if metadata, err := agents.Describe(context.Background(), device.Agent); err == nil {
			if err := fence.CheckTargets(device.Params, metadata); err != nil {
				r.block(device.ID, "%v", err)
			}
		}
	}
}

// sbdDifferences are the settings of sbd that have no effect: the values that come to the same, and what happens instead.
var sbdDifferences = []struct {
	name      string
	same      []string
	otherwise string
}{
	{"SBD_STARTMODE", []string{"always"},
		"a node that was fenced clears its slot and rejoins; to keep it out, do not enable systole.service"},
	{"SBD_DELAY_START", []string{"no", "false", "0"}, "a node that boots is admitted as soon as its fencing has ended"},
	{"SBD_PACEMAKER", []string{"yes", "true", "1"}, "the loss of the disks alone resets no node"},
	{"SBD_TIMEOUT_ACTION", []string{"flush,reboot", "noflush,reboot", "reboot"}, "a node is always reset by its watchdog"},
	{"SBD_OPTS", nil, "sbd is not run"},
}

func (r *Report) checkSBD(settings sbd.Settings, timeout time.Duration) {
	switch device := settings.Values["SBD_WATCHDOG_DEV"]; {
	case device == os.DevNull:
		r.block(settings.Path,
			"SBD_WATCHDOG_DEV names no watchdog, and a node without one cannot fence itself; load softdog, or a driver")
	case device != "":
		r.note(settings.Path,
			"SBD_WATCHDOG_DEV=%s is carried over: keep this file, or set SYSTOLE_WATCHDOG in /etc/default/systole", device)
	}
	if len(settings.Disks()) > 0 {
		r.note(settings.Path, "SBD_DEVICE is carried over for a fence device that names no disks: keep this file")
	}
	if value := settings.Values["SBD_WATCHDOG_TIMEOUT"]; value != "" {
		r.note(settings.Path, "SBD_WATCHDOG_TIMEOUT=%s has no effect: the timeout is %s, which follows from the tolerance, "+
			"or that in the disks' headers if it is longer", value, timeout)
	}
	for _, d := range sbdDifferences {
		if value := settings.Values[d.name]; value != "" && !slices.Contains(d.same, strings.ToLower(value)) {
			r.note(settings.Path, "%s=%s has no effect: %s", d.name, value, d.otherwise)
		}
	}
}

// checkServiceSettings names what this node has told Pacemaker's services. It quotes no value, since one may be a secret.
func (r *Report) checkServiceSettings(root paths.Root) {
	for _, path := range [...]string{"/etc/default/pacemaker", "/etc/sysconfig/pacemaker"} {
		values, err := godotenv.Read(filepath.Join(string(root), path))
		delete(values, "VALGRIND_OPTS") // the file comes with it
		switch {
		case err != nil && !os.IsNotExist(err):
			r.note(path, "it is not carried over, and cannot be read here; put what agents need of it in /etc/default/systole")
		case len(values) > 0:
			r.note(path, "not carried over: %s; put those that agents need in /etc/default/systole",
				strings.Join(slices.Sorted(maps.Keys(values)), ", "))
		}
	}
	for _, unit := range [...]string{"pacemaker", "corosync", "sbd"} {
		folder := "/etc/systemd/system/" + unit + ".service.d"
		entries, _ := os.ReadDir(filepath.Join(string(root), folder)) // most nodes have none
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".conf" {
				r.note(filepath.Join(folder, entry.Name()),
					"this drop-in is not carried over; repeat what is still needed with systemctl edit systole")
			}
		}
	}
}
