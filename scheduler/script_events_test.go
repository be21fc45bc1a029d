package scheduler_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/scheduler"
)

// events are the commands that change the simulated cluster.
var events = map[string]func(b *bench, args []string){
	// set ID meta|params|utilization NAME=VALUE...
	"set": func(b *bench, args []string) {
		e, _ := b.find(args[0])
		b.element(e, args[1:])
		b.add(nil)
	},
	// change ID NAME=VALUE sets an attribute of the element itself.
	"change": func(b *bench, args []string) {
		e, _ := b.find(args[0])
		name, value, _ := strings.Cut(args[1], "=")
		e.Set(name, value)
		b.add(nil)
	},
	// remove ID
	"remove": func(b *bench, args []string) {
		e, parent := b.find(args[0])
		parent.Remove(e)
		b.add(nil)
	},
	// declare NODE adds a controller that has never been seen.
	"declare": func(b *bench, args []string) {
		b.section("nodes").Add("node", "id", args[0], "uname", args[0])
		b.add(nil)
	},
	// attribute NODE NAME=VALUE sets a transient attribute.
	"attribute": func(b *bench, args []string) {
		name, value, _ := strings.Cut(args[1], "=")
		b.SetAttribute(args[0], name, value)
	},
	// transient-capacity NODE NAME=VALUE sets a utilization attribute that lasts until the node reboots.
	"transient-capacity": func(b *bench, args []string) {
		name, value, _ := strings.Cut(args[1], "=")
		s := b.nodeState(args[0])
		s.Utilization = append(s.Utilization, cib.Pair{Name: name, Value: value})
	},
	// lose NODE has it vanish; off NODE has it be gone cleanly; join NODE brings it back.
	"lose": func(b *bench, args []string) { b.must(b.NodeFail(args[0])) },
	"off":  func(b *bench, args []string) { b.must(b.NodeDown(args[0])) },
	"join": func(b *bench, args []string) { b.must(b.NodeUp(args[0])) },
	// appear NODE: it is reachable from now on, but does not join.
	"appear": func(b *bench, args []string) {
		b.must(b.NodeDown(args[0]))
		b.nodeState(args[0]).InCluster, b.nodeState(args[0]).Since = true, b.Now.Unix()
	},
	// member NODE [machine] [agent] [unseen] [join=STATE] [expected=STATE] says what answers, and where the node stands.
	"member": func(b *bench, args []string) {
		s := b.nodeState(args[0])
		s.InCluster, s.Online, s.Unseen = slices.Contains(args, "machine"), slices.Contains(args, "agent"),
			slices.Contains(args, "unseen")
		s.Join, s.Expected = cib.Join(option(args, "join", "down")), cib.Join(option(args, "expected", "down"))
	},
	// quorum on|off|never: with "never", the cluster has not yet had quorum.
	"quorum": func(b *bench, args []string) {
		b.Status.Quorate, b.Status.WasQuorate = args[0] == "on", args[0] != "never"
	},
	// live marks the status as that of a running Systole cluster, and blanked as a copy without its secrets.
	"live":    func(b *bench, _ []string) { b.Status.Succession = true },
	"blanked": func(b *bench, _ []string) { b.Status.Blanked = true },
	// ticket ID granted|revoked|standby
	"ticket": func(b *bench, args []string) {
		b.Ticket(args[0]).Granted, b.Ticket(args[0]).Standby = args[1] != "revoked", args[1] == "standby"
	},
	"wait": func(b *bench, args []string) { b.Now = b.Now.Add(cib.DurationOr(args[0], 0)) },
	// result RESOURCE TASK INTERVAL NODE CODE [OUTCOME] has an operation end.
	"result": (*bench).inject,
	// finish TASK [CODE [OUTCOME]] carries out only the first such action of the plan.
	"finish": func(b *bench, args []string) {
		a := b.firstAction(args[0])
		code := a.Expect
		if len(args) > 1 {
			code = cib.ExitCode(b.number(args[1]))
		}
		b.Finish(a, code)
		if len(args) > 2 {
			b.setOutcome(a.Resource, a.Node, args[2])
		}
	},
	// forget RESOURCE NODE erases a history.
	"forget": func(b *bench, args []string) {
		b.Finish(&cib.Action{Kind: cib.ActionForget, Resource: args[0], Instance: args[0], Node: args[1]}, cib.ExitOK)
	},
	// keep RESOURCE NODE gives the last operation an entry of its own, which no later one replaces.
	"keep": func(b *bench, args []string) {
		history := b.history(args[0], args[1])
		kept := *history.Latest()
		kept.ID = cib.OperationKey(args[0], kept.Task, 0)
		history.Operations = append(history.Operations, kept)
	},
	// change-task RESOURCE NODE TASK gives the last operation another task.
	"change-task": func(b *bench, args []string) { b.history(args[0], args[1]).Latest().Task = cib.Task(args[2]) },
	// feature-set RESOURCE NODE VERSION says which version wrote the last operation.
	"feature-set": func(b *bench, args []string) { b.history(args[0], args[1]).Latest().FeatureSet = args[2] },
	// rename OLD NEW NODE gives a history another id.
	"rename": func(b *bench, args []string) {
		b.history(args[0], args[2]).ID = args[1]
		b.Simulation = scheduler.Simulate(b.Config, b.Status, b.Now)
	},
	// reloads RESOURCE NAME...: its agent can reload all parameters but these.
	"reloads": func(b *bench, args []string) {
		b.recordDigests(args[0], func(d *cib.Digests, params cib.Pairs) {
			d.Restart, d.RestartNames = cib.Digest(among(params, args[1:], true)), strings.Join(args[1:], " ")
		})
	},
	// secrets RESOURCE NAME...: its agent marks these parameters as private.
	"secrets": func(b *bench, args []string) {
		b.recordDigests(args[0], func(d *cib.Digests, params cib.Pairs) {
			d.Secure, d.SecureNames = cib.Digest(among(params, args[1:], false)), strings.Join(args[1:], " ")
		})
	},
	"settle": func(b *bench, _ []string) { b.settle() },
	// run carries out one plan.
	"run": func(b *bench, _ []string) { b.Run(b.Plan(), nil) },
}

