// Package ops holds the operations that the command line, Pacemaker's tool names and the HTTP API share. Each
// works on a [Cluster], which is the running cluster, a CIB file or a shadow copy. Nothing here prints.
package ops

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
)

// Cluster is what operations read and change: a running cluster or a CIB file.
// It is an [api.Transport], so any method of the API can be called on it; on a
// file the call fails with CodeUnreachable.
type Cluster struct {
	// DryRun, if set, receives each edit in place of the cluster, which stays as it is.
	DryRun func(Change)
	// User, if set, limits reads and edits of the document to what the ACLs allow that user.
	// The agent's limits on the real user apply as well.
	User string
	// Lenient accepts edits with the mistakes that Pacemaker accepts, which its tools must do. See [cib.Findings].
	Lenient bool

	agent api.Transport
	file  *cibFile
}

// Open returns the cluster that the environment names: the shadow in CIB_shadow,
// the file in CIB_file, or else the one that this node's agent belongs to. If CIB_server or
// CIB_port asks for another cluster, every call fails, so that none reaches this one by mistake.
func Open() *Cluster {
	if name := os.Getenv("CIB_shadow"); name != "" {
		return File(ShadowPath(name))
	}
	return Original()
}

// Original is [Open] without regard to CIB_shadow: the cluster that shadows are copies of.
func Original() *Cluster {
	if path := os.Getenv("CIB_file"); path != "" {
		return File(path)
	}
	if os.Getenv("CIB_server") != "" || os.Getenv("CIB_port") != "" {
		return Live(noRemoteAccess{})
	}
	return Local()
}

// noRemoteAccess is the transport used when CIB_server or CIB_port is set. It refuses every call.
type noRemoteAccess struct{}

func (noRemoteAccess) RoundTrip(context.Context, api.Call) ([]byte, error) {
	return nil, api.Errorf(api.CodeUnreachable,
		"CIB_server or CIB_port is set, but Systole has no remote CIB access; unset both, or run this on a node of that cluster")
}

// Local returns the running cluster of this node, whatever CIB_file says.
func Local() *Cluster { return Live(fromThisProcess(api.Local(paths.FromEnvironment().Socket()))) }

// Live returns the running cluster behind a transport.
func Live(agent api.Transport) *Cluster { return &Cluster{agent: agent} }

// File returns the cluster that a CIB file describes. A pipe, and standard input as "-", can only be read.
func File(path string) *Cluster { return &Cluster{file: &cibFile{path: path}} }

// ShadowFolder holds root's shadow copies.
const ShadowFolder = "/var/lib/pacemaker/cib"

// ShadowPath is where the shadow copy of that name is kept. crmsh looks there itself.
func ShadowPath(name string) string {
	folder := os.Getenv("CIB_shadow_dir")
	if folder == "" && os.Geteuid() == 0 {
		folder = filepath.Join(string(paths.FromEnvironment()), ShadowFolder)
	}
	if folder == "" {
		folder = filepath.Join(cmp.Or(os.Getenv("HOME"), os.TempDir()), ".cib")
	}
	return filepath.Join(folder, "shadow."+name)
}

// IsLive reports whether this is a running cluster, and not a file.
func (c *Cluster) IsLive() bool { return c.file == nil }

// NeedLive returns an error for a file.
func (c *Cluster) NeedLive() error {
	if !c.IsLive() {
		return api.Errorf(api.CodeUnreachable, "this needs a running cluster, not the file %s", c.file.path)
	}
	return nil
}

// RoundTrip passes a call to the agent.
func (c *Cluster) RoundTrip(ctx context.Context, call api.Call) ([]byte, error) {
	if err := c.NeedLive(); err != nil {
		return nil, err
	}
	return c.agent.RoundTrip(ctx, call)
}

// act makes a call that changes the cluster, unless this is a dry run.
func act[Request, Reply any](
	ctx context.Context, c *Cluster, method api.Method[Request, Reply], request Request,
) (reply Reply, err error) {
	if c.DryRun != nil {
		return reply, api.Errorf(api.CodeInvalid, "%s changes no configuration, so it has no dry run", method.Name)
	}
	return method.Call(ctx, c, request)
}

// Document returns the <cib> element. That of a running cluster has no <status>.
func (c *Cluster) Document(ctx context.Context) (*cib.Element, error) {
	return c.document(ctx, api.ReadRequest{})
}

// Abridged is a quicker Document, which may lack the sections that [cib.Abridge] leaves out.
func (c *Cluster) Abridged(ctx context.Context) (*cib.Element, error) {
	return c.document(ctx, api.ReadRequest{Abridged: true})
}

// fetch returns the document. For a running cluster it also returns the rest of the agent's reply.
func (c *Cluster) fetch(ctx context.Context, request api.ReadRequest) (*cib.Element, *api.Snapshot, error) {
	if !c.IsLive() {
		root, err := c.file.read()
		return root, &api.Snapshot{}, err
	}
	// A permission may name any part of the document.
	request.Abridged = request.Abridged && c.User == ""
	snapshot, err := api.Read.Call(ctx, c, request)
	if err != nil {
		return nil, nil, err
	}
	root, err := cib.Parse(snapshot.Config)
	return root, &snapshot, err
}
