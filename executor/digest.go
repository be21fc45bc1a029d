package executor

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/executor/agents"
)

// digest fingerprints an action's parameters: all of them, or those that keep picks.
func digest(a *cib.Action, keep func(name string) bool) string {
	params := cib.Digested(a.Params, a.Interval, a.Meta)
	if keep != nil {
		params = slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return !keep(p.Name) })
	}
	return cib.Digest(params)
}

// lookUp begins to read the metadata that an action's digests will need, so that
// it is there when the action ends. It returns nil if none is needed.
func (e *Executor) lookUp(a *cib.Action) *agents.Lookup {
	leavesRunning := a.Interval == 0 && a.Task != cib.TaskStop && a.Task != cib.TaskNotify && a.Task != cib.TaskMigrateTo
	if !leavesRunning || a.Agent.Class != agents.ClassOCF && a.Agent.Class != agents.ClassFence {
		return nil
	}
	return e.metadata.Start(a.Agent)
}

// addDigests records which changes of parameters a reload could take. Without
// metadata it records nothing, and every change then means a restart.
func addDigests(result *cib.Operation, a *cib.Action, lookup *agents.Lookup, deadline time.Time) {
	if lookup == nil || !result.AnswersRunning() {
		return
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	metadata, err := lookup.Wait(ctx)
	if err != nil {
		return
	}
	d := &result.Digests
	if restart, reloads := restartNames(metadata); reloads {
		d.RestartNames = spelled(restart)
		d.Restart = digest(a, func(name string) bool { return slices.Contains(restart, name) })
	}
	if private := privateNames(metadata); len(private) > 0 {
		d.SecureNames = spelled(private)
		d.Secure = digest(a, func(name string) bool { return !slices.Contains(private, name) })
	}
}

// reloadTask returns the action in which an agent takes up new parameters, or "" if it has none.
func reloadTask(m *agents.Metadata) cib.Task {
	switch {
	case m.Supports(string(cib.TaskReloadAgent)):
		return cib.TaskReloadAgent
	case m.Supports(string(cib.TaskReload)) && !m.Modern:
		return cib.TaskReload
	default:
		return ""
	}
}

// restartNames lists the parameters that a reload cannot change: in OCF 1.1 those
// not marked reloadable, and before that the unique ones.
func restartNames(m *agents.Metadata) (names []string, reloads bool) {
	task := reloadTask(m)
	for _, p := range m.Parameters {
		if task == cib.TaskReloadAgent && !p.Reloadable || task == cib.TaskReload && p.Unique {
			names = append(names, p.Name)
		}
	}
	return names, task != ""
}

func privateNames(m *agents.Metadata) []string {
	var marked, usual []string
	for _, p := range m.Parameters {
		if p.Private {
			marked = append(marked, p.Name)
		} else if p.Name == "password" || p.Name == "passwd" || p.Name == "user" {
			usual = append(usual, p.Name)
		}
	}
	if len(marked) > 0 {
		return marked
	}
	return usual
}

func spelled(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " " + strings.Join(names, "  ") + " "
}
