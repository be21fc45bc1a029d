package container

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"

	"systole/executor/process"
)

// Adopt makes a guest of Systole's out of a running container that Pacemaker started, and leaves the service in it alone.
// It copies Systole in, takes the control port from pacemaker-remoted, and starts an agent beside that. It may be called again.
func Adopt(ctx context.Context, runtime, name string, credential []byte) error {
	e := newEngines()[runtime]
	if e == nil {
		return fmt.Errorf("there is no container engine %q", runtime)
	}
	if err := CheckBinary(); err != nil {
		return err
	}
	return e.try(ctx, func(c *client.Client) error {
		defer c.Close()
		found, err := job{engine: e, name: name}.inspect(ctx, c)
		if err != nil {
			return err
		}
		if !isRunning(found) {
			return errors.New("it is not running")
		}
		return adopt(ctx, c, found, credential)
	})
}

func adopt(ctx context.Context, c *client.Client, found *container.InspectResponse, credential []byte) error {
	if err := checkOwnFolders(found.HostConfig != nil && found.HostConfig.ReadonlyRootfs, found.Mounts); err != nil {
		return err
	}
	daemons, err := findGuestDaemons(found.ID)
	defer daemons.close()
	if err != nil {
		return err
	}
	if err := installAgent(ctx, c, found.ID, credential); err != nil {
		return err
	}
	// Pacemaker could still have taken the container back. From here on it cannot.
	if err := copyInto(ctx, c, found.ID, toolLinks()); err != nil {
		return err
	}
	if err := daemons.retire(); err != nil {
		return err
	}
	agent, err := c.ContainerExecCreate(ctx, found.ID, container.ExecOptions{
		User: "0", Cmd: []string{guestBinary, InitCommand, guestBinary, "agent"},
	})
	if err != nil {
		return err
	}
	return c.ContainerExecStart(ctx, agent.ID, container.ExecStartOptions{Detach: true})
}

// CheckAdoption returns the error that [Adopt] would, as far as a container's options show it.
func CheckAdoption(options string) error {
	r, err := parseOptions(options)
	if err != nil {
		return err
	}
	var mounts []container.MountPoint
	for _, bind := range r.host.Binds {
		mounts = append(mounts, container.MountPoint{Type: mount.TypeBind, Destination: bindTarget(bind)})
	}
	for _, m := range r.host.Mounts {
		mounts = append(mounts, container.MountPoint{Type: m.Type, Destination: m.Target})
	}
	return checkOwnFolders(r.host.ReadonlyRootfs, mounts)
}

// checkOwnFolders returns an error unless a guest's files would be writable, and the container's own. A container that
// Systole makes gets mounts for them, but a running one cannot, and must not write over the files of its host's agent.
func checkOwnFolders(readOnly bool, mounts []container.MountPoint) error {
	if readOnly {
		return errors.New("its file system is read-only")
	}
	for _, m := range mounts {
		folder := strings.TrimSuffix(m.Destination, "/") + "/"
		if below, found := strings.CutPrefix(folder, "/var/run/"); found {
			folder = "/run/" + below
		}
		isInside := func(path string) bool { return strings.HasPrefix(path+"/", folder) }
		if m.Type != mount.TypeTmpfs && slices.ContainsFunc([]string{guestBinary, guestCredential, guestRun, guestState}, isInside) {
			return fmt.Errorf("it shares %s with its host", m.Destination)
		}
	}
	return nil
}

// installAgent copies this program and a credential into a container, and makes sure that the program runs there.
func installAgent(ctx context.Context, c *client.Client, id string, credential []byte) error {
	binary, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	if err := copyInto(ctx, c, id, []file{
		{tar.Header{Name: guestBinary, Mode: 0o755}, binary}, {tar.Header{Name: guestCredential, Mode: 0o600}, credential},
	}); err != nil {
		return err
	}
	code, output, err := execute(ctx, c, id, []string{guestBinary, "--version"})
	if err == nil && code != 0 {
		return errors.New("it cannot run Systole: " + process.LastLine(output))
	}
	return err
}

// file is one that is copied into a container, under its absolute path there.
type file struct {
	header  tar.Header
	content []byte
}

// toolLinks returns the links that make the cluster's tools Systole's.
func toolLinks() (links []file) {
	for _, tool := range guestTools() {
		link := tar.Header{Name: "/usr/sbin/" + tool, Mode: 0o777, Typeflag: tar.TypeSymlink, Linkname: guestBinary}
		links = append(links, file{header: link})
	}
	return links
}

func copyInto(ctx context.Context, c *client.Client, id string, files []file) error {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		f.header.Name, f.header.Size = strings.TrimPrefix(f.header.Name, "/"), int64(len(f.content))
		if err := archive.WriteHeader(&f.header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if err := c.CopyToContainer(ctx, id, "/", &packed, container.CopyToContainerOptions{}); err != nil {
		return fmt.Errorf("copying Systole into it: %w", err)
	}
	return nil
}
