package stack

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"systole/cib"
	"systole/stack/hot"
	"systole/stack/value"
)

const bundleTypeName = "Systole::Bundle"

// bundleType takes the properties of Puppet's pcmk_bundle.
func bundleType(d *declaration) string {
	d.Require("image")
	return d.bundle()
}

func (d *declaration) bundle() string {
	spec := cib.BundleSpec{ID: d.id(), Runtime: cmp.Or(d.Choice("container_backend", "docker", "podman"), "docker"),
		Container: d.container(), Storage: d.storage(), Meta: d.plainPairs("meta")}
	spec.Network, spec.Ports = d.network()
	if d.Has("resource") {
		spec.Primitive = d.inner("primitive")
		if cmp.Or(spec.Container.Get("promoted-max"), "0") != "0" {
			d.monitorPromoted(spec.Primitive)
		}
	}
	first := len(d.Objects)
	d.add("resources", d.describe(d.builder.Bundle(spec)))
	if d.Has("location_rule") {
		// A retained bundle would move without its rule.
		d.policy = cmp.Or(d.Objects[first].Policies[spec.ID], hot.Delete)
		d.add("constraints", d.reading(d.Map("location_rule")).locationRule(spec.ID))
	}
	for i := first; i < len(d.Objects); i++ {
		d.Objects[i].CreateOnly = !d.Bool("deep_compare", true)
	}
	d.Controls = d.Controls.atLeast(d.controls())
	return spec.ID
}

func (d *declaration) controls() Controls {
	const longest = 365 * 24 * time.Hour
	seconds := func(key string, fallback time.Duration) time.Duration {
		return time.Duration(math.Min(d.Number(key, fallback.Seconds(), 0), longest.Seconds()) * float64(time.Second))
	}
	usual := defaultControls()
	return Controls{
		Tries: d.Int("tries", usual.Tries, 1), TrySleep: seconds("try_sleep", 0),
		PostSuccessSleep: seconds("post_success_sleep", 0),
		VerifyOnCreate:   d.Bool("verify_on_create", false), Settle: seconds("update_settle_secs", usual.Settle),
	}
}

// words reads a property that is a map, or a string of NAME=VALUE words as pcs takes them. In a
// string, the word "port-map" begins a new map.
func (d *declaration) words(key string) []*declaration {
	text, isText := d.Value(key).(value.String)
	if !isText {
		return []*declaration{d.reading(d.Map(key))}
	}
	words, err := shellquote.Split(string(text))
	if err != nil {
		d.Fail(key, "%v", err)
	}
	maps := []*value.Map{{}}
	for _, word := range words {
		switch name, text, found := strings.Cut(word, "="); {
		case found:
			maps[len(maps)-1].Put(name, value.String(text))
		case word == "port-map" && key == "network":
			maps = append(maps, &value.Map{})
		default:
			d.Fail(key, "%s is not NAME=VALUE", word)
		}
	}
	readers := make([]*declaration, len(maps))
	for i, m := range maps {
		readers[i] = d.reading(d.Over(key, m))
	}
	return readers
}

// count reads a whole number as text, which is empty if the key is absent.
func (d *declaration) count(key string, least int) string {
	if !d.Has(key) {
		return ""
	}
	return strconv.Itoa(d.Int(key, least, least))
}

func (d *declaration) container() cib.Pairs {
	options := d.words("container_options")[0]
	var pairs cib.Pairs
	for _, pair := range slices.Concat(
		d.attributes("image", "run-command", "options"),
		cib.Pairs{{Name: "replicas", Value: d.count("replicas", 1)}, {Name: "promoted-max", Value: d.count("masters", 1)},
			{Name: "promoted-max", Value: d.count("promoted_max", 0)},
			{Name: "promoted-max", Value: options.count("masters", 1)}},
		options.attributes("network", "replicas", "replicas-per-host", "promoted-max", "run-command", "options"),
	) {
		if earlier := pairs.Get(pair.Name); earlier != "" && pair.Value != "" && earlier != pair.Value {
			d.Fail("", "%s is given twice, with different values", pair.Name)
		}
		pairs = with(pairs, pair.Name, pair.Value)
	}
	return pairs
}

