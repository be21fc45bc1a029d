package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/image"

	"systole/executor/agents"
)

// Where things are inside a guest's container.
const (
	// pacemakerKey is mounted by the options of exactly those bundles that hold a guest.
	pacemakerKey    = "/etc/pacemaker/authkey"
	guestCredential = "/etc/systole/remote.credential"
	guestBinary     = "/usr/sbin/systole"
	guestRun        = "/run/systole"
	guestState      = "/var/lib/systole"
)

// IsGuestDaemon reports whether a program's name is one of those of Pacemaker's
// daemon for guests. A bundle's own command may end by running it, and then
// means "systole agent".
func IsGuestDaemon(name string) bool { return slices.Contains(guestDaemons(), filepath.Base(name)) }

func guestDaemons() []string { return []string{"pacemaker-remoted", "pacemaker_remoted"} }

// guestTools are the names under which agents call the cluster.
func guestTools() []string {
	return []string{
		"attrd_updater", "cibadmin", "crm_attribute", "crm_diff", "crm_failcount", "crm_master", "crm_mon", "crm_node",
		"crm_resource", "crm_simulate", "crmadmin", "pacemakerd", "stonith_admin",
	}
}

// guestName returns the guest node in the container of a bundle's replica, or "".
// The container BUNDLE-docker-2 holds the guest BUNDLE-2.
func (j job) guestName() string {
	infix := "-" + j.action.Agent.Type + "-"
	i := strings.LastIndex(j.action.Resource, infix)
	if i < 0 || !strings.Contains(j.param("run_opts"), ":"+pacemakerKey) {
		return ""
	}
	return j.action.Resource[:i] + "-" + j.action.Resource[i+len(infix):]
}

func (j job) credentialPath(guest string) string {
	return j.config.Root.Run("guests", filepath.Base(guest))
}

func (j job) issueCredential(ctx context.Context, guest string) error {
	if j.config.GuestCredential == nil {
		return errors.New("only a running cluster can start a container that holds a guest node")
	}
	if err := CheckBinary(); err != nil {
		return err
	}
	credential, err := j.config.GuestCredential(ctx, guest)
	if err != nil {
		// Not wrapped: a broken link to the cluster is not a broken link to the engine.
		return errors.New("getting the credential of guest " + guest + ": " + err.Error())
	}
	path := j.credentialPath(guest)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, credential, 0o600)
}

// hostGuest changes a request that was written for Pacemaker's daemon, so that the
// image needs nothing of the cluster's.
func (r *request) hostGuest(credential string, described image.InspectResponse) error {
	binary, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding Systole's own binary: %w", err)
	}
	r.host.Binds = slices.DeleteFunc(r.host.Binds, func(bind string) bool { return bindTarget(bind) == pacemakerKey })
	mount := func(source, target string) {
		if !slices.ContainsFunc(r.host.Binds, func(bind string) bool { return bindTarget(bind) == target }) {
			r.host.Binds = append(r.host.Binds, source+":"+target+":ro")
		}
	}
	r.host.Binds = append(r.host.Binds, credential+":"+guestCredential+":ro,Z") // Z labels it for SELinux
	mount(binary, guestBinary)
	for _, name := range slices.Concat(guestTools(), guestDaemons()) {
		mount(binary, "/usr/sbin/"+name)
	}
	if _, err := os.Stat(agents.OCFRoot()); err == nil {
		mount(agents.OCFRoot(), agents.HostOCFRoot)
	}
	// These also keep a guest apart from its host when a bundle mounts the host's /run.
	put(&r.host.Tmpfs, guestRun, "mode=755")
	put(&r.host.Tmpfs, guestState, "mode=700")

	entrypoint, command := []string(r.config.Entrypoint), []string(r.config.Cmd)
	if len(command) == 0 || len(command) == 1 && IsGuestDaemon(command[0]) {
		command = []string{guestBinary, "agent"}
	} else if entrypoint == nil && described.Config != nil {
		entrypoint = described.Config.Entrypoint
	}
	r.config.Entrypoint = []string{guestBinary, InitCommand}
	r.config.Cmd = slices.Concat(slices.DeleteFunc(entrypoint, func(word string) bool { return word == "" }), command)
	r.config.User = cmp.Or(r.config.User, "0")
	return nil
}

func bindTarget(bind string) string { return filepath.Clean(strings.Split(bind+":", ":")[1]) }
