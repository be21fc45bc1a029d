//go:build long

package clients

import (
	"slices"
	"testing"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

func TestThePostgresPairRecipe(t *testing.T) {
	deployPostgresPair(t, lab.Debian(t, "bookworm", "resource-agents", "postgresql"))
}

// postgresPair is the recipe on two nodes, with a third machine for its client.
type postgresPair struct {
	recipe.Database
	t *testing.T
}

// awaitSynchronous waits until PostgreSQL replicates to a node synchronously, and the cluster knows it.
func (p postgresPair) awaitSynchronous(standby *lab.Node) {
	p.t.Helper()
	testenv.Eventually(p.t, standby.Name+" is the synchronous standby", func() bool {
		return p.SynchronousStandby() == standby.Name && recipe.IsPromotable(standby)
	})
}

// rejoin follows the manual's steps for a former primary.
func (p postgresPair) rejoin(n *lab.Node) {
	p.t.Helper()
	n.Run(recipe.Folder+"follow", recipe.PostgresVersion(n), lab.ServiceAddress)
	n.Systole("resource", "cleanup", "postgresql", "--node", n.Name)
	n.Systole("node", "unstandby", n.Name)
	p.awaitSynchronous(n)
}

func deployPostgresPair(t *testing.T, system string) {
	l := lab.New(t, lab.Options{Controllers: 2, Others: []string{"shop"}, System: system})
	p := postgresPair{recipe.Database{From: l.Node("shop"), Hosts: []string{lab.ServiceAddress}}, t}
	n1, n2 := l.Controllers[0], l.Controllers[1]
	n1.StartAgent()
	n2.StartAgent()
	l.AwaitOnline(n1, n2)
	arguments := recipe.PreparePostgres(t, l, p.From)
	recipe.Stack(n1, "apply", arguments...)
	p.awaitSynchronous(n2)

	shop := p.StartWriter(t)
	shop.Through("switchover", func() { n1.Systole("node", "standby", "n1", "--wait") })
	shop.Through("rejoining after the switchover", func() { p.rejoin(n1) })
	shop.Through("power loss of the primary", n2.PowerOff)
	shop.Through("return", func() {
		comeBack(l, n2)
		if n2.Try("pgrep", "-x", "postgres").Code == 0 {
			t.Fatal("the former primary has started on its old data")
		}
		p.rejoin(n2)
	})
	shop.Through("power loss of the standby", n2.PowerOff)
	shop.Through("return of the standby", func() {
		comeBack(l, n2)
		p.awaitSynchronous(n2)
	})
	shop.Through("change of parameters", func() {
		n1.Systole("node", "standby", "n2", "--wait")
		recipe.Stack(n1, "apply", append(arguments, "--parameter", "server_options=-c work_mem=16MB")...)
		n1.Systole("node", "unstandby", "n2")
		p.awaitSynchronous(n2)
	})

	if got, err := p.Query("show work_mem"); !slices.Equal(got, []string{"16MB"}) {
		t.Errorf("work_mem is %q: %v", got, err)
	}
	if fenced := l.Fenced(); !slices.Equal(fenced, []string{"n2", "n2"}) {
		t.Errorf("fenced: %v", fenced)
	}
}