func (d *declaration) network() (network cib.Pairs, ports []cib.Pairs) {
	readers := d.words("network")
	for _, f := range readers[0].Maps("port_maps") {
		readers = append(readers, d.reading(f))
	}
	for _, port := range readers[1:] {
		port.exactlyOne("port", "range")
		if port.Has("id") {
			port.claim("id", port.Text("id"))
		}
		ports = append(ports, port.attributes("id", "port", "internal-port", "range"))
	}
	return readers[0].attributes("control-port", "ip-range-start", "host-interface", "host-netmask", "add-host"), ports
}

func (d *declaration) storage() []cib.Pairs {
	var mounts []cib.Pairs
	maps := d.reading(d.Map("storage_maps"))
	for _, id := range maps.Keys() {
		mount := d.reading(maps.Map(id)).attributes("source-dir", "source-dir-root", "target-dir", "options")
		if mount.Get("target-dir") == "" || (mount.Get("source-dir") == "") == (mount.Get("source-dir-root") == "") {
			maps.Fail(id, "a storage map needs a target-dir, and either a source-dir or a source-dir-root")
		}
		mounts = append(mounts, with(mount, "id", maps.claim(id, id)))
	}
	return mounts
}

func locationID(bundle string) string { return "location-" + bundle }

func (d *declaration) locationRule(bundle string) *cib.Element {
	d.Require("expression")
	e := d.builder.Named("rsc_location", d.claim("", locationID(bundle)), with(d.attributes("resource-discovery"), "rsc", bundle))
	return e.Append(d.scoredRule(e.ID(), "expression"))
}

// BundleFile is one bundle that belongs to no stack, as a small file describes it.
type BundleFile struct {
	ID       string
	Absent   bool
	Controls Controls
	want     *Stack
	hasMeta  bool
}

// ReadBundle reads a file with the properties of the bundle type, and ensure: present or absent.
func ReadBundle(path string) (*BundleFile, error) {
	f, err := hot.ReadFields(path)
	if err != nil {
		return nil, err
	}
	f.Require("name")
	b, a := &BundleFile{Absent: f.Choice("ensure", "present", "absent") == "absent", hasMeta: f.Has("meta")}, newAssembly("")
	build := bundleType
	if b.Absent {
		build = (*declaration).bundle
	}
	definition := &hot.Definition{Path: []string{f.Text("name")}, Type: bundleTypeName, Properties: f, Policy: hot.Delete}
	b.ID = a.declare(definition, build)
	b.want, b.Controls = a.finish(), a.Controls
	return b, f.Err()
}

// Stack returns what the file declares.
func (b *BundleFile) Stack() *Stack { return b.want }

// Apply makes a configuration hold the bundle as the file describes it. If the file has no meta
// attributes, or no resource inside, the existing ones are kept, since other tools may manage those.
func (b *BundleFile) Apply(root *cib.Element, stacks []*Stack) (*Plan, error) {
	owners := ownersAmong(stacks)
	if owner := owners[b.ID]; owner != nil {
		return nil, fmt.Errorf("bundle %s belongs to stack %s; change it there", b.ID, owner.Name)
	}
	want, old, present := *b.want, &Stack{}, indexOf(root)
	want.Objects = slices.Clone(want.Objects)
	if b.Absent {
		want.Objects = nil
	}
	if found, ok := present[b.ID]; ok {
		if found.Name != "bundle" {
			return nil, fmt.Errorf("%s is a %s, not a bundle", b.ID, found.Name)
		}
		known := found.Clone()
		if !b.Absent {
			wanted := want.Objects[0].Definition.Clone()
			if wanted.Child("primitive") == nil {
				known.Remove(known.Child("primitive"))
			}
			if !b.hasMeta {
				keepMeta(wanted, known)
			}
			want.Objects[0].Definition = Definition{wanted}
		}
		old.Objects = append(old.Objects, Object{Section: "resources", Definition: Definition{known}})
		if rule, ok := present[locationID(b.ID)]; ok && rule.Get("rsc") == b.ID && owners[rule.ID()] == nil {
			old.Objects = append(old.Objects, Object{Section: "constraints", Definition: Definition{rule.Clone()}})
		}
	}
	return Apply(root, &want, append(slices.Clone(stacks), old), false)
}

// keepMeta copies a bundle's meta attributes, and puts them before the resource inside.
func keepMeta(to, from *cib.Element) {
	primitive := to.Child("primitive")
	to.Remove(primitive)
	to.Append(slices.Collect(from.Sets(cib.MetaAttributes))...)
	if primitive != nil {
		to.Append(primitive)
	}
}
