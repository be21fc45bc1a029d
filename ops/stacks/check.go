package stacks

import (
	"context"
	"errors"
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/container"
	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
	"systole/stack"
)

// Validate checks a stack as far as that can be done with no cluster.
func Validate(ctx context.Context, s *stack.Stack, force bool) (warnings []string, err error) {
	root, _, err := s.Alone()
	if err != nil {
		return nil, invalid(err)
	}
	for _, id := range s.External() {
		ops.Section(root, "resources").Add("primitive", "id", id, "class", agents.ClassFence, "type", "stand-in")
		warnings = append(warnings, id+" is not in the stack, so the cluster must have it")
	}
	if err := cib.ValidateChange(nil, root); err != nil {
		return nil, invalid(s.Locate(err))
	}
	doubts, err := check(ctx, s, nil, force)
	return append(warnings, doubts...), err
}

// check looks for probable mistakes: an agent that this node lacks, or a name that the agent or the cluster
// does not know. A mistyped parameter can make a stop fail, which fences a node. They are returned as an
// error, or as warnings if force is set. nodes is nil if the cluster's nodes are not known.
func check(ctx context.Context, s *stack.Stack, nodes []string, force bool) (doubts []string, err error) {
	var cache agents.Cache
	doubt := func(e *cib.Element, err error) {
		for cause := range strings.Lines(err.Error()) {
			doubts = append(doubts, s.Locate(e.Errorf("%s", strings.TrimSpace(cause))).Error())
		}
	}
	all := s.Definitions()
	declared := cib.NewBuilder(all)
	for e, parent := range all.Walk() {
		switch e.Name {
		case "docker", "podman":
			if err := container.CheckOptions(e.Get("options")); err != nil {
				return nil, invalid(s.Locate(parent.Errorf("options: %v", err)))
			}
		case "primitive":
			metadata, err := cache.Start(ops.AgentOf(e)).Wait(ctx)
			if err == nil {
				err = define.CheckParameters(metadata, declared.Values(e, cib.InstanceAttributes))
			}
			if err != nil {
				doubt(e, err)
			}
		}
	}
	for _, found := range define.Doubts(all, nodes) {
		doubt(found.Element, errors.New(found.Cause))
	}
	for _, setting := range s.Settings {
		if _, found := cib.ClusterOptions.Find(setting.Name); !found && setting.Section == "crm_config" {
			doubt(cib.NewElement("nvpair"), define.NoOption(cib.ClusterOptions, setting.Name))
		}
	}
	if len(doubts) > 0 && !force {
		return nil, api.Errorf(api.CodeInvalid, "%s\nIf that is as it should be, use --force.", strings.Join(doubts, "\n"))
	}
	return doubts, ctx.Err()
}

// changed gives a plan's stack with only what the plan creates or updates.
func changed(plan *stack.Plan) *stack.Stack {
	differs := map[string]bool{}
	for _, c := range plan.Changes {
		differs[c.Subject] = differs[c.Subject] || c.Verb == stack.Create || c.Verb == stack.Update
	}
	s := *plan.Next
	s.Objects = slices.DeleteFunc(slices.Clone(s.Objects), func(o stack.Object) bool { return o.Leaving || !differs[o.ID()] })
	s.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(setting stack.Setting) bool {
		return !differs[setting.String()]
	})
	return &s
}
