package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

// database is the promotable clone. All other resources must run once at most.
const database = "db"

var singles = []string{"ip", "web", "queue", "vm"}

// shape is the kind of cluster that a seed runs on.
type shape struct {
	size, remotes int
	// witnessed makes the last controller a witness.
	witnessed bool
	// growing makes the last of three controllers one that joins a pair, when a scenario says so.
	growing bool
	// watchdogs stand in for the fence device.
	watchdogs bool
	// disked has a shared disk and watchdogs stand in for it, and twoLevels adds a second device.
	disked, twoLevels bool
	// fabric makes the fence device cut a controller off from its data, and leave it running.
	fabric bool
	// bundled puts the database into a bundle of two containers.
	bundled bool
	// bare leaves out all services, so that a seed tries the consensus alone, and harder.
	bare bool
	// sharded adds a clone of two unique instances.
	sharded bool
	// unprobed turns discovery of the group off on remotes, as large clusters do.
	unprobed      bool
	answersStatus bool
	policy        cib.QuorumPolicy
}

type world struct {
	*clock
	shape
	// tolerance is the setting, which admins may change.
	tolerance time.Duration
	wallStep  time.Duration
	counter   uint64

	machines, controllers []*machine
	byName                map[string]*machine
	roster                []liveness.Controller
	raft                  agreement

	cut          map[route]bool
	sparePackets []*packet
	paths
	boards
	// The chances, in percent, that a message is lost or late and that an operation fails.
	loss, lateness, failures int
	// lag is how much longer than other messages attributes may take.
	lag time.Duration

	// What admins have set.
	standby     map[string]bool
	prefers     map[string]string
	definitions map[string]definition
	maintenance bool
	// unsaved is true while that is not in the configuration.
	unsaved bool
	// ambush, if set, is sprung by the next action that activates quarry, or announces its promotion, or anything for "".
	ambush func(*machine)
	quarry string

	// restored is true once a machine is to boot from an old image of its disk.
	restored bool
	// minorityFails is true while some nodes are kept faulty. Earlier faults then neither end nor strike.
	minorityFails bool
	// tripsWrite is true until the next write to a disk has its machine's power cut.
	tripsWrite bool
	// mayHaveFailed is true once operations have been allowed to fail, which is cause to fence any node.
	mayHaveFailed bool

	// requests counts the admins who wait for a fencing.
	requests int

	shots, activations int
}

func newWorld(seed uint64, s shape, trace func(string)) *world {
	if trace == nil && *tracing {
		trace = func(line string) { fmt.Println(line) }
	}
	w := &world{
		clock: &clock{Rand: rand.New(rand.NewPCG(seed, 1)), trace: trace}, shape: s, tolerance: 3 * time.Second,
		byName: map[string]*machine{}, cut: map[route]bool{}, standby: map[string]bool{}, prefers: map[string]string{},
		definitions: map[string]definition{},
		raft:        agreement{state: &ledger.State{}, admitted: map[ledger.Boot]bool{}, digests: map[uint64]digestOfState{}},
		unsaved:     true,
	}
	for i := range s.size + s.remotes {
		m := &machine{world: w, name: fmt.Sprintf("n%d", i+1), remote: i >= s.size, witness: s.witnessed && i == s.size-1}
		w.machines, w.byName[m.name] = append(w.machines, m), m
		if !m.remote {
			w.controllers = append(w.controllers, m)
			w.roster = append(w.roster, liveness.Controller{Name: m.name, Witness: m.witness})
		}
	}
	for i := 0; s.bundled && i < 2; i++ {
		m := &machine{world: w, name: fmt.Sprint("dbs-", i), remote: true, guest: true}
		w.machines, w.byName[m.name] = append(w.machines, m), m
	}
	for _, m := range w.machines {
		if !m.joins() {
			w.after(w.between(0, 300*time.Millisecond), m.powerOn)
		}
	}
	w.keepAdministering()
	w.after(time.Second, w.keepWatch)
	return w
}

