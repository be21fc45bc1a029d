package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/testenv"
)

const twoNodes = `<cib validate-with="pacemaker-3.9" admin_epoch="0" epoch="7" num_updates="3"><configuration><crm_config/>
<nodes><node id="1" uname="n1"/><node id="2" uname="n2"/></nodes>
<resources>
  <primitive id="web" class="ocf" provider="heartbeat" type="Dummy"/>
  <primitive id="far" class="ocf" provider="pacemaker" type="remote"/>
  <clone id="many"><meta_attributes id="m"><nvpair id="u" name="globally-unique" value="true"/>
      <nvpair id="x" name="clone-max" value="2"/></meta_attributes>
    <group id="pair"><primitive id="a" class="ocf" provider="p" type="a"/>
      <primitive id="b" class="ocf" provider="p" type="b"/></group></clone>
</resources><constraints/></configuration><status/></cib>`

func onDisk(t *testing.T) (*Cluster, string) {
	path := filepath.Join(t.TempDir(), "cib.xml")
	testenv.Must(t, os.WriteFile(path, []byte(twoNodes), 0o600))
	return File(path), path
}

// store keeps a configuration as an agent does: a commit must be made from the latest revision.
type store struct {
	sync.Mutex
	api.Snapshot
}

func inMemory() (*Cluster, *store, api.Mux) {
	s := &store{Snapshot: api.Snapshot{Revision: 1, Config: []byte(twoNodes), Status: cib.Status{Quorate: true}}}
	mux := api.Mux{}
	api.Read.Handle(mux, func(context.Context, api.Caller, api.ReadRequest) (api.Snapshot, error) {
		s.Lock()
		defer s.Unlock()
		return s.Snapshot, nil
	})
	api.Commit.Handle(mux, func(_ context.Context, _ api.Caller, request api.CommitRequest) (api.CommitReply, error) {
		s.Lock()
		defer s.Unlock()
		switch {
		case !s.Status.Quorate:
			return api.CommitReply{}, api.Errorf(api.CodeNoQuorum, "no quorum")
		case request.Base != s.Revision:
			return api.CommitReply{}, api.Errorf(api.CodeConflict, "stale")
		}
		s.Revision, s.Config = s.Revision+1, request.Config
		return api.CommitReply{Revision: s.Revision, Changed: true}, nil
	})
	return Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller.Right = api.RightAdmin
		return mux.RoundTrip(ctx, call)
	})), s, mux
}

func TestConcurrentEditsAllSurvive(t *testing.T) {
	file, _ := onDisk(t)
	live, _, _ := inMemory()
	counter := Attribute{Name: "counter"}
	for name, c := range map[string]*Cluster{"file": file, "live": live} {
		var editors sync.WaitGroup
		for range 40 {
			editors.Go(func() {
				if err := c.SetAttribute(t.Context(), counter, "value++"); err != nil {
					t.Error(err)
				}
			})
		}
		editors.Wait()
		if found, err := c.Attributes(t.Context(), counter); err != nil || len(found) != 1 || found[0].Value != "40" {
			t.Errorf("%s: %v, %v", name, found, err)
		}
	}
}

func TestNoDifferenceProvesNothingWithoutQuorum(t *testing.T) {
	c, s, _ := inMemory()
	nothing := func(*cib.Element) error { return nil }
	if err := c.Edit(t.Context(), "", nothing); err != nil || s.Revision != 1 {
		t.Errorf("with quorum: revision %d, %v", s.Revision, err)
	}
	s.Status.Quorate = false
	if err := c.Edit(t.Context(), "", nothing); api.CodeOf(err) != api.CodeNoQuorum {
		t.Errorf("without: %v", err)
	}
}

func TestAnEditOnANodeThatIsBehindActsOnTheCurrentConfiguration(t *testing.T) {
	counter := Attribute{Name: "counter"}
	for name, c := range map[string]struct {
		edit func(*Cluster) error
		want string
	}{
		"a change": {func(c *Cluster) error { return c.SetAttribute(t.Context(), counter, "value++") }, `value="6"`},
		"what seems no change": {func(c *Cluster) error { _, err := c.DeleteAttribute(t.Context(), counter); return err },
			"<configuration>"},
		"what seems to be wrong": {func(c *Cluster) error {
			return c.Edit(t.Context(), "", func(root *cib.Element) error {
				if !strings.Contains(string(root.XML()), "counter") {
					return errors.New("there is no counter")
				}
				root.Set("remark", "seen")
				return nil
			})
		}, `remark="seen"`},
	} {
		elected, s, _ := inMemory()
		testenv.Must(t, elected.SetAttribute(t.Context(), counter, "5"))
		stale, copied, _ := inMemory()
		copied.Status.Quorate = false
		behind := Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
			if call.To == api.Nearest {
				return stale.RoundTrip(ctx, call)
			}
			return elected.RoundTrip(ctx, call)
		}))
		if err := c.edit(behind); err != nil || s.Revision != 3 || !strings.Contains(string(s.Config), c.want) {
			t.Errorf("%s: revision %d, %v", name, s.Revision, err)
		}
	}
}

func TestAChangeOnAFollowerThatIsUpToDateReachesTheElectedNodeOnce(t *testing.T) {
	elected, _, _ := inMemory()
	near, copied, _ := inMemory()
	copied.Status.Quorate = false
	var forwarded []string
	follower := Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if call.To == api.Nearest {
			return near.RoundTrip(ctx, call)
		}
		forwarded = append(forwarded, call.Method)
		return elected.RoundTrip(ctx, call)
	}))
	testenv.Must(t, follower.SetAttribute(t.Context(), Attribute{Name: "counter"}, "1"))
	if len(forwarded) != 1 {
		t.Errorf("it called %v", forwarded)
	}
}

