package ops

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/wake"
)

// Editor describes one change to the configuration.
type Editor struct {
	// Note says what the change is, for the history. It must hold no secret.
	Note string
	// WithStatus lets Change see the status of a running cluster.
	WithStatus bool
	// Unchecked skips validation, which only a file allows.
	Unchecked bool
	// Change alters the draft. It is called again, on a fresh draft, if someone
	// else commits first, so it must have no other effect.
	Change func(*Draft) error
}

// Draft is a document that is being changed.
type Draft struct {
	// Root is the <cib> element. Its <status> is kept only in a file.
	Root *cib.Element
	// Revision is the one that Root was read at, or 0 for a file.
	Revision uint64
	// Stacks are records to commit together with the configuration.
	Stacks []api.Stack

	cluster  *Cluster
	snapshot *api.Snapshot
}

// Change is the outcome of an edit.
type Change struct {
	Before, After *cib.Element
	// Changed is false if the edit made no difference.
	Changed bool
	// Revision is the one that now holds, or 0 for a file.
	Revision uint64
}

// Edit changes the document with a function, as [Cluster.Apply] does.
func (c *Cluster) Edit(ctx context.Context, note string, change func(root *cib.Element) error) error {
	_, err := c.Apply(ctx, Editor{Note: note, Change: func(d *Draft) error { return change(d.Root) }})
	return err
}

// Apply reads the document, changes it, validates it and commits it. If someone
// else commits in between, it starts again, so that no edit undoes another.
func (c *Cluster) Apply(ctx context.Context, editor Editor) (change Change, err error) {
	if !c.IsLive() && c.DryRun == nil {
		return c.editFile(editor)
	}
	err = untilUncontested(ctx, func() (err error) {
		change, err = c.attempt(ctx, editor)
		return err
	})
	return change, err
}

// maxConflictPause bounds the wait between two attempts at an edit.
const maxConflictPause = 200 * time.Millisecond

// untilUncontested repeats an attempt for as long as it ends in a conflict.
func untilUncontested(ctx context.Context, attempt func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, maxConflictPause) {
		if err := attempt(); api.CodeOf(err) != api.CodeConflict {
			return err
		}
		if !wake.After(ctx, mathrand.N(pause)) {
			return context.Cause(ctx)
		}
	}
}

func (c *Cluster) attempt(ctx context.Context, editor Editor) (Change, error) {
	root, snapshot, err := c.fetch(ctx, api.ReadRequest{WithStatus: editor.WithStatus})
	if err != nil {
		return Change{}, err
	}
	draft, change, err := c.draft(root, snapshot, editor)
	if err != nil {
		return Change{}, err
	}
	if c.DryRun != nil {
		if err := c.validate(change); err != nil {
			return Change{}, err
		}
		c.DryRun(change)
		return change, nil
	}
	// Without quorum the copy that was read may be stale, so "no difference" proves nothing.
	if !change.Changed && len(draft.Stacks) == 0 && snapshot.Status.Quorate {
		return change, nil
	}
	reply, err := api.Commit.Call(ctx, c, api.CommitRequest{
		Base: snapshot.Revision, Config: draft.Root.CompactXML(), Token: rand.Text(), Note: editor.Note, Stacks: draft.Stacks,
		Lenient: c.Lenient,
	})
	if api.CodeOf(err) == api.CodeInvalid {
		// Our own copy knows the lines of the user's file; the agent's does not.
		if local := c.validate(change); local != nil {
			err = local
		}
	}
	change.Changed, change.Revision = reply.Changed, reply.Revision
	return change, err
}

// validate checks a change as the agent would. As in Pacemaker, validate-with="none" turns that off for a file.
func (c *Cluster) validate(change Change) error {
	switch {
	case !c.Lenient:
		return cib.ValidateChange(change.Before, change.After)
	case !c.IsLive() && change.After.Get("validate-with") == "none":
		return nil
	}
	return cib.ValidateLenientChange(change.Before, change.After)
}

func (c *Cluster) draft(root *cib.Element, snapshot *api.Snapshot, editor Editor) (*Draft, Change, error) {
	draft := &Draft{Root: root.Clone(), Revision: snapshot.Revision, cluster: c, snapshot: snapshot}
	if err := c.changeAsUser(draft, editor.Change); err != nil {
		return nil, Change{}, err
	}
	return draft, Change{Before: root, After: draft.Root, Changed: !root.Equal(draft.Root), Revision: snapshot.Revision}, nil
}

func (c *Cluster) editFile(editor Editor) (change Change, err error) {
	err = c.file.update(func(root *cib.Element) (*cib.Element, error) {
		if _, change, err = c.draft(root, &api.Snapshot{}, editor); err != nil || !change.Changed {
			return nil, err
		}
		if !editor.Unchecked {
			if err := c.validate(change); err != nil {
				return nil, err
			}
		}
		markCopy(change.Before, change.After)
		raiseVersion(change.Before, change.After)
		return change.After, nil
	})
	return change, err
}
