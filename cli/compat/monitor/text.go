package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/phrase"
	"systole/scheduler"
)

// Outline returns the sections that the report asks for.
func (r *Report) Outline() Outline {
	var o Outline
	o.addList("Cluster Summary:", r.summary())
	switch options := r.State.Options; {
	case !r.shows(Maintenance):
	case options.Maintenance:
		o.add("              *** Resource management is DISABLED ***\n  The cluster will not attempt to start, " +
			"stop or recover services")
	case options.StopAll:
		o.add("    *** Resource management is DISABLED ***\n  The cluster will keep all resources stopped")
	}
	for _, section := range []struct {
		shown   Section
		heading string
		items   func() Outline
	}{
		{Nodes, "Node List:", r.nodeList},
		{Resources, r.resourceHeading(), r.resourceList},
		{Attributes, "Node Attributes:", r.attributeList},
		{Operations | FailCounts, phrase.Either(r.shows(Operations), "Operations:", "Migration Summary:"), r.historyList},
		{Failures, "Failed Resource Actions:", r.failureList},
		{FailedFences, "Failed Fencing Actions:", r.failedFenceList},
		{Tickets, "Tickets:", r.ticketList},
		{Bans, "Negative Location Constraints:", r.banList},
		{PendingFences | DoneFences, phrase.Either(r.shows(DoneFences), "Fencing History:", "Pending Fencing Actions:"),
			r.fenceList},
	} {
		if r.shows(section.shown) {
			o.addList(section.heading, section.items())
		}
	}
	return o
}

// Plural gives "1 node" or "2 nodes".
func Plural(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, phrase.Either(n == 1, "", "s"))
}

// remarks gives " (a, b)" of those that are not empty.
func remarks(all ...string) string {
	all = slices.DeleteFunc(all, func(remark string) bool { return remark == "" })
	return phrase.Either(len(all) == 0, "", " ("+strings.Join(all, ", ")+")")
}

// when gives the text if a condition holds, and otherwise "".
func when(holds bool, text string) string { return phrase.Either(holds, text, "") }

func bracketed(names []string) string { return "[ " + strings.Join(names, " ") + " ]" }

func (r *Report) summary() (o Outline) {
	h := &r.Header
	if r.shows(Stack) {
		o.add("Stack: " + cmp.Or(h.Stack, "unknown"))
	}
	if n := r.elected(); r.shows(Elected) && n == nil {
		o.add("Current DC: NONE")
	} else if r.shows(Elected) {
		o.add(fmt.Sprintf("Current DC: %s (version %s) - %spartition %s quorum", r.nodeName(n), cmp.Or(h.Version, "unknown"),
			when(r.mixedVersions(), "MIXED-VERSION "), phrase.Either(r.State.Quorate, "with", "WITHOUT")))
	}
	if r.shows(Times) {
		o.add("Last updated: " + Clock(h.Now.Unix()))
		o.add("Last change:  " + h.Changed + phrase.Labelled(" by ", h.User) + phrase.Labelled(" via ", h.Client) +
			phrase.Labelled(" on ", h.Origin))
	}
	if r.shows(Counts) {
		configured, stopped, blocked := r.counts()
		o.add(Plural(len(r.State.Nodes), "node") + " configured")
		o.add(Plural(configured, "resource instance") + " configured" + remarks(
			when(stopped > 0, fmt.Sprint(stopped, " DISABLED")),
			when(blocked > 0, fmt.Sprint(blocked, " BLOCKED from further action due to failure"))))
	}
	if options := &r.State.Options; r.shows(Options) {
		o.add("STONITH of failed nodes " + phrase.Either(options.Fencing, "enabled", "disabled"))
		o.add("Cluster is " + phrase.Either(options.Symmetric, "symmetric", "asymmetric"))
		o.add("No quorum policy: " + map[cib.QuorumPolicy]string{
			cib.QuorumStop: "Stop ALL resources", cib.QuorumFreeze: "Freeze resources", cib.QuorumIgnore: "Ignore",
			cib.QuorumDemote: "Demote promotable resources and stop all other resources", cib.QuorumFence: "Suicide",
		}[options.NoQuorum])
	}
	return o
}

func (r *Report) nodeName(n *scheduler.Node) string {
	name := n.Name
	if r.Detail && n.Kind == scheduler.Guest {
		name += "@" + n.Host
	}
	if r.Detail && n.ID != n.Name {
		name += " (" + n.ID + ")"
	}
	return name
}

