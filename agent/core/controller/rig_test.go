package controller

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/agent/core/fencer"
	"systole/agent/core/ledger"
	"systole/agent/core/liveness"
	"systole/cib"
	"systole/internal/api"
)

// rig runs a controller on n1, with two more controllers beside it. Commits are
// made at once, and so are orders, unless a test stalls them. An action is
// spelled as "start web n1" or "pre-promote db n2".
type rig struct {
	testing.TB
	*Controller
	World
	resources, constraints string
	options                map[string]string

	machines map[string]*machine
	// fails has the results of actions that do not succeed, and stalls those that do not end.
	fails  map[string]cib.ExitCode
	stalls map[string]bool
	// did has the actions that were ordered, and "leave" where a node without quorum might.
	did []string
	// lastJob is run at once, unless schedulerHangs.
	lastJob        *Job
	schedulerHangs bool
}

type machine struct {
	boot, hardware uint64
	deaf           bool
	session        Session
	calls          int
	// state is what a monitor would say of each active resource.
	state    map[string]cib.ExitCode
	records  map[string]cib.Record
	monitors map[string]*cib.Action
	orders   []cib.Order
}

func newRig(t testing.TB, resources, constraints string) *rig {
	r := &rig{
		TB: t, resources: resources, constraints: constraints, options: map[string]string{},
		machines: map[string]*machine{}, fails: map[string]cib.ExitCode{}, stalls: map[string]bool{},
	}
	r.Self, r.Wall, r.Ledger = "n1", time.Unix(1_800_000_000, 0), &ledger.State{}
	r.Peers = liveness.View{Timing: liveness.DefaultTiming, Voters: []string{"n1", "n2", "n3"}, Contact: 1 << 62}
	for _, name := range r.Peers.Voters {
		r.Peers.Peers = append(r.Peers.Peers, liveness.Peer{Name: name, Verdict: liveness.Heard, Seen: true})
	}
	r.configure()
	r.Controller = New(1, r.World)
	return r
}

// primitive spells a resource with a monitor, and meta attributes given as NAME=VALUE.
func primitive(id string, meta ...string) string {
	return fmt.Sprintf(`<primitive id="%s" class="ocf" provider="test" type="Service">%s
		<operations><op id="%[1]s-m" name="monitor" interval="9s"/></operations></primitive>`, id, metaAttributes(id, meta...))
}

func remote(id string) string {
	return strings.Replace(primitive(id), `provider="test" type="Service"`, `provider="pacemaker" type="remote"`, 1)
}

func metaAttributes(owner string, pairs ...string) (xml string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		xml += fmt.Sprintf(`<nvpair id="%s-%s" name="%[2]s" value="%s"/>`, owner, name, value)
	}
	return `<meta_attributes id="` + owner + `-meta">` + xml + `</meta_attributes>`
}

func prefers(resource, node string) string {
	return fmt.Sprintf(`<rsc_location id="%s-%s" rsc="%[1]s" node="%[2]s" score="100"/>`, resource, node)
}

func (r *rig) configure() {
	options := ""
	for name, value := range r.options {
		options += fmt.Sprintf(`<nvpair id="%s" name="%[1]s" value="%s"/>`, name, value)
	}
	document := []byte(`<cib><configuration>
		<crm_config><cluster_property_set id="options">` + options + `</cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1"/><node id="2" uname="n2"/><node id="3" uname="n3"/></nodes>
		<resources><primitive id="power" class="stonith" type="fence_test"/>` + r.resources + `</resources>
		<constraints>` + r.constraints + `</constraints></configuration></cib>`)
	root, err := cib.Parse(document)
	if err == nil {
		r.Config, err = cib.ReadConfig(root)
	}
	if err != nil {
		r.Fatal(err)
	}
	r.Options = r.Config.Options(r.Wall)
	r.Policy = fencer.NewPolicy(r.Config, r.Options, r.Wall)
	r.commit(ledger.Command{Commit: &ledger.Commit{Base: r.Ledger.Config().Number, Revision: api.Revision{Config: document}}})
}

func (r *rig) commit(command ledger.Command) {
	var err error
	if r.Ledger, err = r.Ledger.Apply(r.Ledger.Index+1, command.Term, command); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) maintenance(on bool) {
	r.options["maintenance-mode"] = strconv.FormatBool(on)
	r.configure()
}

func (r *rig) machine(name string) *machine {
	if r.machines[name] == nil {
		r.machines[name] = &machine{
			boot: 1, hardware: 1,
			state: map[string]cib.ExitCode{}, records: map[string]cib.Record{}, monitors: map[string]*cib.Action{},
		}
	}
	return r.machines[name]
}

// cutOff breaks a node's session, and has it answer no other.
func (r *rig) cutOff(name string) {
	m := r.machine(name)
	r.Closed(m.session, errors.New("cut off"))
	m.deaf, m.session = true, Session{}
}

// lose has a controller fall silent for the tolerance.
func (r *rig) lose(name string) {
	r.cutOff(name)
	r.Peers.Peers = slices.Clone(r.Peers.Peers)
	r.Peers.Peers[slices.Index(r.Peers.Voters, name)].Verdict = liveness.Lost
}

