//go:build long

package oracle

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"systole/cib"
)

// graph is what matters of a transition graph. Pseudo-actions only carry order,
// so they are left out, and each real action is known by what it does.
type graph map[string]*action

type action struct {
	count int
	// after holds all the actions that this one waits for, directly or not.
	after map[string]bool
	// round is the length of the longest chain of actions that ends with this one.
	round int
	// params is what an agent is told, if one is run.
	params map[string]string
}

func readGraph(path string) (graph, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := cib.Parse(text)
	if err != nil {
		return nil, err
	}
	g, synapses := graph{}, slices.Collect(root.Named("synapse"))
	waiting := map[string]bool{}
	for _, synapse := range synapses {
		waiting[synapse.Child("action_set").Children[0].ID()] = true
	}
	done := map[string]*action{}
	for len(synapses) > 0 {
		before := len(synapses)
		synapses = slices.DeleteFunc(synapses, func(synapse *cib.Element) bool {
			a := &action{after: map[string]bool{}}
			for trigger := range synapse.Ensure("inputs").Elements() {
				id := trigger.Children[0].ID()
				if first := done[id]; first != nil {
					a.follow(first)
				} else if waiting[id] {
					return false
				}
			}
			e := synapse.Child("action_set").Children[0]
			done[e.ID()] = a
			if e.Name != "pseudo_event" {
				g.add(e, a)
			}
			return true
		})
		if len(synapses) == before {
			return nil, errors.New("the graph has a loop")
		}
	}
	return g, nil
}

func (a *action) follow(first *action) {
	maps.Copy(a.after, first.after)
	a.round = max(a.round, first.round)
}

// add records a real action, and has all that follows it wait for it.
func (g graph) add(e *cib.Element, a *action) {
	attributes, operation := e.Ensure("attributes"), e.Get("operation")
	meta := func(name string) string { return attributes.Get("CRM_meta_" + name) }
	words := []string{operation, meta("stonith_action")}
	if operation == "notify" {
		words = append(words, meta("notify_type"), meta("notify_operation"))
	}
	words = append(words, e.Ensure("primitive").ID(), strings.TrimPrefix(meta("interval"), "0"), "on", e.Get("on_node"))
	name := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	if g[name] == nil {
		g[name] = &action{after: map[string]bool{}}
	}
	a.round++
	a.after[name] = true
	g[name].follow(a)
	g[name].count++
	if e.Name == "rsc_op" && operation != "cancel" && operation != "delete" {
		g[name].params = agentView(attributes)
	}
}

// privateMeta matches the meta attributes that only Pacemaker's own daemons read.
const privateMeta = `on_node_uuid|op_no_wait|op_target_rc|call_id|digests_.*|notify_key_.*`

var (
	bookkeeping    = regexp.MustCompile(`^(crm_feature_set|CRM_meta_(` + privateMeta + `))$`)
	notifyList     = regexp.MustCompile(`^CRM_meta_notify_.*_(resource|uname|hosts)$`)
	instanceNumber = regexp.MustCompile(`:\d+`)
)

// agentView leaves out what an agent cannot rely on: the order within a list, and
// the numbers of anonymous instances.
func agentView(attributes *cib.Element) map[string]string {
	view, anonymous := map[string]string{}, attributes.Get("CRM_meta_globally_unique") == "false"
	for _, a := range attributes.Attrs {
		switch {
		case bookkeeping.MatchString(a.Name), anonymous && a.Name == "CRM_meta_clone":
		case notifyList.MatchString(a.Name):
			if anonymous {
				a.Value = instanceNumber.ReplaceAllString(a.Value, "")
			}
			view[a.Name] = strings.Join(slices.Sorted(strings.FieldsSeq(a.Value)), " ")
		default:
			view[a.Name] = a.Value
		}
	}
	return view
}

// differences lists where a graph departs from the wanted one: in its actions, or
// else in their order, or else in their parameters. It may order more than is
// wanted, as long as that makes the longest chain no longer.
func differences(want, got graph) []string {
	var actions, order, needless, params []string
	var wantRounds, gotRounds int
	for name := range got {
		if want[name] == nil {
			actions = append(actions, "unwanted "+name)
		}
	}
	for name, w := range want {
		g := got[name]
		if g == nil || g.count != w.count {
			actions = append(actions, "missing "+name)
			continue
		}
		wantRounds, gotRounds = max(wantRounds, w.round), max(gotRounds, g.round)
		for _, first := range changedKeys(w.after, g.after) {
			if w.after[first] {
				order = append(order, fmt.Sprintf("[%s] must wait for [%s]", name, first))
			} else {
				needless = append(needless, fmt.Sprintf("[%s] need not wait for [%s]", name, first))
			}
		}
		for _, key := range changedKeys(w.params, g.params) {
			params = append(params, fmt.Sprintf("[%s] %s is %q, not %q", name, key, g.params[key], w.params[key]))
		}
	}
	if gotRounds > wantRounds {
		order = append(order, needless...)
		order = append(order, fmt.Sprintf("it takes %d rounds, not %d", gotRounds, wantRounds))
	}
	for _, found := range [][]string{actions, order, params} {
		slices.Sort(found)
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func changedKeys[V comparable](a, b map[string]V) (keys []string) {
	for key, value := range a {
		if other, found := b[key]; !found || other != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, found := a[key]; !found {
			keys = append(keys, key)
		}
	}
	return keys
}
