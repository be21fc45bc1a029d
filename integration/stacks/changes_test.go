package stacks

import (
	"fmt"
	"strings"
	"testing"

	"systole/cib"
	"systole/integration/lab"
)

func parameter(n *lab.Node, id, name string) string {
	return strings.TrimSpace(n.Systole("crm_resource", "-r", id, "-g", name))
}

func TestAParameterThatIsLeftOutDoesNotSilentlyChange(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n, resources := l.Node("n1"), journalled("web", "Delete", "setting: {get_param: key}")
	n.Run(command(n, "apply", resources, "--parameter", "key=my own")...)
	refusal := n.Try(command(n, "apply", resources)...)
	contains(t, refusal.Stderr, "key", "--reuse-parameters", "--reset-parameters")
	if refusal.Code == 0 || strings.Contains(refusal.Stderr, "my own") {
		t.Errorf("without the parameter: %+v", refusal)
	}
	contains(t, n.Run(command(n, "apply", resources, "--reuse-parameters")...), "Nothing to change")
	n.Run(command(n, "apply", resources, "--reset-parameters")...)
	contains(t, n.Run(command(n, "apply", resources)...), "Nothing to change")
	contains(t, parameter(n, "web", "setting"), "open-sesame")

	history := n.Systole("stack", "history", "site")
	contains(t, history, "root", "+web", "~web")
	if strings.Count(history, "\n") != 3 {
		t.Errorf("the history is:\n%s", history)
	}
	n.Systole("resource", "disable", "web", "--wait")
	contains(t, n.Systole("stack", "rollback", "site"), "web stays disabled")
	if parameter(n, "web", "setting") != "my own" || len(l.Active("web")) > 0 {
		t.Errorf("after the rollback the setting is %q, and it runs on %v", parameter(n, "web", "setting"), l.Active("web"))
	}
	contains(t, n.Systole("stack", "history", "site"), "roll back to version 1")
	shown := n.Sh("systole config export; systole stack export; systole stack show site; systole stack history site -o json")
	if strings.Contains(shown, "my own") {
		t.Errorf("the hidden value shows in:\n%s", shown)
	}
	revision := fmt.Sprint(l.State().Revision)
	n.Systole("stack", "delete", "site")
	shown = n.Sh("systole stack list; systole config export " + revision)
	if strings.Contains(shown, "my own") || strings.Contains(shown, "site") {
		t.Errorf("after the deletion:\n%s", shown)
	}
}

// lateAgent gives its promotion score only at the third monitor after its start, and keeps state in a permanent attribute.
const lateAgent = `#!/bin/sh
case $1 in
meta-data) echo '<resource-agent name="Late"><version>1.1</version><parameters/><actions><action name="start" timeout="90s"/>
	<action name="stop" timeout="4m"/><action name="monitor" timeout="25s" interval="10s"/><action name="promote" timeout="30s"/>
	<action name="demote" timeout="30s"/></actions></resource-agent>' ;;
start) : >/run/late ;;
stop) rm -f /run/late ;;
promote) touch /run/promoted; crm_attribute -l forever -n position -v "$(cat /mnt/position)" ;;
demote) rm -f /run/promoted ;;
monitor) [ -e /run/late ] || exit 7; [ ! -e /run/promoted ] || exit 8
	echo >>/run/late; [ $(wc -l </run/late) -lt 3 ] || crm_attribute --promotion -v 10 ;;
esac
`

const lateDatabase = `  db-clone:
    type: Systole::Clone
    properties:
      promotable: true
      resource: {name: db, agent: 'ocf:lab:Late', operations: [{name: monitor, interval: 500ms}, {name: start, timeout: 7s}]}
  with: {type: Systole::Colocation, properties: {resource: web, with: db-clone, with_role: Promoted}}
`

