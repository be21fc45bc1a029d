package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"systole/agent/nodecalls"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/logbook"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
	"systole/internal/wire"
)

// handlers returns those of a server that has no running parts.
func handlers(t *testing.T) api.Mux {
	t.Helper()
	cluster, err := settings.New("test", []string{"n1=" + testenv.Loopback()})
	testenv.Must(t, err)
	mesh, err := wire.NewMesh(wire.Config{Self: "n1", Settings: cluster, Keys: keys.New(), Logger: slog.New(slog.DiscardHandler)})
	testenv.Must(t, err)
	mux, root := New(Config{Self: "n1", Mesh: mesh}).Mux, paths.Root(t.TempDir())
	nodecalls.Node{Name: "n1", Root: root, Book: logbook.New(root)}.Handle(mux)
	return mux
}

func TestOnlyAdminsReachAnyMethodThatIsNotListedHere(t *testing.T) {
	forAgents := strings.Fields("agent-state commit fail get-attributes identify list-devices read set-attribute settle")
	mux := handlers(t)
	for name, caller := range map[string]api.Caller{
		"a user under ACLs": {Right: api.RightAgent, User: "bob"},
		"a remote node":     {Right: api.RightAgent, User: "r1", Node: "r1", Remote: true},
		"nobody":            {User: "root"},
	} {
		var reached []string
		for _, method := range slices.Sorted(maps.Keys(mux)) {
			if _, err := mux.Find(api.Call{Method: method, Caller: caller}); api.CodeOf(err) != api.CodeDenied {
				reached = append(reached, method)
			}
		}
		want := forAgents
		if caller.Right == api.RightNone {
			want = nil
		}
		if !slices.Equal(reached, want) {
			t.Errorf("%s reaches %v", name, reached)
		}
	}
}

func TestEachMethodIsAuditedOrKnownToNeedNoRule(t *testing.T) {
	const (
		readOnly = `agent-state ask-device audit check-controllers check-fencing check-force check-own-fencing check-rejoin
			check-retire-keys check-rotate-key events examine examine-self fence-ways find-token get-attributes held-secrets identify
			knock list-devices list-tokens membership plan probe-newcomer read read-job read-log read-usage revisions settle stacks
			support-files web-authority`
		// These enter their acts themselves, or are parts of a call that does.
		selfAudited = "commit debug-action key-step restore set-ticket store-secret"
	)
	exempt := strings.Fields(readOnly + " " + selfAudited)
	for method := range handlers(t) {
		if _, audited := auditRules()[method]; audited == slices.Contains(exempt, method) {
			t.Errorf("%s must either have a rule in auditRules, or be listed here", method)
		}
	}
}

func TestOnlyRootRunsCommandsOnNodes(t *testing.T) {
	mux := handlers(t)
	for name, call := range map[string]api.Call{
		"an admin who is not root": {Caller: api.Caller{Right: api.RightAdmin, User: "bob"}},
		"a token":                  {Caller: api.Caller{Right: api.RightAdmin, User: "root"}, Origin: api.Origin{Token: "deploy"}},
	} {
		as := api.TransportFunc(func(ctx context.Context, sent api.Call) ([]byte, error) {
			sent.Caller, sent.Origin = call.Caller, call.Origin
			return mux.RoundTrip(ctx, sent)
		})
		_, err := api.StartJob.Call(t.Context(), as, api.Job{ID: "job", Command: []string{"true"}})
		if api.CodeOf(err) != api.CodeDenied {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// guarded lets bob read all but the fence device, and change only web.
const guarded = `<cib validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0"><configuration>
<crm_config><cluster_property_set id="o"><nvpair id="o-acl" name="enable-acl" value="true"/></cluster_property_set></crm_config>
<nodes/><resources>
  <primitive id="web" class="ocf" provider="lab" type="Journal"/>
  <primitive id="db" class="ocf" provider="lab" type="Journal"/>
  <primitive id="power" class="stonith" type="fence_lab">
    <instance_attributes id="p"><nvpair id="p-login" name="login" value="sesame"/></instance_attributes>
  </primitive>
</resources><constraints/><acls>
  <acl_role id="webmaster">
    <acl_permission id="all" kind="read" xpath="/cib"/>
    <acl_permission id="own" kind="write" reference="web"/>
    <acl_permission id="hidden" kind="deny" reference="power"/>
  </acl_role>
  <acl_target id="bob"><role id="webmaster"/></acl_target>
</acls></configuration></cib>`

func TestAUserUnderACLsSeesAndChangesOnlyWhatTheyAllow(t *testing.T) {
	bob := api.Caller{Right: api.RightAgent, User: "bob"}
	snapshot, err := visible(bob, api.Snapshot{Config: []byte(guarded)})
	testenv.Must(t, err)
	if seen := string(snapshot.Config); strings.Contains(seen, "sesame") || !strings.Contains(seen, `id="db"`) {
		t.Fatalf("bob sees %s", seen)
	}
	if _, err := visible(api.Caller{Right: api.RightAgent, User: "eve"}, api.Snapshot{Config: []byte(guarded)}); err == nil {
		t.Error("a user without a role may read")
	}

	edit := func(before, after string) (*cib.Element, error) {
		current, err := cib.ParseString(guarded)
		testenv.Must(t, err)
		draft, err := cib.ParseString(strings.Replace(string(snapshot.Config), before, after, 1))
		testenv.Must(t, err)
		return permitted(bob, current, draft)
	}
	next, err := edit(`id="web"`, `id="web" description="new"`)
	testenv.Must(t, err)
	if stored := string(next.CompactXML()); !strings.Contains(stored, "sesame") || !strings.Contains(stored, `description="new"`) {
		t.Errorf("bob's change, or what is hidden from him, is lost: %s", stored)
	}
	for _, change := range [][2]string{
		{`id="db"`, `id="db" description="new"`},
		{`name="enable-acl" value="true"`, `name="enable-acl" value="false"`},
		{`kind="deny"`, `kind="write"`},
		{`</resources>`, `<primitive id="mine" class="ocf" provider="lab" type="Journal"/></resources>`},
	} {
		if _, err := edit(change[0], change[1]); api.CodeOf(err) != api.CodeDenied {
			t.Errorf("%s: %v", change[1], err)
		}
	}
	if _, err := permitted(bob, nil, next); api.CodeOf(err) != api.CodeDenied {
		t.Errorf("the first configuration: %v", err)
	}
}
