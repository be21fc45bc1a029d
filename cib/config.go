package cib

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Config is the typed form of a CIB's <configuration>. Templates, tags,
// resource sets and id-refs are resolved; rules are not, since they depend on
// the node and the time. Nobody changes a Config once it is read, so one value
// serves many plans at once.
type Config struct {
	// Properties are the cluster options; [Config.Options] gives them typed.
	Properties                          Blocks
	ResourceDefaults, OperationDefaults Blocks
	Nodes                               []Node
	// Resources are the top-level resources, in the document's order.
	Resources   []*Resource
	Locations   []Location
	Colocations []Colocation
	Orderings   []Ordering
	Tickets     []TicketDependency
	FenceLevels []FenceLevel
	// Problems are the parts that were passed over because they make no sense.
	// Each is an [*Error].
	Problems []error

	resources map[string]*Resource
}

// Node is a configured node.
type Node struct {
	ID, Name string
	// Remote is true if the entry only holds the attributes of a remote or guest node.
	Remote bool
	// Observer is true for a node that votes but runs nothing (type="ping").
	Observer                bool
	Score                   Score
	Attributes, Utilization Blocks
}

// Resource returns the resource with the given id, at any depth, or nil.
func (c *Config) Resource(id string) *Resource { return c.resources[id] }

// ReadConfig builds the typed model from a <cib> element. A part that makes no
// sense is left out and noted in Problems, so that one bad constraint does not
// keep a cluster from recovering.
func ReadConfig(root *Element) (*Config, error) {
	section := root.Child("configuration")
	if section == nil {
		return nil, errors.New("the document has no <configuration>")
	}
	r := newConfigReader(root)
	r.Properties = r.blocks(section.Child("crm_config"), PropertySet)
	r.ResourceDefaults = r.blocks(section.Child("rsc_defaults"), MetaAttributes)
	r.OperationDefaults = r.blocks(section.Child("op_defaults"), MetaAttributes)
	r.readNodes(section.Child("nodes"))
	r.readResources(section.Child("resources"))
	r.readTags(section.Child("tags"))
	r.readConstraints(section.Child("constraints"))
	r.readFenceLevels(section.Child("fencing-topology"))
	return r.Config, nil
}

type configReader struct {
	*Config
	section *Element
	// ids is built on first use: most documents have no id-ref.
	ids map[string]*Element
	// rules holds each distinct rule once, so that callers can cache by pointer.
	rules map[string]*Rule
	// aliases maps each tag and template to the ids that it stands for.
	aliases map[string][]string
}

// newConfigReader returns a reader for a <cib>, or for a part of one.
func newConfigReader(root *Element) *configReader {
	return &configReader{
		Config:  &Config{resources: map[string]*Resource{}},
		section: cmp.Or(root.Child("configuration"), root),
		rules:   map[string]*Rule{},
		aliases: map[string][]string{},
	}
}

func (r *configReader) problem(e *Element, format string, args ...any) {
	r.Problems = append(r.Problems, e.Errorf(format, args...))
}

func (r *configReader) index() map[string]*Element {
	if r.ids == nil {
		r.ids = map[string]*Element{}
		for e, parent := range r.section.Walk() {
			if id := e.ID(); id != "" && parent.Name != "resource_set" && parent.Name != "tag" {
				r.ids[id] = e
			}
		}
	}
	return r.ids
}

// follow returns the element that e refers to by id-ref, or e itself. It gives
// nil for a dangling reference.
func (r *configReader) follow(e *Element) *Element {
	ref := e.Get("id-ref")
	if ref == "" {
		return e
	}
	if target := r.index()[ref]; target != nil && target.Name == e.Name {
		return target
	}
	r.problem(e, "id-ref %q names no <%s>", ref, e.Name)
	return nil
}

// score reads a score attribute, which is 0 if absent.
func (r *configReader) score(e *Element, name string) Score {
	text := e.Get(name)
	if text == "" {
		return 0
	}
	score, err := ParseScore(text)
	if err != nil {
		r.problem(e, "%s: %v", name, err)
	}
	return score
}

func (r *configReader) number(e *Element, name string, otherwise int) int {
	text := e.Get(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 {
		r.problem(e, "%s is %q, which is not a count", name, text)
		return otherwise
	}
	return n
}

// BoolOr reads a boolean, or gives a default for one that is empty or unreadable.
func BoolOr(text string, otherwise bool) bool {
	if text == "" {
		return otherwise
	}
	value, err := ParseBool(text)
	if err != nil {
		return otherwise
	}
	return value
}

func (r *configReader) readNodes(section *Element) {
	for e := range section.Named("node") {
		kind := e.Get("type")
		r.Nodes = append(r.Nodes, Node{
			ID: e.ID(), Name: e.Get("uname"), Remote: kind == "remote", Observer: kind == "ping",
			Score:       r.score(e, "score"),
			Attributes:  r.blocks(e, InstanceAttributes),
			Utilization: r.blocks(e, Utilization),
		})
	}
}

func (r *configReader) readTags(section *Element) {
	for tag := range section.Named("tag") {
		members := []string{}
		for ref := range tag.Named("obj_ref") {
			members = append(members, ref.ID())
		}
		r.aliases[tag.ID()] = members
	}
}

func (r *configReader) readFenceLevels(section *Element) {
	for e := range section.Named("fencing-level") {
		r.FenceLevels = append(r.FenceLevels, FenceLevel{
			ID: e.ID(), Index: r.number(e, "index", 1),
			Target: e.Get("target"), Pattern: e.Get("target-pattern"),
			Attribute: e.Get("target-attribute"), Value: e.Get("target-value"),
			Devices: strings.FieldsFunc(e.Get("devices"), func(c rune) bool { return c == ',' || c == ' ' }),
		})
	}
}

// Role is the state that a resource is in, or should be in. A higher role is
// further from stopped.
type Role uint8

// The roles. In a constraint, RoleUnknown stands for any role.
const (
	RoleUnknown Role = iota
	RoleStopped
	RoleStarted
	RoleUnpromoted
	RolePromoted
)

// String spells a role as the CIB does.
func (r Role) String() string {
	return [...]string{"Unknown", "Stopped", "Started", "Unpromoted", "Promoted"}[r]
}

// ParseRole reads a role in any letter case, by its present or its former name.
// An empty text is RoleUnknown.
func ParseRole(text string) (Role, error) {
	switch {
	case text == "":
		return RoleUnknown, nil
	case strings.EqualFold(text, "Master"):
		return RolePromoted, nil
	case strings.EqualFold(text, "Slave"):
		return RoleUnpromoted, nil
	}
	for role := RoleStopped; role <= RolePromoted; role++ {
		if strings.EqualFold(text, role.String()) {
			return role, nil
		}
	}
	return RoleUnknown, fmt.Errorf("%q is not a role: use Started, Stopped, Promoted or Unpromoted", text)
}
