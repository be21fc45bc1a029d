package cib

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sound = `<cib validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0">
<configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options">` +
	`<nvpair id="t" name="tolerance" value="3s"/></cluster_property_set></crm_config>
<nodes><node id="1" uname="n1"/><node id="2" uname="n2"/></nodes>
<resources>
<primitive id="web" class="ocf" provider="heartbeat" type="apache">
<instance_attributes id="params"><nvpair id="secret" name="password" value="hush"/></instance_attributes>
<meta_attributes id="meta"><nvpair id="role" name="target-role" value="Started"/></meta_attributes>
<operations><op id="monitor" name="monitor" interval="10s" timeout="20s"/></operations>
</primitive>
<clone id="pool"><primitive id="worker" class="systemd" type="worker"/></clone>
</resources>
<constraints>
<rsc_location id="home" rsc="web"><rule id="east" score="5">` +
	`<expression id="site" attribute="site" operation="eq" value="east"/></rule></rsc_location>
<rsc_order id="order" first="pool" then="web"/>
</constraints>
</configuration>
</cib>`

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	if found := Check(parsed(t, sound)); found.Errors != nil || found.Warnings != nil {
		t.Fatal(found)
	}
	for _, c := range [][3]string{
		{`id="worker"`, `id="web"`, `line 11: <primitive id="web">: the id is in use already, by the <primitive> on line 6`},
		{`id="worker"`, `id="a b"`, `id is "a b", but must be a name`},
		{`first="pool"`, `first="pol"`, `line 15: <rsc_order id="order">: first is "pol", but there is no such resource`},
		{`first="pool"`, `first="meta"`, `no such resource`},
		{`then="web"`, `than="web"`, `there is no attribute "than"`},
		{` then="web"`, ``, `needs either first and then, or <resource_set>`},
		{`uname="n2"`, `uname="N1"`, `the uname "n1" is in use already`},
		{` provider="heartbeat"`, ``, `needs a provider`},
		{`class="systemd"`, `class="upstart"`, `must be one of ocf, systemd`},
		{`interval="10s"`, `interval="often"`, `must be a duration`},
		{`value="3s"`, `value="3000"`, `tolerance is "3000", but must be a duration from 100ms to 10m0s`},
		{`value="Started"`, `value="Stoped"`, `line 8: <nvpair id="role">: target-role is "Stoped"`},
		{`operation="eq"`, `operation="is"`, `operation is "is"`},
		{` score="5"`, ``, `needs either score, or score-attribute`},
		{`</rule>`, `<rule id-ref="east"/></rule>`, `contains itself`},
		{`</rule>`, `<rule id-ref="site"/></rule>`, `no such <rule>`},
		{`rsc="web"`, `rsc-pattern="("`, `rsc-pattern`},
		{`<clone id="pool">`, `<clone id="pool"><primitive id="more" class="lsb" type="x"/>`, `may hold only one`},
		{`<nodes>`, `<nodes>n3`, `holds text`},
		{`<constraints>`, `<constraints><lifetime/>`, `use a location rule`},
		{`pacemaker-3.9`, `pacemaker-4.1`, `Systole reads pacemaker-1.0 to pacemaker-4.0`},
	} {
		err := ValidateChange(nil, parsed(t, strings.Replace(sound, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAnUnreadableTimeoutMayStayButNotArrive(t *testing.T) {
	good, bad := parsed(t, sound), parsed(t, strings.Replace(sound, "20s", "2o", 1))
	if Validate(bad) != nil || ValidateChange(bad, bad) != nil || ValidateChange(good, bad) == nil {
		t.Fatal(Check(bad), ValidateChange(bad, bad), ValidateChange(good, bad))
	}
}

// The table is what people read, and ReadOptions what the cluster does.
func TestTheTableOfOptionsTellsTheTruth(t *testing.T) {
	unset := ReadOptions(nil)
	read := func(pairs ...Pair) Options {
		options := ReadOptions(pairs)
		options.Pairs = nil
		return options
	}
	for _, option := range ClusterOptions.All() {
		if option.Default != "" && (option.Check(option.Default) != nil ||
			!reflect.DeepEqual(read(Pair{option.Name, option.Default}), unset)) {
			t.Errorf("%s is not the default of %s", option.Default, option.Name)
		}
		for _, value := range []string{"true", "false", "7", "off"} {
			for _, alias := range option.Aliases {
				if !reflect.DeepEqual(read(Pair{alias, value}), read(Pair{option.Name, value})) {
					t.Errorf("%s=%s is not the same as %s", alias, value, option.Name)
				}
			}
			if option.NoEffect != "" && !reflect.DeepEqual(read(Pair{option.Name, value}), unset) {
				t.Errorf("%s has an effect", option.Name)
			}
		}
	}
}

func TestUpgradeKeepsTheMeaning(t *testing.T) {
	root := parsed(t, `<cib validate-with="pacemaker-1.2"><configuration>
		<crm_config><cluster_property_set id="options"><attributes>
		  <nvpair id="a" name="default-resource-stickiness" value="100"/><nvpair id="b" name="default_action_timeout" value="90s"/>
		  <nvpair id="c" name="stonith_enabled" value="false"/><nvpair id="d" name="notification-agent" value="/bin/mail"/>
		  <nvpair id="e" name="enable-acl" value="true"/>
		</attributes></cluster_property_set></crm_config>
		<nodes><node id="1" uname="n1" type="normal"/></nodes>
		<resources><primitive id="pdu" class="stonith" type="fence_apc">
		  <instance_attributes id="params"><nvpair id="f" name="pcmk_poweroff_cmd" value="down"/></instance_attributes>
		  <operations><op id="start" name="start" interval="0" requires="nothing"/></operations>
		</primitive></resources>
		<constraints/>
		<acls><acl_user id="alice"><read id="r" xpath="/cib"/><deny id="n" tag="primitive"/></acl_user></acls>
		</configuration></cib>`)
	dropped, err := Upgrade(root)
	if err = errors.Join(err, Validate(root)); err != nil || len(dropped) != 1 || root.Get("validate-with") != Schema {
		t.Fatal(err, dropped)
	}
	config, _ := ReadConfig(root)
	pdu := config.Resource("pdu")
	got := fmt.Sprint(config.ResourceDefaults[0].Pairs, config.OperationDefaults[0].Pairs,
		pdu.Meta[0].Pairs, pdu.Params[0].Pairs, config.Options(time.Now()).Fencing)
	if want := "[{resource-stickiness 100}] [{timeout 90s}] [{requires nothing}] [{pcmk_off_action down}] false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	seen, err := ReadACL(root, "alice", nil).Visible(root)
	if err != nil || len(seen.Child("configuration").Child("resources").Children) > 0 {
		t.Errorf("alice sees the resource, or nothing: %v", err)
	}
}

func TestSecretsLeaveAnExportAndComeBack(t *testing.T) {
	root := parsed(t, sound)
	export := root.Clone()
	Redact(export)
	if strings.Contains(string(export.XML()), "hush") || Unredact(export.Clone(), NewDocument()) == nil {
		t.Fatal("the secret is in the export, or its placeholder is accepted without it")
	}
	if err := Unredact(export, root); err != nil || !export.Equal(root) {
		t.Fatal(err)
	}
}

func TestStatusReadsBackAsWritten(t *testing.T) {
	want := &Status{Quorate: true, ElectedID: "1", FeatureSet: FeatureSet,
		Nodes: []NodeState{{
			ID: "1", Name: "n1", InCluster: true, Online: true, Join: JoinMember, Expected: JoinMember,
			Attributes: Pairs{{"master-db", "5"}},
			Resources: []History{{ID: "db", Agent: Agent{"ocf", "heartbeat", "pgsql"}, Container: "vm",
				ShutdownLock: 7, Operations: []Operation{{
					ID: "db_monitor_1000", Task: TaskMonitor, Interval: time.Second, Call: 3,
					Outcome: OutcomeTimeout, Code: ExitError, Expect: ExitPromoted,
					Reason: "it's <late>", Changed: 9, Took: time.Minute, Queued: time.Millisecond,
					Digests:       Digests{"a", "b", "c", " d ", " e "},
					MigrateSource: "n1", MigrateTarget: "n2", FeatureSet: FeatureSet,
				}}}},
		}, {ID: "r1", Name: "r1", Remote: true, Fenced: true, InMaintenance: true, Resources: []History{}}},
		Tickets: []TicketState{{"east", true, true, 5, Pairs{{"owner", "1"}}}},
	}
	root := NewDocument()
	WriteStatus(root, want)
	text := string(root.XML())
	if got, err := ReadStatus(parsed(t, text)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%v\ngot  %+v\nwant %+v", err, got, want)
	}
	for _, grepped := range []string{`in_ccm="true" crmd="online" join="member" expected="member"`, `name="master-db" value="5"/>`} {
		if !strings.Contains(text, grepped) {
			t.Errorf("agents would miss %s in:\n%s", grepped, text)
		}
	}
}

// What passes validation can be used, and nothing makes the readers panic.
func FuzzDocument(f *testing.F) {
	f.Add(sound, "//primitive[@id='web']/..")
	f.Add(`<cib validate-with="pacemaker-1.0"><configuration><acls><acl_user><read/></acl_user></acls></configuration></cib>`,
		"count(//*)")
	f.Fuzz(func(t *testing.T, text, expression string) {
		root, err := ParseString(text)
		if err != nil {
			return
		}
		_, _ = Select(root, expression)
		_, _ = ReadStatus(root)
		_ = Patch(parsed(t, sound), root)
		_, _ = Upgrade(root)
		if ValidateChange(nil, root) == nil {
			if config, err := ReadConfig(root); err != nil || len(config.Problems) > 0 {
				t.Errorf("a valid document cannot be read: %v", err)
			}
		}
	})
}
