//go:build long

package clients

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const postgresData = "/var/lib/postgresql/replicated"

// sql runs a statement through an address, or on the node itself for "".
func sql(n *lab.Node, host, statement string) string {
	return strings.TrimSpace(n.Try("psql", "-U", "postgres", "-h", host, "-Atc", statement, "connect_timeout=2").Stdout)
}

// needPostgres returns the folder of PostgreSQL's programs.
func needPostgres(t *testing.T) string {
	t.Helper()
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/pgsqlms", "resource-agents-paf")
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		testenv.Lacks(t, "Debian's postgresql")
	}
	return filepath.Dir(servers[0])
}

// preparePostgres leaves a primary on the first node and a standby on each other, all stopped.
func preparePostgres(l *lab.Lab, bin string) {
	asPostgres := func(n *lab.Node, script string) {
		n.Run("runuser", "-u", "postgres", "--", "sh", "-ec", "PATH="+bin+":$PATH; export PGDATA="+postgresData+"; "+script)
	}
	for i, n := range l.Controllers {
		n.Run("install", "-d", "-o", "postgres", "/run/postgresql")
		if i == 0 {
			asPostgres(n,
				`initdb -N -A trust; printf '%s\n' "listen_addresses = '*'" "wal_keep_size = 256MB" >>$PGDATA/postgresql.conf; `+
					`pg_ctl start -l /tmp/log`)
			asPostgres(n, `printf 'host %s all 192.0.2.0/24 trust\n' all replication >>$PGDATA/pg_hba.conf; pg_ctl reload`)
		} else {
			asPostgres(n, "pg_basebackup -N -c fast -D $PGDATA -h "+l.Controllers[0].Address+"; touch $PGDATA/standby.signal")
		}
	}
	asPostgres(l.Controllers[0], "pg_ctl stop")
	for _, n := range l.Controllers {
		// No node may follow itself through the service's address.
		asPostgres(n, fmt.Sprintf(`echo "primary_conninfo = 'host=%s application_name=%s'" >>$PGDATA/postgresql.conf
			sed -i '1i host replication all %[1]s/32 reject\nhost replication all %[3]s/32 reject' $PGDATA/pg_hba.conf`,
			lab.ServiceAddress, n, n.Address))
	}
}

func TestPostgresFailsOverToTheMostAdvancedStandby(t *testing.T) {
	bin := needPostgres(t)
	l := lab.Start(t, 3)
	primary, behind, ahead := l.Node("n1"), l.Node("n2"), l.Node("n3")
	preparePostgres(l, bin)

	// The cluster prefers the standby that will fall behind, so only the agent's election can pick the other.
	l.Create(`
		<clone id="pg-clone">
		  <meta_attributes id="pg-meta">
		    <nvpair id="pg-promotable" name="promotable" value="true"/><nvpair id="pg-notify" name="notify" value="true"/>
		  </meta_attributes>
		  <primitive id="pg" class="ocf" provider="heartbeat" type="pgsqlms">
		    <instance_attributes id="pg-params">
		      <nvpair id="pg-bindir" name="bindir" value="`+bin+`"/><nvpair id="pg-data" name="pgdata" value="`+postgresData+`"/>
		    </instance_attributes>
		    <operations>
		      <op id="pg-start" name="start" interval="0" timeout="60s"/><op id="pg-stop" name="stop" interval="0" timeout="60s"/>
		      <op id="pg-promote" name="promote" interval="0" timeout="60s"/>
		      <op id="pg-notified" name="notify" interval="0" timeout="60s"/>
		      <op id="pg-primary" name="monitor" interval="15s" timeout="60s" role="Promoted"/>
		      <op id="pg-standby" name="monitor" interval="16s" timeout="60s" role="Unpromoted"/>
		    </operations>
		  </primitive>
		</clone>
		<rsc_location id="first" rsc="pg-clone" role="Promoted" node="n1" score="200"/>
		<rsc_location id="second" rsc="pg-clone" role="Promoted" node="n2" score="100"/>
		<rsc_colocation id="address-with-primary" rsc="address" with-rsc="pg-clone" with-rsc-role="Promoted" score="INFINITY"/>
		<rsc_order id="primary-then-address" first="pg-clone" first-action="promote" then="address" `+
		`then-action="start" symmetrical="false"/>`,
		lab.Primitive("address", "ocf:heartbeat:IPaddr2", "10s", "ip", lab.ServiceAddress, "cidr_netmask", "24"))
	for _, standby := range []*lab.Node{behind, ahead} {
		testenv.Eventually(t, standby.Name+" is scored as a streaming standby", func() bool {
			score := strings.TrimSpace(primary.Try("crm_master", "-r", "pg", "-N", standby.Name, "-G", "-q").Stdout)
			return score == "1000" || score == "990"
		})
	}

	behind.RunInput("table inet lag { chain in { type filter hook input priority 0; tcp sport 5432 drop; }; }", "nft", "-f", "-")
	sql(ahead, lab.ServiceAddress, "create table kept as select generate_series(1, 1000)")
	const count = "select count(*) from kept"
	testenv.Eventually(t, "the rows reach one standby", func() bool { return sql(ahead, "", count) == "1000" })
	if sql(behind, "", count) != "" {
		t.Fatal("the other standby is not behind")
	}
	primary.PowerOff()
	behind.Run("nft", "delete", "table", "inet", "lag")

	testenv.Eventually(t, "writes resume", func() bool {
		return sql(behind, lab.ServiceAddress, "insert into kept values (0)") == "INSERT 0 1"
	})
	if sql(ahead, "", "select pg_is_in_recovery()") != "f" {
		t.Fatal("the standby that was ahead is not the primary")
	}
	testenv.Eventually(t, "the other standby follows it", func() bool { return sql(behind, "", count) == "1001" })
	mentions(t, ahead.Run("crm_mon", "-1"), "pg promote on n2 returned 'error' (n3 is the best candidate to promote")
}
