package admin

import (
	"encoding/json"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops"
	"systole/ops/stacks"
	"systole/stack"
	"systole/stack/hot"
	"systole/stack/value"
	"systole/stack/yaql"
)

func (a *app) stackCommand() *cobra.Command {
	return group("stack", "Declare what runs in a template, see the plan, apply it",
		`systole stack plan web --template web.yaml --parameter address=192.0.2.10
systole stack apply web --template web.yaml --parameter address=192.0.2.10`,
		a.stackRenderCommand(), a.stackValidateCommand(), a.stackPlanCommand(), a.stackApplyCommand(), a.stackListCommand(),
		a.stackShowCommand(), a.stackOutputCommand(), a.stackSnapshotCommand(), a.stackHistoryCommand(), a.stackRollbackCommand(),
		a.stackExportCommand(), a.stackDeleteCommand())
}

// addTemplateFlags returns the function that reads the flags, with the stack's name from the arguments.
func addTemplateFlags(cmd *cobra.Command) func(args []string) (hot.Options, error) {
	var options hot.Options
	flags := cmd.Flags()
	flags.StringVarP(&options.Template, "template", "t", "", "read the template in `FILE`")
	flags.StringArrayVarP(&options.Environments, "environment", "e", nil, "read the environment in `FILE`; a later one wins")
	parameters := flags.StringArray("parameter", nil, "give a parameter as `NAME=VALUE`; keep secrets in an environment instead")
	flags.IntVar(&options.Yaql.Items, "yaql-items", yaql.DefaultItems, "let a yaql collection hold `N` items")
	flags.IntVar(&options.Yaql.Bytes, "yaql-bytes", yaql.DefaultBytes, "let a yaql string take `N` bytes")
	_ = cmd.MarkFlagRequired("template")
	return func(args []string) (hot.Options, error) {
		if len(args) > 0 {
			options.Name = args[0]
			if options.Name == "" {
				return options, usagef("the stack's name is empty")
			}
		}
		if options.Yaql.Items < 1 || options.Yaql.Bytes < 1 {
			return options, usagef("--yaql-items and --yaql-bytes are at least 1")
		}
		options.Parameters = map[string]string{}
		for _, parameter := range *parameters {
			name, text, found := strings.Cut(parameter, "=")
			if !found {
				return options, usagef("a --parameter is NAME=VALUE")
			}
			options.Parameters[name] = text
		}
		return options, nil
	}
}

// rendering makes cmd a command that works on a template with no cluster.
func rendering(cmd *cobra.Command, use func(*stack.Stack, *cib.Element) error) *cobra.Command {
	readOptions := addTemplateFlags(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := readOptions(args)
		if err != nil {
			return err
		}
		options.LastKeyWins = cmd.Name() == "render" // which answers as Heat would
		// Commands normally collect garbage rarely, but a hostile template can make a lot of it.
		debug.SetMemoryLimit(128 << 20)
		s, root, err := stacks.Render(options)
		if err != nil {
			return err
		}
		return use(s, root)
	}
	return cmd
}

func (a *app) stackRenderCommand() *cobra.Command {
	return rendering(&cobra.Command{
		Use: "render [NAME] --template FILE", Short: "Evaluate a template with no cluster: its configuration and its outputs",
		Example: "systole stack render --template web.yaml --environment site.yaml --output json",
	}, func(s *stack.Stack, root *cib.Element) error {
		report := struct {
			Configuration string          `json:"configuration,omitempty"`
			Outputs       json.RawMessage `json:"outputs"`
		}{Outputs: s.Outputs}
		if len(s.Objects)+len(s.Settings) > 0 {
			report.Configuration = string(root.Child("configuration").XML())
		}
		return a.show(report, func(p *printer) {
			if report.Configuration != "" {
				p.line("%s", strings.TrimSpace(report.Configuration))
			}
			p.outputs(s.Output())
		})
	})
}

func (p *printer) outputs(outputs *value.Map) {
	var rows [][]string
	for _, e := range outputs.Entries() {
		rows = append(rows, []string{p.bold(e.Name()), outputText(e.Value)})
	}
	p.table("", rows)
}

func outputText(v value.Value) string {
	if text, ok := v.(value.String); ok {
		return string(text)
	}
	return value.JSON(v)
}

func (a *app) stackValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate [NAME] --template FILE",
		Short:   "Check a template, and its resources against their agents, with no cluster",
		Example: "systole stack validate --template web.yaml --environment site.yaml",
	}
	force := addStackForceFlag(cmd)
	return rendering(cmd, func(s *stack.Stack, _ *cib.Element) error {
		warnings, err := stacks.Validate(cmd.Context(), s, *force)
		if err != nil {
			return err
		}
		a.warnAll(warnings)
		return a.say("The template is valid: " + stackSize(s) + ".")
	})
}

