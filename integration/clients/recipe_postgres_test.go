//go:build long

package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// labFence takes the place of the recipe's fence.yaml, the one file that depends on the hardware.
const labFence = `heat_template_version: wallaby
parameters:
  index: {type: number}
  nodes: {type: comma_delimited_list}
  addresses: {type: comma_delimited_list}
  user: {type: string}
  password: {type: string, hidden: true}
resources:
  device:
    type: Systole::FenceDevice
    properties:
      name: {list_join: ['-', [fence, {get_param: [nodes, {get_param: index}]}]]}
      agent: fence_lab
      hosts: {get_param: [nodes, {get_param: index}]}
`

func TestThePostgresPairRecipe(t *testing.T) {
	deployPostgresPair(t, lab.Debian(t, "bookworm", "resource-agents", "postgresql"))
}

// postgresPair is the recipe on two nodes, with a third machine for its client.
type postgresPair struct {
	*lab.Lab
	t       *testing.T
	version string
}

// sql runs a statement through the service's address.
func (p postgresPair) sql(statement string) lab.Result {
	return p.Node("shop").Try("timeout", "2", "psql", "-U", "postgres", "-h", lab.ServiceAddress, "-Atqc", statement)
}

// prepare follows the manual's steps before the stack is applied.
func (p postgresPair) prepare() {
	first, second := p.Controllers[0], p.Controllers[1]
	for _, n := range p.Controllers {
		n.Run("install", "-d", "-o", "postgres", "/run/postgresql") // systemd makes this at boot.
		n.Sh("echo 'host all postgres " + p.Node("shop").Address + "/32 trust' >>/etc/postgresql/" + p.version +
			"/main/pg_hba.conf")
		n.RunInput(`it's a\se:cret`+"\n", recipeFolder+"prepare", p.version, "192.0.2.0/24")
	}
	second.Run("pg_ctlcluster", p.version, "main", "stop")
	second.Run(recipeFolder+"follow", p.version, first.Name)
	first.Run("pg_ctlcluster", p.version, "main", "stop")
}

func (p postgresPair) apply(n *lab.Node, parameters ...string) {
	n.Systole(append([]string{"stack", "apply", "db", "--template", recipeFolder + "stack.yaml",
		"--environment", recipeFolder + "environment.yaml", "--parameter", "nodes=n1,n2",
		"--parameter", "address=" + lab.ServiceAddress, "--parameter", "version=" + p.version}, parameters...)...)
}

// awaitSynchronous waits until PostgreSQL replicates to a node synchronously, and the cluster knows it.
func (p postgresPair) awaitSynchronous(standby *lab.Node) {
	p.t.Helper()
	testenv.Eventually(p.t, standby.Name+" is the synchronous standby", func() bool {
		return p.sql("select application_name, sync_state from pg_stat_replication").Stdout == standby.Name+"|sync\n" &&
			standby.Try("crm_attribute", "--promotion=postgresql", "--quiet").Stdout == "100\n"
	})
}

// rejoin follows the manual's steps for a former primary.
func (p postgresPair) rejoin(n *lab.Node) {
	p.t.Helper()
	n.Run(recipeFolder+"follow", p.version, lab.ServiceAddress)
	n.Systole("resource", "cleanup", "postgresql", "--node", n.Name)
	n.Systole("node", "unstandby", n.Name)
	p.awaitSynchronous(n)
}

func deployPostgresPair(t *testing.T, system string) {
	versions, err := os.ReadDir(filepath.Join(system, "etc/postgresql"))
	testenv.Must(t, err)
	p := postgresPair{lab.New(t, lab.Options{Controllers: 2, Others: []string{"shop"}, System: system}), t, versions[0].Name()}
	n1, n2 := p.Controllers[0], p.Controllers[1]
	copyRecipe(t, p.Lab, "postgresql-pair")
	testenv.Must(t, os.WriteFile(filepath.Join(p.Folder, "recipe/fence.yaml"), []byte(labFence), 0o644))
	n1.StartAgent()
	n2.StartAgent()
	p.AwaitOnline(n1, n2)
	p.prepare()
	p.apply(n1)
	p.awaitSynchronous(n2)
	if result := p.sql("create table orders (id integer primary key)"); result.Code != 0 {
		t.Fatal(result)
	}

	var acknowledged []string
	next := 0
	shop := startClient(t, func() bool {
		next++
		id := strconv.Itoa(next)
		if p.sql("insert into orders values ("+id+")").Code != 0 {
			return false
		}
		acknowledged = append(acknowledged, id)
		return true
	})
	shop.through("switchover", func() { n1.Systole("node", "standby", "n1", "--wait") })
	shop.through("rejoining after the switchover", func() { p.rejoin(n1) })
	shop.through("power loss of the primary", n2.PowerOff)
	shop.through("return", func() {
		comeBack(p.Lab, n2)
		if n2.Try("pgrep", "-x", "postgres").Code == 0 {
			t.Fatal("the former primary has started on its old data")
		}
		p.rejoin(n2)
	})
	shop.through("power loss of the standby", n2.PowerOff)
	shop.through("return of the standby", func() {
		comeBack(p.Lab, n2)
		p.awaitSynchronous(n2)
	})
	shop.through("change of parameters", func() {
		n1.Systole("node", "standby", "n2", "--wait")
		p.apply(n1, "--parameter", "server_options=-c work_mem=16MB")
		n1.Systole("node", "unstandby", "n2")
		p.awaitSynchronous(n2)
	})
	shop.stop()

	if got := p.sql("show work_mem").Stdout; got != "16MB\n" {
		t.Errorf("work_mem is %q", got)
	}
	stored := strings.Fields(p.sql("select id from orders").Stdout)
	t.Logf("%d writes were acknowledged", len(acknowledged))
	if lost := slices.DeleteFunc(acknowledged, func(id string) bool { return slices.Contains(stored, id) }); len(lost) > 0 {
		t.Errorf("acknowledged and lost: %v", lost)
	}
	if fenced := p.Fenced(); !slices.Equal(fenced, []string{"n2", "n2"}) {
		t.Errorf("fenced: %v", fenced)
	}
}
