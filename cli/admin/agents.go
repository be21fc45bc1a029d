package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/executor/agents"
	"systole/internal/api"
)

func describeAgent(ctx context.Context, name string) (*agents.Metadata, error) {
	agent, err := agents.Resolve(name)
	if err != nil {
		return nil, api.Errorf(api.CodeNotFound, "%v", err)
	}
	return agents.Describe(ctx, agent)
}

func (a *app) agentsCommand() *cobra.Command {
	list := verb("list [TEXT]", "List the agents on this node, or those with TEXT in their names", cobra.MaximumNArgs(1),
		"systole agents list ocf:", "systole agents list fence_")
	list.RunE = func(_ *cobra.Command, args []string) error {
		names := []string{}
		for _, agent := range agents.List("") {
			if strings.Contains(strings.ToLower(agent.String()), strings.ToLower(optional(args, 0))) {
				names = append(names, agent.String())
			}
		}
		return a.show(names, func(p *printer) {
			p.line("%s", cmp.Or(strings.Join(names, "\n"), "No such agent. Most come in the packages resource-agents and fence-agents."))
		})
	}
	describe := verb("describe AGENT", "Show an agent's parameters and actions", cobra.ExactArgs(1), "systole agents describe IPaddr2", "systole agents describe fence_ipmilan --full")
	full := describe.Flags().Bool("full", false, "with the long descriptions, and the deprecated parameters")
	describe.RunE = func(cmd *cobra.Command, args []string) error {
		metadata, err := describeAgent(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		shown := agentOf(metadata)
		return a.show(shown, func(p *printer) { p.agent(shown, *full) })
	}
	return group("agents", "Find resource and fence agents, and their parameters", "systole agents list\nsystole agents describe IPaddr2",
		list, completing(describe, agentNames(""), nil))
}

// parameter is an agent's parameter or a cluster property.
type parameter struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Default     string   `json:"default,omitempty"`
	Choices     []string `json:"choices,omitempty"`
	Required    bool     `json:"required,omitempty"`
	Deprecated  bool     `json:"deprecated,omitempty"`
	Summary     string   `json:"summary"`
	Description string   `json:"description,omitempty"`
}

type agentAction struct {
	Name     string `json:"name"`
	Timeout  string `json:"timeout,omitempty"`
	Interval string `json:"interval,omitempty"`
	Role     string `json:"role,omitempty"`
}

type agentDescription struct {
	Agent       string        `json:"agent"`
	Summary     string        `json:"summary"`
	Description string        `json:"description"`
	Parameters  []parameter   `json:"parameters"`
	Actions     []agentAction `json:"actions"`
}

func agentOf(m *agents.Metadata) agentDescription {
	shown := agentDescription{m.Agent.String(), m.Summary, m.Description, []parameter{}, []agentAction{}}
	for _, p := range m.Parameters {
		shown.Parameters = append(shown.Parameters, parameter{p.Name, p.Type, p.Default, p.Choices, m.MustBeGiven(p), p.Deprecated, p.Summary, p.Description})
	}
	for _, action := range m.Actions {
		shown.Actions = append(shown.Actions, agentAction{action.Name, action.Timeout, action.Interval, action.Role})
	}
	return shown
}

func (p *printer) agent(agent agentDescription, full bool) {
	if p.line("%s: %s", p.bold(agent.Agent), agent.Summary); full {
		p.line("\n%s", agent.Description)
	}
	if len(agent.Parameters) > 0 {
		p.line("\n%s", p.bold("Parameters"))
		p.parameters(slices.DeleteFunc(slices.Clone(agent.Parameters), func(one parameter) bool { return one.Deprecated && !full }), full)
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
func (p *printer) parameters(parameters []parameter, full bool) {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(parameters, func(a, b parameter) int { return rank[a.Required] - rank[b.Required] })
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
