package cib

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// ResourceKind tells the four kinds of resource apart.
type ResourceKind uint8

// The kinds of resource.
const (
	KindPrimitive ResourceKind = iota
	KindGroup
	KindClone
	KindBundle
)

// String names a kind as its XML element does.
func (k ResourceKind) String() string { return [...]string{"primitive", "group", "clone", "bundle"}[k] }

// MaxInstances bounds clone-max and a bundle's replicas.
const MaxInstances = 10000

// Resource is a configured resource. What its template gives is merged in; what
// it inherits from its parent and from the defaults is not.
type Resource struct {
	ID, Description string
	Kind            ResourceKind
	Agent           Agent
	Parent          *Resource
	// Children are a group's members, or the one resource in a clone or a bundle.
	Children                  []*Resource
	Meta, Params, Utilization Blocks
	Operations                []OperationConfig
	Bundle                    *Bundle
}

// OperationConfig is one <op>.
type OperationConfig struct {
	ID       string
	Task     Task
	Interval time.Duration
	Role     Role
	Enabled  bool
	// Attributes are the element's own, apart from its id. They outrank Meta.
	Attributes   Pairs
	Meta, Params Blocks
}

// Bundle is how a bundle's containers are run.
type Bundle struct {
	// Runtime is docker or podman.
	Runtime                                string
	Image, Network, RunCommand, Options    string
	Replicas, ReplicasPerHost, PromotedMax int
	// FirstAddress is the first replica's address, if the replicas have any.
	FirstAddress                            netip.Addr
	HostNetmask, HostInterface, ControlPort string
	AddHost                                 bool
	Ports                                   []PortMapping
	Mounts                                  []Mount
}

// PortMapping forwards a port or a range of ports into a container.
type PortMapping struct{ Host, Container string }

// Mount puts a folder of the host into a container.
type Mount struct {
	Source, Target, Options string
	// PerReplica is true if each replica has a folder of its own below Source.
	PerReplica bool
}

func (r *configReader) readResources(section *Element) {
	templates := map[string]*Element{}
	for e := range section.Named("template") {
		templates[e.ID()] = e
		r.aliases[e.ID()] = []string{}
	}
	for e := range section.Elements() {
		if resource := r.resource(e, nil, templates); resource != nil {
			r.Resources = append(r.Resources, resource)
		}
	}
}

// resource reads e and what it holds, or gives nil if it is no usable resource.
func (r *configReader) resource(e *Element, parent *Resource, templates map[string]*Element) *Resource {
	kind, ok := resourceKind(e.Name)
	switch {
	case !ok:
		return nil
	case e.ID() == "" || r.resources[e.ID()] != nil:
		r.problem(e, "a resource needs an id of its own")
		return nil
	case parent != nil && kind != KindPrimitive && (kind != KindGroup || parent.Kind != KindClone):
		r.problem(e, "a %s cannot hold a %s", parent.Kind, kind)
		return nil
	}
	resource := &Resource{ID: e.ID(), Description: e.Get("description"), Kind: kind, Parent: parent}
	r.describe(resource, e)
	if name := e.Get("template"); name != "" {
		if templates[name] == nil {
			r.problem(e, "there is no template %q", name)
			return nil
		}
		r.describe(resource, templates[name])
		r.aliases[name] = append(r.aliases[name], resource.ID)
	}
	if e.Name == "master" {
		resource.Meta = slices.Insert(resource.Meta, 0, Block{Pairs: Pairs{{"promotable", "true"}}})
	}
	if kind == KindBundle {
		resource.Bundle = r.bundle(e)
		if resource.Bundle == nil {
			return nil
		}
	}
	r.resources[resource.ID] = resource
	for child := range e.Elements() {
		if kind == KindPrimitive || kind != KindGroup && len(resource.Children) > 0 {
			break
		}
		if member := r.resource(child, resource, templates); member != nil {
			resource.Children = append(resource.Children, member)
		}
	}
	if kind == KindClone && len(resource.Children) == 0 {
		r.problem(e, "a clone needs a primitive or a group")
		delete(r.resources, resource.ID)
		return nil
	}
	return resource
}

func resourceKind(element string) (ResourceKind, bool) {
	switch element {
	case "primitive":
		return KindPrimitive, true
	case "group":
		return KindGroup, true
	case "clone", "master":
		return KindClone, true
	case "bundle":
		return KindBundle, true
	}
	return 0, false
}