func (w *world) unique() uint64 {
	w.counter++
	return w.counter
}

func (w *world) wall() time.Time { return time.Unix(1_800_000_000, 0).Add(w.now + w.wallStep) }

func (w *world) document() string {
	var nodes, resources, constraints strings.Builder
	primitive := func(id string) string {
		if w.definitions[id].absent {
			return ""
		}
		return w.opening(id) + fmt.Sprintf(`<operations>
			<op id="%[1]s-m" name="monitor" interval="2s"/></operations><meta_attributes id="%[1]s-meta">
			<nvpair id="%[1]s-live" name="allow-migrate" value="%t"/></meta_attributes></primitive>`, id, id == "vm")
	}
	inner := w.opening(database) + `<operations>
		<op id="db-m1" name="monitor" interval="2s" role="Promoted"/>
		<op id="db-m2" name="monitor" interval="3s" role="Unpromoted"/></operations></primitive>`
	const meta = `<meta_attributes id="db-meta"><nvpair id="db-n" name="notify" value="true"/>`
	dbs := `<clone id="dbs">` + meta + `<nvpair id="db-p" name="promotable" value="true"/></meta_attributes>` + inner + `</clone>`
	if w.bundled {
		dbs = `<bundle id="dbs"><docker image="db" replicas="2" promoted-max="1" network="host"/><network control-port="3124"/>` +
			meta + `<nvpair id="db-t" name="container-attribute-target" value="host"/></meta_attributes>` + inner + `</bundle>`
	}
	if w.sharded {
		fmt.Fprintf(&resources, `<clone id="shards"><meta_attributes id="shards-meta">
			<nvpair id="shards-u" name="globally-unique" value="true"/>
			<nvpair id="shards-m" name="clone-max" value="2"/><nvpair id="shards-n" name="clone-node-max" value="2"/>
			</meta_attributes>%s</clone>`, primitive("shard"))
	}
	for _, m := range w.machines {
		switch {
		case m.guest:
		case m.remote:
			fmt.Fprintf(&resources, `<primitive id="%s" class="ocf" provider="pacemaker" type="remote"><operations>
				<op id="%[1]s-m" name="monitor" interval="1s"/></operations></primitive>`, m.name)
			fmt.Fprintf(&constraints, `<rsc_location id="db-%s" rsc="dbs" node="%[1]s" score="-INFINITY"/>`, m.name)
			if w.unprobed {
				fmt.Fprintf(&constraints, `<rsc_location id="site-%s" rsc="site" node="%[1]s" score="0" resource-discovery="never"/>`, m.name)
			}
		case !m.witness:
			fmt.Fprintf(&nodes, `<node id="%s" uname="%[1]s"><instance_attributes id="%[1]s-a">
				<nvpair id="%[1]s-s" name="standby" value="%t"/></instance_attributes></node>`, m.name, w.standby[m.name])
		}
	}
	for _, id := range singles {
		if node := w.prefers[id]; node != "" && !w.definitions[id].absent {
			fmt.Fprintf(&constraints, `<rsc_location id="%s-home" rsc="%[1]s" node="%s" score="100"/>`, id, node)
		}
	}
	watchdog := "0"
	switch {
	case w.watchdogs:
		watchdog = "10s"
	case w.disked:
		resources.WriteString(`<primitive id="power" class="stonith" type="fence_sbd"/>`)
	default:
		provides := ""
		if w.fabric {
			provides = `<nvpair id="power-p" name="provides" value="unfencing"/>`
		}
		fmt.Fprintf(&resources, `<primitive id="power" class="stonith" type="fence_test"><instance_attributes id="power-a">
			<nvpair id="power-c" name="pcmk_host_check" value="none"/></instance_attributes>
			<meta_attributes id="power-m"><nvpair id="power-t" name="trust-status" value="true"/>%s</meta_attributes>
			</primitive>`, provides)
	}
	if w.twoLevels {
		resources.WriteString(`<primitive id="spare" class="stonith" type="fence_test"/>`)
	}
	if !w.bare {
		fmt.Fprintf(&resources, `<group id="site">%s%s</group>%s%s%s`,
			primitive("ip"), primitive("web"), primitive("queue"), primitive("vm"), dbs)
		constraints.WriteString(`<rsc_colocation id="queue-with" rsc="queue" with-rsc="dbs" with-rsc-role="Promoted" score="INFINITY"/>
			<rsc_order id="queue-after" first="dbs" first-action="promote" then="queue" then-action="start"/>`)
	}
	return fmt.Sprintf(`<cib><configuration>
		<crm_config><cluster_property_set id="options">
			<nvpair id="o1" name="no-quorum-policy" value="%s"/>
			<nvpair id="o2" name="stonith-timeout" value="3s"/>
			<nvpair id="o3" name="dc-deadtime" value="6s"/>
			<nvpair id="o4" name="stonith-watchdog-timeout" value="%s"/>
			<nvpair id="o5" name="tolerance" value="%dms"/>
			<nvpair id="o6" name="maintenance-mode" value="%t"/>
		</cluster_property_set></crm_config>
		<nodes>%s</nodes>
		<resources>%s</resources>
		<constraints>%s</constraints>
		<rsc_defaults><meta_attributes id="defaults">
			<nvpair id="d1" name="resource-stickiness" value="1"/></meta_attributes></rsc_defaults>
		</configuration></cib>`,
		w.policy, watchdog, w.tolerance.Milliseconds(), w.maintenance, &nodes, &resources, &constraints)
}

