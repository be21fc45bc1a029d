//go:build long

package clients

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// writer is a client that inserts numbered rows through the service's address, and remembers those that were acknowledged.
type writer struct {
	mutex        sync.Mutex
	acknowledged []string
}

func (w *writer) run(client *lab.Node, stop <-chan struct{}) {
	for row := 1; ; row++ {
		if sql(client, lab.ServiceAddress, fmt.Sprintf("insert into rows values (%d)", row)) == "INSERT 0 1" {
			w.mutex.Lock()
			w.acknowledged = append(w.acknowledged, fmt.Sprint(row))
			w.mutex.Unlock()
		}
		select {
		case <-stop:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (w *writer) rows() []string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.acknowledged)
}

func (w *writer) awaitMore(t *testing.T) {
	t.Helper()
	before := len(w.rows())
	testenv.Eventually(t, "the client writes", func() bool { return len(w.rows()) > before+10 })
}

func TestPostgresOutlivesAStopAndARollingReboot(t *testing.T) {
	bin := needPostgres(t)
	l := lab.New(t, lab.Options{Controllers: 3, Others: []string{"client"}})
	l.StartCluster()
	n1, n2, n3, client := l.Node("n1"), l.Node("n2"), l.Node("n3"), l.Node("client")
	preparePostgres(l, bin)
	for _, n := range l.Controllers {
		// No boot script makes /run/postgresql in the lab.
		n.Sh(`echo "unix_socket_directories = '/tmp'" >>` + postgresData + "/postgresql.conf")
	}
	n1.Sh(`systole resource create pg pgsqlms bindir=` + bin + ` pgdata=` + postgresData + ` pghost=/tmp --disabled \
			op monitor interval=2s timeout=60s role=Promoted op monitor interval=3s timeout=60s role=Unpromoted promotable notify=true
		systole resource create address IPaddr2 ip=` + lab.ServiceAddress + ` cidr_netmask=24 --disabled
		systole constraint colocation add address with promoted pg-clone
		systole constraint order promote pg-clone then start address symmetrical=false
		systole constraint order demote pg-clone then stop address symmetrical=false
		systole resource enable pg-clone address`)

	primary := func() string {
		return sql(client, lab.ServiceAddress, "select trim(pg_read_file('/proc/sys/kernel/hostname'), E'\\n')")
	}
	awaitStandbys := func() {
		t.Helper()
		testenv.Eventually(t, "both standbys stream", func() bool {
			return sql(client, lab.ServiceAddress, "select count(*) from pg_stat_replication where state = 'streaming'") == "2"
		})
	}
	// Each promotion begins a timeline.
	timeline := func() string {
		return sql(client, lab.ServiceAddress, "select substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)")
	}
	awaitStandbys()
	sql(client, lab.ServiceAddress, "create table rows (n int)")
	var w writer
	var writing sync.WaitGroup
	stop := make(chan struct{})
	stopWriting := sync.OnceFunc(func() { close(stop); writing.Wait() })
	defer stopWriting()
	writing.Go(func() { w.run(client, stop) })
	w.awaitMore(t)
	first := primary()

	t.Log(n2.Systole("cluster", "stop"))
	for _, n := range []*lab.Node{n1, n2, n3} {
		n.PowerOff()
	}
	for _, n := range []*lab.Node{n3, n2, n1} {
		n.Reboot()
	}
	t.Log(n3.Systole("cluster", "start"))
	w.awaitMore(t)
	if now := primary(); now != first {
		t.Errorf("the primary was %s, and after the start is %s", first, now)
	}
	awaitStandbys()

	// The command runs on the primary, and so has to hand the roll over.
	var before, after int
	_, _ = fmt.Sscanf(timeline(), "%x", &before)
	if result := l.StandInForReboots().Roll(l.Node(first), "--reboot"); result.Code != 0 {
		t.Fatal(result)
	}
	n1.Systole("status", "--check")
	w.awaitMore(t)
	awaitStandbys()
	stopWriting()
	if _, err := fmt.Sscanf(timeline(), "%x", &after); err != nil || before == 0 || after-before != 1 {
		t.Errorf("the roll led from timeline %d to %d", before, after)
	}
	if rebooted := l.Journal().Only("off").Nodes(); len(rebooted) != 6 || len(l.Fenced()) > 0 {
		t.Errorf("%v lost power, and %v were fenced", rebooted, l.Fenced())
	}

	// Each server has each row, with the data folder that it began with.
	acknowledged := w.rows()
	for _, n := range l.Controllers {
		testenv.Eventually(t, n.Name+" has every acknowledged row", func() bool {
			stored := strings.Fields(sql(n, "/tmp", "select n from rows"))
			return !slices.ContainsFunc(acknowledged, func(row string) bool { return !slices.Contains(stored, row) })
		})
	}
	t.Logf("%d rows were acknowledged; the primary went from %s to %s", len(acknowledged), first, primary())
}