// nodeCondition gives the first row of this table that fits the node.
func nodeCondition(n *scheduler.Node) string {
	for _, row := range [...]struct {
		fits            bool
		online, offline string
	}{
		{n.Unclean, "UNCLEAN (online)", phrase.Either(n.Pending, "UNCLEAN (pending)", "UNCLEAN (offline)")},
		{n.Pending, "pending", "pending"},
		{n.StandbyOnFail && n.Online, "standby (on-fail)", ""},
		{n.Standby, "standby" + when(len(n.Running) > 0, " (with active resources)"), "OFFLINE (standby)"},
		{n.Maintenance, "maintenance", "OFFLINE (maintenance)"},
	} {
		if row.fits {
			return phrase.Either(n.Online, row.online, row.offline)
		}
	}
	return phrase.Either(n.Online, "online", "OFFLINE")
}

func kindPrefix(n *scheduler.Node) string {
	return phrase.Either(n.Kind == scheduler.Guest, "Guest", when(n.Kind == scheduler.Remote, "Remote"))
}

// nodeList gives a line to each node that needs one, and gathers the others.
func (r *Report) nodeList() (o Outline) {
	gathered := map[string][]string{}
	for _, n := range r.nodes() {
		condition := nodeCondition(n)
		plain := (condition == "online" || condition == "OFFLINE") && n.Health == "green"
		if plain && !r.ByNode && !r.Detail {
			label := kindPrefix(n) + phrase.Either(n.Online, "Online", "OFFLINE")
			gathered[label] = append(gathered[label], n.Name)
			continue
		}
		line := kindPrefix(n) + "Node " + r.nodeName(n) + ": " + condition
		if n.Health != "green" {
			line += " (health is " + strings.ToUpper(n.Health) + ")"
		}
		if r.Detail {
			line += phrase.Labelled(", feature set ", r.featureSet(n))
		}
		if !r.ByNode {
			o.add(line)
		} else if running := r.runningOn(n); len(running) > 0 || !r.Brief {
			o.add(line+":", Item{"Resources:", running})
		}
	}
	for _, label := range []string{"Online", "OFFLINE", "RemoteOnline", "RemoteOFFLINE", "GuestOnline"} {
		if names := gathered[label]; len(names) > 0 {
			o.add(label + ": " + bracketed(names))
		}
	}
	return o
}

func (r *Report) attributeList() (o Outline) {
	for _, n := range r.nodes() {
		var lines Outline
		for _, pair := range attributes(n) {
			line := fmt.Sprintf("%-32s\t: %-10s", pair.Name, pair.Value)
			switch expected, value := r.expectedPings(n, pair.Name), int(cib.ScoreOr(pair.Value, 0)); {
			case expected > 0 && value <= 0:
				line += "\t: Connectivity is lost"
			case expected > 0 && value < expected:
				line += fmt.Sprintf("\t: Connectivity is degraded (Expected=%d)", expected)
			}
			lines.add(line)
		}
		o.addList("Node: "+r.nodeName(n)+":", lines)
	}
	return o
}

func (r *Report) historyList() (o Outline) {
	for _, node := range r.histories() {
		var resources Outline
		for _, h := range node.resources {
			line := h.id + ":" +
				phrase.Either(h.resource == nil, " orphan", fmt.Sprint(" migration-threshold=", int(h.threshold())))
			if h.failures.Count > 0 {
				line += fmt.Sprint(" fail-count=", int(h.failures.Count))
			}
			if h.failures.Last > 0 {
				line += " last-failure='" + Clock(h.failures.Last) + "'"
			}
			var operations Outline
			for _, op := range h.operations {
				operations.add(r.operationLine(op))
			}
			resources.add(line+when(len(operations) > 0, ":"), operations...)
		}
		o.addList("Node: "+r.nodeName(node.node)+":", resources)
	}
	return o
}

func taskName(op *cib.Operation) string { return phrase.Either(op.IsProbe(), "probe", string(op.Task)) }

func milliseconds(d time.Duration) string { return itoa(d.Milliseconds()) + "ms" }

