package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/executor/agents"
	"systole/ops/define"
	"systole/ops/view"
)

// completionPatience bounds what a press of Tab waits for.
const completionPatience = 2 * time.Second

// lister gives the words that may come next, after the given ones.
type lister func(ctx context.Context, args []string) []string

// completing sets the lister that completes each argument in the shell.
// The last lister serves all further arguments, and nil offers nothing.
func completing(cmd *cobra.Command, listers ...lister) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return listers[min(len(args), len(listers)-1)].complete(cmd, args, typed)
	}
	return cmd
}

func (list lister) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	directive := cobra.ShellCompDirectiveNoFileComp
	if list == nil {
		return nil, directive
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
	defer cancel()
	words := slices.DeleteFunc(list(ctx, args), func(word string) bool { return !strings.HasPrefix(word, typed) })
	if len(words) == 1 && strings.HasSuffix(words[0], "=") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return words, directive
}

func (a *app) fromDocument(list func(*define.Document) []string) lister {
	return func(ctx context.Context, _ []string) []string {
		root, err := a.cluster().Document(ctx)
		if err != nil {
			return nil
		}
		return list(define.Open(root))
	}
}

// ids lists the ids of the elements with the given names.
func (a *app) ids(names ...string) lister {
	return a.fromDocument(func(d *define.Document) []string { return d.IDs(names...) })
}

func (a *app) resources() lister { return a.ids(define.ResourceKinds()...) }

func (a *app) nodes() lister { return a.fromDocument((*define.Document).NodeNames) }

// agentNames lists installed agents by their full names, and by their types alone.
func agentNames(class string) lister {
	return func(context.Context, []string) (names []string) {
		for _, agent := range agents.List(class) {
			names = append(names, agent.String())
			if agent.Class == agents.ClassOCF || agent.Class == agents.ClassFence {
				names = append(names, agent.Type)
			}
		}
		return names
	}
}

// parameterNames lists the parameters of the agent that is the second argument.
func parameterNames(ctx context.Context, args []string) (names []string) {
	if metadata, err := view.DescribeAgent(ctx, args[1]); err == nil {
		for _, parameter := range metadata.Parameters {
			if !parameter.Deprecated {
				names = append(names, parameter.Name+"=")
			}
		}
	}
	return names
}
