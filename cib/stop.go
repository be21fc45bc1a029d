package cib

import "strings"

// ReservedPrefix begins the names of the properties in which Systole's own commands keep their progress.
const ReservedPrefix = "systole-"

// IsReserved reports whether a property is one of those.
func IsReserved(name string) bool { return strings.HasPrefix(name, ReservedPrefix) }

// StopProperty holds the [StopPhase].
const StopProperty = ReservedPrefix + "stop"

// StopPhase is how far a stop of the whole cluster has come.
type StopPhase string

// The phases. A cluster that runs has the empty one.
const (
	// PhaseStopping: all resources are to stop. A node that fails to stop one is still fenced.
	PhaseStopping StopPhase = "stopping"
	// PhaseStopped: all have stopped, so a node that goes silent holds nothing and is not fenced.
	PhaseStopped StopPhase = "stopped"
)

// applyStop overrides the options that a stop of the cluster suspends. The configured values stay as they are.
func (o *Options) applyStop() {
	o.Stop = oneOf(o.Pairs.Get(StopProperty), "", PhaseStopping, PhaseStopped)
	o.StopAll = o.StopAll || o.Stop != ""
	if o.Stop == PhaseStopped {
		o.Fencing, o.NoQuorum = false, QuorumStop
	}
}
