package admin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"systole/cib"
	"systole/internal/version"
)

// manualCommand is for packaging. Cobra has generators of its own, but their
// Markdown library would slow the start of every tool.
func (a *app) manualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual FOLDER", Short: "Write the man pages, the shell completions and the reference",
		Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			var bash, zsh, fish bytes.Buffer
			err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
			files := map[string]string{
				"completions/systole.bash": bash.String(), "completions/_systole": zsh.String(), "completions/systole.fish": fish.String(),
				"reference.md": reference(root), "man/man8/systole.8": manPage(root),
			}
			for noun := range documented(root) {
				files["man/man8/systole-"+noun.Name()+".8"] = manPage(noun)
			}
			for name, content := range files {
				path := filepath.Join(args[0], name)
				err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
			}
			return err
		},
	}
}

// documented yields the commands just below one, apart from the hidden ones and cobra's own.
func documented(parent *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for _, cmd := range parent.Commands() {
			if cmd.IsAvailableCommand() && cmd.Name() != "completion" && !yield(cmd) {
				return
			}
		}
	}
}

// family lists a command and all the documented ones below it.
func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for child := range documented(cmd) {
		all = append(all, family(child)...)
	}
	return all
}

// ownFlags returns the spelling and the meaning of each flag that a command does not inherit.
func ownFlags(cmd *cobra.Command) (flags []cib.Pair) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" || flag.Name == "version" {
			return
		}
		operand, usage := pflag.UnquoteUsage(flag)
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if operand != "" && flag.NoOptDefVal != "" {
			name += "[=" + operand + "]"
		} else if operand != "" {
			name += " " + strings.ToUpper(operand)
		}
		flags = append(flags, cib.Pair{Name: name, Value: usage})
	})
	return flags
}

func synopsis(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

func outdent(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "  "), "\n  ", "\n")
}

// manPage documents the program, or one noun with all its verbs.
func manPage(top *cobra.Command) string {
	var page strings.Builder
	roff := func(text string) string {
		return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace(text)
	}
	describe := func(cmd *cobra.Command) {
		fmt.Fprintf(&page, "%s\n", strings.ReplaceAll(roff(cmp.Or(cmd.Long, cmd.Short+".")), "\n\\&\n", "\n.PP\n"))
		for _, flag := range ownFlags(cmd) {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s\n", roff(flag.Name), roff(flag.Value))
		}
		fmt.Fprintf(&page, ".PP\n.RS\n.EX\n%s\n.EE\n.RE\n", roff(outdent(cmd.Example)))
	}
	name := strings.ReplaceAll(top.CommandPath(), " ", "-")
	fmt.Fprintf(&page, ".TH %s 8 \"\" \"Systole %s\"\n.ad l\n.nh\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n.SH DESCRIPTION\n",
		strings.ToUpper(name), version.Number, name, top.Short, roff(synopsis(top)))
	describe(top)
	if top.HasAvailableSubCommands() {
		page.WriteString(".SH COMMANDS\n")
	}
	if top.HasParent() {
		for _, cmd := range family(top)[1:] {
			fmt.Fprintf(&page, ".SS %s\n\\fB%s\\fR\n.PP\n", strings.TrimPrefix(cmd.CommandPath(), "systole "), roff(synopsis(cmd)))
			describe(cmd)
		}
		return page.String() + ".SH SEE ALSO\n.BR systole (8)\n"
	}
	for noun := range documented(top) {
		fmt.Fprintf(&page, ".TP\n.BR systole\\-%s (8)\n%s\n", noun.Name(), roff(noun.Short))
	}
	page.WriteString(".SH EXIT STATUS\n")
	for _, exit := range exitCodes() {
		fmt.Fprintf(&page, ".TP\n%d\n%s\n", exit.code, roff(exit.meaning))
	}
	return page.String()
}

// reference is docs/reference.md.
func reference(root *cobra.Command) string {
	var page strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			page.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		page.WriteString("|\n")
	}
	table := func(title string, headings ...string) {
		page.WriteString("\n" + title + "\n\n")
		row(headings...)
		page.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	}
	code := func(words ...string) string { return strings.ReplaceAll("`"+strings.Join(words, "`, `")+"`", "``", "") }

	page.WriteString("# Reference\n\nGenerated from the code's own tables by `go test ./cmd/systole -run Reference -update`.\n" +
		"Each command's `--help` has examples.\n")
	table("## Flags of every command", "Flag", "Meaning")
	for _, flag := range ownFlags(root) {
		row(code(flag.Name), flag.Value)
	}
	table("## Exit codes\n\nWith `--output json`, an error goes to standard error as `{\"error\", \"kind\", \"code\"}`.",
		"Code", "Kind", "Meaning")
	for _, exit := range exitCodes() {
		row(fmt.Sprint(exit.code), exit.name, exit.meaning)
	}
	page.WriteString("\n## Commands\n")
	for noun := range documented(root) {
		table("### systole "+noun.Name()+"\n\n"+noun.Short+".", "Command", "Does", "Flags")
		for _, cmd := range family(noun) {
			var flags []string
			for _, flag := range ownFlags(cmd) {
				flags = append(flags, flag.Name)
			}
			if !cmd.HasAvailableSubCommands() || len(flags) > 0 || cmd.Use != cmd.Name() {
				row(code(strings.TrimPrefix(synopsis(cmd), "systole ")), cmd.Short, code(flags...))
			}
		}
	}
	for scope, title := range []string{
		cib.ClusterOptions: "Cluster properties", cib.ResourceOptions: "Meta attributes of resources",
		cib.OperationOptions: "Options of operations",
		cib.AlertOptions:     "Meta attributes of alerts", cib.FenceDeviceOptions: "Options of fence devices",
	} {
		table("## "+title, "Name", "Values", "Default", "Meaning")
		for _, option := range cib.OptionScope(scope).All() {
			row(code(append([]string{option.Name}, option.Aliases...)...), cmp.Or(code(option.Choices...), string(option.Type)),
				code(option.Default), meaning(option))
		}
	}
	return page.String()
}
