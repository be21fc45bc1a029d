package define

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/executor/container"
)

// BundleChange describes a new bundle, or what to change in one. An empty value removes a setting.
type BundleChange struct {
	cib.BundleSpec
	// Remove holds the ids of port and storage mappings.
	Remove []string
}

func (c BundleChange) check() error {
	err := cmp.Or(
		only("a container", c.Container, "image replicas replicas-per-host promoted-max masters network run-command options"),
		only("a network", c.Network, "ip-range-start control-port host-interface host-netmask add-host"))
	if refusal := container.CheckOptions(c.Container.Get("options")); refusal != nil {
		return invalid("options: %v", refusal)
	}
	for _, port := range c.Ports {
		err = cmp.Or(err, only("a port-map", port, "id port internal-port range"))
	}
	for _, mount := range c.Storage {
		err = cmp.Or(err, only("a storage-map", mount, "id source-dir source-dir-root target-dir options"))
	}
	return err
}

// CreateBundle adds a bundle.
func (d *Document) CreateBundle(c BundleChange) error {
	if err := cmp.Or(c.check(), d.claim(c.ID)); err != nil {
		return err
	}
	if c.Container.Get("image") == "" {
		return invalid("a bundle needs an image: container image=IMAGE")
	}
	c.Runtime = cmp.Or(c.Runtime, "docker")
	d.EnsureSection("resources").Append(d.Bundle(c.BundleSpec))
	return nil
}

// UpdateBundle changes a bundle.
func (d *Document) UpdateBundle(c BundleChange) error {
	e, _, err := d.Find("bundle", c.ID, "bundle")
	if err = cmp.Or(err, c.check()); err != nil {
		return err
	}
	runtime := cmp.Or(e.Child("docker"), e.Child("podman"))
	if runtime == nil {
		return invalid("%s has neither <docker> nor <podman>", c.ID)
	}
	runtime.Name = cmp.Or(c.Runtime, runtime.Name)
	for newer, older := range map[string]string{"promoted-max": "masters", "masters": "promoted-max"} {
		if _, given := c.Container.Lookup(newer); given {
			runtime.Unset(older)
		}
	}
	setAttributes(runtime, c.Container)
	for _, id := range c.Remove {
		mapping, parent, err := d.Find("mapping", id, "port-mapping", "storage-mapping")
		if err == nil && !slices.Contains(e.Children, parent) {
			err = invalid("%s is a mapping of another bundle", id)
		}
		if err != nil {
			return err
		}
		parent.Remove(mapping)
	}
	if len(c.Network) > 0 {
		setAttributes(e.Ensure("network"), c.Network)
	}
	for _, port := range c.Ports {
		e.Ensure("network").Append(d.PortMapping(c.ID, port))
	}
	for _, mount := range c.Storage {
		e.Ensure("storage").Append(d.StorageMapping(c.ID, mount))
	}
	d.SetPairs(e, cib.MetaAttributes, c.Meta)
	return nil
}

// ResetBundle replaces all of a bundle's settings, and keeps the resource in it.
func (d *Document) ResetBundle(c BundleChange) error {
	e, parent, err := d.Find("bundle", c.ID, "bundle")
	if err = cmp.Or(err, c.check()); err != nil {
		return err
	}
	c.Primitive = e.Child("primitive")
	if e.Child("podman") != nil {
		c.Runtime = cmp.Or(c.Runtime, "podman")
	}
	c.Runtime = cmp.Or(c.Runtime, "docker")
	e.Children = resourcesIn(e)
	replace(parent, e, cib.NewBuilder(d.Root).Bundle(c.BundleSpec))
	return nil
}

func (d *Document) putInBundle(id string, primitive *cib.Element) error {
	e, parent, err := d.Find("bundle", id, "bundle")
	switch network := e.Child("network"); {
	case err != nil:
		return err
	case e.Child("primitive") != nil:
		return invalid("the bundle %s holds %s already", id, e.Child("primitive").ID())
	case network.Get("control-port")+network.Get("ip-range-start") == "":
		return invalid("a resource in a bundle needs a link to its container; "+
			"first run: systole bundle update %s network control-port=3121", id)
	}
	parent.Remove(primitive)
	e.Append(primitive)
	return nil
}
