// Package lsb runs init scripts that follow the Linux Standard Base.
package lsb

import (
	"context"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/process"
)

// Driver runs the scripts in /etc/init.d.
type Driver struct{}

// Run implements driver.Driver.
func (Driver) Run(ctx context.Context, a *cib.Action) driver.Result {
	path, err := agents.Path(a.Agent)
	if err != nil {
		return driver.NotRun(ctx, err)
	}
	verb, translate := string(a.Task), actionCode
	if a.Task == cib.TaskMonitor || a.Task == "status" {
		verb, translate = "status", statusCode
	}
	exit, err := process.Run(ctx, process.Command{Path: path, Args: []string{verb}, Env: process.Environment()})
	result := driver.Exit(translate(exit.Code))
	result.Unrunnable = exit.LackedProgram()
	if err != nil {
		result = driver.NotRun(ctx, err)
	}
	result.Stdout, result.Stderr = exit.Stdout, exit.Stderr
	return result
}

// actionCode translates the answer to any verb but "status". OCF took its first
// eight codes from these.
func actionCode(code int) cib.ExitCode {
	if cib.ExitCode(code) > cib.ExitNotRunning {
		return cib.ExitError
	}
	return cib.ExitCode(code)
}

func statusCode(code int) cib.ExitCode {
	switch code {
	case 0:
		return cib.ExitOK
	case 1, 2, 3: // dead with a pid file, dead with a lock file, stopped
		return cib.ExitNotRunning
	default:
		return cib.ExitError
	}
}
