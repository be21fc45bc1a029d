// Package scheduler decides what a cluster should do next. It turns a
// configuration, a status and a time into a [Plan]: the actions, their order
// and the reason for each. It does no I/O, reads no clock and changes neither
// input, so the same input always gives the same plan.
//
// The work is done in five stages, each a package in internal/. A stage is given
// the results of those before it, can read them only through their methods, and returns its own.
package scheduler

import (
	"time"

	"systole/cib"
	"systole/scheduler/internal/order"
	"systole/scheduler/internal/place"
	"systole/scheduler/internal/score"
	"systole/scheduler/internal/state"
	"systole/scheduler/internal/steps"
)

// Schedule plans the way from the cluster's present state to the one that its
// configuration asks for.
func Schedule(config *cib.Config, status *cib.Status, now time.Time) *Plan {
	return decide(config, status, now, false).plan()
}

// decision holds the result of each stage.
type decision struct {
	cluster   *state.Cluster
	scores    *score.Scores
	placement *place.Placement
	list      *steps.List
	graph     *order.Graph
}

// decide runs the stages. With keepTerms it keeps the cause of every score, which planning has no use for.
func decide(config *cib.Config, status *cib.Status, now time.Time, keepTerms bool) *decision {
	cluster := state.Read(config, status, now)
	scores := score.Compute(cluster, keepTerms)
	placement := place.Decide(cluster, scores)
	list := steps.Make(cluster, scores, placement)
	graph := order.Build(cluster, scores, placement, list)
	return &decision{cluster, scores, placement, list, graph}
}
