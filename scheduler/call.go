package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
)

// defaultTimeout applies to an operation for which the configuration gives none.
const defaultTimeout = 20 * time.Second

// call is how a resource's agent is run for one task and interval.
type call struct {
	task     cib.Task
	interval time.Duration
	// node is set only if a rule makes the options depend on it.
	node *node
	// config is nil if the operation is not configured.
	config  *cib.OperationConfig
	timeout time.Duration
	meta    cib.Pairs
	// params are set once it is known that they are the same on every node.
	params   cib.Pairs
	resolved bool
	// digest is that of the parameters as last resolved, once it has been asked for.
	digest string
}

// call resolves an operation's options: its own, then the defaults.
func (c *cluster) call(d *definition, task cib.Task, interval time.Duration, n *node) *call {
	for _, known := range d.calls {
		if known.task == task && known.interval == interval && (known.node == nil || known.node == n) {
			return known
		}
	}
	k := &call{task: task, interval: interval, config: d.operation(task, interval)}
	d.calls = append(d.calls, k)
	if k.config == nil && (task == cib.TaskMigrateTo || task == cib.TaskMigrateFrom) {
		k.config = d.operation("migrate", 0)
	}
	applies := func(rule *cib.Rule) bool {
		if rule.ReadsNode() {
			k.node = n
		}
		return c.holds(rule, cib.RuleInput{Attributes: n.attrs, Agent: d.Agent, Task: task, Interval: interval})
	}
	var options cib.Pairs
	if k.config != nil {
		options = k.config.Meta.Fill(k.config.Attributes, applies)
	}
	probe := task == cib.TaskMonitor && interval == 0
	if probe {
		options = options.Fill(nonEmpty("timeout", d.quickestMonitorTimeout()))
	}
	options = c.config.OperationDefaults.Fill(options, applies)
	k.timeout = cmp.Or(cib.DurationOr(options.Get("timeout"), 0), defaultTimeout)
	if d.isFenceDevice() && (probe || task == cib.TaskStart) {
		// Starting a fence device is only monitoring it once.
		k.timeout = cib.DurationOr(c.params(d, nil).Get("pcmk_monitor_timeout"), k.timeout)
	}
	k.meta = c.callMeta(d, k, options)
	return k
}

// hasOwnParams reports whether the operation adds parameters to those of its resource.
func (k *call) hasOwnParams() bool {
	return k.config != nil && slices.ContainsFunc(k.config.Params, func(b cib.Block) bool { return len(b.Pairs) > 0 })
}

