package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/executor/agents"
	"systole/ops/view"
)

func (a *app) agentsCommand() *cobra.Command {
	list := verb("list [TEXT]", "List the agents on this node, or those with TEXT in their names", cobra.MaximumNArgs(1),
		"systole agents list ocf:", "systole agents list fence_")
	list.RunE = func(_ *cobra.Command, args []string) error {
		names := view.AgentNames(optional(args, 0))
		return a.show(names, func(p *printer) {
			p.line("%s", cmp.Or(strings.Join(names, "\n"), "No such agent. Most come in the packages resource-agents and fence-agents."))
		})
	}
	describe := verb("describe AGENT", "Show an agent's parameters and actions", cobra.ExactArgs(1),
		"systole agents describe IPaddr2", "systole agents describe fence_ipmilan --full")
	full := describe.Flags().Bool("full", false, "with the long descriptions, and the deprecated parameters")
	describe.RunE = func(cmd *cobra.Command, args []string) error {
		metadata, err := view.DescribeAgent(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		shown := view.AgentOf(metadata)
		return a.show(shown, func(p *printer) { p.agent(shown, *full) })
	}
	return group("agents", "Find resource and fence agents, and their parameters",
		"systole agents list\nsystole agents describe IPaddr2",
		list, completing(describe, agentNames(""), nil))
}

func (p *printer) agent(agent view.Agent, full bool) {
	p.line("%s: %s", p.bold(agent.Agent), agent.Summary)
	if full {
		p.line("\n%s", agent.Description)
	}
	if len(agent.Parameters) > 0 {
		p.line("\n%s", p.bold("Parameters"))
		p.parameters(slices.DeleteFunc(slices.Clone(agent.Parameters),
			func(one view.Parameter) bool { return one.Deprecated && !full }), full)
	}
	if strings.HasPrefix(agent.Agent, agents.ClassFence+":") {
		p.line("\nSay which nodes the device fences with pcmk_host_list=n1,n2 or pcmk_host_map='n1:PLUG;n2:PLUG'.")
	}
	p.line("\n%s", p.bold("Actions"))
	var rows [][]string
	for _, action := range agent.Actions {
		row := []string{action.Name}
		for _, option := range pairsOf("timeout", action.Timeout, "interval", action.Interval, "role", action.Role) {
			row = append(row, option.Name+"="+option.Value)
		}
		rows = append(rows, row)
	}
	p.table("  ", rows)
}

// parameters prints the required ones first, in a line each or in full.
func (p *printer) parameters(parameters []view.Parameter, full bool) {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(parameters, func(a, b view.Parameter) int { return rank[a.Required] - rank[b.Required] })
	var rows [][]string
	for _, one := range parameters {
		facts := cmp.Or(strings.Join(one.Choices, "|"), one.Type, "string")
		if one.Required {
			facts += ", " + p.caution("required")
		} else if one.Default != "" {
			facts += ", default " + one.Default
		}
		summary := strings.Join(strings.Fields(one.Summary), " ")
		if rows = append(rows, []string{one.Name, summary + " " + p.faint("("+facts+")")}); full {
			p.line("  %s (%s)\n    %s", p.bold(one.Name), facts, strings.Join(p.wrap(cmp.Or(one.Description, summary), 4), "\n    "))
		}
	}
	if !full {
		p.table("  ", rows)
	}
}
