package recipe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// labFence takes the place of the recipe's fence.yaml, the one file that depends on the hardware.
// Its "off" is believed, as that of the recipe's IPMI boards is.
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
      meta: {trust-status: true}
`

// UseLabFence has the recipe that [Copy] has put in a lab fence through the lab's power strip.
func UseLabFence(t testing.TB, l *lab.Lab) {
	t.Helper()
	testenv.Must(t, os.WriteFile(filepath.Join(l.Folder, "recipe/fence.yaml"), []byte(labFence), 0o644))
}

// PostgresVersion returns the version of PostgreSQL that Debian has installed on a node.
func PostgresVersion(n *lab.Node) string { return strings.TrimSpace(n.Run("ls", "/etc/postgresql")) }

// PreparePostgres follows the manual's steps on n1 and n2, and lets a client in. It returns the arguments for [Stack].
func PreparePostgres(t testing.TB, l *lab.Lab, client *lab.Node) (arguments []string) {
	t.Helper()
	Copy(t, l, "postgresql-pair")
	UseLabFence(t, l)
	first, second := l.Node("n1"), l.Node("n2")
	version := PostgresVersion(first)
	for _, n := range []*lab.Node{first, second} {
		n.Run("install", "-d", "-o", "postgres", "/run/postgresql") // systemd makes this at boot.
		n.Sh("echo 'host all postgres " + client.Address + "/32 trust' >>/etc/postgresql/" + version + "/main/pg_hba.conf")
		n.RunInput(`it's a\se:cret`+"\n", Folder+"prepare", version, "192.0.2.0/24")
	}
	second.Run("pg_ctlcluster", version, "main", "stop")
	second.Run(Folder+"follow", version, first.Name)
	first.Run("pg_ctlcluster", version, "main", "stop")
	return []string{"--environment", Folder + "environment.yaml", "--parameter", "nodes=n1,n2", "--parameter", "version=" + version}
}

// Database is PostgreSQL as a client's machine sees it.
type Database struct {
	From *lab.Node
	// Hosts are the addresses at which the primary may be.
	Hosts []string
}

// query runs a statement on a connection of its own, and returns the first column. A standby refuses.
func (d Database) query(ctx context.Context, host, statement string) (column []string, err error) {
	config, err := pgconn.ParseConfig("user=postgres dbname=postgres port=5432 sslmode=disable " +
		"target_session_attrs=primary host=" + host)
	if err != nil {
		return nil, err
	}
	config.DialFunc = d.From.Dial
	connection, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer connection.Close(ctx)
	result := connection.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	for _, row := range result.Rows {
		column = append(column, string(row[0]))
	}
	return column, result.Err
}

// Query runs a statement on the primary, and returns the first column.
func (d Database) Query(statement string) (column []string, err error) {
	for _, host := range d.Hosts {
		ctx, cancel := context.WithTimeout(context.Background(), 3*requestTimeout)
		column, failure := d.query(ctx, host, statement)
		cancel()
		if failure == nil {
			return column, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}

// SynchronousStandby names the node that the primary's commits wait for, if there is one.
func (d Database) SynchronousStandby() string {
	names, _ := d.Query("select application_name from pg_stat_replication where sync_state = 'sync'")
	return strings.Join(names, " ")
}

// IsPromotable reports whether the recipe's agent has told the cluster that a standby has every commit.
func IsPromotable(standby *lab.Node) bool {
	return standby.Try("crm_attribute", "--promotion=postgresql", "--quiet").Stdout == "100\n"
}

// StartWriter starts a client that commits a row with each request, to each host in turn.
// When the test ends, the primary must have every row that was acknowledged.
func (d Database) StartWriter(t testing.TB) *Client {
	t.Helper()
	_, err := d.Query("create table orders (id integer primary key)")
	testenv.Must(t, err)
	writer := StartClient(t, func(ctx context.Context, number int) error {
		_, err := d.query(ctx, d.Hosts[number%len(d.Hosts)], fmt.Sprintf("insert into orders values (%d)", number))
		return err
	})
	t.Cleanup(func() {
		writer.Stop()
		stored, err := d.Query("select id from orders")
		testenv.Must(t, err)
		var lost []int
		for _, acknowledged := range writer.repliesSoFar() {
			if !slices.Contains(stored, strconv.Itoa(acknowledged.request)) {
				lost = append(lost, acknowledged.request)
			}
		}
		if len(lost) > 0 {
			t.Errorf("of %d acknowledged rows, these are lost: %v", len(writer.repliesSoFar()), lost)
		}
	})
	return writer
}
