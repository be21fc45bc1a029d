package clients

import (
	"regexp"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// hostSystem makes a lab's nodes use the host's own programs.
const hostSystem = ""

func startOn(t *testing.T, system string, controllers int) *lab.Lab {
	t.Helper()
	l := lab.New(t, lab.Options{Controllers: controllers, System: system})
	l.StartCluster()
	return l
}

func TestPcsSetsProperties(t *testing.T) {
	testenv.NeedProgram(t, "pcs", "pcs")
	t.Parallel()
	setPropertiesWithPcs(t, hostSystem)
}

func setPropertiesWithPcs(t *testing.T, system string) {
	n1 := startOn(t, system, 1).Node("n1")
	n1.Sh("pcs property set tolerance=4s no-quorum-policy=freeze stonith-timeout=90s node-health-red=-INFINITY")
	script(t, n1, `
		crm_attribute -n tolerance -q; crm_attribute -n no-quorum-policy -q => 4s|freeze
		pcs property set no-quorum-policy=sulk => exit 1
		pcs property set no-such-option=1 => exit 1`)
	mentions(t, n1.Sh("pcs config"), "Cluster Name: lab", "tolerance", "fence_lab")
}

// The tools' package may be installed before the cluster is set up, and nodes are added afterwards.
func TestClientsFindTheirFiles(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Controllers: 1, NoSetup: true})
	n1 := l.Node("n1")
	script(t, n1, `
		rm -rf /var/lib/pacemaker /etc/corosync; systole compat link >/dev/null =>
		test -d /var/lib/pacemaker/cib -a -d /etc/corosync/uidgid.d =>
		test -e /etc/corosync/corosync.conf => exit 1
		systole cluster setup shop n1=`+n1.Address+` >/dev/null; grep -o 'name: .*' /etc/corosync/corosync.conf => name: shop|name: n1`)
}

func TestLinksOutlastAnUpgradeOfPacemaker(t *testing.T) {
	testenv.NeedFile(t, "/usr/sbin/cibadmin", "pacemaker-cli-utils")
	t.Parallel()
	upgradePacemakersPackage(t, hostSystem)
}

// upgradePacemakersPackage lets dpkg itself unpack a new package that owns one of the tools.
func upgradePacemakersPackage(t *testing.T, system string) {
	n1 := lab.New(t, lab.Options{Controllers: 1, KeepPacemaker: true, System: system}).Node("n1")
	n1.Systole("compat", "link", "--force")
	n1.WriteFile("/tmp/package/DEBIAN/control",
		"Package: pacemaker-cli-utils\nVersion: 99\nArchitecture: all\nMaintainer: nobody\nDescription: an upgrade\n", 0o644)
	n1.WriteFile("/tmp/package/usr/sbin/crm_mon", "#!/bin/sh\necho upgraded\n", 0o755)
	script(t, n1, `
		dpkg-deb -Znone --build /tmp/package >/dev/null && dpkg --force-unsafe-io --no-triggers --unpack /tmp/package.deb >/dev/null =>
		crm_mon --version | grep -o Systole => Systole
		systole compat unlink >/dev/null; crm_mon => upgraded
		dpkg-divert --list /usr/sbin/crm_mon =>`)
}

func TestWhatScriptsAndMonitorsCall(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n1 := l.Node("n1")
	l.Create(lab.Journalled("web"))
	l.Settle()

	t.Run("what Pacemaker accepts blocks no change", func(t *testing.T) {
		script(t, n1, `
			cibadmin -C -o tags -X '<tag id="rack"><obj_ref id="1"/><obj_ref id="2"/></tag>' =>
			systole property set symmetric-cluster=perhaps >/dev/null 2>&1 || echo refused => refused
			crm_attribute -n symmetric-cluster -v perhaps =>
			systole property set maintenance-mode=true >/dev/null; crm_attribute -n maintenance-mode -q => true
			crm_attribute -n tolerance -v soon => exit 78
			crm_verify -L -q => exit 78
			crm_mon -1 --node rack | grep Online => * Online: [ n1 n2 ]`)
	})

	t.Run("another cluster is never answered for", func(t *testing.T) {
		script(t, n1, `
			CIB_server=n3 CIB_port=1234 cibadmin -Q => exit 102
			CIB_port=1234 crm_attribute -n meant-for-another -v 1 => exit 102
			crm_attribute -n meant-for-another => exit 105`)
	})

	t.Run("scripts", func(t *testing.T) {
		script(t, n1, `
			cibadmin -Q >/tmp/cib.xml; crm_mon -1 --xml-file /tmp/cib.xml | grep -c 'web.*Started' => 1
			crm_mon -1 -r all | grep -c 'web.*Started' => 1
			crmadmin --health -q -D | grep -c '^n[123]$' => 1
			cibadmin -Q -o resource | grep -c '<primitive id="web"' => 1
			cibadmin -R -o resource -x /tmp/cib.xml => exit 64
			attrd_updater -n a -Q => exit 78
			attrd_updater -n a -N n2 -U 1; attrd_updater -n a -Q => name="a" host="n1" value=""
			attrd_updater -n b -U 1; attrd_updater -P '^b$' -D; attrd_updater -n b -Q => name="b" host="n1" value=""
			attrd_updater -n c -U 1 --wait=cluster =>
			crm_node -q --output-as=xml | grep -o 'quorum="true"' => quorum="true"`)
		script(t, l.Node("n3"), `attrd_updater -n c -N n1 -Q => name="c" host="n1" value="1"`)
	})

	t.Run("exporters", func(t *testing.T) {
		mentions(t, n1.Run("corosync-cfgtool", "-s"), "Local node ID 1", "addr\t= "+n1.Address, "3:\tconnected")
		n1.Systole("property", "set", "tolerance=5s")
		script(t, n1, "corosync-cmapctl -g runtime.config.totem.token => runtime.config.totem.token (u32) = 5000")
		ring := regexp.MustCompile(`Ring ID: +\w+\.\d+`)
		here, there := ring.FindString(n1.Run("corosync-quorumtool", "-p")),
			ring.FindString(l.Node("n2").Run("corosync-quorumtool"))
		if here == "" || here != there {
			t.Errorf("n1 has %q, and n2 has %q", here, there)
		}
	})
}
