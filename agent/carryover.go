package agent

import (
	"errors"
	"os"
	"slices"
	"strings"

	"systole/agent/core/controller"
	"systole/internal/api"
	"systole/internal/codec"
)

// carryOver is what an agent that leaves services running, as in maintenance,
// hands to the next one on the same machine: the transient attributes that
// describe those services. Without its promotion score, a database would be
// demoted when the maintenance ends. The file lies under /run, so a reboot,
// which ends the services, ends it too.
type carryOver struct {
	Version    int
	Attributes []api.Attribute
}

// carryOverFile keeps its name, since an agent of an earlier version may have written it.
const carryOverFile = "bequest"

// ownAttributes returns this node's attributes that should be carried over.
// Call it before the boot is retired, since that hides them.
func (d *daemon) ownAttributes() []api.Attribute {
	return slices.DeleteFunc(d.Attributes.Get(api.AttributeQuery{Node: d.Self}), func(a api.Attribute) bool {
		return a.Name == controller.ShutdownAttribute || a.Name == "terminate" || strings.HasPrefix(a.Name, "#attrd")
	})
}

func (d *daemon) saveCarryOver() error {
	if !d.mayHoldResources() {
		return nil
	}
	content, err := codec.Marshal(carryOver{1, append(d.lastAttributes, d.ownAttributes()...)})
	if err != nil {
		return err
	}
	return os.WriteFile(d.Root.Run(carryOverFile), content, 0o600)
}

func (d *daemon) loadCarryOver() {
	content, err := os.ReadFile(d.Root.Run(carryOverFile))
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	left, decodeErr := codec.Unmarshal[carryOver](content)
	for _, a := range left.Attributes {
		err = errors.Join(err, d.Attributes.Set(api.AttributeUpdate{Node: d.Self, Name: a.Name, Value: a.Value, Private: a.Private}))
	}
	if err := errors.Join(err, decodeErr, os.Remove(d.Root.Run(carryOverFile))); err != nil {
		d.Logger.Warn("cannot take over the attributes of the agent before", "error", err)
	}
}
