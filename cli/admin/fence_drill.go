package admin

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/ops/fencing"
)

// drillReport is one way's result, as JSON.
type drillReport struct {
	Node    string   `json:"node"`
	Devices []string `json:"devices"`
	Seconds float64  `json:"seconds"`
	Error   string   `json:"error,omitempty"`
}

func (a *app) fenceTestCommand() *cobra.Command {
	cmd := completing(verb("test NODE", "Fence a node as a drill, and prove that it went down", cobra.ExactArgs(1),
		"systole fence test n2"), a.nodes(), nil)
	cmd.Long = `Moves the node's services away, and reboots it by each of its fencing levels in
turn, its watchdog included. A level passes if this node went down and no other did.
The result, and how long the devices took, are recorded for doctor and for a pair's
delay. Run it on another node.`
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	patience := waitFlag(2 * defaultWait)
	cmd.Flags().Var(&patience, "timeout", "wait at most `TIMEOUT` for the services to move, and for each return of the node")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bar, reports := a.newProgress(), []drillReport{}
		defer bar.clear()
		drill := fencing.Drill{Cluster: a.cluster(), Node: args[0], Patience: time.Duration(patience), Doing: bar.show}
		drill.Done = func(result api.Drill) {
			bar.clear()
			reports = append(reports, drillReport{result.Node, result.Devices, result.Took.Seconds(), result.Error})
			_ = a.tell(describeDrill(result))
		}
		ways, err := drill.Prepare(cmd.Context())
		if err == nil && !*yes {
			err = a.confirm("This moves the services off " + drill.Node + ", and reboots it " + count(len(ways), "time") + ".")
		}
		if err != nil {
			return err
		}
		failure := drill.Run(cmd.Context())
		bar.clear()
		if a.output.json {
			err = writeJSON(a.stdout, reports)
		} else if failure == nil {
			err = a.say(drill.Node + " is back, and has passed its drill")
		}
		if failure != nil {
			return failure
		}
		return err
	}
	return cmd
}

func describeDrill(result api.Drill) string {
	way := strings.Join(result.Devices, " and ")
	if result.Error != "" {
		return way + ": failed: " + result.Error
	}
	return way + ": ok, " + result.Node + " went down within " + result.Took.Round(100*time.Millisecond).String() +
		", and no other node did"
}
