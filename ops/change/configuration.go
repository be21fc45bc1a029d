package change

import (
	"context"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/ops/view"
)

// Replace replaces the configuration in d by that of another <cib>. Attributes that
// resource agents have written keep their present values, and the message lists them.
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
