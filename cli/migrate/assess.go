package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/cib/fencing"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/ops/define"
	"systole/scheduler"
)

// Finding is one thing that does not carry over as it is.
type Finding struct {
	Place string `json:"place"`
	Text  string `json:"text"`
}

// Report says what moving a Pacemaker cluster to Systole would mean.
type Report struct {
	Cluster string `json:"cluster"`
	// Nodes are the controllers, as NAME=ADDRESS,...
	Nodes []string `json:"nodes"`
	// Blockers must be dealt with first. Notes are what will differ, or needs a step of its own.
	Blockers []Finding `json:"blockers"`
	Notes    []Finding `json:"notes"`
	// Planned is false if the CIB has no status, or cannot be read. Otherwise
	// Changes is what Systole would do to services once it is in charge.
	Planned bool               `json:"planned"`
	Changes []scheduler.Change `json:"changes"`

	settings settings.Settings
	// document is the CIB as Systole will have it, with Pacemaker's status.
	document *cib.Element
}

func (r *Report) block(place, format string, args ...any) {
	r.Blockers = append(r.Blockers, Finding{place, fmt.Sprintf(format, args...)})
}

func (r *Report) note(place, format string, args ...any) {
	r.Notes = append(r.Notes, Finding{place, fmt.Sprintf(format, args...)})
}

// Assess examines the text of corosync.conf, a CIB, and this node's agents and sbd settings.
func Assess(root paths.Root, corosyncConf string, document *cib.Element) (*Report, error) {
	r := &Report{document: document.Clone(), Blockers: []Finding{}, Notes: []Finding{}, Changes: []scheduler.Change{}}
	conf, err := parseCorosync(corosyncConf)
	if err == nil {
		r.settings.Controllers, err = readControllers(conf, document)
	}
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "corosync.conf: %v", err)
	}
	r.Cluster = cmp.Or(conf.Child("totem").Get("cluster_name"), "cluster")
	r.settings.Cluster = r.Cluster
	for _, c := range r.settings.Controllers {
		r.Nodes = append(r.Nodes, c.Name+"="+strings.Join(c.Addresses, ","))
	}
	if err := r.settings.Validate(); err != nil {
		r.block("corosync.conf", "%v", err)
	}
	r.checkQuorum(conf)
	r.checkServiceSettings(root)
	if !r.convert(tokenTimeout(conf, len(r.Nodes))) {
		return r, nil
	}
	config, err := cib.ReadConfig(r.document)
	if err != nil {
		return nil, err
	}
	status, err := cib.ReadStatus(r.document)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "the CIB: %v", err)
	}
	r.checkOptions(config)
	r.checkFencing(root, config)
	r.checkResources(config.Resources)
	r.checkStatus(config, status)
	if r.Planned = len(status.Nodes) > 0; r.Planned {
		r.Changes, err = forecast(r.document, config, status)
	}
	return r, err
}

// convert brings the document up to date, and reports whether Systole can use it.
func (r *Report) convert(tolerance time.Duration) bool {
	dropped, _ := cib.Upgrade(r.document) // Check reports a schema that cannot be upgraded.
	found := cib.Check(r.document)
	for _, err := range slices.Concat(found.Errors, found.Ignored) {
		r.block("CIB", "%v", err)
	}
	for _, err := range slices.Concat(dropped, found.Warnings) {
		r.note("CIB", "%v", err)
	}
	if len(found.Errors) > 0 {
		return false
	}
	// These two describe the software that is leaving.
	changes := cib.Pairs{{Name: "dc-version"}, {Name: "cluster-infrastructure"}}
	if tolerance > 0 {
		tolerance = min(max(tolerance, cib.MinTolerance), cib.MaxTolerance)
		changes = append(changes, cib.Pair{Name: "tolerance", Value: strconv.FormatInt(tolerance.Milliseconds(), 10) + "ms"})
		r.note("corosync.conf", "the token timeout becomes tolerance=%v: a node is fenced after that much silence, "+
			"with no wait for consensus", tolerance)
	}
	d := define.Open(r.document)
	d.SetPairs(d.EnsureSection("crm_config"), cib.PropertySet, changes)
	return true
}