func (r *Report) operationLine(op *cib.Operation) string {
	line := fmt.Sprintf("(%d) %s", op.Call, taskName(op))
	if op.Interval > 0 || r.Timing {
		line += ":"
	}
	if op.Interval > 0 {
		line += fmt.Sprintf(" interval=%q", milliseconds(op.Interval))
	}
	if r.Timing {
		line += fmt.Sprintf(" last-rc-change=%q exec-time=%q queue-time=%q rc=%d (%s)",
			Clock(op.Changed), milliseconds(op.Took), milliseconds(op.Queued), int(op.Code), r.Dialect.Code(op.Code))
	}
	return line
}

// span spells a duration as "1m30.009s", "7.740s" or "40ms".
func span(d time.Duration) (text string) {
	for _, unit := range []struct {
		length time.Duration
		letter string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d > unit.length {
			text += itoa(int64(d/unit.length)) + unit.letter
			d %= unit.length
		}
	}
	switch {
	case d > time.Second && d%time.Second != 0:
		return text + fmt.Sprintf("%.3fs", d.Seconds())
	case d > time.Second:
		return text + itoa(int64(d/time.Second)) + "s"
	case d > 0:
		return text + milliseconds(d)
	}
	return text
}

func (r *Report) failureList() (o Outline) {
	for _, f := range r.failures() {
		o.add(phrase.Either(r.Detail, r.detailedFailure(&f), r.briefFailure(&f)))
	}
	return o
}

func (r *Report) briefFailure(f *scheduler.Failure) string {
	op := &f.Operation
	line := f.Resource + " " + when(op.Interval > 0, span(op.Interval)+"-interval ") + taskName(op) + " on " + f.Node
	if op.Outcome == cib.OutcomeDone {
		line += " returned '" + r.Dialect.Code(op.Code) + "'" + remarks(op.Reason)
	} else {
		line += " could not be executed (" + r.Dialect.Outcome(op.Outcome) + phrase.Labelled(": ", op.Reason) + ")"
	}
	if op.Changed > 0 {
		line += " at " + Clock(op.Changed)
	}
	return line + phrase.Labelled(" after ", span(op.Took))
}

func (r *Report) detailedFailure(f *scheduler.Failure) string {
	op := &f.Operation
	line := fmt.Sprintf("%s on %s '%s' (%d): call=%d, status='%s'", cib.OperationKey(f.Resource, op.Task, op.Interval),
		f.Node, r.Dialect.Code(op.Code), int(op.Code), op.Call, r.Dialect.Outcome(op.Outcome))
	if op.Reason != "" {
		line += ", exitreason='" + op.Reason + "'"
	}
	if op.Changed > 0 {
		line += fmt.Sprintf(", last-rc-change='%s', queued=%s, exec=%s", Clock(op.Changed), milliseconds(op.Queued),
			milliseconds(op.Took))
	}
	return line
}

// TicketStatus is "granted" or "revoked".
func TicketStatus(t *cib.TicketState) string { return phrase.Either(t.Granted, "granted", "revoked") }

func (r *Report) ticketList() (o Outline) {
	for _, t := range r.tickets() {
		o.add(t.ID + ": " + TicketStatus(&t) + when(t.Standby, " [standby]") +
			when(t.LastGranted > 0, ` last-granted="`+Clock(t.LastGranted)+`"`))
	}
	return o
}

func (r *Report) banList() (o Outline) {
	for _, ban := range r.bans() {
		o.add(ban.ID + "\tprevents " + ban.Resource + " from running " + when(ban.PromotedOnly, "in Promoted role ") + "on " +
			r.nodeName(r.State.Node(ban.Node)))
	}
	return o
}

// OneLine sums the cluster up for a monitoring system, and says whether all is well.
func (r *Report) OneLine() (line string, well bool) {
	var warnings []string
	if r.elected() == nil {
		warnings = append(warnings, "No DC")
	}
	var online, standby, maintenance int
	for _, n := range r.nodes() {
		switch {
		case !n.Online:
			warnings = append(warnings, "offline node: "+n.Name)
		case n.Standby:
			standby++
		case n.Maintenance:
			maintenance++
		default:
			online++
		}
	}
	if len(warnings) > 0 {
		return "CLUSTER WARN: " + strings.Join(warnings, " "), false
	}
	configured, _, _ := r.counts()
	return "CLUSTER OK: " + Plural(online, "node") + " online" +
		when(standby > 0, ", "+Plural(standby, "standby node")) +
		when(maintenance > 0, ", "+Plural(maintenance, "maintenance node")) +
		", " + Plural(configured, "resource instance") + " configured", true
}
