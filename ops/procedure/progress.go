package procedure

import (
	"context"
	"errors"
	"slices"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
	"systole/ops"
	"systole/ops/define"
)

// The pause between two looks at a cluster that is being waited for doubles from the first to the longest.
const firstPause, longestPause = 25 * time.Millisecond, 200 * time.Millisecond

// Tell says what is being waited for, if anyone listens.
func (w Waiter) Tell(what string) {
	if w.Doing != nil {
		w.Doing(what)
	}
}

// until polls missing until it returns "", or the waiter's time has run
// out. It keeps polling through elections and restarts of the agent.
func (w Waiter) until(ctx context.Context, missing func(context.Context) (string, error)) error {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	for last, pause := "an answer", firstPause; ; pause = min(2*pause, longestPause) {
		what, err := missing(ctx)
		switch {
		case err == nil && what == "":
			return nil
		case err == nil:
			last = what
		case api.MayPass(err):
			last = err.Error()
		case ctx.Err() == nil:
			return err
		}
		w.Tell(last)
		if wake.After(ctx, pause) {
			continue
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return api.Errorf(api.CodeTimeout, "timed out after %s, waiting for: %s", w.Timeout, last)
		}
		return ctx.Err()
	}
}

// commitCleanup makes the edit that ends a procedure, even if the context has been cancelled.
func commitCleanup(ctx context.Context, c *ops.Cluster, note string, change func(*cib.Element) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ops.UndoPatience)
	defer cancel()
	return c.Edit(ctx, note, change)
}

// notes returns the set of properties in which a procedure keeps its progress, so that any node can go on with it.
func notes(root *cib.Element, setID string) cib.Sets {
	d := define.Open(root)
	sets := d.Sets(d.EnsureSection("crm_config"), cib.PropertySet)
	sets.SetID = setID
	return sets
}

// readNotes returns the properties of such a set.
func readNotes(root *cib.Element, setID string) (pairs cib.Pairs) {
	for _, entry := range (cib.Sets{Owner: ops.Section(root, "crm_config"), Kind: cib.PropertySet, SetID: setID}).Find("") {
		pairs = append(pairs, cib.Pair{Name: entry.Name, Value: entry.Value})
	}
	return pairs
}

// dropChildren removes the children of an element, which may be nil, whose ids are unwanted.
func dropChildren(parent *cib.Element, unwanted func(id string) bool) {
	if parent != nil {
		parent.Children = slices.DeleteFunc(parent.Children, func(e *cib.Element) bool { return unwanted(e.ID()) })
	}
}

func dropNotes(root *cib.Element, setID string) {
	dropChildren(ops.Section(root, "crm_config"), func(id string) bool { return id == setID })
}

// needsLive refuses a procedure on a file.
func needsLive(c *ops.Cluster, what string) error {
	if !c.IsLive() && c.DryRun == nil {
		return api.Errorf(api.CodeInvalid, "%s needs a running cluster", what)
	}
	return nil
}
