package view

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
)

// Element is a part of the configuration, in the form that all faces show.
type Element struct {
	Kind       string            `json:"kind"`
	ID         string            `json:"id,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	// Values are the pairs of a set, and Rule says when it holds.
	Values   map[string]string `json:"values,omitempty"`
	Rule     string            `json:"rule,omitempty"`
	Children []Element         `json:"children,omitempty"`
}

// ElementOf converts a part of the configuration to an [Element].
func ElementOf(e *cib.Element) Element {
	shown := Element{Kind: e.Name, ID: e.ID(), Attributes: map[string]string{}, Values: map[string]string{}}
	for _, attr := range e.Attrs {
		if attr.Name != "id" {
			shown.Attributes[attr.Name] = attr.Value
		}
	}
	for child := range e.Elements() {
		switch child.Name {
		case "nvpair":
			shown.Values[cmp.Or(child.Get("name"), child.Get("id-ref"))] = child.Get("value")
		case "rule":
			shown.Rule = cib.RuleText(child)
		default:
			shown.Children = append(shown.Children, ElementOf(child))
		}
	}
	return shown
}

// Mask is [define.Mask] with what the cluster's stacks hide.
func Mask(ctx context.Context, c *ops.Cluster, root *cib.Element) (masked *cib.Element, taken []string, err error) {
	hidden, err := c.HiddenPlaces(ctx)
	if err != nil {
		return nil, nil, err
	}
	masked, taken = define.Mask(ctx, root, hidden)
	return masked, taken, nil
}

// Document returns the configuration after [define.MaskEvident]. A caller that
// shows resources from it must also call [define.MaskPrivate] on them.
func Document(ctx context.Context, c *ops.Cluster) (*define.Document, error) {
	var stacks errgroup.Group
	var hidden []string
	stacks.Go(func() (err error) {
		hidden, err = c.HiddenPlaces(ctx)
		return err
	})
	root, err := c.Document(ctx)
	if err := cmp.Or(err, stacks.Wait()); err != nil {
		return nil, err
	}
	define.MaskEvident(root, hidden)
	return define.Open(root), nil
}

// Constraint is a constraint, and the words of the command that makes it.
type Constraint struct {
	Element
	Text string `json:"text"`
}

// Constraints lists the constraints that name a resource, or all for "".
func Constraints(d *define.Document, resource string) ([]Constraint, error) {
	if resource != "" {
		if _, _, err := d.Resource(resource); err != nil {
			return nil, err
		}
	}
	shown := []Constraint{}
	for _, kind := range define.ConstraintKinds() {
		for e := range d.Section("constraints").Named(kind) {
			if resource == "" || slices.Contains(define.ConstraintResources(e), resource) {
				shown = append(shown, Constraint{ElementOf(e), strings.TrimPrefix(kind, "rsc_") + " " + define.ConstraintText(e)})
			}
		}
	}
	return shown, nil
}

// Difference compares two versions of the configuration, which load finds by their names. The second
// is the present one unless it is named, and the first the revision before the present one.
func Difference(
	ctx context.Context, c *ops.Cluster, named []string, load func(context.Context, string) (*cib.Element, error),
) (string, error) {
	state, err := c.ReadWithoutHistory(ctx)
	if err != nil {
		return "", err
	}
	names := []string{strconv.FormatUint(max(state.Revision, 2)-1, 10), "now"}
	versions := []*cib.Element{nil, state.Root}
	for i := range max(1, copy(names, named)) {
		if versions[i], err = load(ctx, names[i]); err != nil {
			return "", err
		}
		// A secret that an export left out is no difference.
		_ = cib.Unredact(versions[i], state.Root)
		if versions[i].Child("configuration") == nil {
			return "", api.Errorf(api.CodeInvalid, "%s has no <configuration>", names[i])
		}
	}
	hidden, err := c.HiddenPlaces(ctx)
	if err != nil {
		return "", err
	}
	return define.Diff(ctx, names[0], versions[0], names[1], versions[1], hidden), nil
}
