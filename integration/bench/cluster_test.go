//go:build long

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/lab"
	"systole/internal/testenv"
)

type stack string

const (
	pacemaker stack = "Pacemaker"
	systole   stack = "Systole"
)

// cluster is a lab that runs one of the stacks, at its default settings.
type cluster struct {
	*lab.Lab
	tb testing.TB
	// first is where commands are typed.
	first *lab.Node
	// formed is how long the cluster took from its start to a node elected with all online.
	formed time.Duration
}

func start(tb testing.TB, s stack, size int, others ...string) *cluster {
	return startLab(tb, s, lab.Options{Controllers: size, Others: others})
}

func startLab(tb testing.TB, s stack, options lab.Options) *cluster {
	options.KeepPacemaker, options.NoSetup = s == pacemaker, s == pacemaker
	c := &cluster{tb: tb, Lab: lab.New(tb, options)}
	c.first = c.Controllers[0]
	if s == pacemaker {
		c.configureCorosync()
	}
	began := time.Now()
	for _, n := range c.Controllers {
		if s == pacemaker {
			n.Spawn("pacemaker", "sh", "-c", "corosync && exec pacemakerd")
		} else {
			n.StartAgent()
		}
	}
	c.elected()
	c.formed = time.Since(began)
	var names []string
	for _, n := range c.Nodes {
		names = append(names, n.Name)
	}
	c.create("resources", lab.Power(names...))
	c.settle()
	return c
}

func (c *cluster) configureCorosync() {
	testenv.NeedProgram(c.tb, "pacemakerd", "pacemaker")
	conf := "totem {\nversion: 2\ncluster_name: lab\ncrypto_cipher: aes256\ncrypto_hash: sha256\n}\n" +
		"quorum {\nprovider: corosync_votequorum\n}\nnodelist {\n"
	for i, n := range c.Controllers {
		conf += fmt.Sprintf("node {\nname: %s\nnodeid: %d\nring0_addr: %s\n}\n", n, i+1, n.Address)
	}
	c.first.WriteFile("/etc/corosync/corosync.conf", conf+"}\n", 0o644)
	c.first.Run("corosync-keygen")
	for _, n := range c.Controllers[1:] {
		c.first.CopyTo(n, "/etc/corosync")
	}
}

// await polls closely, and is patient enough for Pacemaker.
func (c *cluster) await(what string, holds func() bool) {
	c.tb.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.tb.Fatalf("never: %s", what)
		}
	}
}

func (c *cluster) elected() (elected *lab.Node) {
	c.await("all nodes are online under an elected one", func() bool {
		status := c.first.Try("crm_mon", "--output-as=xml").Stdout
		root, err := cib.ParseString(status)
		name := root.Child("summary").Child("current_dc").Get("name")
		if err != nil || name == "" || strings.Count(status, ` online="true"`) < len(c.Controllers) {
			return false
		}
		elected = c.Node(name)
		return true
	})
	return elected
}

func (c *cluster) follower() *lab.Node {
	elected := c.elected()
	return c.Controllers[1+slices.IndexFunc(c.Controllers[1:], func(n *lab.Node) bool { return n != elected })]
}

func (c *cluster) create(section string, elements ...string) {
	c.first.RunInput("<"+section+">"+strings.Join(elements, "")+"</"+section+">",
		"cibadmin", "--modify", "--allow-create", "--scope", section, "--xml-pipe")
}

func (c *cluster) settle() {
	c.await("the cluster settles", func() bool { return c.first.Try("crm_resource", "--wait", "--timeout=60").Code == 0 })
}

// service is a resource that does no work, and goes wherever its scores say.
func service(id, monitor string, parameters ...string) string {
	return strings.Replace(lab.Primitive(id, "ocf:lab:Journal", monitor, parameters...), "</primitive>",
		fmt.Sprintf(`<meta_attributes id="%s-meta">
			<nvpair id="%[1]s-stay" name="resource-stickiness" value="0"/></meta_attributes></primitive>`, id), 1)
}

// toStart times from a cause to the agents' own note that the last of so many starts has begun.
func (c *cluster) toStart(count int, cause func()) time.Duration {
	mark, began := len(c.Journal()), time.Now()
	cause()
	var starts lab.Events
	c.await(fmt.Sprint(count, " starts"), func() bool {
		starts = c.Journal()[mark:].Only("start")
		return len(starts) >= count
	})
	return slices.MaxFunc(starts, func(a, b lab.Event) int { return a.At.Compare(b.At) }).At.Sub(began)
}

// repeated times a shell command on a node, without the cost of entering the node.
func repeated(n *lab.Node, times int, command string) time.Duration {
	script := fmt.Sprintf(`a=$(date +%%s%%N); for i in $(seq %d); do %s >/dev/null; done; echo $(($(date +%%s%%N) - a))`,
		times, command)
	nanoseconds, _ := strconv.Atoi(strings.TrimSpace(n.Sh(script)))
	return time.Duration(nanoseconds / times)
}

// mebibytes sums the proportional set size of all that runs on a node.
func mebibytes(n *lab.Node) (sum float64) {
	rollups := n.Try("sh", "-c", "cat /proc/[0-9]*/smaps_rollup")
	for _, match := range regexp.MustCompile(`(?m)^Pss: +(\d+)`).FindAllStringSubmatch(rollups.Stdout, -1) {
		kibibytes, _ := strconv.ParseFloat(match[1], 64)
		sum += kibibytes / 1024
	}
	return sum
}

// procField reads a number from a file of "name: number" lines about a node's agent.
func procField(n *lab.Node, file, name string) float64 {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.Agent().PID(), file))
	return field(string(content), name)
}

func field(text, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + `:?\s+([0-9.e+]+)`).FindStringSubmatch(text)
	if match == nil {
		panic("there is no " + name + " in:\n" + text)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// figures collects the measurements of both stacks, by row.
type figures struct {
	rows   []string
	values map[string]map[stack][]float64
}

func (f *figures) add(s stack, row string, value float64) {
	if f.values == nil {
		f.values = map[string]map[stack][]float64{}
	}
	if f.values[row] == nil {
		f.rows, f.values[row] = append(f.rows, row), map[stack][]float64{}
	}
	f.values[row][s] = append(f.values[row][s], value)
}

// print shows the medians.
func (f *figures) print() {
	fmt.Printf("\n%-96s%11s%11s\n", "", pacemaker, systole)
	for _, row := range f.rows {
		theirs, ours := f.values[row][pacemaker], f.values[row][systole]
		switch {
		case len(ours) == 0:
		case len(theirs) == 0:
			fmt.Printf("%-96.96s%22.3f\n", row, median(ours))
		default:
			fmt.Printf("%-96.96s%11.3f%11.3f%9.1fx\n", row, median(theirs), median(ours), median(theirs)/median(ours))
		}
	}
}