func (r *Report) checkOptions(config *cib.Config) {
	for _, name := range [...]string{"remote-tls-port", "remote-clear-port"} {
		if port := r.document.Get(name); port != "" && port != "0" {
			r.note("CIB", "%s has no effect: the CIB is not served over the network; run the tools on a node", name)
		}
	}
	for _, node := range config.Nodes {
		if _, listed := r.settings.Controller(node.Name); !listed && !node.Remote {
			r.block(node.Name, "the node is in the CIB but not in corosync.conf, so it would be waited for and fenced; "+
				"remove it with crm_node --remove")
		}
	}
}

// everywhere returns the pairs of some sets as if all their rules held.
func everywhere(sets cib.Blocks) cib.Pairs {
	return sets.Fill(nil, func(*cib.Rule) bool { return true })
}

// obstacle says why a resource's agent cannot work without Corosync or Pacemaker, if it cannot.
func obstacle(resource *cib.Resource) string {
	const shared = "; keep Pacemaker, or use a file system that is mounted on one node at a time"
	sharedLVM := []string{"lvmlockd", "clvm", "clvmd"}
	agent, params := resource.Agent, everywhere(resource.Params)
	switch name := strings.TrimSuffix(agent.Type, ".service"); {
	case name == "controld" || name == "dlm" || name == "o2cb":
		return "DLM needs Corosync" + shared
	case slices.Contains(sharedLVM, name), slices.Contains(sharedLVM, params.Get("vg_access_mode")):
		return "lvmlockd and clvmd need DLM, which needs Corosync; use vg_access_mode=system_id"
	case name == "Filesystem" && (params.Get("fstype") == "gfs2" || params.Get("fstype") == "ocfs2"):
		return strings.ToUpper(params.Get("fstype")) + " needs DLM, which needs Corosync" + shared
	case name == "booth-site" || agent.Provider == "booth":
		return "booth is not supported; grant and revoke tickets with crm_ticket"
	case agent.Class == "stonith" && !strings.HasPrefix(name, "fence_") && !fencing.IsBuiltIn(agent):
		return "Linux-HA fence plugins are not supported; use the fence_* agent for this device"
	}
	return ""
}

func (r *Report) checkResources(resources []*cib.Resource) {
	for _, resource := range resources {
		r.checkResources(resource.Children)
		r.checkContainer(resource)
		guest := everywhere(resource.Meta).Get("remote-node")
		switch why := obstacle(resource); {
		case why != "":
			r.block(resource.ID, "%s", why)
		case resource.Agent.IsConnection() || guest != "":
			r.note(resource.ID, "the node %s runs pacemaker-remoted: replace that by Systole, "+
				"with a credential from systole remote", cmp.Or(guest, resource.ID))
		case resource.Kind == cib.KindPrimitive && (resource.Parent == nil || resource.Parent.Bundle == nil):
			if _, err := agents.Path(resource.Agent); err != nil && !fencing.IsBuiltIn(resource.Agent) {
				r.note(resource.ID, "the agent %s is not installed on this node", resource.Agent)
			}
		}
	}
}

func (r *Report) checkStatus(config *cib.Config, status *cib.Status) {
	state := scheduler.Inspect(config, status, time.Now())
	r.checkGuests(state)
	if len(status.Nodes) == 0 {
		return
	}
	for _, c := range r.settings.Controllers {
		if node := state.Node(c.Name); node == nil || !node.Online || node.Unclean {
			r.block(c.Name,
				"the node is not online, and a new cluster forms only when all have started; bring it back, or remove it")
		}
	}
	for _, count := range state.FailCounts {
		r.note(count.Resource, "its fail count of %v on %s is not carried over", count.Count, count.Node)
	}
}
