package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/executor/process"
	"systole/executor/secrets"
	"systole/internal/wake"
)

// The exit codes of a fence agent. Only "status" has the second.
const (
	exitOK  = 0
	exitOff = 2
)

const retryPause = time.Second

// device is a fence device whose agent has been described.
type device struct {
	cib.FenceDevice
	options  options
	metadata *agents.Metadata
	gateOf   func(name string) *gate
	// private are the values that must not be repeated, whatever their names.
	private []string
}

// call runs the agent once. A target without a name is not passed.
func (d *device) call(ctx context.Context, action cib.Task, target fencing.Target) (process.Exit, error) {
	path, err := agents.Path(d.Agent)
	if err != nil {
		return process.Exit{}, err
	}
	input, err := d.input(action, target)
	if err != nil {
		return process.Exit{}, err
	}
	var exit process.Exit
	urgent := action == cib.TaskOff || action == cib.TaskReboot || action == cib.TaskOn
	err = d.gateOf(d.ID).pass(ctx, d.options.Number("pcmk_action_limit", 1), urgent, func(ctx context.Context) (err error) {
		exit, err = process.Run(ctx, process.Command{
			Path: path, Stdin: input, Tied: true, Keep: 1 << 20,
			// This name turns the agents' own timeouts off, in favour of ours.
			Env: process.Environment("PCMK_service=pacemaker-fenced"),
		})
		return err
	})
	if err == nil && exit.Code != exitOK && (action != fencing.TaskStatus || exit.Code != exitOff) {
		err = fmt.Errorf("%s exited with %d", d.Agent.Type, exit.Code)
		if said := process.LastLine(secrets.Blank(complaint(exit), d.Params, d.private)); said != "" {
			err = fmt.Errorf("%w: %s", err, said)
		}
	}
	return exit, err
}

// complaint picks the output that explains a failure. The stock agents follow
// theirs with advice on usage.
func complaint(exit process.Exit) string {
	for line := range strings.Lines(exit.Stderr) {
		if _, said, ok := strings.Cut(line, "ERROR: "); ok && strings.TrimSpace(said) != "" {
			return said
		}
	}
	return exit.Stdout + "\n" + exit.Stderr
}

// insist calls the agent until it succeeds, or its attempts or its time run out.
func (d *device) insist(ctx context.Context, action cib.Task, target fencing.Target) (exit process.Exit, err error) {
	for left := d.options.Attempts(d.options.sentAs(action, d.metadata)); ; {
		exit, err = d.call(ctx, action, target)
		if left--; err == nil || left == 0 || !wake.After(ctx, retryPause) {
			return exit, err
		}
	}
}

// input spells what the agent reads on its standard input.
func (d *device) input(action cib.Task, target fencing.Target) ([]byte, error) {
	lines := cib.Pairs{{Name: "action", Value: d.options.command(action, d.metadata)}}
	if target.Name != "" {
		if d.options.Get("nodename") == "" {
			lines = append(lines, cib.Pair{Name: "nodename", Value: target.Name})
		}
		if target.ID != "" && d.metadata.Parameter("nodeid") != nil {
			lines = append(lines, cib.Pair{Name: "nodeid", Value: target.ID})
		}
		if argument := d.options.hostArgument(d.metadata); argument != "" {
			lines = slices.DeleteFunc(lines, func(p cib.Pair) bool { return p.Name == argument })
			lines = append(lines, cib.Pair{Name: argument, Value: d.options.Plug(target.Name)})
		}
	}
	withheld := append(agents.FenceOptions(), "crm_feature_set")
	for _, p := range d.Params {
		_, set := lines.Lookup(p.Name)
		ours := slices.Contains(withheld, p.Name) || strings.HasPrefix(p.Name, "pcmk_") || strings.HasPrefix(p.Name, "CRM_meta_")
		if !set && !ours {
			lines = append(lines, p)
		}
	}
	var input []byte
	for _, p := range lines {
		if strings.ContainsAny(p.Name+p.Value, "\r\n") {
			return nil, fmt.Errorf("parameter %q holds a line break, which a fence agent cannot be given", p.Name)
		}
		input = fmt.Appendf(input, "%s=%s\n", p.Name, p.Value)
	}
	return input, nil
}

var errUnknownTarget = errors.New("the device does not know this node: set pcmk_host_list or pcmk_host_map")

// knows asks the agent, if the options say to, whether it can fence a target.
func (d *device) knows(ctx context.Context, target fencing.Target) error {
	if fencing.IsBuiltIn(d.Agent) {
		return nil
	}
	switch check := d.options.hostCheck(d.metadata); check {
	case fencing.CheckStatic, fencing.CheckNone:
		return nil
	case fencing.CheckStatus:
		_, err := d.insist(ctx, fencing.TaskStatus, target)
		return err
	case fencing.CheckDynamic:
		exit, err := d.insist(ctx, fencing.TaskList, fencing.Target{})
		if err == nil && !fencing.Listed(exit.Stdout, d.options.Plug(target.Name)) {
			return errUnknownTarget
		}
		hasStatus := d.metadata.Supports(string(fencing.TaskStatus)) && d.options.passesTarget(d.metadata)
		if err != nil && ctx.Err() == nil && d.options.Get("pcmk_host_check") == "" && hasStatus {
			_, err = d.insist(ctx, fencing.TaskStatus, target) // many agents advertise a list that their device cannot give
		}
		return err
	default:
		return fmt.Errorf("pcmk_host_check=%q is none of static-list, dynamic-list, status and none", check)
	}
}

func (d *device) unfences() bool {
	return NeedsUnfencing(d.metadata) || d.Unfences || d.options.Get("provides") == "unfencing"
}

func (d *device) unfencesOnTarget() bool {
	on, _ := d.metadata.Action(string(cib.TaskOn))
	return on.OnTarget
}