func (w *world) services() []string {
	if w.bare {
		return nil
	}
	if w.sharded {
		return append([]string{database, "shard:0", "shard:1"}, singles...)
	}
	return append([]string{database}, singles...)
}

func (w *world) endMaintenance() {
	if w.maintenance {
		w.administer(func() { w.maintenance = false })
	}
}

// unhealthy says what keeps the cluster from being settled with everything running, or "".
func (w *world) unhealthy() string {
	leader := w.raft.leader
	if !w.led() || leader.core.Controller == nil || leader.core.Controller.Term() != w.raft.term {
		return "no node is elected"
	}
	if trouble := leader.view.Trouble; trouble.Wait != consensus.NoWait {
		return fmt.Sprintf("the store has trouble: %+v", trouble)
	}
	c := leader.core.Controller
	saving := w.unsaved || w.raft.saving != nil
	if !c.Settled() || leader.view.State.Index != w.raft.state.Index || saving || len(leader.view.Voters) < w.size {
		return fmt.Sprintf("not settled: %+v", c.Progress())
	}
	for _, m := range w.machines {
		if !m.awake() || m.witness && !m.agent.view.Votes || !m.witness && !c.Online(m.name) {
			return m.name + " is not online"
		}
	}
	if w.maintenance {
		return "it is in maintenance"
	}
	for _, id := range w.services() {
		count := 0
		for _, m := range w.machines {
			if m.active[id] == cib.RolePromoted || m.active[id] == cib.RoleStarted && id != database {
				count++
			}
		}
		if count != 1 && !w.definitions[id].absent {
			return fmt.Sprintf("%s runs %d times", id, count)
		}
	}
	return cmp.Or(w.leftBehind(), w.fencingTrouble())
}

// recover does what admins would after an outage, until the cluster is healthy.
func (w *world) recover() {
	const limit = 3 * time.Minute
	for deadline := w.now + limit; w.violation == ""; {
		w.runFor(time.Second)
		trouble := w.unhealthy()
		if trouble == "" {
			w.checkNotifications()
			return
		}
		if w.now > deadline {
			w.violate("no recovery within %s: %s", limit, trouble)
		}
		if w.endMaintenance(); w.unsaved {
			w.administer(func() {})
		}
		for _, m := range w.machines {
			m.powerOn()
			m.startAgent()
		}
		if a := w.raft.leader; w.led() && a.core.Controller != nil && a.core.Controller.Settled() {
			a.cleanUp(api.CleanupRequest{})
		}
	}
}
