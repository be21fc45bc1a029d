package table

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"systole/internal/api"
)

var epoch = time.Unix(1_800_000_000, 0)

func set(t rapid.TB, table *Table, now time.Time, u api.AttributeUpdate) {
	t.Helper()
	if err := table.Set(u, now); err != nil {
		t.Fatal(err)
	}
}

func value(table *Table, node, name string) string {
	for _, a := range table.Get(api.AttributeQuery{Node: node, Name: name}) {
		return a.Value
	}
	return ""
}

func shown(table *Table, node string) string {
	_, pairs := table.Published(node)
	return fmt.Sprint(pairs)
}

func send(from, to *Table, now time.Time) {
	for _, e := range from.Since(0, "") {
		to.Merge(e, from.self, now)
	}
}

// In any order of messages and of news about the membership, what a node wrote
// after its reboot survives, and what it wrote before never applies again.
func TestARebootNeverLosesNewValuesNorKeepsOldOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a", "b", "c"})
		observer := New("observer")
		var events []func()
		want := map[string]string{}
		for boot := uint64(1); boot <= 3; boot++ {
			clear(want)
			node := New("n")
			node.SetBoot("n", boot)
			for i := range rapid.IntRange(1, 5).Draw(t, "writes") {
				// The wall clock may step either way at any time.
				now := epoch.Add(time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour)
				u := api.AttributeUpdate{Node: "n", Name: name.Draw(t, "name"), Value: fmt.Sprint(boot, "/", i)}
				before := node.Changes()
				set(t, node, now, u)
				want[u.Name] = u.Value
				e := node.Since(before, "")[0]
				for range rapid.IntRange(1, 2).Draw(t, "copies") {
					events = append(events, func() { observer.Merge(e, "n", epoch) })
				}
			}
			events = append(events, func() { observer.SetBoot("n", boot) })
			if boot < 3 {
				events = append(events, func() { observer.Retire("n", boot) })
			}
		}
		for _, event := range rapid.Permutation(events).Draw(t, "order") {
			event()
			boot, pairs := observer.Published("n")
			for _, p := range pairs {
				if !strings.HasPrefix(p.Value, fmt.Sprint(boot, "/")) {
					t.Fatalf("boot %d shows %v", boot, p)
				}
			}
		}
		got := map[string]string{}
		_, pairs := observer.Published("n")
		for _, p := range pairs {
			got[p.Name] = p.Value
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// Actions run one after another on any controllers, whose clocks disagree. Each
// adds one to a counter, and before the next its controller sends each peer only
// what changed since it last did. Stale copies arrive at any time.
func TestEachActionSeesWhatTheOneBeforeWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tables := []*Table{New("a"), New("b"), New("c")}
		var acknowledged [3][3]uint64
		var stale []Entry
		pick := rapid.IntRange(0, 2)
		for step := range rapid.IntRange(1, 30).Draw(t, "actions") {
			writer := pick.Draw(t, "writer")
			set(t, tables[writer], epoch.Add(time.Duration(writer)*time.Hour),
				api.AttributeUpdate{Node: "r", Name: "count", Value: "value++"})
			if got := value(tables[writer], "r", "count"); got != strconv.Itoa(step+1) {
				t.Fatalf("action %d counted to %s", step+1, got)
			}
			// The write may be flushed by a controller that only learned of it.
			flusher := pick.Draw(t, "flusher")
			deliver := func(from, to int) {
				for _, e := range tables[from].Since(acknowledged[from][to], tables[to].self) {
					tables[to].Merge(e, tables[from].self, epoch)
					stale = append(stale, e)
				}
				acknowledged[from][to] = tables[from].Changes()
			}
			deliver(writer, flusher)
			for to := range tables {
				deliver(flusher, to)
			}
			tables[pick.Draw(t, "late")].Merge(rapid.SampledFrom(stale).Draw(t, "copy"), "d", epoch)
		}
	})
}

func TestTablesConverge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tables := []*Table{New("a"), New("b"), New("c")}
		pick, node := rapid.SampledFrom(tables), rapid.SampledFrom([]string{"a", "r"})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				set(t, pick.Draw(t, "at"), epoch, api.AttributeUpdate{
					Node: node.Draw(t, "node"), Name: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "name"),
					Value:   rapid.SampledFrom([]string{"", "1", "2", "value++"}).Draw(t, "value"),
					Delay:   time.Duration(rapid.IntRange(0, 2).Draw(t, "delay")) * time.Second,
					Private: rapid.Bool().Draw(t, "private"), SetDelay: rapid.Bool().Draw(t, "set delay"),
				})
			},
			"boot": func(t *rapid.T) {
				pick.Draw(t, "at").SetBoot(node.Draw(t, "node"), rapid.Uint64Range(1, 3).Draw(t, "boot"))
			},
			"send": func(t *rapid.T) { send(pick.Draw(t, "from"), pick.Draw(t, "to"), epoch) },
		})
		for _, pair := range [][2]int{{1, 0}, {2, 0}, {0, 1}, {0, 2}} {
			send(tables[pair[0]], tables[pair[1]], epoch)
		}
		all := api.AttributeQuery{AllNodes: true}
		for _, table := range tables {
			table.Tick(epoch.Add(time.Minute))
			if !slices.Equal(table.Get(all), tables[0].Get(all)) || shown(table, "r") != shown(tables[0], "r") {
				t.Fatalf("%s has %v and shows %s; a has %v and shows %s",
					table.self, table.Get(all), shown(table, "r"), tables[0].Get(all), shown(tables[0], "r"))
			}
		}
	})
}

