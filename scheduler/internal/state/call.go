package state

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

// Call holds the timeout, the meta attributes and the parameters with
// which a primitive's agent is run for one task and interval.
type Call struct {
	task     cib.Task
	interval time.Duration
	// node is set only if a rule makes the options depend on the node.
	node *Node
	// config is nil if the operation is not configured.
	config  *cib.OperationConfig
	timeout time.Duration
	meta    cib.Pairs
	// params and digest are cached once paramsFixed says that they are the same on every node.
	params      cib.Pairs
	digest      string
	paramsFixed bool
}

// Timeout returns how long the agent may take.
func (k *Call) Timeout() time.Duration { return k.timeout }

// Meta returns the meta attributes that the agent is given wherever it runs.
func (k *Call) Meta() cib.Pairs { return k.meta }

// Call resolves an operation's options on a node: its own, then the defaults.
func (c *Cluster) Call(r *Resource, task cib.Task, interval time.Duration, n *Node) *Call {
	d := r.definition
	for _, known := range d.calls {
		if known.task == task && known.interval == interval && (known.node == nil || known.node == n) {
			return known
		}
	}
	k := &Call{task: task, interval: interval, config: d.Operation(task, interval)}
	d.calls = append(d.calls, k)
	if k.config == nil && task.IsMigration() {
		k.config = d.Operation("migrate", 0)
	}
	options := c.operationOptions(d, k, n)
	k.timeout = cmp.Or(cib.DurationOr(options.Get("timeout"), 0), defaultTimeout)
	if d.IsFenceDevice() && (k.isProbe() || task == cib.TaskStart) {
		// Starting a fence device is only monitoring it once.
		k.timeout = cib.DurationOr(c.params(d, nil).Get("pcmk_monitor_timeout"), k.timeout)
	}
	k.meta = slices.Concat(c.operationMeta(d, k, options), d.resourceMeta())
	return k
}

func (k *Call) isProbe() bool { return k.task == cib.TaskMonitor && k.interval == 0 }

func (c *Cluster) operationOptions(d *definition, k *Call, n *Node) (options cib.Pairs) {
	applies := func(rule *cib.Rule) bool {
		if rule.ReadsNode() {
			k.node = n
		}
		return c.holds(rule, cib.RuleInput{Attributes: n.attributes, Agent: d.Agent(), Task: k.task, Interval: k.interval})
	}
	if k.config != nil {
		options = k.config.Meta.Fill(k.config.Attributes, applies)
	}
	if k.isProbe() {
		options = options.Fill(NonEmpty("timeout", d.probeTimeout()))
	}
	return c.config.OperationDefaults.Fill(options, applies)
}

// probeTimeout gives the timeout of the most frequent monitor, which probes share.
func (d *definition) probeTimeout() string {
	var shortest *cib.OperationConfig
	for i := range d.config.Operations {
		op := &d.config.Operations[i]
		monitors := op.Enabled && op.Task == cib.TaskMonitor && op.Interval > 0
		if monitors && (shortest == nil || op.Interval < shortest.Interval) {
			shortest = op
		}
	}
	if shortest == nil {
		return ""
	}
	return shortest.Attributes.Get("timeout")
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// operationMeta spells an operation's options as its agent sees them.
func (c *Cluster) operationMeta(d *definition, k *Call, options cib.Pairs) cib.Pairs {
	meta := make(cib.Pairs, 0, len(options)+2)
	for _, option := range options {
		switch {
		case option.Name == "timeout", option.Name == "interval", option.Name == "start-delay":
		case option.Name == "on-fail" && !k.canObey(option.Value):
			c.Problemf("on-fail=%s is ignored for the %s of %s, where it cannot work.", option.Value, k.task, d.config.ID)
		default:
			meta = append(meta, cib.Pair{Name: strings.ReplaceAll(option.Name, "-", "_"), Value: option.Value})
		}
	}
	interval := ""
	if k.interval > 0 {
		interval = milliseconds(k.interval)
	}
	return append(meta, NonEmpty("timeout", milliseconds(k.timeout), "interval", interval, "start_delay",
		c.startDelay(d, k, options))...)
}

// startDelay gives start-delay, or else the time to the next moment that is a
// whole number of intervals from interval-origin. It is empty if neither is set.
func (c *Cluster) startDelay(d *definition, k *Call, options cib.Pairs) string {
	if delay, given := options.Lookup("start-delay"); given {
		return milliseconds(cib.DurationOr(delay, 0))
	}
	origin := options.Get("interval-origin")
	if origin == "" || k.interval == 0 {
		return ""
	}
	from, err := cib.ParseTime(origin)
	if err != nil {
		c.Problemf("An interval-origin of %s is ignored: %v.", d.config.ID, err)
		return ""
	}
	return milliseconds((from.Sub(c.now)%k.interval + k.interval) % k.interval)
}

// resourceMeta gives the meta attributes that an agent is told of its resource.
func (d *definition) resourceMeta() cib.Pairs {
	meta := NonEmpty("remote_node", d.meta.Get("remote-node"), cib.TraceMeta, d.meta.Get(cib.TraceMeta))
	o := d.cloning
	if o.Max > 0 || o.NodeMax > 0 {
		meta = append(meta, NonEmpty("clone_max", strconv.Itoa(o.Max), "clone_node_max", strconv.Itoa(o.NodeMax),
			"globally_unique", strconv.FormatBool(o.Unique), "notify", strconv.FormatBool(o.Notify))...)
	}
	if o.Promotable {
		total, perNode := strconv.Itoa(o.PromotedMax), strconv.Itoa(o.PromotedNodeMax)
		meta = append(meta, NonEmpty("promoted_max", total, "promoted_node_max", perNode, "master_max", total,
			"master_node_max", perNode)...)
	}
	return meta
}

// CallParams resolves the parameters of a call on a node: the operation's, then
// the resource's. For a guest's connection, host is the node that the container
// is placed on; if that is nil, the node where the container is active is taken.
func (c *Cluster) CallParams(r *Resource, k *Call, n, host *Node) cib.Pairs {
	if k.paramsFixed {
		return k.params
	}
	params, varies := c.Params(r, n), false
	for d := r.definition; d != nil; d = d.outer {
		varies = varies || d.config.Params.Conditional()
	}
	if k.config != nil {
		params, varies = c.OperationParams(k, n).Fill(params), varies || k.config.Params.Conditional()
	}
	if r.IsConnection() && r.container != nil && params.Get("addr") == hostAddress {
		if host := cmp.Or(host, r.container.CurrentNode()); host != nil {
			return NonEmpty("addr", host.name).Fill(params)
		}
	} else if !varies {
		k.params, k.paramsFixed = params, true
	}
	return params
}

// OperationParams resolves the parameters that the operation adds to those of its resource.
func (c *Cluster) OperationParams(k *Call, n *Node) cib.Pairs {
	if !k.hasOwnParams() {
		return nil
	}
	return k.config.Params.Fill(nil, c.holdsOn(n))
}

// hasOwnParams reports whether the operation adds parameters to those of its resource.
func (k *Call) hasOwnParams() bool {
	return k.config != nil && slices.ContainsFunc(k.config.Params, func(b cib.Block) bool { return len(b.Pairs) > 0 })
}