// describe adds an element's settings to a resource, with lower precedence than those that the resource has already.
func (r *configReader) describe(resource *Resource, e *Element) {
	if class := e.Get("class"); class != "" {
		resource.Agent = Agent{class, e.Get("provider"), e.Get("type")}
	}
	resource.Meta = append(resource.Meta, r.blocks(e, MetaAttributes)...)
	resource.Params = append(resource.Params, r.blocks(e, InstanceAttributes)...)
	resource.Utilization = append(resource.Utilization, r.blocks(e, Utilization)...)
	own := resource.Operations
	for op := range r.follow(e.Child("operations")).Named("op") {
		config, ok := r.operation(op)
		overridden := slices.ContainsFunc(own, func(o OperationConfig) bool {
			return o.Task == config.Task && (o.Role == RolePromoted) == (config.Role == RolePromoted) &&
				(o.Role == RoleStopped) == (config.Role == RoleStopped)
		})
		if ok && !overridden {
			resource.Operations = append(resource.Operations, config)
		}
	}
}

func (r *configReader) operation(e *Element) (OperationConfig, bool) {
	op := OperationConfig{
		ID: e.ID(), Task: Task(e.Get("name")),
		Attributes: make(Pairs, 0, len(e.Attrs)),
		Meta:       r.blocks(e, MetaAttributes), Params: r.blocks(e, InstanceAttributes),
	}
	for _, attr := range e.Attrs {
		if attr.Name != "id" {
			op.Attributes = append(op.Attributes, Pair(attr))
		}
	}
	fixed := op.Meta.Fill(op.Attributes, func(*Rule) bool { return false })
	op.Enabled = BoolOr(fixed.Get("enabled"), true)
	var err error
	if op.Interval, err = ParseDuration(cmp.Or(e.Get("interval"), "0")); err != nil {
		r.problem(e, "interval: %v", err)
		return op, false
	}
	if op.Role, err = ParseRole(fixed.Get("role")); err != nil {
		r.problem(e, "%v", err)
		return op, false
	}
	return op, true
}

func (r *configReader) bundle(e *Element) *Bundle {
	runtime := cmp.Or(e.Child("docker"), e.Child("podman"))
	if runtime == nil {
		r.problem(e, "a bundle needs a <docker> or a <podman>")
		return nil
	}
	network := e.Child("network")
	b := &Bundle{
		Runtime: runtime.Name, Image: runtime.Get("image"), Network: runtime.Get("network"),
		RunCommand: runtime.Get("run-command"), Options: runtime.Get("options"),
		PromotedMax:     r.number(runtime, "promoted-max", r.number(runtime, "masters", 0)),
		ReplicasPerHost: max(1, r.number(runtime, "replicas-per-host", 1)),
		HostNetmask:     network.Get("host-netmask"), HostInterface: network.Get("host-interface"),
		ControlPort: network.Get("control-port"), AddHost: BoolOr(network.Get("add-host"), true),
	}
	b.Replicas = min(MaxInstances, r.number(runtime, "replicas", max(1, b.PromotedMax)))
	if first := network.Get("ip-range-start"); first != "" {
		var err error
		if b.FirstAddress, err = netip.ParseAddr(first); err != nil {
			r.problem(network, "ip-range-start is %q, which is not an address", first)
			return nil
		}
	}
	if e.Child("primitive") != nil && !b.FirstAddress.IsValid() && b.ControlPort == "" {
		r.problem(e, "a bundle with a primitive needs ip-range-start or control-port")
		return nil
	}
	if e.Child("primitive") != nil && !b.FirstAddress.IsValid() {
		b.ReplicasPerHost = 1 // Two on one host would share its address and the control port.
	}
	for port := range network.Named("port-mapping") {
		host := cmp.Or(port.Get("port"), port.Get("range"))
		b.Ports = append(b.Ports, PortMapping{host, cmp.Or(port.Get("internal-port"), host)})
	}
	for mount := range e.Child("storage").Named("storage-mapping") {
		source := mount.Get("source-dir")
		b.Mounts = append(b.Mounts, Mount{
			Source: cmp.Or(source, mount.Get("source-dir-root")), PerReplica: source == "",
			Target: mount.Get("target-dir"), Options: mount.Get("options"),
		})
	}
	return b
}