func stackSize(s *stack.Stack) string {
	return count(len(s.Objects), "object") + " and " + count(len(s.Settings), "setting")
}

// readingStacks makes cmd a command that looks at the stack named by its first argument, or at all without one.
func (a *app) readingStacks(
	cmd *cobra.Command, use func(found []*stack.Stack, root *cib.Element, args []string) error,
) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, root, err := stacks.Read(cmd.Context(), a.cluster())
		if err == nil && len(args) > 0 {
			var s *stack.Stack
			s, err = stacks.Find(all, args[0])
			all = []*stack.Stack{s}
		}
		if err != nil {
			return err
		}
		return use(all, root, args)
	}
	return cmd
}

func (a *app) stackListCommand() *cobra.Command {
	return a.readingStacks(verb("list", "List the stacks, and whether they have drifted", cobra.NoArgs, "systole stack list"),
		func(all []*stack.Stack, root *cib.Element, _ []string) error {
			statuses := []stacks.Status{}
			for _, s := range all {
				statuses = append(statuses, stacks.StatusOf(s, root))
			}
			return a.show(statuses, func(p *printer) {
				var rows [][]string
				for i, status := range statuses {
					summary, _, _ := strings.Cut(status.Description, "\n")
					rows = append(rows, []string{status.Name, status.State, stackSize(all[i]), summary})
				}
				p.list("stacks", rows, "STACK", "STATE", "OWNS", "DESCRIPTION")
			})
		})
}

func (a *app) stackShowCommand() *cobra.Command {
	cmd := verb("show NAME", "Show a stack's parameters, what it owns, and its drift",
		cobra.ExactArgs(1), "systole stack show web")
	return a.readingStacks(cmd,
		func(found []*stack.Stack, root *cib.Element, _ []string) error {
			status := stacks.StatusOf(found[0], root)
			return a.show(status, func(p *printer) { p.stackStatus(status) })
		})
}

func (p *printer) stackStatus(status stacks.Status) {
	p.line("%s", strings.TrimSpace("Stack "+p.bold(status.Name)+" is "+status.State+".\n"+status.Description))
	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			p.line("\n%s", p.bold(title))
			p.table("  ", rows)
		}
	}
	var parameters, owned [][]string
	for _, name := range slices.Sorted(maps.Keys(status.Parameters)) {
		parameters = append(parameters, []string{name, status.Parameters[name]})
	}
	for _, o := range status.Owns {
		row := []string{o.Subject, o.Type, p.faint(o.Resource)}
		if o.Leaving {
			row = append(row, p.caution("leaving"))
		}
		owned = append(owned, row)
	}
	section("Parameters", parameters)
	section("Owns", owned)
	section("Drift", p.driftRows(status.Drift))
	section("Outputs", slices.Collect(slices.Chunk(status.Outputs, 1)))
	section("Snapshots", slices.Collect(slices.Chunk(status.Snapshots, 1)))
}

func (p *printer) driftRows(drift []stack.Drift) (rows [][]string) {
	for _, d := range drift {
		rows = append(rows, []string{d.Subject + " " + p.caution(d.What)})
	}
	return rows
}

func (a *app) stackOutputCommand() *cobra.Command {
	return a.readingStacks(&cobra.Command{
		Use: "output NAME [OUTPUT]", Short: "Print a stack's outputs, or one of them",
		Example: "systole stack output web\ncurl $(systole stack output web url)", Args: cobra.RangeArgs(1, 2),
	}, func(found []*stack.Stack, root *cib.Element, args []string) error {
		outputs := found[0].Output()
		if len(args) == 1 {
			return a.show(json.RawMessage(value.JSON(outputs)), func(p *printer) { p.outputs(outputs) })
		}
		if !outputs.Has(args[1]) {
			return ops.NotFound("output", args[1], stacks.StatusOf(found[0], root).Outputs)
		}
		v := outputs.Get(args[1])
		return a.show(json.RawMessage(value.JSON(v)), func(p *printer) { p.line("%s", outputText(v)) })
	})
}

func (a *app) stackSnapshotCommand() *cobra.Command {
	return a.readingStacks(&cobra.Command{
		Use: "snapshot NAME ID", Short: "Print the definition that the deletion policy Snapshot saved",
		Example: "systole stack snapshot nfs nfs-disk > nfs-disk.xml", Args: cobra.ExactArgs(2),
	}, func(found []*stack.Stack, root *cib.Element, args []string) error {
		definition, saved := found[0].Snapshots[args[1]]
		if !saved {
			return ops.NotFound("snapshot", args[1], stacks.StatusOf(found[0], root).Snapshots)
		}
		report := struct {
			Definition string `json:"definition"`
		}{strings.TrimSpace(string(definition.XML()))}
		return a.show(report, func(p *printer) { p.line("%s", report.Definition) })
	})
}