// quickestMonitorTimeout gives the timeout of the most frequent monitor, which probes share.
func (d *definition) quickestMonitorTimeout() string {
	var quickest *cib.OperationConfig
	for i := range d.Operations {
		op := &d.Operations[i]
		if op.Enabled && op.Task == cib.TaskMonitor && op.Interval > 0 && (quickest == nil || op.Interval < quickest.Interval) {
			quickest = op
		}
	}
	if quickest == nil {
		return ""
	}
	return quickest.Attributes.Get("timeout")
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// callMeta spells an operation's options as its agent sees them.
func (c *cluster) callMeta(d *definition, k *call, options cib.Pairs) cib.Pairs {
	meta := make(cib.Pairs, 0, len(options)+2)
	set := func(name, value string) {
		if value != "" {
			meta = append(meta, cib.Pair{Name: name, Value: value})
		}
	}
	for _, option := range options {
		switch {
		case option.Name == "timeout", option.Name == "interval", option.Name == "start-delay":
		case option.Name == "on-fail" && !k.workable(option.Value):
			c.problem("on-fail=%s is ignored for the %s of %s, where it cannot work.", option.Value, k.task, d.ID)
		default:
			meta = append(meta, cib.Pair{Name: strings.ReplaceAll(option.Name, "-", "_"), Value: option.Value})
		}
	}
	set("timeout", milliseconds(k.timeout))
	if k.interval > 0 {
		set("interval", milliseconds(k.interval))
	}
	if delay, given := options.Lookup("start-delay"); given {
		set("start_delay", milliseconds(cib.DurationOr(delay, 0)))
	} else if origin := options.Get("interval-origin"); origin != "" && k.interval > 0 {
		set("start_delay", c.delayUntil(d, origin, k.interval))
	}
	set("remote_node", d.meta.Get("remote-node"))
	set(cib.TraceMeta, d.meta.Get(cib.TraceMeta))
	if d.instances > 0 || d.perNode > 0 {
		set("clone_max", strconv.Itoa(d.instances))
		set("clone_node_max", strconv.Itoa(d.perNode))
		set("globally_unique", strconv.FormatBool(d.unique))
		set("notify", strconv.FormatBool(d.notify))
	}
	if d.promotable {
		for _, prefix := range []string{"promoted", "master"} {
			set(prefix+"_max", strconv.Itoa(d.promotedMax))
			set(prefix+"_node_max", strconv.Itoa(d.promotedPerNode))
		}
	}
	return meta
}

// delayUntil gives the time to the next moment that is a whole number of intervals from an origin.
func (c *cluster) delayUntil(d *definition, origin string, interval time.Duration) string {
	from, err := cib.ParseTime(origin)
	if err != nil {
		c.problem("An interval-origin of %s is ignored: %v.", d.ID, err)
		return ""
	}
	return milliseconds((from.Sub(c.now)%interval + interval) % interval)
}

// callParams resolves the parameters of a call on a node: the operation's, then the resource's.
func (c *cluster) callParams(r *resource, k *call, n *node) cib.Pairs {
	if k.resolved {
		return k.params
	}
	params, varies := c.params(r.definition, n), false
	for d := r.definition; d != nil; d = d.outer {
		varies = varies || d.Params.Conditional()
	}
	if k.config != nil {
		own := k.config.Params.Fill(nil, c.on(n))
		params, varies = own.Fill(params), varies || k.config.Params.Conditional()
	}
	if r.guest != nil && r.container != nil && params.Get("addr") == hostAddress {
		if host := cmp.Or(r.container.target, r.container.current()); host != nil {
			params = nonEmpty("addr", host.name).Fill(params)
		}
	}
	if !varies {
		k.params, k.resolved = params, true
	}
	return params
}

// describeCall gives an action the parameters and the meta attributes of its step.
func (c *cluster) describeCall(action *cib.Action, s *step) {
	r, n := s.r, s.node
	k := c.call(r.definition, s.task, s.interval, n)
	action.Timeout, action.Params = k.timeout, c.callParams(r, k, n)
	if k.hasOwnParams() {
		action.OperationParams = k.config.Params.Fill(nil, c.on(n))
	}
	// A spare instance of a clone is an orphan too, but it shares the clone's definition.
	action.Removed = r.orphan && r.parent == nil && s.kind == cib.ActionRun
	action.StopTimeout = c.call(r.definition, cib.TaskStop, 0, n).timeout
	if s.task == cib.TaskStop {
		action.HostScore = r.hostScore(n)
	}
	if r.promotable {
		action.DemoteTimeout = c.call(r.definition, cib.TaskDemote, 0, n).timeout
	}
	meta := append(make(cib.Pairs, 0, len(k.meta)+len(s.extra)+5), s.extra...)
	for _, pair := range k.meta {
		if s.task != cib.TaskMigrateTo || !slices.ContainsFunc(s.extra, func(p cib.Pair) bool { return p.Name == pair.Name }) {
			meta = append(meta, pair)
		}
	}
	meta = append(meta, cib.Pair{Name: "on_node", Value: n.name}, cib.Pair{Name: "on_node_uuid", Value: n.id})
	if r.container != nil {
		meta = append(meta, cib.Pair{Name: "container", Value: r.container.id})
	}
	if r.instance >= 0 {
		meta = append(meta, cib.Pair{Name: "clone", Value: strconv.Itoa(r.instance)})
	}
	if container := n.container(); container != nil && s.kind == cib.ActionRun && !s.leavesHostOut() {
		host := container.target
		if s.task == cib.TaskStop || s.task == cib.TaskDemote || s.task == cib.TaskNotify && s.beforeHostMoves() {
			host = container.current()
		}
		if host != nil {
			meta = append(meta, nonEmpty("container_attribute_target", r.meta.Get("container-attribute-target"), "physical_host", host.name)...)
		}
	}
	if r.replica != nil && r == r.replica.inner && r.replica.address != nil {
		action.Params = action.Params.Fill(nonEmpty(cib.ExternalAddress, c.params(r.replica.address.definition, nil).Get("ip")))
	}
	action.Meta = meta
}

// hostScore names the attribute of a host that has the promotion score of the resource in the
// container r. It is "" if there is none, or if another replica on that host shares it.
func (r *resource) hostScore(host *node) string {
	own := r.replica
	if own == nil || r != own.container || own.inner == nil {
		return ""
	}
	shares := func(other *replica) bool { return other != own && slices.Contains(other.container.active, host) }
	if !own.inner.promotable || !own.inner.hostAttributes || slices.ContainsFunc(r.top().replicas, shares) {
		return ""
	}
	return "master-" + own.inner.ID
}

// beforeHostMoves reports whether a notification is of a stop or a demotion.
func (s *step) beforeHostMoves() bool {
	about := cib.Task(s.extra.Get("notify_operation"))
	return about == cib.TaskStop || about == cib.TaskDemote
}

// leavesHostOut reports whether an agent in a guest is run without being told the guest's host.
func (s *step) leavesHostOut() bool {
	return s.task == cib.TaskReloadAgent || s.task == cib.TaskMigrateTo || s.task == cib.TaskMigrateFrom
}
