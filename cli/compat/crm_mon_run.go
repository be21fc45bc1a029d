package compat

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"systole/cli/compat/monitor"
	"systole/internal/durable"
	"systole/internal/phrase"
	"systole/internal/wake"
)

// backgroundVariable tells crm_mon that it is the process that --daemonize has started.
const backgroundVariable = "SYSTOLE_CRM_MON_BACKGROUND"

// runMonitor shows the state once, or again and again.
func (c *call) runMonitor(wanted monitoring) error {
	path := cmp.Or(c.value("as-html"), c.value("output-to"))
	interval, err := c.duration("interval", 5*time.Second)
	_, notTerminal := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS)
	once := c.has("one-shot") || c.has("simple-status") || !c.cluster().IsLive()
	wantsConsole := c.format == "console" || c.format == "text" && !c.has("output-as")
	switch {
	case err != nil:
		return err
	case c.has("daemonize") && (path == "" || path == "-"):
		return usagef("--daemonize requires --output-to")
	case c.has("daemonize") && !once && os.Getenv(backgroundVariable) == "":
		return c.startBackground()
	case c.has("daemonize") && !once:
		defer os.Remove(c.value("pid-file"))
		c.format = phrase.Either(c.format == "console", "text", c.format)
		defer func() { c.format = "text" }() // The file is complete: no envelope follows.
		return c.repeatMonitor(wanted, interval, func(page []byte) error { return durable.WriteFile(path, page, 0o644) })
	case once || notTerminal != nil || path != "" || !wantsConsole:
		return c.monitorOnce(wanted)
	}
	return c.repeatMonitor(wanted, interval, func(page []byte) error {
		c.printf("\x1b[H\x1b[2J%s", page)
		return c.stdout.Flush()
	})
}

func (c *call) monitorOnce(wanted monitoring) error {
	report, err := c.report(wanted)
	switch {
	case err != nil:
		return err
	case c.has("simple-status"):
		line, _ := report.OneLine()
		c.printf("%s\n", line)
	case c.xml():
		c.emit(report.XML()...)
	case c.has("as-html"):
		return os.WriteFile(c.value("as-html"), c.layOut(report), 0o644)
	default:
		_, err = c.stdout.Write(c.layOut(report))
	}
	return err
}

// repeatMonitor shows the state until a signal ends it. It outlasts the agent's absence.
func (c *call) repeatMonitor(wanted monitoring, interval time.Duration, show func([]byte) error) error {
	var stop context.CancelFunc
	c.ctx, stop = signal.NotifyContext(c.ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	for {
		var page []byte
		switch report, err := c.report(wanted); {
		case c.ctx.Err() != nil:
			return nil
		case err == nil:
			page = c.layOut(report)
		case c.format == "html":
			page = []byte(monitor.Outline{{Text: err.Error()}}.HTML("Cluster Status", ""))
		case c.xml():
			c.results = nil
			page = c.envelope(exitCodeOf(err)).XML()
		default:
			page = []byte(err.Error() + "\n")
		}
		if err := show(page); err != nil {
			return err
		}
		if !wake.After(c.ctx, interval) {
			return nil
		}
	}
}

// startBackground runs the same command line in a session of its own. The
// ClusterMon agent finds it by its name and by the pid file among its arguments.
func (c *call) startBackground() error {
	c.format = "text"
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{c.name}, c.argv...), Env: append(os.Environ(), backgroundVariable+"=1"),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if path := c.value("pid-file"); path != "" {
		if err := os.WriteFile(path, fmt.Appendln(nil, cmd.Process.Pid), 0o644); err != nil {
			return cmp.Or(cmd.Process.Kill(), err)
		}
	}
	return cmd.Process.Release()
}
