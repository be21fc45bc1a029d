// Package stack turns a HOT template into cluster configuration, and works out how a configuration
// must change so that it holds what a stack declares. It owns the resource types and the format of
// a stack's record. It reads templates, but never talks to a cluster.
package stack

import (
	"encoding/json"
	"fmt"
	"time"

	"systole/cib"
	"systole/stack/hot"
	"systole/stack/value"
)

// recordVersion is the version of the format in which a Stack is stored.
const recordVersion = 1

// MaxRecordSize bounds a stored stack.
const MaxRecordSize = 4 << 20

// Stack is what a template declares. Once it is applied, it is also the record of what the stack owns.
type Stack struct {
	Format      int    `json:"format"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Deleted is true for the record of a deleted stack, which is kept
	// while resources are still leaving, or for its snapshots.
	Deleted    bool                  `json:"deleted,omitempty"`
	Parameters []Parameter           `json:"parameters,omitempty"`
	Outputs    json.RawMessage       `json:"outputs,omitempty"`
	Random     map[string]hot.Random `json:"random,omitempty"`
	Objects    []Object              `json:"objects,omitempty"`
	Settings   []Setting             `json:"settings,omitempty"`
	// Snapshots are the last definitions of the resources that were removed under the deletion policy Snapshot, by id.
	Snapshots map[string]Definition `json:"snapshots,omitempty"`
	// Hidden lists the places in the configuration that hold a secret (see place).
	Hidden []string `json:"hidden,omitempty"`
	// FormerlyHidden lists the places that held one, and may still do so in earlier revisions or in retained resources.
	FormerlyHidden []string `json:"formerly_hidden,omitempty"`
	Controls       Controls `json:"controls"`
	// Version describes the present version, and Earlier has those before it that are kept, oldest first.
	Version Version  `json:"made,omitzero"`
	Earlier []*Stack `json:"earlier,omitempty"`

	// Only a stack that has just been rendered has these.
	secrets *hot.Secrets
	sources []source
	// openToDefaults are the primitives that may be given the timeouts that their agents suggest.
	openToDefaults []*cib.Element
	// standsAlone is true while the stack is applied to no real cluster, so
	// that secrets which an export left out cannot be filled in.
	standsAlone bool
}

// Origin is the template's resource that something comes from.
type Origin struct {
	// Resource is its path through nested templates: "database/bundle".
	Resource string `json:"resource"`
	Type     string `json:"type"`
}

// Object is a child of a section of the configuration: a resource with all that is inside it, a
// constraint, a fence level, an alert, a tag, or a set of defaults with a rule.
type Object struct {
	Origin
	Section    string     `json:"section"`
	Definition Definition `json:"definition"`
	// Policies holds the deletion policies other than Delete, for the object and the resources in it.
	Policies map[string]hot.DeletionPolicy `json:"policies,omitempty"`
	// CreateOnly is set by deep_compare: false. An element that exists already is then left as it is.
	CreateOnly bool `json:"create_only,omitempty"`
	// Leaving is true for an object that the template has dropped. It is kept until it has stopped.
	Leaving bool `json:"leaving,omitempty"`

	release bool // put it into the configuration, but do not own it
}

// ID is the id of the object's element.
func (o Object) ID() string { return o.Definition.ID() }

// IsResource tells a resource from a constraint and the like.
func (o Object) IsResource() bool { return o.Section == "resources" }

// Definition is an element that is stored as XML.
type Definition struct{ *cib.Element }

// MarshalText implements encoding.TextMarshaler.
func (d Definition) MarshalText() ([]byte, error) { return d.CompactXML(), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Definition) UnmarshalText(text []byte) (err error) {
	d.Element, err = cib.Parse(text)
	return err
}

// Controls say how a change is carried out. A stack has the largest of each among its bundles.
type Controls struct {
	// Tries is how often to attempt a change that fails for a temporary reason. TrySleep is the pause between attempts.
	Tries    int           `json:"tries"`
	TrySleep time.Duration `json:"try_sleep"`
	// PostSuccessSleep is a pause after a change.
	PostSuccessSleep time.Duration `json:"post_success_sleep"`
	// VerifyOnCreate replaces that pause after a creation: the new bundle is read back after TrySleep.
	VerifyOnCreate bool `json:"verify_on_create"`
	// Settle is how long to wait for the cluster to settle; 0 is not at all.
	Settle time.Duration `json:"settle"`
}

// DefaultSettle is the default of update_settle_secs.
const DefaultSettle = 10 * time.Minute

func defaultControls() Controls { return Controls{Tries: 1, Settle: DefaultSettle} }

func (c Controls) atLeast(d Controls) Controls {
	return Controls{max(c.Tries, d.Tries), max(c.TrySleep, d.TrySleep), max(c.PostSuccessSleep, d.PostSuccessSleep),
		c.VerifyOnCreate || d.VerifyOnCreate, max(c.Settle, d.Settle)}
}

// Empty is the stack to apply in order to delete one.
func Empty(name string) *Stack {
	return &Stack{Format: recordVersion, Name: name, Deleted: true, Controls: defaultControls()}
}

// Leaving lists the ids of the resources that must stop before the stack can forget them.
func (s *Stack) Leaving() []string {
	var ids []string
	for _, o := range s.Objects {
		if o.Leaving && o.IsResource() {
			ids = append(ids, o.ID())
		}
	}
	return ids
}

// OpenToDefaults returns the primitives to which the caller may add their agents'
// suggested timeouts. It works only on a stack that has just been rendered.
func (s *Stack) OpenToDefaults() []*cib.Element { return s.openToDefaults }

// Definitions returns an element whose children are the stack's objects.
func (s *Stack) Definitions() *cib.Element {
	all := cib.NewElement("")
	for _, o := range s.Objects {
		all.Append(o.Definition.Element)
	}
	return all
}

// Output gives the stack's outputs.
func (s *Stack) Output() *value.Map {
	v, _ := value.ParseJSON(s.Outputs)
	m, _ := v.(*value.Map)
	return m
}

// Mask hides the stack's secrets in a message. It works only on a stack that has just been rendered.
func (s *Stack) Mask(message string) string { return s.secrets.Mask(message) }

// IsGone reports whether the stack was deleted and has nothing left. Its record may still say where its secrets were.
func (s *Stack) IsGone() bool { return s.Deleted && len(s.Objects) == 0 && len(s.Snapshots) == 0 }

// Record gives the stack as it is stored, or nothing if there is nothing left to remember.
func (s *Stack) Record() ([]byte, error) {
	if s == nil || s.IsGone() && len(s.SecretPlaces()) == 0 {
		return nil, nil
	}
	if s.IsGone() {
		places := s.SecretPlaces()
		s = Empty(s.Name)
		s.FormerlyHidden = places
	}
	record, err := json.Marshal(s)
	if len(record) > MaxRecordSize {
		return nil, fmt.Errorf("stack %s takes more than %d MiB to store", s.Name, MaxRecordSize>>20)
	}
	return record, err
}

// FromRecord reads a stored stack.
func FromRecord(name string, record []byte) (*Stack, error) {
	var header struct{ Format int }
	if err := json.Unmarshal(record, &header); err == nil && header.Format != recordVersion {
		return nil, fmt.Errorf("stack %s is stored in format %d, and this Systole reads format %d: use the newer one",
			name, header.Format, recordVersion)
	}
	s := &Stack{}
	if err := json.Unmarshal(record, s); err != nil {
		return nil, fmt.Errorf("the record of stack %s is damaged: %w", name, err)
	}
	return s, nil
}

// parts lists an element and the resources inside it, outermost first.
func parts(e *cib.Element) []*cib.Element {
	all := []*cib.Element{e}
	for inner := range e.Walk() {
		if inner.IsResource() {
			all = append(all, inner)
		}
	}
	return all
}

// owners maps the id of each object, and of each resource inside one, to the object.
func (s *Stack) owners() map[string]*Object {
	owners := map[string]*Object{}
	for i, o := range s.Objects {
		for _, part := range parts(o.Definition.Element) {
			owners[part.ID()] = &s.Objects[i]
		}
	}
	return owners
}
