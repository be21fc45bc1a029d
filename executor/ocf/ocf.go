// Package ocf runs resource agents that follow the Open Cluster Framework's
// resource agent API, version 1.1.
package ocf

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"sync"

	"systole/cib"
	"systole/executor/agents"
	"systole/executor/driver"
	"systole/executor/process"
	"systole/internal/paths"
)

const reasonPrefix = "ocf-exit-reason:"

// Driver runs OCF agents.
type Driver struct {
	base func() []string
}

// New returns a driver whose agents find the node under root.
func New(root paths.Root) *Driver {
	return &Driver{base: sync.OnceValue(func() []string { return baseEnvironment(root) })}
}

func baseEnvironment(root paths.Root) []string {
	// Agents keep their state files here, and expect the cluster manager to make it.
	scratch := "/run/resource-agents"
	settings := []string{
		"OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1",
		"OCF_EXIT_REASON_PREFIX=" + reasonPrefix, "OCF_RESKEY_crm_feature_set=" + cib.FeatureSet,
		"HA_LOGFACILITY=" + cmp.Or(os.Getenv("HA_LOGFACILITY"), "daemon"), "HA_LOGD=no", "LC_ALL=C",
		"HA_LOGFILE=" + cmp.Or(os.Getenv("HA_LOGFILE"), logToStderr), "HA_cluster_type=corosync", "HA_quorum_type=corosync",
	}
	if root != "/" {
		// Nodes that share a machine must not take one another's state for their own.
		scratch = string(root) + scratch
		settings = append(settings, paths.RootVariable+"="+string(root), "HA_RSCTMP="+scratch, "HA_VARRUN="+string(root)+"/run")
	}
	_ = os.MkdirAll(scratch, 0o755) // an agent that needs it will say so
	return process.Environment(settings...)
}

// Run implements driver.Driver.
func (d *Driver) Run(ctx context.Context, a *cib.Action) driver.Result {
	path, err := agents.Path(a.Agent)
	if err != nil {
		return driver.NotRun(ctx, err)
	}
	command := process.Command{Path: path, Args: []string{string(a.Task)}, Env: d.environment(a)}
	command.Env = append(command.Env, "OCF_ROOT="+agents.OCFRootOf(path))
	if a.Traced() {
		command = traced(command)
	}
	exit, err := process.Run(ctx, command)
	if err != nil {
		result := driver.NotRun(ctx, err)
		result.Stdout, result.Stderr = exit.Stdout, exit.Stderr
		return result
	}
	return Interpret(exit)
}

// Interpret reads the result from what an agent left.
func Interpret(exit process.Exit) driver.Result {
	return driver.Result{
		Code: cib.ExitCode(exit.Code), Reason: exitReason(exit.Stderr), Stdout: exit.Stdout, Stderr: exit.Stderr,
		Unrunnable: exit.LackedProgram(),
	}
}

func (d *Driver) environment(a *cib.Action) []string {
	const parameter, meta = "OCF_RESKEY_", "OCF_RESKEY_CRM_meta_"
	base := d.base()
	env := append(make([]string, 0, len(base)+len(a.Params)+len(a.Meta)+8), base...)
	env = append(env, "OCF_RESOURCE_INSTANCE="+a.Resource,
		"OCF_RESOURCE_TYPE="+a.Agent.Type, "OCF_RESOURCE_PROVIDER="+a.Agent.Provider)
	for _, p := range a.Params {
		if p.Name == "OCF_CHECK_LEVEL" {
			env = append(env, p.Name+"="+p.Value)
		}
		env = append(env, parameter+p.Name+"="+p.Value)
	}
	for _, p := range a.Meta {
		env = append(env, meta+p.Name+"="+p.Value)
	}
	for _, p := range []cib.Pair{
		{Name: "timeout", Value: strconv.FormatInt(a.Timeout.Milliseconds(), 10)},
		{Name: "interval", Value: strconv.FormatInt(a.Interval.Milliseconds(), 10)},
		{Name: "on_node", Value: a.Node},
	} {
		if _, given := a.Meta.Lookup(p.Name); !given && p.Value != "" {
			env = append(env, meta+p.Name+"="+p.Value)
		}
	}
	return env
}
