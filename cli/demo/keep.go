package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// consoleMachine runs the console, apart from the nodes, so that it outlives their fencing.
const consoleMachine = "console"

// keep makes the cluster worth exploring, leaves it running, and returns the console's address.
func (d *demo) keep(ctx context.Context) (console string, err error) {
	d.Say("Adding a group and a promotable resource, of an agent to play with")
	if err := d.commands(ctx, nodes()[0],
		"resource create db ocf:demo:toy promotable",
		"resource create files ocf:demo:toy --group shop",
		"resource create cart ocf:demo:toy takes=1 --group shop --wait",
		"status --wait",
	); err != nil {
		return "", err
	}
	if console, err = d.openConsole(ctx); err != nil {
		return "", err
	}
	if err := d.writeEnvironment(); err != nil {
		return "", err
	}
	for _, tether := range d.tethers {
		if _, err := tether.Write([]byte{1}); err != nil {
			return "", err
		}
	}
	d.Say("The cluster is still running. Its console is at %s", console)
	fmt.Fprintf(d.Out, `To explore it from a shell, and then to end it:
  . %[1]s
  systole status
  systole resource move shop
  rm %[2]s/n?/run/toy.cart    # a crash, which the next monitor finds
  systole resource update files fails=start    # a start that fails, on one node after the other
  less %[3]s    # the agent, which is yours to change
  systole demo stop %[2]s
`, d.site.path("env"), d.site, d.site.agent("toy"))
	return console, nil
}

func (d *demo) openConsole(ctx context.Context) (address string, err error) {
	if err := d.startMachines(ctx, consoleMachine); err != nil {
		return "", err
	}
	err = until(ctx, func() error {
		printed, _ := os.ReadFile(d.site.log(consoleMachine))
		line, _, whole := strings.Cut(string(printed), "\n")
		var opens bool
		address, opens = strings.CutPrefix(line, "Open ")
		if !whole || !opens {
			return errors.New("the console has not started: " + line)
		}
		return nil
	})
	return address, err
}

func (d *demo) writeEnvironment() error {
	var script strings.Builder
	for _, variable := range d.site.environment(nodes()[0]) {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	script.WriteString("unset SYSTOLE_CLUSTER\n")
	return os.WriteFile(d.site.path("env"), []byte(script.String()), 0o600)
}