func (r *rig) confirmFenced(name string) {
	r.commit(ledger.Command{Intend: &ledger.Attempt{Fence: api.Fence{
		Target: name, Boot: r.Ledger.Members[name].Boot, Action: cib.TaskOff, State: api.FenceDone,
	}}})
}

func (r *rig) leave(name string) {
	r.SetAttributes(name, append(slices.Clip(r.node(name).attributes), cib.Pair{Name: ShutdownAttribute, Value: "1"}))
}

// run lets five seconds pass.
func (r *rig) run() {
	for range 100 {
		r.turn()
	}
}

func (r *rig) turn() {
	r.Now += 50 * time.Millisecond
	out := r.Advance(r.World)
	if out.Job != nil {
		r.lastJob = out.Job
	}
	if r.lastJob != nil && !r.schedulerHangs {
		r.lastJob.Run()
		r.JobDone(r.lastJob)
		r.lastJob = nil
	}
	for _, s := range out.Open {
		r.answer(s)
	}
	for _, delivery := range out.Deliveries {
		m := r.machine(delivery.Session.Node)
		for _, order := range delivery.Orders {
			m.orders, r.did = append(m.orders, order), append(r.did, spell(&order.Action))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.machines)) {
		r.machines[name].orders = slices.DeleteFunc(r.machines[name].orders, r.carryOut)
	}
	for _, p := range out.Proposals {
		r.commit(p.Command)
	}
	if out.MayLeave {
		r.did = append(r.did, "leave")
	}
}

func (r *rig) answer(s Session) {
	m := r.machine(s.Node)
	if m.deaf {
		r.Closed(s, errors.New("no answer"))
		return
	}
	m.session = s
	report := cib.Report{Records: slices.Collect(maps.Values(m.records)), InFlight: m.orders}
	r.Welcomed(s, Welcome{Arrival: ledger.Arrival{Boot: m.boot, Machine: m.hardware}, Report: report})
}

func spell(a *cib.Action) string {
	task := string(a.Task)
	if a.Task == cib.TaskNotify {
		task = a.Meta.Get("notify_type") + "-" + a.Meta.Get("notify_operation")
	}
	if a.IsArrival() {
		task = "arrival"
	}
	return task + " " + a.Resource + " " + a.Node
}

func (r *rig) carryOut(order cib.Order) (ended bool) {
	a := &order.Action
	if r.stalls[spell(a)] {
		return false
	}
	m := r.machine(a.Node)
	code, fails := r.fails[spell(a)]
	switch {
	case fails, a.Kind != cib.ActionRun:
	case a.Task == cib.TaskStart, a.Task == cib.TaskDemote, a.Task == cib.TaskMigrateFrom:
		m.state[a.Resource] = cib.ExitOK
	case a.Task == cib.TaskPromote:
		m.state[a.Resource] = cib.ExitPromoted
	case a.Task == cib.TaskStop:
		delete(m.state, a.Resource)
	case a.Task == cib.TaskMigrateTo && !a.Agent.IsConnection():
		delete(m.state, a.Resource)
		r.machine(a.Meta.Get("migrate_target")).state[a.Resource] = cib.ExitOK
	case a.Task == cib.TaskMonitor:
		var active bool
		if code, active = m.state[a.Resource]; !active {
			code = cib.ExitNotRunning
		}
	}
	if a.Kind == cib.ActionRun && a.Interval > 0 {
		m.monitors[a.Resource] = a
	}
	r.report(a, code, cib.Update{Finished: true, Stamp: order.Stamp})
	return true
}

func (r *rig) report(a *cib.Action, code cib.ExitCode, update cib.Update) {
	m := r.machine(a.Node)
	m.calls++
	update.Result = a.Operation()
	update.Result.Call, update.Result.Code, update.Result.Changed = m.calls, code, r.Wall.Unix()
	update.Result.Digests.All = cib.Digest(cib.Digested(a.Params, a.Interval, a.Meta))
	if last := m.records[a.Resource].History.Slot(cib.LastSlot(a.Resource)); last != nil && a.Task == cib.TaskStop {
		update.Result.Digests = last.Digests // An executor stops what it has started.
	}
	update.Record = m.records[a.Resource].Apply(a, update.Result)
	m.records[a.Resource] = update.Record
	r.Updated(m.session, []cib.Update{update})
}

// find has a resource's recurring monitor find it in another state.
func (r *rig) find(resource, node string, code cib.ExitCode) {
	m := r.machine(node)
	m.state[resource] = code
	r.report(m.monitors[resource], code, cib.Update{})
}

// expect runs, and compares the actions of some tasks that were ordered since it last did.
func (r *rig) expect(tasks string, want ...string) {
	r.Helper()
	r.run()
	got := slices.DeleteFunc(slices.Clone(r.did), func(action string) bool {
		return !slices.Contains(strings.Fields(tasks), strings.Fields(action)[0]) || strings.Contains(action, " power ")
	})
	if !slices.Equal(got, want) {
		waiting := cmp.Or(strings.Join(r.Problems(), "; "), "no")
		r.Fatalf("got %q, not %q, among:\n%s\nwaiting: %s", got, want, strings.Join(r.did, "\n"), waiting)
	}
	r.did = nil
}
