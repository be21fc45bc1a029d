package lab

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/testenv"
	"systole/internal/wake"
	"systole/ops"
)

// Cluster returns the cluster as tools on this node see it. It serves as an
// [api.Transport] too, and outlives reboots.
func (n *Node) Cluster() *ops.Cluster {
	return ops.Live(api.NewClient(func(ctx context.Context) (net.Conn, error) {
		return n.Dial(ctx, "unix", paths.Root("/").Socket())
	}))
}

// Start returns a settled cluster of that many controllers, with a fence device.
func Start(t testing.TB, controllers int) *Lab {
	t.Helper()
	l := New(t, Options{Controllers: controllers})
	l.StartCluster()
	return l
}

// StartCluster starts the controllers' agents, adds the fence device "power" for
// all nodes, and waits until the cluster has settled.
func (l *Lab) StartCluster() {
	l.t.Helper()
	for _, n := range l.Controllers {
		n.StartAgent()
	}
	l.AwaitOnline(l.Controllers...)
	var names []string
	for _, n := range l.Nodes {
		names = append(names, n.Name)
	}
	l.Create(Power(names...))
	l.Settle()
}

// Power returns the XML of the fence device "power" for some nodes. Its "off" is the truth, and is believed.
func Power(nodes ...string) string {
	return Trusted(Primitive("power", "stonith:fence_lab", "", "pcmk_host_list", strings.Join(nodes, " ")))
}

// Trusted gives the XML of the fence device "power" meta trust-status=true.
func Trusted(device string) string {
	trust := string(pairs("meta_attributes", "power-meta", []string{"trust-status", "true"}).CompactXML())
	return strings.Replace(device, "</primitive>", trust+"</primitive>", 1)
}

// identity asks the node what it knows, and gives nothing if it does not answer.
func (n *Node) identity() api.Identity {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	identity, _ := api.Identify.Call(ctx, n.Cluster(), api.None{})
	return identity
}

// Leader waits until a node with quorum says that it is the elected one, and returns it.
func (l *Lab) Leader() (leader *Node) {
	l.t.Helper()
	testenv.Eventually(l.t, "a node is elected", func() bool {
		return slices.ContainsFunc(l.Nodes, func(n *Node) bool {
			identity := n.identity()
			leader = n
			return identity.Quorate && identity.Elected == n.Name
		})
	})
	return leader
}

// Followers returns the controllers that are on and not elected.
func (l *Lab) Followers() []*Node {
	l.t.Helper()
	leader := l.Leader()
	return slices.DeleteFunc(slices.Clone(l.Controllers), func(n *Node) bool { return n == leader || !n.IsOn() })
}

// AwaitOnline waits until the elected node counts all these nodes as online.
func (l *Lab) AwaitOnline(nodes ...*Node) {
	l.t.Helper()
	for _, n := range nodes {
		testenv.Eventually(l.t, n.Name+" is online", func() bool {
			return slices.ContainsFunc(l.Leader().identity().Nodes, func(known api.Node) bool {
				return known.Name == n.Name && known.Online
			})
		})
	}
}

// withLeader runs an operation on the elected node. It must succeed within the tests' patience.
func (l *Lab) withLeader(operation func(context.Context, *ops.Cluster) error) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	l.must(operation(ctx, l.Leader().Cluster()))
}

// askLeader is [Lab.withLeader] for an operation that changes nothing.
// It asks again if the node ceases to be the elected one, or its agent restarts, between being found and answering.
func (l *Lab) askLeader(question func(context.Context, *ops.Cluster) error) {
	l.t.Helper()
	l.withLeader(func(ctx context.Context, c *ops.Cluster) error {
		err := question(ctx, c)
		for api.MayPass(err) && wake.After(ctx, 10*time.Millisecond) {
			err = question(ctx, l.Leader().Cluster())
		}
		return err
	})
}

// Settle waits until the cluster has nothing left to do.
func (l *Lab) Settle() {
	l.t.Helper()
	l.askLeader(func(ctx context.Context, c *ops.Cluster) error { return c.Settle(ctx, nil) })
}

// State returns the configuration and the status, as the elected node knows them.
func (l *Lab) State() (state *ops.State) {
	l.t.Helper()
	l.askLeader(func(ctx context.Context, c *ops.Cluster) (err error) {
		state, err = c.Read(ctx)
		return err
	})
	return state
}

// Create adds resources, constraints and property sets, given as XML, in one commit.
func (l *Lab) Create(elements ...string) {
	l.t.Helper()
	parsed, err := cib.ParseString("<new>" + strings.Join(elements, "") + "</new>")
	l.must(err)
	l.withLeader(func(ctx context.Context, c *ops.Cluster) error {
		return c.Edit(ctx, "set up a test", func(root *cib.Element) error {
			for e := range parsed.Clone().Elements() {
				root.Child("configuration").Ensure(sectionOf(e.Name)).Append(e)
			}
			return nil
		})
	})
}

func sectionOf(element string) string {
	switch {
	case strings.HasPrefix(element, "rsc_"):
		return "constraints"
	case element == "cluster_property_set":
		return "crm_config"
	case element == "fencing-level":
		return "fencing-topology"
	case element == "alert":
		return "alerts"
	}
	return "resources"
}

// Primitive returns the XML of a resource. The agent is CLASS:TYPE or
// CLASS:PROVIDER:TYPE, an empty monitor interval means no monitor, and the
// parameters alternate between names and values.
func Primitive(id, agent, monitor string, parameters ...string) string {
	parts := strings.Split(agent, ":")
	e := cib.NewElement("primitive", "id", id, "class", parts[0], "type", parts[len(parts)-1])
	if len(parts) == 3 {
		e.Set("provider", parts[1])
	}
	e.Append(pairs("instance_attributes", id+"-params", parameters))
	if monitor != "" {
		e.Add("operations").Add("op", "id", id+"-monitor", "name", "monitor", "interval", monitor, "timeout", "60s")
	}
	return string(e.CompactXML())
}

// Journalled returns the XML of a resource of ocf:lab:Journal that is monitored
// every second. Its parameters are takes, score, holds, setting and tuning.
func Journalled(id string, parameters ...string) string {
	return Primitive(id, "ocf:lab:Journal", "1s", parameters...)
}

// Wrap returns the XML of a group or clone around members, with meta attributes
// that alternate between names and values.
func Wrap(kind, id, members string, meta ...string) string {
	return "<" + kind + ` id="` + id + `">` + string(pairs("meta_attributes", id+"-meta", meta).CompactXML()) +
		members + "</" + kind + ">"
}

// Location returns the XML of a constraint that gives a resource a score on a node.
func Location(resource, node, score string) string {
	location := cib.NewElement("rsc_location", "id", resource+"-on-"+node, "rsc", resource, "node", node, "score", score)
	return string(location.CompactXML())
}

func pairs(element, id string, namesAndValues []string) *cib.Element {
	set := cib.NewElement(element, "id", id)
	for pair := range slices.Chunk(namesAndValues, 2) {
		set.Add("nvpair", "id", id+"-"+pair[0], "name", pair[0], "value", pair[1])
	}
	return set
}

// AwaitProblem waits until the status names a problem in these words.
func (l *Lab) AwaitProblem(words string) {
	l.t.Helper()
	testenv.Eventually(l.t, "status says: "+words, func() bool {
		return strings.Contains(strings.Join(l.State().Cluster.Problems, "\n"), words)
	})
}