func TestDampenedValuesOfAllNodesAppearTogether(t *testing.T) {
	a, b := New("a"), New("b")
	ping := func(node, value string, at time.Duration) {
		set(t, a, epoch.Add(at), api.AttributeUpdate{Node: node, Name: "ping", Value: value, Delay: 5 * time.Second})
	}
	expect := func(table *Table, at time.Duration, want string) {
		t.Helper()
		table.Tick(epoch.Add(at))
		if got := shown(table, "a") + shown(table, "b"); got != want {
			t.Fatalf("at %s, %s shows %s, want %s", at, table.self, got, want)
		}
	}
	ping("a", "1", 0)
	ping("b", "1", 4*time.Second)
	expect(a, 4*time.Second, "[][]")
	expect(a, 5*time.Second, "[{ping 1}][{ping 1}]")

	ping("a", "0", 10*time.Second)
	if got := value(a, "a", "ping"); got != "0" {
		t.Fatalf("a read gives %q", got)
	}
	send(a, b, epoch.Add(10*time.Second))
	expect(b, 10*time.Second, "[{ping 1}][{ping 1}]") // a newcomer shows what its peers show
	set(t, a, epoch.Add(11*time.Second), api.AttributeUpdate{Publish: true})
	send(a, b, epoch.Add(11*time.Second))
	expect(b, 11*time.Second, "[{ping 0}][{ping 1}]")
}

func TestUpdates(t *testing.T) {
	type update = api.AttributeUpdate
	for name, c := range map[string]struct {
		updates    []update
		want, show string
	}{
		"sum":             {[]update{{Name: "x", Value: "value+=5"}, {Name: "x", Value: "value++"}}, "x=6", "[{x 6}]"},
		"sum at infinity": {[]update{{Name: "x", Value: "INFINITY"}, {Name: "x", Value: "value++"}}, "x=1000000", "[{x 1000000}]"},
		"stays private":   {[]update{{Name: "x", Value: "1", Private: true}, {Name: "x", Value: "2"}}, "x=2", "[]"},
		"pattern": {
			[]update{{Name: "ab", Value: "1"}, {Name: "#a", Value: "1"}, {Name: "c", Value: "1"}, {Pattern: "a", Delete: true}},
			"#a=1 c=1", "[{#a 1} {c 1}]",
		},
		"keeps its delay": {[]update{{Name: "x", Value: "1"}, {Name: "x", Value: "2", Delay: time.Hour}}, "x=2", "[{x 2}]"},
		"new delay": {
			[]update{{Name: "x", Value: "1"}, {Name: "x", KeepValue: true, SetDelay: true, Delay: time.Hour}, {Name: "x", Value: "2"}},
			"x=2", "[{x 1}]",
		},
	} {
		table := New("a")
		for _, u := range c.updates {
			u.Node = "a"
			set(t, table, epoch, u)
		}
		var got []string
		for _, a := range table.Get(api.AttributeQuery{Node: "a"}) {
			got = append(got, a.Name+"="+a.Value)
		}
		if strings.Join(got, " ") != c.want || shown(table, "a") != c.show {
			t.Errorf("%s: has %v and shows %s, want %s and %s", name, got, shown(table, "a"), c.want, c.show)
		}
	}
}

func TestRefusedAndRepeatedWritesChangeNothing(t *testing.T) {
	table := New("a")
	big := strings.Repeat("x", MaxValue)
	for i := 0; table.Set(api.AttributeUpdate{Node: "a", Name: strconv.Itoa(i), Value: big}, epoch) == nil; i++ {
		if i > MaxNodeBytes/MaxValue {
			t.Fatal("a node's attributes have no limit")
		}
	}
	before := table.Changes()
	set(t, table, epoch, api.AttributeUpdate{Node: "a", Name: "0", Value: big})
	set(t, table, epoch, api.AttributeUpdate{Node: "a", Name: "absent", Delete: true})
	for _, u := range []api.AttributeUpdate{
		{Name: "x", Value: "1"}, {Node: "b", Value: "1"}, {Node: "b", Name: "x\n", Value: "1"}, {Node: "b", Pattern: "(", Value: "1"},
		{Node: "b", Name: "x", Value: big + "x"}, {Node: "b", Name: "x", Value: "\x00"}, {Node: "b", Name: "x", Value: "1", Delay: -1},
	} {
		if err := table.Set(u, epoch); api.CodeOf(err) != api.CodeInvalid {
			t.Errorf("%.40v gives %v", u, err)
		}
	}
	if table.Changes() != before {
		t.Error("the table changed")
	}
}

func TestARemoteThatReturnsInTheSameBootKeepsItsValues(t *testing.T) {
	table := New("a")
	table.SetBoot("r", 7)
	set(t, table, epoch, api.AttributeUpdate{Node: "r", Name: "x", Value: "1"})
	table.Retire("r", 7)
	if got := shown(table, "r") + value(table, "r", "x"); got != "[]" {
		t.Fatalf("a retired node has %s", got)
	}
	table.SetBoot("r", 7)
	if got := shown(table, "r"); got != "[{x 1}]" {
		t.Fatalf("it came back with %s", got)
	}
}
