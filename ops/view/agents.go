package view

import (
	"context"
	"strings"

	"systole/executor/agents"
	"systole/internal/api"
)

// DescribeAgent returns the metadata of the agent that a user means by a name.
func DescribeAgent(ctx context.Context, name string) (*agents.Metadata, error) {
	agent, err := agents.Resolve(name)
	if err != nil {
		return nil, api.Errorf(api.CodeNotFound, "%v", err)
	}
	return agents.Describe(ctx, agent)
}

// AgentNames lists the installed agents that have a text in their names, in any letter case.
func AgentNames(text string) []string {
	names := []string{}
	for _, agent := range agents.List("") {
		if strings.Contains(strings.ToLower(agent.String()), strings.ToLower(text)) {
			names = append(names, agent.String())
		}
	}
	return names
}

// Parameter is an agent's parameter or a cluster property.
type Parameter struct {
	Name        string   `json:"name"`
	Type        string   `json:"type"`
	Default     string   `json:"default,omitempty"`
	Choices     []string `json:"choices,omitempty"`
	Required    bool     `json:"required,omitempty"`
	Deprecated  bool     `json:"deprecated,omitempty"`
	Summary     string   `json:"summary"`
	Description string   `json:"description,omitempty"`
}

// AgentAction is an action that an agent advertises.
type AgentAction struct {
	Name     string `json:"name"`
	Timeout  string `json:"timeout,omitempty"`
	Interval string `json:"interval,omitempty"`
	Role     string `json:"role,omitempty"`
}

// Agent is what an agent says of itself.
type Agent struct {
	Agent       string        `json:"agent"`
	Summary     string        `json:"summary"`
	Description string        `json:"description"`
	Parameters  []Parameter   `json:"parameters"`
	Actions     []AgentAction `json:"actions"`
}

// AgentOf gives an agent's metadata its stable form.
func AgentOf(m *agents.Metadata) Agent {
	shown := Agent{m.Agent.String(), m.Summary, m.Description, []Parameter{}, []AgentAction{}}
	for _, p := range m.Parameters {
		shown.Parameters = append(
			shown.Parameters,
			Parameter{p.Name, p.Type, p.Default, p.Choices, m.MustBeGiven(p), p.Deprecated, p.Summary, p.Description},
		)
	}
	for _, action := range m.Actions {
		shown.Actions = append(shown.Actions, AgentAction{action.Name, action.Timeout, action.Interval, action.Role})
	}
	return shown
}
