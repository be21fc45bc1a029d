package state

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
)

// This file writes the configuration of the resources that a bundle implies.

// innerCloneConfig gives the clone of a bundle's primitive. Either the bundle or the primitive can ask for notifications.
func innerCloneConfig(bundle *cib.Resource, primitiveMeta cib.Pairs) *cib.Resource {
	b := bundle.Bundle
	meta := []string{
		"ordered", "true", "clone-max", strconv.Itoa(b.Replicas), "clone-node-max", strconv.Itoa(b.ReplicasPerHost),
		"globally-unique", strconv.FormatBool(b.ReplicasPerHost > 1), "notify", primitiveMeta.Get("notify"),
	}
	id := bundle.ID + "-clone"
	if b.PromotedMax > 0 {
		id, meta = bundle.ID+"-master", append(meta, "promotable", "true", "promoted-max", strconv.Itoa(b.PromotedMax))
	}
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

// containerConfig gives a replica's container. Its parameters are those of the
// docker and podman agents, to the letter: histories record their digest.
func containerConfig(bundle *cib.Resource, index int, addresses []netip.Addr) *cib.Resource {
	b, name := bundle.Bundle, bundle.ID+"-"+strconv.Itoa(index)
	mounts, command := b.Mounts, b.RunCommand
	container := &cib.Resource{
		ID:         bundle.ID + "-" + b.Runtime + "-" + strconv.Itoa(index),
		Agent:      cib.Agent{Class: "ocf", Provider: "heartbeat", Type: b.Runtime},
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "60s", "")},
	}
	if len(bundle.Children) > 0 {
		// The primitive's demands are made on the host, by way of its container.
		container.Utilization = bundle.Children[0].Utilization
		command = cmp.Or(command, "/usr/sbin/pacemaker-remoted")
		mounts = append(slices.Clip(mounts), cib.Mount{Source: "/etc/pacemaker/authkey", Target: "/etc/pacemaker/authkey"})
		if !slices.ContainsFunc(mounts, func(m cib.Mount) bool { return m.Target == "/var/log" }) {
			mounts = append(mounts, cib.Mount{Source: "/var/log/pacemaker/bundles", Target: "/var/log", PerReplica: true})
		}
	}
	var volumes strings.Builder
	var folders []string
	for _, m := range mounts {
		if m.PerReplica {
			m.Source = path.Join(m.Source, name)
			folders = append(folders, m.Source)
		}
		volumes.WriteString(" -v " + m.Source + ":" + m.Target)
		if m.Options != "" {
			volumes.WriteString(":" + m.Options)
		}
	}
	container.Params = newBlock("image", b.Image, "allow_pull", "true", "force_kill", "false", "reuse", "false",
		"run_opts", runOptions(bundle, index, addresses, volumes.String()), "run_cmd", command, "monitor_cmd", "/bin/true")
	container.Params[0].Pairs = append(container.Params[0].Pairs,
		cib.Pair{Name: "mount_points", Value: strings.Join(folders, ",")})
	return container
}

func runOptions(bundle *cib.Resource, index int, addresses []netip.Addr, volumes string) string {
	b, address := bundle.Bundle, addresses[index]
	var options strings.Builder
	if b.Runtime == "docker" {
		options.WriteString(" --restart=no")
	}
	if address.IsValid() {
		fmt.Fprintf(&options, " -h %s-%d", bundle.ID, index)
	}
	options.WriteString(" -e PCMK_stderr=1")
	if b.Network != "" {
		options.WriteString(" --net=" + b.Network)
	}
	ports, control := b.Ports, cmp.Or(b.ControlPort, defaultControlPort)
	options.WriteString(" -e PCMK_remote_port=" + control + volumes)
	if len(bundle.Children) > 0 {
		ports = append(slices.Clip(ports), cib.PortMapping{Host: control, Container: control})
	}
	for _, port := range ports {
		if address.IsValid() {
			fmt.Fprintf(&options, " -p %s:%s:%s", address, port.Host, port.Container)
		} else if b.Network != "host" {
			fmt.Fprintf(&options, " -p %s:%s", port.Host, port.Container)
		}
	}
	if b.Options != "" {
		options.WriteString(" " + b.Options)
	}
	options.WriteString(" ")
	for i := 0; i < len(addresses) && address.IsValid() && b.AddHost; i++ {
		fmt.Fprintf(&options, " --add-host=%s-%d:%s", bundle.ID, i, addresses[i])
	}
	return options.String()
}
