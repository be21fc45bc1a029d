// Package demo shows a failover on one computer, without root. It starts three
// real agents on loopback, sets them up with the real commands, cuts the power
// of the node that runs a web service, and measures the outage as a client.
//
// A node is a tree of processes under a [machine], which is its power switch.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"systole/internal/api"
	"systole/internal/wake"
)

// patience bounds the whole demo, which takes a few seconds on an idle computer.
const patience = 3 * time.Minute

// Options say how the demo is shown.
type Options struct {
	// Keep leaves the cluster running after a demo that succeeded.
	Keep bool
	// Say receives the story, a sentence at a time.
	Say func(format string, args ...any)
	// Out receives the commands and what they print.
	Out io.Writer
}

// Result is what the demo showed.
type Result struct {
	Outage
	// These are set if the cluster was kept. URL is the service's, and Console the console's, with its token.
	Console string `json:"console,omitempty"`
	Folder  string `json:"folder,omitempty"`
	URL     string `json:"url,omitempty"`
}

type demo struct {
	Options
	site site
	// tethers keep the machines alive: each ends when its pipe closes unwritten.
	tethers  []io.WriteCloser
	machines []*exec.Cmd
}

// Run shows the demo. Unless it is kept, no process and no file is left.
func Run(ctx context.Context, options Options) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	folder, err := os.MkdirTemp("", "systole-demo-")
	if err != nil {
		return result, err
	}
	d := &demo{Options: options, site: site(folder)}
	defer func() {
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			err = fmt.Errorf("%w%s", err, d.logTails())
		}
		if err != nil || !d.Keep {
			err = errors.Join(err, d.tearDown())
		}
	}()

	ports, err := freePorts(len(nodes()) + 1)
	if err != nil {
		return result, err
	}
	port := strconv.Itoa(ports[len(nodes())])
	url := "http://127.0.0.1:" + port + "/"
	if err := d.boot(ctx, ports); err != nil {
		return result, err
	}
	if err := d.configure(ctx, port); err != nil {
		return result, err
	}
	if result.Outage, err = d.failOver(ctx, url); err != nil || !d.Keep {
		return result, err
	}
	result.Folder, result.URL = folder, url
	result.Console, err = d.keep(ctx)
	return result, err
}

func (d *demo) boot(ctx context.Context, ports []int) error {
	d.Say("Starting three nodes on 127.0.0.1, in %s", d.site)
	if err := d.site.furnish(ports); err != nil {
		return err
	}
	if err := d.startMachines(ctx, nodes()...); err != nil {
		return err
	}
	return d.allOnline(ctx, nodes()[0])
}

func (d *demo) startMachines(ctx context.Context, names ...string) error {
	for _, name := range names {
		machine := exec.Command(d.site.binary(), "demo", "machine", string(d.site), name)
		machine.Env, machine.SysProcAttr = d.site.environment(name), &syscall.SysProcAttr{Setsid: true}
		tether, err := machine.StdinPipe()
		if err != nil {
			return err
		}
		if err := machine.Start(); err != nil {
			return fmt.Errorf("%w; set TMPDIR to a folder that programs may run from", err)
		}
		d.tethers, d.machines = append(d.tethers, tether), append(d.machines, machine)
	}
	for _, name := range names {
		if err := until(ctx, func() error { _, err := d.site.power(name, powerOn); return err }); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) configure(ctx context.Context, port string) error {
	d.Say("Adding a fence device and a web service")
	return d.commands(ctx, nodes()[0],
		"fence create power fence_demo pcmk_host_list="+strings.Join(nodes(), ",")+" meta trust-status=true",
		"resource create web ocf:demo:web port="+port+" --wait",
		"fence check", "status")
}

func (d *demo) failOver(ctx context.Context, url string) (Outage, error) {
	began := time.Now()
	outage, err := measure(ctx, url, func(node string) error {
		d.Say("%s answers from %s. Cutting the power of %[2]s: SIGKILL for all its processes", url, node)
		_, err := d.site.power(node, powerOff)
		return err
	})
	if err != nil {
		return outage, err
	}
	if err := d.allOnline(ctx, outage.To); err != nil {
		return outage, err
	}
	snapshot, err := api.Read.Call(ctx, d.agent(outage.To), api.ReadRequest{WithStatus: true})
	if err != nil {
		return outage, err
	}
	fencedOwner := func(f api.Fence) bool { return f.Target == outage.From && f.State == api.FenceDone }
	if !slices.ContainsFunc(snapshot.Cluster.Fences, fencedOwner) {
		return outage, fmt.Errorf("the service came back, but %s was never fenced", outage.From)
	}
	since := began.Format("2006-01-02T15:04:05.000Z07:00")
	if err := d.commands(ctx, outage.To, "events --since "+since, "status --wait"); err != nil {
		return outage, err
	}
	d.Say("%s was fenced and has rejoined. The service moved to %s. A client that asked every %s went without an answer for %.2f s.",
		outage.From, outage.To, askInterval, outage.Seconds)
	return outage, nil
}

// commands runs the real command line on a node, as an admin would.
func (d *demo) commands(ctx context.Context, node string, lines ...string) error {
	for _, line := range lines {
		fmt.Fprintf(d.Out, "%s$ systole %s\n", node, line)
		var complaint strings.Builder
		command := exec.CommandContext(ctx, d.site.binary(), strings.Fields(line)...)
		command.Env = append(d.site.environment(node), "TERM="+os.Getenv("TERM"), "NO_COLOR="+os.Getenv("NO_COLOR"))
		if zone, set := os.LookupEnv("TZ"); set {
			command.Env = append(command.Env, "TZ="+zone)
		}
		command.Stdout, command.Stderr = d.Out, &complaint
		if err := command.Run(); err != nil {
			return fmt.Errorf("systole %s: %w\n%s", line, errors.Join(ctx.Err(), err), &complaint)
		}
		fmt.Fprintln(d.Out)
	}
	return nil
}

func (d *demo) agent(node string) api.Transport { return api.Local(d.site.root(node).Socket()) }

// allOnline waits until a node sees every node as a member.
func (d *demo) allOnline(ctx context.Context, seenFrom string) error {
	return until(ctx, func() error {
		snapshot, err := api.Read.Call(ctx, d.agent(seenFrom), api.ReadRequest{WithStatus: true})
		if err != nil {
			return err
		}
		for _, name := range nodes() {
			online := slices.ContainsFunc(snapshot.Cluster.Nodes, func(n api.Node) bool { return n.Name == name && n.Online })
			if !snapshot.Cluster.Quorate || !online {
				return fmt.Errorf("%s has not joined", name)
			}
		}
		return nil
	})
}

// until tries again and again, and returns the last error if the context ends first.
func until(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if !wake.After(ctx, 20*time.Millisecond) {
			return errors.Join(err, context.Cause(ctx))
		}
	}
}

func (d *demo) tearDown() error {
	for _, tether := range d.tethers {
		_ = tether.Close()
	}
	for _, machine := range d.machines {
		_ = machine.Wait() // it has ended, which is all that matters here
	}
	return os.RemoveAll(string(d.site))
}

// logTails returns the end of each node's log, since the logs are about to be removed.
func (d *demo) logTails() string {
	const tailLines = 15
	var tails strings.Builder
	for _, node := range nodes() {
		if log, _ := os.ReadFile(d.site.log(node)); len(log) > 0 {
			lines := slices.Collect(strings.Lines(string(log)))
			fmt.Fprintf(&tails, "\nThe log of %s ends:\n%s", node, strings.Join(lines[max(0, len(lines)-tailLines):], ""))
		}
	}
	return tails.String()
}
