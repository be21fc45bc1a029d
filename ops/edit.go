package ops

import (
	"cmp"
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
	nearby := c.IsLive() && c.DryRun == nil && !editor.WithStatus
	err = retryOnConflict(ctx, func() (err error) {
		change, err = c.attempt(ctx, editor, nearby)
		nearby = false
		return err
	})
	return change, err
}

// maxConflictPause bounds the wait between two attempts at an edit.
const maxConflictPause = 200 * time.Millisecond

// retryOnConflict repeats an attempt for as long as it ends in a conflict.
func retryOnConflict(ctx context.Context, attempt func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, maxConflictPause) {
		if err := attempt(); api.CodeOf(err) != api.CodeConflict {
			return err
		}
		if !wake.After(ctx, mathrand.N(pause)) {
			return context.Cause(ctx)
		}
	}
}

// errOutdated makes an edit start again, from the elected node's configuration.
var errOutdated = api.Errorf(api.CodeConflict, "this node's copy of the configuration is behind")

// draftOnLocalCopy makes the edit on this node's copy of the configuration, which saves two round trips.
// If that copy was out of date, the commit fails and the edit is repeated. An edit that is refused or
// changes nothing has no commit, so the copy's revision is then checked with the elected node.
func (c *Cluster) draftOnLocalCopy(ctx context.Context, editor Editor) (*Draft, Change, error) {
	snapshot, err := api.Read.Call(ctx, api.On(c, api.Nearest), api.ReadRequest{})
	if err != nil {
		if code := api.CodeOf(err); code == api.CodeFailed || code == api.CodeNoQuorum {
			err = errOutdated // it has none yet, or has just been deposed
		}
		return nil, Change{}, err
	}
	root, err := cib.Parse(snapshot.Config)
	if err != nil {
		return nil, Change{}, err
	}
	draft, change, refusal := c.draft(root, &snapshot, editor)
	if snapshot.Status.Quorate || refusal == nil && change.Changed {
		return draft, change, refusal
	}
	current, err := api.Read.Call(ctx, c, api.ReadRequest{Abridged: true})
	if err != nil || current.Revision != snapshot.Revision {
		return nil, Change{}, cmp.Or(err, errOutdated)
	}
	snapshot.Status = current.Status
	return draft, change, refusal
}

func (c *Cluster) draftCurrent(ctx context.Context, editor Editor) (*Draft, Change, error) {
	root, snapshot, err := c.fetch(ctx, api.ReadRequest{WithStatus: editor.WithStatus})
	if err != nil {
		return nil, Change{}, err
	}
	return c.draft(root, snapshot, editor)
}

func (c *Cluster) attempt(ctx context.Context, editor Editor, nearby bool) (Change, error) {
	makeDraft := c.draftCurrent
	if nearby {
		makeDraft = c.draftOnLocalCopy
	}
	draft, change, err := makeDraft(ctx, editor)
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
	if !change.Changed && len(draft.Stacks) == 0 && draft.snapshot.Status.Quorate {
		return change, nil
	}
	reply, err := api.Commit.Call(ctx, c, api.CommitRequest{
		Base: draft.Revision, Config: draft.Root.CompactXML(), Token: rand.Text(), Note: editor.Note, Stacks: draft.Stacks,
		Lenient: c.Lenient,
	})
	if api.CodeOf(err) == api.CodeInvalid {
		// Validating locally gives an error with the line numbers of the user's file, which the agent does not have.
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
