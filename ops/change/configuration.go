package change

import (
	"context"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// Replace puts another <cib>'s configuration in the place of the cluster's, which is in d.
// What resource agents have written stays, and the message is followed by the names of it.
func Replace(ctx context.Context, c *ops.Cluster, d *define.Document, source *cib.Element, message string) (Outcome, error) {
	if _, err := c.CheckCopy(ctx, source, d.Root); err != nil && !d.Force {
		return Outcome{}, api.Errorf(api.CodeInvalid, "%v\n(--force overrides this)", err)
	}
	written, err := c.AgentState(ctx)
	if err != nil {
		return Outcome{}, err
	}
	kept, err := d.Import(ctx, source, written)
	var names []string
	for _, key := range kept {
		names = append(names, key.String())
	}
	if len(names) > 0 {
		message += ". Left as resource agents wrote them: " + view.Names(names)
	}
	return Outcome{Message: message}, err
}
