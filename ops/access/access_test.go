package access

import (
	"context"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/scheduler"
)

const configuration = `<cib><configuration>
	<crm_config><cluster_property_set id="cib-bootstrap-options">
		<nvpair id="f" name="stonith-enabled" value="false"/>
	</cluster_property_set></crm_config>
	<nodes><node id="1" uname="n1"/><node id="2" uname="n2"/></nodes>
	<resources>
		<primitive id="r1" class="ocf" provider="pacemaker" type="remote"/>
		<group id="g"><primitive id="a" class="ocf" provider="test" type="A">
			<instance_attributes id="a-params"><nvpair id="a-password" name="password" value="hunter2"/></instance_attributes>
			<meta_attributes id="a-meta"><nvpair id="a-role" name="target-role" value="Started"/></meta_attributes>
			<operations><op id="a-monitor" name="monitor" interval="5s"/></operations>
		</primitive></group>
		<clone id="c"><primitive id="b" class="ocf" provider="test" type="B"/></clone>
	</resources>
	<constraints><rsc_location id="home" rsc="g" node="n1" score="5"/></constraints>
</configuration></cib>`

func parse(t testing.TB, text string) *cib.Element {
	root, err := cib.ParseString(text)
	testenv.Must(t, err)
	return root
}

func TestAnyRunOfSteeringIsAnOperators(t *testing.T) {
	before := parse(t, configuration)
	rapid.Check(t, func(t *rapid.T) {
		d := define.Open(before.Clone())
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			id := rapid.SampledFrom([]string{"g", "a", "c", "b"}).Draw(t, "resource")
			node := rapid.SampledFrom([]string{"n1", "n2", "r1"}).Draw(t, "node")
			var err error
			switch rapid.IntRange(0, 4).Draw(t, "kind") {
			case 0:
				toggles := []change.Switch{change.Enable, change.Disable, change.Manage, change.Unmanage}
				_, err = rapid.SampledFrom(toggles).Draw(t, "switch").Resources(d, []string{id})
			case 1:
				toggles := []change.Switch{change.Standby, change.Unstandby, change.Maintenance, change.Unmaintenance}
				_, err = rapid.SampledFrom(toggles).Draw(t, "switch").Nodes(d, []string{node})
			case 2:
				_, err = change.Ban(d, ops.Pin{Resource: id, Node: node, Until: time.Now()})
			case 3:
				_, err = change.Clear(d, id, "")
			case 4:
				err = d.SetProperties(cib.Pairs{{Name: "maintenance-mode", Value: "true"}})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if !OnlySteers(before, d.Root) {
			t.Fatalf("refused:\n%s", d.Root.XML())
		}
	})
}

func TestAnOperatorDefinesNothing(t *testing.T) {
	for _, edit := range [][2]string{
		{`type="A"`, `type="C"`},
		{`value="hunter2"`, `value="other"`},
		{`interval="5s"`, `interval="6s"`},
		{`name="target-role" value="Started"`, `name="remote-node" value="true"`},
		{`value="Started"`, `value="$(reboot)"`},
		{`<nvpair id="a-password"`, `<nvpair id="x" name="target-role" value="Stopped"/><nvpair id="a-password"`},
		{`<nvpair id="a-role"`, `<nvpair id-ref="a-password" name="is-managed"/><nvpair id="a-role"`},
		{`<meta_attributes id="a-meta">`, `<meta_attributes id-ref="a-params"/><meta_attributes id="a-meta">`},
		{`value="false"`, `value="true"`},
		{`<node id="2" uname="n2"/>`, ``},
		{`score="5"`, `score="6"`},
		{`</constraints>`, `<rsc_order id="cli-ban-x" first="g" then="c"/></constraints>`},
		{`</resources>`, `<primitive id="cli-ban-y" class="lsb" type="x"/></resources>`},
		{`</configuration>`, `<alerts><alert id="x" path="/bin/sh"/></alerts></configuration>`},
		{`<cib>`, `<cib admin_epoch="9">`},
	} {
		if OnlySteers(parse(t, configuration), parse(t, strings.Replace(configuration, edit[0], edit[1], 1))) {
			t.Errorf("an operator may change %s into %s", edit[0], edit[1])
		}
	}
}

// A masked copy must plan what the cluster does: nothing if all is current, and a restart if the hidden password has changed.
func TestAMaskedCopyPlansAsTheClusterDoes(t *testing.T) {
	config, err := cib.ReadConfig(parse(t, configuration))
	testenv.Must(t, err)
	simulation := scheduler.Simulate(config, &cib.Status{Quorate: true}, time.Now())
	testenv.Must(t, simulation.NodeUp("n1"))
	for range 4 {
		simulation.Run(simulation.Plan(), nil)
	}
	digest := cib.Digest(cib.Pairs{{Name: "password", Value: "hunter2"}})
	for password, restarts := range map[string]bool{"hunter2": false, "changed": true} {
		agent := api.Mux{}
		api.Read.Handle(agent, func(context.Context, api.Caller, api.ReadRequest) (api.Snapshot, error) {
			return api.Snapshot{
				Revision: 1,
				Config:   []byte(strings.Replace(configuration, "hunter2", password, 1)),
				Status:   *simulation.Status,
			}, nil
		})
		api.Stacks.Handle(agent, func(context.Context, api.Caller, api.None) (api.StacksReply, error) { return api.StacksReply{}, nil })
		for _, token := range []Token{{Role: Admin}, {Role: Viewer}} {
			cluster := ops.Live(Masking(Guard(agent, token, "n1"), token))
			document, err := cluster.CIB(t.Context())
			testenv.Must(t, err)
			text := string(document.XML())
			if hasPassword, hasDigest := strings.Contains(
				text,
				password,
			), strings.Contains(
				text,
				digest,
			); hasPassword != hasDigest ||
				hasDigest != (token.Role == Admin) {
				t.Errorf("%s sees the password: %t, and its digest: %t", token.Role, hasPassword, hasDigest)
			}
			state, err := cluster.Read(t.Context())
			testenv.Must(t, err)
			if changes := scheduler.Schedule(state.Config, state.Status, time.Now()).Changes(); (len(changes) > 0) != restarts {
				t.Errorf("with the password %s, %s plans %v", password, token.Role, changes)
			}
		}
	}
}

func TestRolesAreReadInAnyLetterCase(t *testing.T) {
	for text, want := range map[string]Role{"Viewer": Viewer, "ADMIN": Admin, "ACL:Web": "acl:Web", "acl:": "", "root": "", "": ""} {
		if got, err := ParseRole(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if Role("from-a-later-build").Meets(Watch) {
		t.Error("an unknown role may read")
	}
}
