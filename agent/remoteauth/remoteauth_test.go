package remoteauth

import (
	"context"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/api"
)

const document = `<cib epoch="4"><configuration>
<crm_config>
  <cluster_property_set id="cib-bootstrap-options"><nvpair id="o1" name="stonith-enabled" value="true"/></cluster_property_set>
  <cluster_property_set id="redis_replication"><nvpair id="r1" name="redis_REPL_INFO" value="n1"/></cluster_property_set>
</crm_config>
<nodes><node id="1" uname="n1"/></nodes>
<resources>
  <template id="ipmi" class="stonith" type="fence_ipmilan">
    <instance_attributes id="t"><nvpair id="t1" name="password" value="secret-1"/></instance_attributes></template>
  <primitive id="f1" template="ipmi"><instance_attributes id="f">
    <nvpair id="f1a" name="snmp_community" value="secret-2"/>
    <nvpair id="f1b" name="pcmk_host_list" value="n1"/></instance_attributes></primitive>
  <primitive id="f2" class="stonith" type="fence_apc"><instance_attributes id-ref="shared"/>
    <instance_attributes id="g"><nvpair id-ref="q2" name="login"/></instance_attributes></primitive>
  <primitive id="web" class="ocf" provider="heartbeat" type="Dummy">
    <instance_attributes id="shared"><nvpair id="s1" name="key" value="secret-3"/></instance_attributes></primitive>
  <bundle id="db"><docker image="i" options="-e WORD=secret-9"/>
    <primitive id="sql"><instance_attributes id="q">
    <nvpair id="q2" name="user" value="secret-8"/>
    <nvpair id="q1" name="replication_passwd" value="secret-7"/></instance_attributes></primitive></bundle>
</resources>
<constraints><rsc_location id="cli-ban-web-on-n1" rsc="web" node="n1" score="-INFINITY"/></constraints>
<alerts><alert id="a" path="/a"><recipient id="a1" value="https://secret-4"/></alert></alerts>
</configuration></cib>`

// cluster stands for the controller behind a guard.
type cluster struct {
	remote    api.Transport
	committed string
	written   []api.AttributeUpdate
}

func newCluster() *cluster {
	c, mux := &cluster{}, api.Mux{}
	api.Read.Handle(mux, func(context.Context, api.Caller, api.ReadRequest) (api.Snapshot, error) {
		return api.Snapshot{Revision: 4, Config: []byte(document), Status: cib.Status{Nodes: []cib.NodeState{{
			Attributes: cib.Pairs{{Name: "#digests-all", Value: "secret-5"}},
			Resources: []cib.History{
				{Agent: cib.Agent{Class: "stonith"}, Operations: []cib.Operation{{Digests: cib.Digests{All: "secret-6"}}}},
			},
		}}}}, nil
	})
	api.Commit.Handle(mux, func(_ context.Context, _ api.Caller, r api.CommitRequest) (api.CommitReply, error) {
		c.committed = string(r.Config)
		return api.CommitReply{}, nil
	})
	api.SetAttribute.Handle(mux, func(_ context.Context, _ api.Caller, u api.AttributeUpdate) (api.None, error) {
		c.written = append(c.written, u)
		return api.None{}, nil
	})
	api.Settle.Handle(mux, func(context.Context, api.Caller, api.SettleRequest) (api.Progress, error) {
		start := func(resource, node string) cib.Action {
			return cib.Action{Task: cib.TaskStart, Resource: resource, Node: node, Agent: cib.Agent{Type: "docker"}}
		}
		return api.Progress{Running: []cib.Action{
			start("db-docker-0", "r1"), start("db-docker-1", "r2"), start("r-docker-2", "r1"),
		}}, nil
	})
	api.IssueCredential.Handle(mux, func(_ context.Context, _ api.Caller, node string) ([]byte, error) { return []byte(node), nil })
	api.Fail.Handle(mux, func(context.Context, api.Caller, api.FailRequest) (api.None, error) { return api.None{}, nil })
	guard := New(Config{
		Next: mux, Self: api.Caller{Right: api.RightAdmin},
		IsRemote: func(node string) bool { return strings.HasPrefix(node, "r") },
	})
	c.remote = api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = api.Caller{Right: api.RightAgent, Node: "r1", Remote: true}
		return guard.RoundTrip(ctx, call)
	})
	return c
}

func TestARemoteReadsNoSecret(t *testing.T) {
	reply, err := newCluster().remote.RoundTrip(t.Context(), api.Call{Method: api.Read.Name, Body: []byte{0x80}})
	text := string(reply)
	if err != nil || strings.Contains(text, "secret") || !strings.Contains(text, `name="pcmk_host_list" value="n1"`) {
		t.Fatalf("it read %q, %v", text, err)
	}
}

