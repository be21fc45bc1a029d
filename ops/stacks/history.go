package stacks

import (
	"context"
	"fmt"
	"os/user"

	"systole/cib"
	"systole/internal/api"
	"systole/ops"
	"systole/stack"
)

// Version is one version of a stack, as all faces report it.
type Version struct {
	stack.Version
	// Changes name what it added (+), changed (~) and removed (-), if the version before it is kept.
	Changes    []string          `json:"changes"`
	Parameters map[string]string `json:"parameters"`
}

// History lists a stack's kept versions, oldest first.
func History(s *stack.Stack) (history []Version) {
	var before *stack.Stack
	for _, v := range s.Versions() {
		if v.Version.Number == 1 {
			before = stack.Empty(s.Name)
		}
		shown := Version{Version: v.Version, Changes: []string{}, Parameters: map[string]string{}}
		if before != nil {
			shown.Changes = append(shown.Changes, v.Differences(before)...)
		}
		for _, p := range v.Parameters {
			shown.Parameters[p.Name] = p.Value
		}
		history, before = append(history, shown), v
	}
	return history
}

// ToVersion prepares to apply a kept version of a stack again, as a new one. 0 stands for the version before the present.
func ToVersion(c *ops.Cluster, name string, number int) *Deployment {
	d := &Deployment{cluster: c, name: name, Force: true}
	d.controls = func() stack.Controls {
		if d.rendered == nil {
			return stack.Controls{}
		}
		return d.rendered.Controls
	}
	d.note = "roll back stack " + name
	d.change = func(ctx context.Context, root *cib.Element, all []*stack.Stack) (*stack.Plan, error) {
		present, err := Find(all, name)
		if err != nil {
			return nil, err
		}
		if d.rendered, err = present.AtVersion(number); err != nil {
			return nil, err
		}
		// A second attempt must aim at the same version, even if the first has made a new one.
		number = d.rendered.Version.Number
		d.reason = fmt.Sprint("roll back to version ", number)
		return d.apply(ctx, root, d.rendered, all, false)
	}
	return d
}

// actor names who runs this command, as the audit trail does.
func actor(ctx context.Context) string {
	act := api.Act{Origin: api.OriginOf(ctx)}
	if account, err := user.Current(); err == nil {
		act.User = account.Username
	}
	return act.Actor()
}
