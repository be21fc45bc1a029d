package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"systole/agent/core/controller"
	"systole/agent/core/ledger"
	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/executor/fence"
	"systole/internal/api"
	"systole/internal/wake"
)

const (
	// metadataPatience is how long a commit waits for the metadata of its fence agents.
	metadataPatience = 10 * time.Second
	// completionInterval is how often the elected node looks for a device that lacks what its agent asks for.
	completionInterval = 5 * time.Second
)

// configuredDevice is a fence device in a document, with what it takes from its template.
type configuredDevice struct {
	element      *cib.Element
	agent        cib.Agent
	params, meta cib.Pairs
}

// devicesIn lists a document's fence devices, as if all their rules held.
func devicesIn(root *cib.Element) (devices []configuredDevice) {
	resources := root.Child("configuration").Child("resources")
	templates := map[string]*cib.Element{}
	for template := range resources.Named("template") {
		templates[template.ID()] = template
	}
	var builder *cib.Builder
	for e := range resources.Walk() {
		if e.Name != "primitive" {
			continue
		}
		definition := cmp.Or(templates[e.Get("template")], e)
		if definition.Get("class") != agents.ClassFence {
			continue
		}
		if builder == nil {
			builder = cib.NewBuilder(root)
		}
		values := func(kind cib.SetKind) cib.Pairs {
			sets := slices.Concat(builder.Sets(e, kind).Blocks(), builder.Sets(definition, kind).Blocks())
			return sets.Fill(nil, func(*cib.Rule) bool { return true })
		}
		agent := cib.Agent{Class: agents.ClassFence, Type: definition.Get("type")}
		devices = append(devices, configuredDevice{e, agent, values(cib.InstanceAttributes), values(cib.MetaAttributes)})
	}
	return devices
}

// vetDevices adds provides=unfencing to each device whose agent needs it. It refuses a device that
// does not say which nodes it fences, unless the device comes from a backup or the current
// document has the same flaw. A device whose agent this node lacks is not checked.
func (s *Server) vetDevices(current, next *cib.Element, restored bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), metadataPatience)
	defer cancel()
	for _, device := range devicesIn(next) {
		metadata, err := s.Fences.Describe(ctx, device.agent)
		if err != nil {
			continue
		}
		if fence.NeedsUnfencing(metadata) && device.meta.Get("provides") != "unfencing" {
			cib.Sets{Root: next, Owner: device.element, Kind: cib.MetaAttributes}.Set("provides", "unfencing")
		}
		flaw := fence.CheckTargets(device.params, metadata)
		hadFlaw := func(old configuredDevice) bool {
			same := old.element.ID() == device.element.ID() && old.agent == device.agent
			return same && fence.CheckTargets(old.params, metadata) != nil
		}
		if flaw != nil && !restored && (current == nil || !slices.ContainsFunc(devicesIn(current), hadFlaw)) {
			return api.Errorf(api.CodeInvalid, "the fence device %s is refused: %v", device.element.ID(), flaw)
		}
	}
	return nil
}

// CompleteDevices has the elected node commit what vetDevices would add to the stored configuration, as when
// an agent is installed after its device was created. It returns when the context ends.
func (s *Server) CompleteDevices(ctx context.Context) error {
	for wake.After(ctx, completionInterval) {
		world := s.Runner.World()
		if !s.Store.View().Leading || world.Config == nil || !s.lacksUnfencing(ctx, world.Policy.Topology.Devices) {
			continue
		}
		stored := world.Ledger.Config()
		request := api.CommitRequest{Base: stored.Number, Config: stored.Config, Token: rand.Text(),
			Note: "have fence devices unfence nodes"}
		if _, err := s.commit(ctx, s.ownCaller(), request); err != nil {
			s.Logger.Debug("cannot add provides=unfencing", "error", err)
		}
	}
	return nil
}

func (s *Server) lacksUnfencing(ctx context.Context, devices []cib.FenceDevice) bool {
	return slices.ContainsFunc(devices, func(device cib.FenceDevice) bool {
		metadata, err := s.Fences.Describe(ctx, device.Agent)
		return err == nil && fence.NeedsUnfencing(metadata) && !device.Unfences
	})
}

// fencingFacts does not wait for an agent's metadata. A device's flaw is reported once the metadata has been read.
func (s *Server) fencingFacts(w controller.World) api.FencingFacts {
	facts := api.FencingFacts{Known: true, Findings: w.Findings(), Flaws: map[string]string{}, Guards: map[string]api.Guard{}}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for _, device := range w.Policy.Topology.Devices {
		if flaw := s.Fences.Flaw(ended, device); flaw != nil {
			facts.Flaws[device.ID] = flaw.Error()
		}
	}
	for name, member := range w.Ledger.Members {
		if member.MayHold() {
			facts.Guards[name] = api.Guard{Armed: member.Watchdog > 0, Disks: member.Disks != ""}
		}
	}
	return facts
}

// distrusted names the devices whose power status would be believed, if it had not once proved false.
func distrusted(w controller.World) (problems []string) {
	for _, device := range w.Policy.Topology.Devices {
		if len(w.Ledger.Distrusted) == 0 || !fencing.TrustsStatus(device) {
			continue
		}
		if slices.Contains(w.Ledger.Distrusted, ledger.DeviceKey(device)) {
			problems = append(problems, "the fence device "+device.ID+` said "off" of a running node, `+
				"so its status is no longer believed; check its parameters")
		}
	}
	return problems
}
