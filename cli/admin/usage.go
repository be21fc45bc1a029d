package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"systole/executor/agents"
)

// knownVerb refuses a mistyped verb, for which cobra would print the help and succeed.
func knownVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var verbs, aliases []string
	for verb := range documented(cmd) {
		verbs, aliases = append(verbs, verb.Name()), append(aliases, verb.Aliases...)
	}
	if near := agents.Closest(args[0], slices.Concat(verbs, aliases)); near != "" {
		return fmt.Errorf("%s has no command %q; did you mean %s?", cmd.CommandPath(), args[0], near)
	}
	return fmt.Errorf("%s has no command %q; it has %s", cmd.CommandPath(), args[0], strings.Join(verbs, ", "))
}

// namingArguments wraps a check of a command's arguments, so that its
// error names the missing or extra argument. Cobra only counts them.
func namingArguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		if err == nil {
			return nil
		}
		for n := range slices.Backward(args) {
			if check(cmd, args[:n]) == nil {
				return fmt.Errorf("the argument %q is one too many", args[n])
			}
		}
		operands := strings.Fields(cmd.Use)[1:]
		if len(args) >= len(operands) {
			return err
		}
		next := operands[len(args)]
		mayBeLeftOut := strings.Contains(strings.Join(operands[:len(args)], "")+next[:1], "[")
		if next == strings.ToUpper(next) && !mayBeLeftOut {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(next, "..."))
		}
		return errors.New("more arguments are needed")
	}
}

// suggestFlag adds the nearest flag to the error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if near := agents.Closest(unknown.GetSpecifiedName(), names); near != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	return err
}
