package server

import (
	"context"
	"time"

	"systole/agent/core/ledger"
	"systole/internal/api"
)

func (s *Server) handleDrills() {
	api.FenceWays.Handle(s.Mux, func(_ context.Context, _ api.Caller, target string) ([][]string, error) {
		world := s.Runner.World()
		if world.Config == nil {
			return nil, errNoConfiguration
		}
		return world.Ways(target), nil
	})
	api.RecordDrill.Handle(s.Mux, s.recordDrill)
}

// recordDrill records a drill's result for each of its devices. A device
// that has passed is believed again, whatever it did before.
func (s *Server) recordDrill(ctx context.Context, _ api.Caller, drill api.Drill) (none api.None, err error) {
	policy := s.Runner.World().Policy
	if policy == nil {
		return none, errNoConfiguration
	}
	var assess ledger.Assess
	for _, device := range drill.Devices {
		finding := policy.Finding(device, drill.Node, api.Drilled, time.Now())
		finding.Took, finding.Error = drill.Took, drill.Error
		assess.Set = append(assess.Set, finding)
		if drill.Error == "" {
			assess.Drop = append(assess.Drop, api.DeviceFinding{Device: device, Node: drill.Node, Kind: api.DidNothing})
		}
	}
	return none, s.Store.Propose(ctx, ledger.Command{Assess: &assess})
}