func TestWhatARemoteMayCommit(t *testing.T) {
	set := func(kind, name string) string {
		return `<` + kind + ` id="new"><nvpair id="new-1" name="` + name + `" value="1"/></` + kind + `>`
	}
	remoteNode := func(name, attribute string) string {
		return `<nodes><node id="` + name + `" uname="` + name + `" type="remote">` + set("instance_attributes", attribute) + `</node>`
	}
	for _, c := range []struct {
		allowed  bool
		old, new string
	}{
		{true, `name="redis_REPL_INFO" value="n1"`, `name="redis_REPL_INFO" value="r1"`},
		{true, `<crm_config>`, `<crm_config>` + set("cluster_property_set", "mysql_REPL_INFO")},
		{true, `<nodes>`, remoteNode("r1", "standby")},
		{true, `<node id="1" uname="n1"/>`, `<node id="1" uname="n1">` + set("instance_attributes", "pgsql-data-status") + `</node>`},
		{true, `<constraints>`,
			`<constraints><rsc_location id="cli-ban-web-on-r1" rsc="web" role="Promoted" node="r1" score="-INFINITY"/>`},

		{false, `<resources>`, `<resources><primitive id="x" class="lsb" type="x"/>`},
		{false, `value="true"`, `value="false"`},
		{false, `<crm_config>`, `<crm_config>` + set("cluster_property_set", "fencing-enabled")},
		{false, `<crm_config>`, `<crm_config>` + set("cluster_property_set", "tolerance")},
		{false, `<crm_config>`, `<crm_config><cluster_property_set id-ref="shared"/>`},
		{false, `<nvpair id="r1"`, `<nvpair id="t1" name="leak" value="******"/><nvpair id="r1"`},
		{false, `<nvpair id="r1"`, `<nvpair id-ref="t1" name="leak"/><nvpair id="r1"`},
		{false, `name="password" value="******"`, `name="password" value="mine"`},
		{false, `<nodes>`, remoteNode("r1", "terminate")},
		{false, `<nodes>`, remoteNode("r2", "standby")},
		{false, `<nodes>`, remoteNode("n1", "x")},
		{false, `<node id="1" uname="n1"/>`, ``},
		{false, `<constraints>`, `<constraints><rsc_location id="cli-ban-web-on-r1" rsc="web" node="r1" score="INFINITY"/>`},
		{false, `<rsc_location id="cli-ban-web-on-n1" rsc="web" node="n1" score="-INFINITY"/>`, ``},
		{false, `</configuration>`, `<acls/></configuration>`},
		{false, `</configuration>`, `</configuration><configuration/>`},
		{false, `epoch="4"`, `epoch="4" admin_epoch="9"`},
	} {
		cluster := newCluster()
		read, err := api.Read.Call(t.Context(), cluster.remote, api.ReadRequest{})
		if err != nil || !strings.Contains(string(read.Config), c.old) {
			t.Fatalf("no %s in %s: %v", c.old, read.Config, err)
		}
		_, err = api.Commit.Call(t.Context(), cluster.remote, api.CommitRequest{
			Base: 4, Config: []byte(strings.Replace(string(read.Config), c.old, c.new, 1)),
		})
		want, _ := cib.ParseString(strings.Replace(document, c.old, c.new, 1))
		if c.allowed && (err != nil || cluster.committed != string(want.CompactXML())) {
			t.Errorf("%s gives %v, and commits %s", c.new, err, cluster.committed)
		}
		if !c.allowed && (api.CodeOf(err) != api.CodeDenied || cluster.committed != "") {
			t.Errorf("%s in place of %s gives %v", c.new, c.old, err)
		}
	}
}

func TestWhatARemoteMayWrite(t *testing.T) {
	c := newCluster()
	allowed := []api.AttributeUpdate{
		{Name: "shutdown"}, {Node: "n1", Name: "master-db"}, {Name: "#health-cpu"}, {Pattern: "^master-", Delete: true},
	}
	for _, u := range allowed {
		if _, err := api.SetAttribute.Call(t.Context(), c.remote, u); err != nil {
			t.Errorf("%+v: %v", u, err)
		}
	}
	for _, u := range []api.AttributeUpdate{
		{Name: "terminate"}, {Node: "n1", Name: "terminate"}, {Node: "n1", Name: "shutdown"}, {Node: "n1", Name: "#attrd-protocol"},
		{Node: "n1", Name: "#health-cpu"}, {Node: "n1", Pattern: "x", Delete: true}, {Pattern: ".", Delete: true},
	} {
		if _, err := api.SetAttribute.Call(t.Context(), c.remote, u); err == nil {
			t.Errorf("%+v was written", u)
		}
	}
	if len(c.written) != len(allowed) || c.written[0].Node != "r1" {
		t.Errorf("it wrote %+v", c.written)
	}
}

func TestOtherCalls(t *testing.T) {
	c := newCluster()
	for guest, allowed := range map[string]bool{"db-0": true, "db-1": false, "r-2": false, "n1": false, "": false} {
		got, err := api.GuestCredential.Call(t.Context(), c.remote, guest)
		if allowed && string(got) != guest || !allowed && api.CodeOf(err) != api.CodeDenied {
			t.Errorf("the credential of %q: %q, %v", guest, got, err)
		}
	}
	for node, allowed := range map[string]bool{"": true, "r1": true, "n1": false} {
		if _, err := api.Fail.Call(t.Context(), c.remote, api.FailRequest{Resource: "web", Node: node}); (err == nil) != allowed {
			t.Errorf("failing a resource on %q: %v", node, err)
		}
	}
	if _, err := api.IssueCredential.Call(t.Context(), c.remote, "r1"); api.CodeOf(err) != api.CodeDenied {
		t.Errorf("a call that is not listed gives %v", err)
	}
}
