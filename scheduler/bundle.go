package scheduler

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

// replica is one copy of a bundle. Only the container is always there.
type replica struct {
	name                                  string
	address, container, connection, inner *resource
	// node is the guest node inside the container.
	node *node
}

const (
	defaultControlPort = "3121"
	// hostAddress in a connection's addr stands for the node that runs the container.
	hostAddress = "#uname"
)

// addReplicas expands a bundle into the resources that run it.
func (c *cluster) addReplicas(bundle *resource) {
	config := bundle.Bundle
	var inner *resource
	if len(bundle.Children) > 0 {
		inner = c.build(c.define(innerClone(bundle.Resource), bundle.definition), bundle, -1)
		bundle.promotable, bundle.notify = inner.promotable, inner.notify
	}
	addresses := make([]netip.Addr, config.Replicas)
	for i, address := 0, config.FirstAddress; i < len(addresses) && address.IsValid(); i, address = i+1, nextHost(address) {
		addresses[i] = address
	}
	for i, address := range addresses {
		rep := &replica{name: bundle.id + "-" + strconv.Itoa(i)}
		add := func(config *cib.Resource) *resource {
			d := c.define(config, bundle.definition)
			d.cloning = cloning{}
			part := c.build(d, bundle, -1)
			part.replica = rep
			bundle.children = append(bundle.children, part)
			return part
		}
		reach := hostAddress
		if address.IsValid() {
			reach = address.String()
			rep.address = add(addressResource(bundle.Resource, reach))
		}
		rep.container = add(containerResource(bundle.Resource, i, addresses))
		if inner != nil {
			rep.connection = add(newConnection(rep.name, rep.container.id, reach, cmp.Or(config.ControlPort, defaultControlPort)))
			rep.inner, rep.node = inner.children[i], c.addNode(rep.name, rep.name, Guest)
			rep.inner.replica, rep.node.replica = rep, rep
		}
		bundle.replicas = append(bundle.replicas, rep)
	}
	if inner != nil {
		bundle.children = append(bundle.children, inner)
	}
}

// nextHost counts on from an address, past those that stand for a whole /24 network.
func nextHost(address netip.Addr) netip.Addr {
	address = address.Next()
	for address.Is4() && address.As4()[3]%255 == 0 {
		address = address.Next()
	}
	return address
}

// innerClone returns the clone of a bundle's primitive, or nil.
func (r *resource) innerClone() *resource {
	if r.Kind != cib.KindBundle || len(r.Children) == 0 {
		return nil
	}
	return r.children[len(r.children)-1]
}

// copies returns a clone's instances, or a bundle's containers.
func (r *resource) copies() []*resource {
	if r.Kind == cib.KindClone {
		return r.children
	}
	containers := make([]*resource, len(r.replicas))
	for i, rep := range r.replicas {
		containers[i] = rep.container
	}
	return containers
}

func innerClone(bundle *cib.Resource) *cib.Resource {
	b := bundle.Bundle
	meta := []string{
		"ordered", "true", "clone-max", strconv.Itoa(b.Replicas), "clone-node-max", strconv.Itoa(b.ReplicasPerHost),
		"globally-unique", strconv.FormatBool(b.ReplicasPerHost > 1),
	}
	id := bundle.ID + "-clone"
	if b.PromotedMax > 0 {
		id, meta = bundle.ID+"-master", append(meta, "promotable", "true", "promoted-max", strconv.Itoa(b.PromotedMax))
	}
	return &cib.Resource{ID: id, Kind: cib.KindClone, Meta: block(meta...), Children: bundle.Children}
}

func addressResource(bundle *cib.Resource, address string) *cib.Resource {
	b := bundle.Bundle
	return &cib.Resource{
		ID:         bundle.ID + "-ip-" + strings.ReplaceAll(address, ":", "."),
		Agent:      cib.Agent{Class: "ocf", Provider: "heartbeat", Type: "IPaddr2"},
		Params:     block("ip", address, "nic", b.HostInterface, "cidr_netmask", cmp.Or(b.HostNetmask, "32")),
		Operations: []cib.OperationConfig{newOperation(cib.TaskMonitor, "60s", "")},
	}
}

// containerResource gives a replica's container. Its parameters are those of the
// docker and podman agents, to the letter: histories record their digest.
func containerResource(bundle *cib.Resource, index int, addresses []netip.Addr) *cib.Resource {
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
	container.Params = block("image", b.Image, "allow_pull", "true", "force_kill", "false", "reuse", "false",
		"run_opts", runOptions(bundle, index, addresses, volumes.String()), "run_cmd", command, "monitor_cmd", "/bin/true")
	container.Params[0].Pairs = append(container.Params[0].Pairs, cib.Pair{Name: "mount_points", Value: strings.Join(folders, ",")})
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