func TestAnApplyFillsInTimeoutsAndWaitsForALatePromotion(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	n.WriteFile("/usr/lib/ocf/resource.d/lab/Late", lateAgent, 0o755)
	n.WriteFile("/mnt/position", "1", 0o644)
	defaults := "  defaults: {type: Systole::OperationDefaults, properties: {values: {timeout: 30s}}}\n"
	n.Run(command(n, "apply", lateDatabase+defaults+journalled("web", "Delete", ""), "--rollback")...)
	if len(l.Active("web")) != 1 {
		t.Error("the apply ended before the promotion")
	}
	shown := n.Systole("resource", "config", "db")
	contains(t, shown, "timeout=240s", "timeout=7s")
	if strings.Count(shown, "timeout=") != 2 {
		t.Errorf("the operations are:\n%s", shown)
	}

	// Waiting would not get it a ticket.
	ticket := "  here: {type: Systole::Ticket, " +
		"properties: {ticket: site-a, resource: db-clone, role: Promoted, loss_policy: demote}}\n"
	result := n.Try(command(n, "apply", lateDatabase+defaults+journalled("web", "Delete", "")+ticket, "--wait=1h")...)
	contains(t, result.Stderr, "web is stopped")
	if result.Code != exitProblems {
		t.Errorf("without the ticket: %+v", result)
	}
}

func TestNoEarlierConfigurationBringsBackWhatAnAgentWrote(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	n.WriteFile("/usr/lib/ocf/resource.d/lab/Late", lateAgent, 0o755)
	n.WriteFile("/mnt/position", "old", 0o644)
	resources := lateDatabase + journalled("web", "Delete", "") +
		"  first: {type: Systole::NodeAttributes, properties: {node: n1, attributes: {position: none, rack: 1}}}\n"
	n.Run(command(n, "apply", resources)...)
	n.Sh("systole config export >/tmp/then.xml; systole cluster backup /tmp/then.tar.gz")
	revision := strings.TrimSpace(n.Sh("systole config history | tail -n 1 | awk '{print $1}'"))
	n.Sh("echo -n new >/mnt/position; systole resource restart db-clone")
	l.AwaitActive("web", "n1")
	for _, back := range [][]string{
		{"systole", "config", "rollback", revision}, {"systole", "config", "import", "/tmp/then.xml"},
		{"systole", "cluster", "restore", "/tmp/then.tar.gz"}, command(n, "apply", resources),
	} {
		n.Systole("node", "attribute", "n1", "rack=2")
		n.Run(back...)
		if got := n.Sh("for name in position rack; do crm_attribute -l forever -n $name -G -q; done"); got != "new\n1\n" {
			t.Errorf("after %v, the agent's attribute and the admin's are %q", back, got)
		}
	}
}

func TestARunningClusterIsAdoptedFromItsExport(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	n.Systole("resource", "create", "web", "ocf:lab:Journal", "setting=postgres://me:sesame@db", "--group", "all", "--wait")
	before, mark := n.Systole("cibadmin", "-Q", "-o", "configuration"), len(l.Journal())
	if template := n.Sh("systole stack export | tee /tmp/site.yaml"); strings.Contains(template, "sesame") {
		t.Errorf("the secret is in:\n%s", template)
	}
	n.Systole("stack", "apply", "site", "--template", "/tmp/site.yaml", "--adopt")
	contains(t, n.Systole("stack", "apply", "site", "--template", "/tmp/site.yaml"), "Nothing to change")
	if after := n.Systole("cibadmin", "-Q", "-o", "configuration"); after != before || len(l.Journal()) != mark {
		t.Errorf("the configuration was:\n%s\nand is:\n%s", before, after)
	}
}

func TestAnAgentThatRepeatsAHiddenValueDoesNotShowIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Controllers[0]
	l.Hook("db", `if [ "$action" = start ]; then echo "ocf-exit-reason:$OCF_RESKEY_setting was refused" >&2; exit 1; fi
echo "$action with $OCF_RESKEY_setting" >&2`)
	n.Try(command(n, "apply", journalled("db", "Delete", "setting: {get_param: key}"))...)
	l.Settle()
	shown := n.Try("systole", "status").Stdout + n.Systole("events") + n.Run("crm_mon", "-1") +
		n.Systole("logs", "db") + n.Log("agent")
	contains(t, shown, cib.Redacted+" was refused", "stop with "+cib.Redacted)
	if strings.Contains(shown, "sesame") {
		t.Errorf("a hidden parameter shows in:\n%s", shown)
	}
}
