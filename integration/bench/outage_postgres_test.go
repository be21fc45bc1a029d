//go:build long

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/integration/recipe"
	"systole/internal/testenv"
)

const patroni stack = "Patroni"

// BenchmarkPostgresOutage has a primary and a synchronous standby on two nodes. The third node only votes.
func BenchmarkPostgresOutage(b *testing.B) {
	testenv.NeedProgram(b, "pg_ctlcluster", "postgresql")
	killed := fault{"kill", "The postmaster is killed", func(d deployment) {
		d.server.Sh("kill -KILL $(head -n 1 /var/lib/postgresql/*/main/postmaster.pid)")
	}}
	raceOutages(b, []stack{pacemaker, patroni, systole}, deployPostgres, killed, powerLoss, cutOff)
}

func deployPostgres(tb testing.TB, s stack) deployment {
	if s == patroni {
		return deployPatroni(tb)
	}
	c := startRacer(tb, s, outageLab)
	for _, n := range c.Controllers {
		// Pacemaker 2.1.5 takes "-p -v -INFINITY" for a node named FINITY, so Debian 12's agent could never start.
		n.Run("sed", "-i", `s/crm_attribute -p /crm_attribute --promotion=postgresql /`, "/usr/lib/ocf/lib/heartbeat/ocf-shellfuncs")
	}
	c.first.Run("crm_attribute", "--node", "n3", "--name", "standby", "--update", "on")
	c.applyRecipe(recipe.PreparePostgres(tb, c.Lab, c.Node(clientMachine))...)
	// The recipe brings a device for each of its two nodes.
	c.first.Run("crm_resource", "--resource", "power", "--set-parameter", "pcmk_host_list", "--parameter-value", "n3")
	database := recipe.Database{From: c.Node(clientMachine), Hosts: []string{lab.ServiceAddress}}
	primary, standby := awaitReplication(tb, c.Lab, database)
	c.await("the standby may be promoted", func() bool { return recipe.IsPromotable(standby) })
	c.settle()
	const primarysMonitor = 3 * time.Second
	return deployment{c.Lab, primary, func() *recipe.Client { return database.StartWriter(tb) }, primarysMonitor}
}

func awaitReplication(tb testing.TB, l *lab.Lab, database recipe.Database) (primary, standby *lab.Node) {
	var name string
	(&cluster{tb: tb}).await("a standby is synchronous", func() bool { name = database.SynchronousStandby(); return name != "" })
	pair := l.Controllers[:2]
	i := slices.Index(pair, l.Node(name))
	return pair[1-i], pair[i]
}

// deployPatroni takes Debian's template for Patroni's settings, and changes two. synchronous_mode is on, since a
// failover would otherwise lose commits. The watchdog is off, although a lab's node cannot reach one anyway.
func deployPatroni(tb testing.TB) deployment {
	testenv.NeedProgram(tb, "patroni", "patroni")
	testenv.NeedProgram(tb, "etcd", "etcd-server")
	testenv.NeedFile(tb, "/usr/lib/python3/dist-packages/etcd", "python3-etcd")
	options := outageLab
	options.NoSetup, options.NoLinks = true, true
	l := lab.New(tb, options)
	endpoints := startEtcd(l)
	database := recipe.Database{From: l.Node(clientMachine)}
	for _, n := range l.Controllers[:2] {
		database.Hosts = append(database.Hosts, n.Address)
		n.WriteFile("/etc/patroni/dcs.yml", "etcd3:\n  hosts: "+strings.Join(endpoints, ",")+"\n", 0o644)
		version := recipe.PostgresVersion(n)
		settings := "/etc/patroni/" + version + "-main.yml"
		n.Sh(fmt.Sprintf(`install -d -o postgres /run/postgresql
			pg_dropcluster %[1]s main
			install -d -o postgres -g postgres /etc/postgresql /var/lib/postgresql
			pg_createconfig_patroni --hostip=%[2]s --network=192.0.2.0/24 --port=5432 %[1]s main
			sed -i -e 's/^#    synchronous_mode: false/    synchronous_mode: true/' \
				-e '/^      pg_hba:/a\      - host all postgres %[3]s/32 trust' -e '$a watchdog: {mode: "off"}' %[4]s`,
			version, n.Address, database.From.Address, settings))
		n.Spawn("patroni", "runuser", "-u", "postgres", "--", "patroni", settings)
	}
	primary, standby := awaitReplication(tb, l, database)
	testenv.Eventually(tb, "Patroni has recorded its synchronous standby", func() bool {
		_, err := database.From.Get("http://" + standby.Address + ":8008/synchronous")
		return err == nil
	})
	const loopWait = 10 * time.Second
	return deployment{l, primary, func() *recipe.Client { return database.StartWriter(tb) }, loopWait}
}

func startEtcd(l *lab.Lab) (endpoints []string) {
	var members []string
	for _, n := range l.Controllers {
		members, endpoints = append(members, n.Name+"=http://"+n.Address+":2380"), append(endpoints, n.Address+":2379")
	}
	for _, n := range l.Controllers {
		peers, clients := "http://"+n.Address+":2380", "http://"+n.Address+":2379"
		n.Spawn("etcd", "etcd", "--name", n.Name, "--data-dir", "/var/lib/etcd/lab", "--initial-cluster", strings.Join(members, ","),
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers,
			"--listen-client-urls", clients, "--advertise-client-urls", clients)
	}
	return endpoints
}
