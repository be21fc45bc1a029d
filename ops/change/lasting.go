package change

import (
	"errors"
	"fmt"
	"slices"

	"systole/cib"
	"systole/ops"
	"systole/ops/view"
)

// Why a resource cannot be pinned.
var (
	ErrAlreadyThere = errors.New("the resource is on that node already")
	ErrOnManyNodes  = errors.New("the resource is active on several nodes")
)

// NoSinglePlaceError says that a ban needs a node, because the resource is not on exactly one.
type NoSinglePlaceError struct{ Active, Promoted int }

func (e *NoSinglePlaceError) Error() string {
	return fmt.Sprintf("the resource is active on %d nodes, and promoted on %d", e.Active, e.Promoted)
}

// Lasting moves and bans as Pacemaker's tools do: it writes a constraint, which stays until it is cleared or expires.
// Systole's own move, procedure.Move, simulates the move first, waits for it, and then removes its constraint.
type Lasting struct {
	// Cluster is a view of the document that is being changed.
	Cluster *view.Cluster
	// Pin describes the constraint. Its Node may be empty, for the node where the resource is.
	Pin ops.Pin
}

// places returns the hosts where the resource is active, and those where it is promoted.
// A resource that does not require fencing counts as stopped on a node that is offline.
func (l Lasting) places() (active, promoted []string) {
	row, _ := l.Cluster.Resource(l.Pin.Resource)
	requires := l.Cluster.Live.Resource(l.Pin.Resource).Meta.Get("requires")
	needsNoFencing := requires == "nothing" || requires == "quorum" || row.IsFenceDevice()
	active = slices.DeleteFunc(row.Hosts(cib.RoleUnknown), func(name string) bool {
		return needsNoFencing && !l.Cluster.Live.Node(name).Online
	})
	return active, row.Hosts(cib.RolePromoted)
}

// Ban keeps the resource off the pin's node, or else off the one where it is active or promoted. It returns the ban.
func (l Lasting) Ban() (ops.Pin, error) {
	switch active, promoted := l.places(); {
	case l.Pin.Node != "":
	case len(active) == 1:
		l.Pin.Node = active[0]
	case len(promoted) == 1:
		l.Pin.Node = promoted[0]
	default:
		return l.Pin, &NoSinglePlaceError{len(active), len(promoted)}
	}
	l.Pin.Ban(l.Cluster.Root)
	return l.Pin, nil
}

// Move sends the resource to the pin's node. With force it also bans the resource from where it is, and returns that ban.
func (l Lasting) Move(force bool) (bans []ops.Pin, err error) {
	resource := l.Cluster.Live.Resource(l.Pin.Resource)
	l.Pin.Promoted = l.Pin.Promoted && resource.Promotable
	from, promoted := l.places()
	if len(promoted) > 0 || l.Pin.Promoted {
		from = promoted
	}
	isReplicated := ops.Top(resource).Kind == cib.KindClone || ops.Top(resource).Kind == cib.KindBundle && resource.Parent != nil
	isThere := slices.Equal(from, []string{l.Pin.Node})
	switch {
	case isThere && !force:
		return nil, ErrAlreadyThere
	case len(from) > 1 && !isReplicated:
		return nil, ErrOnManyNodes
	}
	l.Pin.Prefer(l.Cluster.Root)
	if !force || isThere || len(from) != 1 {
		return nil, nil
	}
	l.Pin.Node = from[0]
	l.Pin.Ban(l.Cluster.Root)
	return []ops.Pin{l.Pin}, nil
}