// option returns the value of the argument NAME=VALUE.
func option(args []string, name, otherwise string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return otherwise
}

func (b *bench) number(text string) int {
	n, err := strconv.Atoi(text)
	b.must(err)
	return n
}

func (b *bench) nodeState(name string) *cib.NodeState {
	return &b.Status.Nodes[slices.IndexFunc(b.Status.Nodes, func(n cib.NodeState) bool { return n.Name == name })]
}

func (b *bench) history(id, node string) *cib.History {
	histories := b.nodeState(node).Resources
	if i := slices.IndexFunc(histories, func(h cib.History) bool { return h.ID == id }); i >= 0 {
		return &histories[i]
	}
	return &cib.History{} // The target of a migration can be active without one.
}

func (b *bench) inject(args []string) {
	id, node := args[0], args[3]
	b.must(b.Inject(id, cib.Task(args[1]), cib.DurationOr(args[2], 0), node, cib.ExitCode(b.number(args[4]))))
	if len(args) > 5 {
		b.setOutcome(b.Inspect().Resource(id).HistoryID, node, args[5])
	}
}

var outcomes = map[string]cib.Outcome{
	"pending": cib.OutcomePending, "cancelled": cib.OutcomeCancelled, "timeout": cib.OutcomeTimeout, "hard": cib.OutcomeErrorHard,
	"fatal": cib.OutcomeErrorFatal, "not-installed": cib.OutcomeNotInstalled, "not-connected": cib.OutcomeNotConnected,
}

// setOutcome changes how the last operation in a history has ended.
func (b *bench) setOutcome(id, node, name string) {
	history := b.history(id, node)
	call := history.Latest().Call
	for i := range history.Operations {
		if op := &history.Operations[i]; op.Call == call {
			op.Outcome = cmp.Or(outcomes[name], cib.OutcomeError)
		}
	}
}

// recordDigests adds to a running resource's history what an executor would record from its agent's metadata.
func (b *bench) recordDigests(id string, record func(*cib.Digests, cib.Pairs)) {
	state := b.Inspect()
	for _, node := range state.Resource(id).Nodes {
		operations := b.history(state.Resource(id).HistoryID, node).Operations
		for i := range operations {
			record(&operations[i].Digests, state.Params(state.Resource(id), node))
		}
	}
}

// among keeps the parameters that are in a list of names, or those that are not.
func among(params cib.Pairs, names []string, listed bool) cib.Pairs {
	return slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return slices.Contains(names, p.Name) != listed })
}

// firstAction finds an action by its task, or by the beginning of its label with dots for spaces, such as start.web.
func (b *bench) firstAction(name string) *cib.Action {
	actions := b.Plan().Actions
	i := slices.IndexFunc(actions, func(a cib.Action) bool {
		return a.Kind != cib.ActionMilestone && strings.HasPrefix(strings.ReplaceAll(scheduler.Label(&a), " ", ".")+".", name+".")
	})
	if i < 0 {
		b.t.Fatalf("the plan has no %s:\n%s", name, strings.Join(describePlan(b.Plan(), true), "\n"))
	}
	return &actions[i]
}

// settle carries out plans until there is nothing left to do.
func (b *bench) settle() {
	b.t.Helper()
	var plan *scheduler.Plan
	for range 8 {
		plan = b.Plan()
		if !slices.ContainsFunc(plan.Actions, func(a cib.Action) bool { return a.Kind != cib.ActionMilestone }) {
			return
		}
		b.Run(plan, nil)
	}
	b.t.Fatalf("the cluster does not settle:\n%s", strings.Join(describePlan(b.Plan(), true), "\n"))
}
