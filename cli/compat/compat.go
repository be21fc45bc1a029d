// Package compat is Systole under the names of Pacemaker's tools, for the agents,
// scripts and clients that call them. Each tool is a thin face on ops that
// keeps the flags, exit codes and machine-read output of Pacemaker 2.1 and 3.
//
// A tool declares its flags and returns its errors; [Main] parses, gives help,
// wraps XML output and turns an error into an exit code.
package compat

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"systole/cib"
	"systole/cli/compat/dialect"
	"systole/internal/paths"
	"systole/ops"
)

// The folders in which clients look for the tools.
const (
	sbin    = "/usr/sbin"
	libexec = "/usr/lib/pacemaker"
)

// entry is one line of the table of tools.
type entry struct {
	name, folder string
	define       func() tool
}

func tools() []entry {
	return []entry{
		// Documents.
		{"cibadmin", sbin, cibadmin},
		{"crm_diff", sbin, crmDiff},
		{"crm_error", sbin, crmError},
		{"crm_verify", sbin, crmVerify},
		{"crm_rule", sbin, crmRule},
		{"crm_shadow", sbin, crmShadow},
		{"iso8601", sbin, iso8601},
		{"pacemakerd", sbin, pacemakerd},
		{"corosync-cfgtool", sbin, corosyncCfgtool},
		{"corosync-cmapctl", sbin, corosyncCmapctl},
		{"corosync-quorumtool", sbin, corosyncQuorumtool},
		daemon("pacemaker-based", clusterOptionsOf("based")),
		daemon("pacemaker-controld", clusterOptionsOf("controld")),
		daemon("pacemaker-schedulerd", clusterOptionsOf("schedulerd")),
		daemon("pacemaker-fenced", cib.FenceDeviceOptions.All),

		// The scheduler.
		{"crm_simulate", sbin, crmSimulate},

		// Attributes, nodes, resources, status and fencing.
		{"attrd_updater", sbin, attrdUpdater},
		{"cibsecret", sbin, cibsecret},
		{"crm_attribute", sbin, crmAttribute},
		{"crm_failcount", sbin, crmFailcount},
		{"crm_master", sbin, crmMaster},
		{"crm_mon", sbin, crmMon},
		{"crm_node", sbin, crmNode},
		{"crm_resource", sbin, crmResource},
		{"crm_standby", sbin, crmStandby},
		{"crm_ticket", sbin, crmTicket},
		{"crmadmin", sbin, crmadmin},
		{"stonith_admin", sbin, stonithAdmin},
	}
}

// tool is one of Pacemaker's programs.
type tool struct {
	summary string
	flags   []flag
	// operands words the arguments that are no flags. If it is empty, none is allowed.
	operands string
	// formats lists the values of --output-as beside text and none. If it is
	// empty, the tool has no such flag.
	formats []string
	run     func(*call) error
}

// Paths lists where clients expect each tool. The last part of a path is the tool's name.
func Paths() (all []string) {
	for _, e := range tools() {
		all = append(all, e.folder+"/"+e.name)
	}
	return all
}

// IsTool reports whether Systole answers to the name.
func IsTool(name string) bool {
	return slices.ContainsFunc(tools(), func(e entry) bool { return e.name == name })
}

// Main runs the tool of that name, which [IsTool] must know, and returns its exit code.
func Main(name string, args []string) int {
	c := newCall(context.Background(), name, args, os.Stdin, os.Stdout, os.Stderr)
	if calledByLink := filepath.Base(os.Args[0]) == name; calledByLink {
		c.dialect = sync.OnceValue(func() dialect.Dialect {
			return dialect.Installed(filepath.Join(string(paths.FromEnvironment()), dialect.SchemaFolder))
		})
	}
	return c.run()
}

// Run is [Main] with the given streams, and in the newest dialect.
func Run(ctx context.Context, name string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return newCall(ctx, name, args, stdin, stdout, stderr).run()
}

func newCall(ctx context.Context, name string, args []string, stdin io.Reader, stdout, stderr io.Writer) *call {
	return &call{
		ctx: ctx, name: name, argv: args, stdin: stdin, stdout: bufio.NewWriterSize(stdout, 1<<16), stderr: stderr,
		format: "text", dialect: func() dialect.Dialect { return dialect.Dialect{} },
	}
}

func (c *call) run() int {
	table := tools()
	t := table[slices.IndexFunc(table, func(e entry) bool { return e.name == c.name })].define()
	c.flags = slices.Concat(t.flags, commonFlags(t))
	return int(c.finish(c.start(t)))
}

// call is one run of a tool.
type call struct {
	commandLine
	ctx   context.Context
	name  string
	argv  []string
	stdin io.Reader
	// stdout is flushed when the tool returns; a tool that waits flushes it itself.
	stdout *bufio.Writer
	stderr io.Writer
	// format is the value of --output-as. A tool may set it, for a flag such as --as-xml.
	format string
	// dialect is a function because finding it reads files, and most calls do not need it.
	dialect func() dialect.Dialect

	output
	opened *ops.Cluster
}

// cluster returns the shadow, the file or the running cluster that the environment names.
func (c *call) cluster() *ops.Cluster {
	if c.opened == nil {
		c.use(ops.Open())
	}
	return c.opened
}

// use makes the call work on a cluster, with the leniency of Pacemaker's tools and as the user in CIB_user.
func (c *call) use(cluster *ops.Cluster) *ops.Cluster {
	cluster.Lenient, cluster.User = true, os.Getenv("CIB_user")
	c.opened = cluster
	return cluster
}

func (c *call) start(t tool) error {
	if err := c.parse(c.argv); err != nil {
		return err
	}
	if len(t.formats) > 0 {
		if err := c.chooseOutput(t.formats); err != nil {
			return err
		}
	}
	switch {
	case c.has("help"):
		c.printHelp(t)
		return nil
	case c.has("version"):
		c.printVersion()
		return nil
	case t.operands == "" && len(c.args) > 0:
		return c.strayWords()
	}
	return t.run(c)
}

func (c *call) strayWords() error {
	return usagef("%q is no flag, and no flag's value; see --help", c.args[0])
}
