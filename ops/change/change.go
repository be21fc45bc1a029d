// Package change holds the changes that an admin asks for by name, such as "ban" or
// "standby", for every face. Each says what it did, and each has a dry run.
package change

import (
	"context"
	"fmt"

	"systole/cib"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
	"systole/scheduler"
)

// Outcome is what a change did.
type Outcome struct {
	// Message is one line for the user, such as "Created web".
	Message string
	// IDs name what the change made, or the resources that it acted on.
	IDs []string
	// Warnings say why it may not have the effect that was meant.
	Warnings []string
	// Scenario holds the events that a dry run simulates, in addition to the edits of the configuration.
	Scenario view.Scenario
}

// Done returns an outcome that has only a message, or err if that is not nil.
func Done(err error, format string, args ...any) (Outcome, error) {
	return Outcome{Message: fmt.Sprintf(format, args...)}, err
}

// supposing returns the outcome of a dry run that changes the simulated status, and not the configuration.
func supposing(change func(*scheduler.Simulation)) (Outcome, error) {
	return Outcome{Scenario: view.Scenario{Change: change}}, nil
}

// Unchanged is the message of an edit that made no difference.
const Unchanged = "Nothing to change"

// Commit makes one edit of the configuration, under a note for the history. The edit
// is called again if someone else commits first.
func Commit(ctx context.Context, c *ops.Cluster, note string, edit func(*define.Document) error) (changed bool, err error) {
	result, err := c.Apply(ctx, ops.Editor{Note: note, Change: func(draft *ops.Draft) error {
		for e := range draft.Root.Walk() {
			e.Line = 0 // The fault would be in what was typed, not on a line of the document.
		}
		return edit(define.Open(draft.Root))
	}})
	return result.Changed, err
}

// Doubting runs an edit. Unless force is set, it refuses the edit if that adds a probable mistake (a [define.Doubt]).
func Doubting(d *define.Document, force bool, edit func() error) error {
	d.Force = force
	earlier := d.Doubts()
	if err := edit(); err != nil {
		return err
	}
	return d.RefuseDoubts(earlier)
}

// Preview is what a change would do.
type Preview struct {
	// Diff is the difference in the configuration, without secrets.
	Diff    string             `json:"diff"`
	Changes []scheduler.Change `json:"changes"`
	// Problems are the errors that the change would bring.
	Problems []view.Problem `json:"problems"`

	// Edited is false for a change of the status alone.
	Edited   bool          `json:"-"`
	Now      *view.Cluster `json:"-"`
	Forecast view.Forecast `json:"-"`
}

// DryRun switches the cluster to recording edits without committing
// them. It then runs a change, and simulates what would follow.
func DryRun(ctx context.Context, c *ops.Cluster, change func() (view.Scenario, error)) (Preview, error) {
	var edited *cib.Element
	c.DryRun = func(edit ops.Change) { edited = edit.After }
	scenario, err := change()
	if err != nil {
		return Preview{}, err
	}
	now, err := view.Read(ctx, c)
	if err != nil {
		return Preview{}, err
	}
	preview, changed := Preview{Edited: edited != nil, Now: now}, now
	if edited != nil {
		hidden, err := c.HiddenPlaces(ctx)
		if err != nil {
			return Preview{}, err
		}
		preview.Diff = define.Diff(ctx, "now", now.Root, "after", edited, hidden)
		if changed, err = now.With(edited); err != nil {
			return Preview{}, err
		}
	}
	if preview.Forecast, err = changed.Forecast(scenario); err != nil {
		return Preview{}, err
	}
	preview.Changes, preview.Problems = preview.Forecast.Changes, view.NewErrors(now, preview.Forecast.After)
	return preview, nil
}
