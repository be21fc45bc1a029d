package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/api"
)

// Editing a file raises its epoch, so the epoch no longer says when the file was copied from its cluster. The first
// edit therefore marks the file with the original epoch. A push compares that mark with the cluster's history.

// CopyAttribute is the attribute of <cib> that holds the mark. Pacemaker's schema allows any text there.
const CopyAttribute = "update-origin"

const copyFormat = "copy %s of epoch %d"

// ErrOvertaken is wrapped in the error of a copy whose push would undo somebody else's change.
var ErrOvertaken = errors.New("the configuration has changed since this copy was taken")

// copyMark identifies one copy of a cluster's configuration, and says which epoch it was taken at.
type copyMark struct {
	id    string
	epoch int64
}

func markOf(root *cib.Element) (mark copyMark, marked bool) {
	_, err := fmt.Sscanf(root.Get(CopyAttribute), copyFormat, &mark.id, &mark.epoch)
	return mark, err == nil
}

func clusterName(root *cib.Element) string {
	return cib.Sets{Root: root, Owner: Section(root, "crm_config"), Kind: cib.PropertySet}.Values().Get("cluster-name")
}

func epochOf(root *cib.Element) int64 { return cib.VersionOf(root)[1] }

// markCopy marks a file at its first change, if it has come from a running Systole cluster.
func markCopy(before, after *cib.Element) {
	fromCluster := before.Get("crm_feature_set") == cib.FeatureSet && clusterName(before) != ""
	if fromCluster && after.Get(CopyAttribute) == "" {
		after.Set(CopyAttribute, fmt.Sprintf(copyFormat, strings.ToLower(rand.Text()[:8]), epochOf(before)))
	}
}

// CopyNote returns the text that the note of a push must end in, so that the same
// copy can be pushed again later. It is "" for a document without a mark.
func CopyNote(root *cib.Element) string {
	if mark, marked := markOf(root); marked {
		return " (copy " + mark.id + ")"
	}
	return ""
}

// CheckCopy checks that pushing an edited copy would undo no admin's change. It fails with [ErrOvertaken] if an admin has
// changed the cluster since the copy was taken or last pushed. Otherwise outdated says whether anything else has changed,
// such as attributes that resource agents write. A document that is not a marked copy of this cluster passes.
func (c *Cluster) CheckCopy(ctx context.Context, copied, current *cib.Element) (outdated bool, err error) {
	mark, marked := markOf(copied)
	if !marked || !c.IsLive() || mark.epoch == epochOf(current) || clusterName(copied) != clusterName(current) {
		return false, nil
	}
	last, err := c.lastByAdmin(ctx)
	if api.CodeOf(err) == api.CodeDenied {
		return true, fmt.Errorf("%w; take a new copy and repeat the change", ErrOvertaken)
	}
	if err != nil {
		return true, err
	}
	root, err := cib.Parse(last.Config)
	if err != nil || epochOf(root) <= mark.epoch || strings.HasSuffix(last.Note, CopyNote(copied)) {
		return true, err
	}
	return true, fmt.Errorf("%w (revision %d by %s: %s); take a new copy and repeat the change",
		ErrOvertaken, last.Number, last.User, last.Note)
}

// lastByAdmin returns the latest revision that was not made by a resource agent, with its document.
func (c *Cluster) lastByAdmin(ctx context.Context) (api.Revision, error) {
	var request api.RevisionsRequest
	for {
		revisions, err := api.Revisions.Call(ctx, c, request)
		revisions = slices.DeleteFunc(revisions, func(r api.Revision) bool { return r.Routine })
		if err != nil || len(revisions) == 0 {
			return api.Revision{}, errors.Join(err, errors.New("the cluster's history cannot be read"))
		}
		last := revisions[len(revisions)-1]
		if last.Config != nil {
			return last, nil
		}
		request.WithConfig = []uint64{last.Number}
	}
}