func TestAReadOnAFollowerThatIsBehindHasTheElectedNodesConfiguration(t *testing.T) {
	elected, _, _ := inMemory()
	testenv.Must(t, elected.SetAttribute(t.Context(), Attribute{Name: "counter"}, "5"))
	stale, _, _ := inMemory()
	for name, nearest := range map[string]api.Transport{"stale": stale, "failing": noRemoteAccess{}} {
		state, err := Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
			if call.To == api.Nearest {
				return nearest.RoundTrip(ctx, call)
			}
			return elected.RoundTrip(ctx, call)
		})).Read(t.Context())
		if err != nil || !strings.Contains(string(state.Root.XML()), "counter") {
			t.Errorf("with a %s copy: %+v, %v", name, state, err)
		}
	}
}

func TestFileVersions(t *testing.T) {
	c, path := onDisk(t)
	held, err := os.Open(path)
	testenv.Must(t, err)
	defer held.Close()
	for _, step := range []struct {
		attribute Attribute
		want      string
	}{
		{Attribute{Scope: ScopeTransient, Node: "n1", Name: "a"}, "7.4"},
		{Attribute{Scope: ScopeTransient, Node: "n1", Name: "a"}, "7.4"},
		{Attribute{Scope: ScopePermanent, Node: "n1", Name: "a"}, "8.0"},
	} {
		testenv.Must(t, c.SetAttribute(t.Context(), step.attribute, "1"))
		root, err := c.CIB(t.Context())
		testenv.Must(t, err)
		if got := root.Get("epoch") + "." + root.Get("num_updates"); got != step.want {
			t.Errorf("after %+v: version %s, want %s", step.attribute, got, step.want)
		}
	}
	if seen, _ := io.ReadAll(held); !strings.Contains(string(seen), `epoch="8"`) {
		t.Error("a descriptor that was open before does not see the change")
	}
}

func TestRefusedAndDryEditsChangeNothing(t *testing.T) {
	c, path := onDisk(t)
	err := c.Edit(t.Context(), "", func(root *cib.Element) error {
		Pin{Resource: "nothing", Node: "n1"}.Ban(root)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "nothing") {
		t.Errorf("a dangling reference: %v", err)
	}
	var seen Change
	c.DryRun = func(change Change) { seen = change }
	testenv.Must(t, c.SetAttribute(t.Context(), Attribute{Name: "a"}, "1"))
	if !seen.Changed || seen.Before.Equal(seen.After) {
		t.Error("the dry run shows no change")
	}
	if content, _ := os.ReadFile(path); string(content) != twoNodes {
		t.Errorf("the file has changed:\n%s", content)
	}
}

func TestAPipeIsReadOnceAndNeverWritten(t *testing.T) {
	r, w, err := os.Pipe()
	testenv.Must(t, err)
	defer r.Close()
	_, err = io.WriteString(w, twoNodes)
	testenv.Must(t, errors.Join(err, w.Close()))
	c := File(fmt.Sprintf("/dev/fd/%d", r.Fd()))
	for range 2 {
		state, err := c.Read(t.Context())
		if testenv.Must(t, err); len(state.Config.Nodes) != 2 {
			t.Errorf("nodes: %v", state.Config.Nodes)
		}
	}
	if err := c.SetAttribute(t.Context(), Attribute{Name: "a"}, "1"); api.CodeOf(err) != api.CodeInvalid {
		t.Errorf("writing: %v", err)
	}
}

func TestSettle(t *testing.T) {
	c, _, mux := inMemory()
	busy := api.Progress{Remaining: 3,
		Running: []cib.Action{{Kind: cib.ActionRun, Task: cib.TaskStart, Resource: "web", Node: "n1"}}}
	calls := 0
	api.Settle.Handle(mux, func(ctx context.Context, _ api.Caller, _ api.SettleRequest) (api.Progress, error) {
		switch calls++; calls {
		case 2:
			return api.Progress{}, api.Errorf(api.CodeNoQuorum, "an election")
		case 3:
			return api.Progress{Settled: true}, nil
		case 5:
			<-ctx.Done()
			return api.Progress{}, ctx.Err()
		}
		return busy, nil
	})
	var reports []string
	testenv.Must(t, c.Settle(t.Context(), func(p api.Progress) { reports = append(reports, Pending(p)...) }))
	if got := strings.Join(reports, "; "); got != "start of web on n1; 2 more to come; an election" {
		t.Errorf("reports: %s", got)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := c.Settle(ctx, nil); api.CodeOf(err) != api.CodeTimeout || !strings.Contains(err.Error(), "start of web on n1") {
		t.Errorf("running out of time: %v", err)
	}
}

func TestAStatusIsOfTheSameRevisionAsItsConfiguration(t *testing.T) {
	cluster, s, mux := inMemory()
	api.Read.Handle(mux, func(context.Context, api.Caller, api.ReadRequest) (api.Snapshot, error) {
		s.Lock()
		defer s.Unlock()
		s.Revision++
		s.Status.ElectedID = fmt.Sprint(s.Revision)
		return s.Snapshot, nil
	})
	state, err := cluster.Read(t.Context())
	testenv.Must(t, err)
	if state.Status.ElectedID != fmt.Sprint(state.Revision) {
		t.Errorf("revision %d came with the status of %s", state.Revision, state.Status.ElectedID)
	}
}
