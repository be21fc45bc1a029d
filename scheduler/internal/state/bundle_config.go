package state

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// This file writes the configuration of the resources that a bundle implies.

// innerCloneConfig gives the clone of a bundle's primitive. Either the bundle or the primitive can ask for notifications.
// Only the bundle itself can ask for its instances to start and stop together.
func innerCloneConfig(bundle *cib.Resource, bundleMeta, primitiveMeta cib.Pairs) *cib.Resource {
	b := bundle.Bundle
	meta := []string{
		"ordered", cmp.Or(bundleMeta.Get("ordered"), "true"),
		"clone-max", strconv.Itoa(b.Replicas), "clone-node-max", strconv.Itoa(b.ReplicasPerHost),
		"globally-unique", strconv.FormatBool(b.ReplicasPerHost > 1), "notify", primitiveMeta.Get("notify"),
	}
	id := bundle.ID + "-clone"
	if b.PromotedMax > 0 {
		id, meta = bundle.ID+"-master", append(meta, "promotable", "true", "promoted-max", strconv.Itoa(b.PromotedMax))
	}
	// The primitive's agent reads the notifications, so its own setting decides whether they list the hosts.
	meta = append(meta, "container-attribute-target", primitiveMeta.Get("container-attribute-target"))
	return &cib.Resource{ID: id, Kind: cib.KindClone, Meta: newBlock(meta...), Children: bundle.Children}
}

func addressConfig(bundle *cib.Resource, address string) *cib.Resource {
	b := bundle.Bundle
	return &cib.Resource{
		ID:         bundle.ID + "-ip-" + strings.ReplaceAll(address, ":", "."),
		Agent:      cib.Agent{Class: "ocf", Provider: "heartbeat", Type: "IPaddr2"},
		Params:     newBlock("ip", address, "nic", b.HostInterface, "cidr_netmask", cmp.Or(b.HostNetmask, "32")),
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "60s", "")},
	}
}

// replicaContainer describes the container of one of a bundle's replicas.
type replicaContainer struct {
	*cib.Bundle
	bundleID string
	index    int
	// addresses has the address of every replica. None is valid if the bundle has no range of addresses.
	addresses []netip.Addr
	// holdsGuest is true if the bundle has a primitive, for which the container runs a remote node.
	holdsGuest bool
}

// containerConfig gives a replica's container. Its parameters are those of the docker and podman agents. They must not
// change by a single byte, since histories record their digest and a container with another digest is restarted.
func containerConfig(bundle *cib.Resource, index int, addresses []netip.Addr) *cib.Resource {
	c := replicaContainer{bundle.Bundle, bundle.ID, index, addresses, len(bundle.Children) > 0}
	config := &cib.Resource{
		ID:    bundle.ID + "-" + c.Runtime + "-" + strconv.Itoa(index),
		Agent: cib.Agent{Class: "ocf", Provider: "heartbeat", Type: c.Runtime},
		Params: newBlock("image", c.Image, "allow_pull", "true", "force_kill", "false", "reuse", "false",
			"run_opts", c.runOptions(), "run_cmd", c.command(), "monitor_cmd", "/bin/true"),
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "60s", "")},
	}
	// This parameter is given even if it is empty.
	config.Params[0].Pairs = append(config.Params[0].Pairs, cib.Pair{Name: "mount_points", Value: c.ownFolders()})
	if c.holdsGuest {
		config.Utilization = bundle.Children[0].Utilization // The primitive uses the capacity of the container's host.
	}
	return config
}

func (c replicaContainer) nameOf(index int) string { return c.bundleID + "-" + strconv.Itoa(index) }

func (c replicaContainer) controlPort() string { return cmp.Or(c.ControlPort, defaultControlPort) }

func (c replicaContainer) command() string {
	if c.holdsGuest {
		return cmp.Or(c.RunCommand, "/usr/sbin/pacemaker-remoted")
	}
	return c.RunCommand
}

// mounts lists the bundle's mounts, and those that a guest needs, with the sources that this replica uses.
func (c replicaContainer) mounts() []cib.Mount {
	mounts := slices.Clone(c.Mounts)
	if c.holdsGuest {
		mounts = append(mounts, cib.Mount{Source: "/etc/pacemaker/authkey", Target: "/etc/pacemaker/authkey"})
		if !slices.ContainsFunc(mounts, func(m cib.Mount) bool { return m.Target == "/var/log" }) {
			mounts = append(mounts, cib.Mount{Source: "/var/log/pacemaker/bundles", Target: "/var/log", PerReplica: true})
		}
	}
	for i, m := range mounts {
		if m.PerReplica {
			mounts[i].Source = path.Join(m.Source, c.nameOf(c.index))
		}
	}
	return mounts
}

// ownFolders lists, with commas, the host's folders that only this replica mounts. The agent creates them.
func (c replicaContainer) ownFolders() string {
	var folders []string
	for _, m := range c.mounts() {
		if m.PerReplica {
			folders = append(folders, m.Source)
		}
	}
	return strings.Join(folders, ",")
}

// runOptions gives the arguments for "docker run" or "podman run".
func (c replicaContainer) runOptions() string {
	hasAddress := c.addresses[c.index].IsValid()
	var text strings.Builder
	for _, part := range []struct {
		wanted    bool
		arguments []string
	}{
		{c.Runtime == "docker", []string{"--restart=no"}},
		{hasAddress, []string{"-h", c.nameOf(c.index)}},
		{true, []string{"-e", "PCMK_stderr=1"}},
		{c.Network != "", []string{"--net=" + c.Network}},
		{true, []string{"-e", "PCMK_remote_port=" + c.controlPort()}},
		{true, c.volumeArguments()},
		{hasAddress || c.Network != "host", c.portArguments()},
		{c.Options != "", []string{c.Options}},
		{true, []string{""}}, // Recorded digests include this space.
		{true, c.hostArguments()},
	} {
		for _, argument := range part.arguments {
			if part.wanted {
				text.WriteString(" " + argument)
			}
		}
	}
	return text.String()
}

func (c replicaContainer) volumeArguments() (arguments []string) {
	for _, m := range c.mounts() {
		volume := m.Source + ":" + m.Target
		if m.Options != "" {
			volume += ":" + m.Options
		}
		arguments = append(arguments, "-v", volume)
	}
	return arguments
}

func (c replicaContainer) portArguments() (arguments []string) {
	ports, listenOn := c.Ports, ""
	if c.holdsGuest {
		ports = append(slices.Clip(ports), cib.PortMapping{Host: c.controlPort(), Container: c.controlPort()})
	}
	if address := c.addresses[c.index]; address.IsValid() {
		listenOn = address.String() + ":"
	}
	for _, port := range ports {
		arguments = append(arguments, "-p", listenOn+port.Host+":"+port.Container)
	}
	return arguments
}

// hostArguments gives the container the name and the address of every replica, if add-host asks for that.
func (c replicaContainer) hostArguments() (arguments []string) {
	if !c.AddHost || !c.addresses[c.index].IsValid() {
		return nil
	}
	for i, address := range c.addresses {
		arguments = append(arguments, "--add-host="+c.nameOf(i)+":"+address.String())
	}
	return arguments
}
