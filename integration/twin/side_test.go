package twin

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

var remoted = flag.String("remoted", "", "Pacemaker's pacemaker-remoted, without which no journey has a remote node")

//go:embed testdata/Recorder
var recorder string

const remoteNode = "r1"

var controllers = []string{"n1", "n2", "n3"}

// side is one of the two clusters.
type side struct {
	*lab.Lab
	t *testing.T
	// first is where commands are typed.
	first *lab.Node
	// elected is the name of Pacemaker's elected node. It is empty on Systole's side.
	elected string
}

func newSide(t *testing.T, pacemaker bool) *side {
	options := lab.Options{Controllers: len(controllers), KeepPacemaker: pacemaker, NoSetup: pacemaker}
	if *remoted != "" {
		options.Others = []string{remoteNode}
	}
	s := &side{Lab: lab.New(t, options), t: t}
	s.first = s.Controllers[0]
	testenv.Must(t, os.Mkdir(s.path(""), 0o755))
	for _, n := range s.Nodes {
		for _, name := range []string{"Recorder", "Other", "Older"} {
			n.WriteFile("/usr/lib/ocf/resource.d/lab/"+name, recorder, 0o755)
		}
	}
	return s
}

func (s *side) path(name string) string { return filepath.Join(s.Folder, "twin", name) }

// startSystole and startPacemaker leave fencing off, so that a failed stop ends no journey.
func startSystole(t *testing.T) *side {
	s := newSide(t, false)
	for _, n := range s.Controllers {
		n.StartAgent()
	}
	s.AwaitOnline(s.Controllers...)
	s.first.Sh("crm_attribute -n stonith-enabled -v false; echo '<rsc_defaults/>' | cibadmin --replace -o rsc_defaults -p || true")
	if *remoted != "" {
		r := s.Node(remoteNode)
		r.RunInput(s.first.Systole("remote", "credential", r.Name), "systole", "remote", "join", "-")
		r.StartAgent()
	}
	return s
}

func startPacemaker(t *testing.T) *side {
	testenv.NeedProgram(t, "pacemakerd", "pacemaker")
	testenv.NeedProgram(t, "corosync", "corosync")
	s := newSide(t, true)
	conf := "totem {\nversion: 2\ncluster_name: lab\ntoken: 30000\n}\nquorum {\nprovider: corosync_votequorum\n}\n" +
		"system {\nsched_rr: no\n}\nnodelist {\n"
	for i, n := range s.Controllers {
		conf += fmt.Sprintf("node {\nname: %s\nnodeid: %d\nring0_addr: %s\n}\n", n, i+1, n.Address)
	}
	// The options keep Pacemaker from waiting before its election, and from slowing down on a busy machine.
	document := cib.NewDocument(cib.Pair{Name: "dc-deadtime", Value: "4s"}, cib.Pair{Name: "stonith-enabled", Value: "false"},
		cib.Pair{Name: "load-threshold", Value: "10000%"}, cib.Pair{Name: "pe-input-series-max", Value: "20"})
	for _, n := range s.Nodes {
		n.WriteFile("/etc/pacemaker/authkey", "a key for this lab alone", 0o644)
		if n.Name == remoteNode {
			n.WriteFile("/usr/sbin/pacemaker-remoted", readFile(t, *remoted), 0o755)
			n.Spawn("pacemaker", "pacemaker-remoted")
			continue
		}
		n.WriteFile("/etc/corosync/corosync.conf", conf+"}\n", 0o644)
		n.WriteFile("/var/lib/pacemaker/cib/cib.xml", string(document.XML()), 0o600)
		n.Run("chown", "hacluster:haclient", "/var/lib/pacemaker/cib/cib.xml")
		n.Spawn("pacemaker", "sh", "-c", "corosync && exec pacemakerd")
	}
	s.awaitElection()
	// The instances of a clone are numbered in the order of the nodes in the status, which Pacemaker leaves to chance.
	status, err := cib.ParseString(s.first.Run("cibadmin", "--query", "--scope", "status"))
	testenv.Must(t, err)
	slices.SortFunc(status.Children, func(a, b *cib.Element) int { return strings.Compare(a.ID(), b.ID()) })
	s.first.RunInput(string(status.XML()), "cibadmin", "--replace", "--scope", "status", "--xml-pipe")
	time.Sleep(time.Second) // That makes it hold another election.
	s.awaitElection()
	return s
}

func (s *side) awaitElection() {
	testenv.Eventually(s.t, "Pacemaker has all nodes online", func() bool {
		status := s.first.Try("crm_mon", "--output-as=xml").Stdout
		root, err := cib.ParseString(status)
		s.elected = root.Child("summary").Child("current_dc").Get("name")
		return err == nil && s.elected != "" && strings.Count(status, ` online="true"`) == len(controllers) && s.idle()
	})
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(content)
}

// idle reports whether Pacemaker has nothing to do, and waits until Systole has not.
func (s *side) idle() bool {
	if s.elected == "" {
		s.Settle()
		return true
	}
	return strings.Contains(s.first.Try("crmadmin", "--status", s.elected).Stdout, "S_IDLE")
}

// observation is what one side has come to since the last step. Its keys are NODE.RESOURCE.
type observation struct {
	calls map[string][]call
	roles map[string]string
	// failCounts are by node and attribute.
	failCounts map[string]string
}

func (o observation) count() (calls int) {
	for _, each := range o.calls {
		calls += len(each)
	}
	return calls
}

// files returns the contents of the agent's files of one kind, by NODE.RESOURCE.
func (s *side) files(kind string) map[string]string {
	contents := map[string]string{}
	paths, _ := filepath.Glob(s.path("*." + kind))
	for _, path := range paths {
		contents[strings.TrimSuffix(filepath.Base(path), "."+kind)] = readFile(s.t, path)
	}
	return contents
}

func (s *side) roles() map[string]string {
	roles := map[string]string{}
	for place, role := range s.files("role") {
		if role = strings.TrimSpace(role); role != "stopped" && role != "" {
			roles[place] = role
		}
	}
	return roles
}

func (s *side) observe(j *journey) observation {
	o := observation{calls: map[string][]call{}, roles: s.roles(), failCounts: map[string]string{}}
	for place, text := range s.files("calls") {
		if strings.Contains(place, j.name) {
			o.calls[place] = parseCalls(text)
		}
	}
	status, err := cib.ParseString(s.first.Run("cibadmin", "--query", "--scope", "status"))
	testenv.Must(s.t, err)
	for node := range status.Named("node_state") {
		for e := range node.Child("transient_attributes").Walk() {
			if name := e.Get("name"); strings.HasPrefix(name, "fail-count-") {
				o.failCounts[node.Get("uname")+" "+name] = e.Get("value")
			}
		}
	}
	return o
}

// erase removes the agent's files whose names match a pattern.
func (s *side) erase(pattern string) {
	paths, _ := filepath.Glob(s.path(pattern))
	for _, path := range paths {
		_ = os.Remove(path) // A monitor may be removing it too.
	}
}
