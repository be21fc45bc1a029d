package services

import (
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestAReplicaIsNotPromotedOnTheScoreOfItsLastContainer(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, Machines: true})
	n := l.Node("n1")
	n.StartDocker(lab.BusyboxImage)
	l.StartCluster()
	l.Hook("db", `note() { echo "$(date +%s) $1 $thing $node" >>/mnt/journal; }`) // BusyBox knows no nanoseconds.
	l.Create(`<bundle id="dbs"><docker image="` + lab.BusyboxImage + `" replicas="1" promoted-max="1" network="host"/>
		<network control-port="3124"/><storage><storage-mapping id="lab" source-dir="/mnt" target-dir="/mnt"/></storage>
		<meta_attributes id="dbs-meta"><nvpair id="dbs-target" name="container-attribute-target" value="host"/></meta_attributes>` +
		lab.Journalled("db", "score", "none") + `</bundle>`)
	count := func(what string) int { return len(l.Journal().Of("db").Only(what)) }
	earn := func(promotions int) {
		n.Sh("crm_attribute --lifetime reboot --name master-db --update 10")
		testenv.Eventually(t, "it is promoted", func() bool { return count("promote") == promotions })
		l.Settle()
	}
	earn(1)
	n.Run("docker", "kill", "dbs-docker-0")
	testenv.Eventually(t, "it starts again", func() bool { return count("start") == 2 })
	if l.Settle(); count("promote") != 1 {
		t.Fatalf("it was promoted on its old score: %s", l.Journal())
	}
	earn(2)
}
