//go:build long

package clients

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const galeraLibrary = "/usr/lib/galera/libgalera_smm.so"

func TestGaleraBootstrapsAndRecoversFromAFullStop(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/galera", "resource-agents")
	testenv.NeedFile(t, galeraLibrary, "galera-4")
	testenv.NeedProgram(t, "mariadbd", "mariadb-server")
	testenv.NeedProgram(t, "rsync", "rsync")
	l := lab.Start(t, 3)
	for _, n := range l.Controllers {
		n.WriteFile("/etc/mysql/my.cnf", `[client]
socket = /var/lib/galera/socket
[mysqld]
binlog_format = ROW
innodb_autoinc_lock_mode = 2
innodb_buffer_pool_size = 32M
innodb_log_file_size = 8M
wsrep_on = ON
wsrep_cluster_address = gcomm://n1,n2,n3
wsrep_provider = `+galeraLibrary+`
wsrep_provider_options = "gcache.size=8M"
wsrep_node_name = `+n.Name+`
wsrep_node_address = `+n.Address+"\n", 0o644)
		n.Run("mariadb-install-db", "--no-defaults", "--innodb-log-file-size=8M", "--user=mysql", "--datadir=/var/lib/galera",
			"--skip-test-db")
	}
	query := func(n *lab.Node, statement string) string {
		return strings.TrimSpace(n.Try("mariadb", "-Nse", statement).Stdout)
	}
	awaitAll := func(rows string) {
		t.Helper()
		for _, n := range l.Controllers {
			testenv.Eventually(t, n.Name+" is one of three, and has "+rows+" rows", func() bool {
				return query(n, "show status like 'wsrep_cluster_size'") == "wsrep_cluster_size\t3" &&
					(rows == "no" || query(n, "select count(*) from lab.kept") == rows)
			})
		}
		l.Settle()
		if status := l.Node("n1").Run("crm_mon", "-1"); !strings.Contains(status, "Promoted: [ n1 n2 n3 ]") ||
			strings.Contains(status, "Failed") {
			t.Fatal(status)
		}
	}

	l.Create(`
		<clone id="galera-clone">
		  <meta_attributes id="galera-meta">
		    <nvpair id="galera-promotable" name="promotable" value="true"/><nvpair id="galera-all" name="promoted-max" value="3"/>
		  </meta_attributes>
		  <primitive id="galera" class="ocf" provider="heartbeat" type="galera">
		    <instance_attributes id="galera-params">
		      <nvpair id="galera-address" name="wsrep_cluster_address" value="gcomm://n1,n2,n3"/>
		      <nvpair id="galera-config" name="config" value="/etc/mysql/my.cnf"/>
		      <nvpair id="galera-data" name="datadir" value="/var/lib/galera"/>
		      <nvpair id="galera-socket" name="socket" value="/var/lib/galera/socket"/>
		      <nvpair id="galera-log" name="log" value="/var/log/galera.log"/>
		    </instance_attributes>
		    <operations>
		      <op id="galera-start" name="start" interval="0" timeout="120s"/>
		      <op id="galera-stop" name="stop" interval="0" timeout="120s"/>
		      <op id="galera-promote" name="promote" interval="0" timeout="300s"/>
		      <op id="galera-demote" name="demote" interval="0" timeout="120s"/>
		      <op id="galera-joined" name="monitor" interval="3s" timeout="60s" role="Promoted"/>
		      <op id="galera-waiting" name="monitor" interval="2s" timeout="60s" role="Unpromoted"/>
		    </operations>
		  </primitive>
		</clone>`)
	awaitAll("no")
	query(l.Node("n2"), "create database lab; create table lab.kept (n int primary key); insert into lab.kept values (1), (2)")
	awaitAll("2")

	l.Node("n1").Run("crm_resource", "-r", "galera-clone", "--restart")
	awaitAll("2")

	query(l.Node("n3"), "insert into lab.kept values (3)")
	awaitAll("3")
	for _, step := range []func(*lab.Node){(*lab.Node).Freeze, (*lab.Node).PowerOff, (*lab.Node).PowerOn,
		func(n *lab.Node) { n.StartAgent() }} {
		for _, n := range l.Controllers {
			step(n)
		}
	}
	awaitAll("3")
}
