// Package stacks tests stacks on running clusters, through the command line.
package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
	"systole/ops/stacks"
	"systole/scheduler"
	"systole/stack/hot"
)

const exitProblems = 10

type report struct {
	Changed  bool
	Revision uint64 `json:"base_revision"`
	Actions  []scheduler.Change
}

// command writes a template with these resources, and gives the command that takes it.
func command(n *lab.Node, verb, resources string, more ...string) []string {
	n.WriteFile("/tmp/site.yaml", `heat_template_version: wallaby
parameters: {key: {type: string, hidden: true, default: open-sesame}}
outputs: {key: {value: {get_param: key}}}
resources:
`+resources, 0o600)
	return append([]string{"systole", "stack", verb, "site", "--template", "/tmp/site.yaml"}, more...)
}

func deploy(t *testing.T, n *lab.Node, verb, resources string) (r report) {
	t.Helper()
	if err := json.Unmarshal([]byte(n.Run(command(n, verb, resources, "--output", "json")...)), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func journalled(id, policy, params string) string {
	return fmt.Sprintf("  %s: {type: Systole::Primitive, deletion_policy: %s, "+
		"properties: {agent: 'ocf:lab:Journal', params: {%s}}}\n",
		id, policy, params)
}

func configured(l *lab.Lab, id string) bool {
	_, _, err := ops.FindResource(l.State().Root, id)
	return err == nil
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestOnlyTheBundleWhoseImageChangesRestartsAsPlanned(t *testing.T) {
	t.Parallel()
	const newImage = "localhost/busybox:new"
	l := lab.New(t, lab.Options{Controllers: 3, Machines: true, NoLinks: true})
	for _, n := range l.Controllers {
		n.StartDocker(lab.BusyboxImage)
		n.Run("docker", "tag", lab.BusyboxImage, newImage)
	}
	l.StartCluster()
	bundle := func(name, image, policy string) string {
		return fmt.Sprintf(`  %s:
    type: Systole::Bundle
    deletion_policy: %s
    properties: {image: '%s', replicas: '2', container_options: network=host, options: --init, run_command: /bin/sleep 3600}
`, name, policy, image)
	}
	// containers gives the id of each running container, by its name.
	containers := func() map[string]string {
		ids := map[string]string{}
		for _, n := range l.Controllers {
			for line := range strings.Lines(n.Run("docker", "ps", "--format", "{{.Names}} {{.ID}}")) {
				name, id, _ := strings.Cut(line, " ")
				ids[name] = id
			}
		}
		return ids
	}
	others := bundle("cache", lab.BusyboxImage, "Retain") + bundle("queue", lab.BusyboxImage, "Snapshot")
	first, second := bundle("api", lab.BusyboxImage, "Delete")+others, bundle("api", newImage, "Delete")+others

	deploy(t, l.Node("n1"), "apply", first)
	before, revision := containers(), l.State().Revision
	if len(before) != 6 {
		t.Fatalf("the containers are %v", before)
	}
	again := deploy(t, l.Node("n2"), "apply", first)
	if again.Changed || len(again.Actions) > 0 || l.State().Revision != revision || !maps.Equal(containers(), before) {
		t.Errorf("applying again did %+v", again)
	}

	var planned, restarted []string
	for _, action := range deploy(t, l.Node("n3"), "plan", second).Actions {
		planned = append(planned, string(action.Verb)+" "+action.Resource)
	}
	deploy(t, l.Node("n3"), "apply", second)
	after := containers()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			restarted = append(restarted, "Restart "+name)
		}
	}
	want := []string{"Restart api-docker-0", "Restart api-docker-1"}
	if !slices.Equal(planned, want) || !slices.Equal(restarted, want) || len(after) != 6 {
		t.Errorf("the plan was %v, and the cluster did %v; want %v", planned, restarted, want)
	}

	l.Node("n1").Systole("stack", "delete", "site")
	maps.DeleteFunc(before, func(name, _ string) bool { return !strings.HasPrefix(name, "cache") })
	if left := containers(); !maps.Equal(left, before) || configured(l, "api") || configured(l, "queue") || !configured(l, "cache") {
		t.Errorf("the deletion left %v, want %v", left, before)
	}
	contains(t, l.Node("n2").Systole("stack", "snapshot", "site", "queue"), `<bundle id="queue">`)

	// What was retained belongs to no stack, so a bundle file may remove it.
	l.Node("n1").WriteFile("/tmp/cache.yaml", "name: cache\nensure: absent\n", 0o600)
	contains(t, l.Node("n1").Systole("bundle", "apply", "/tmp/cache.yaml"), "Changed:")
	contains(t, l.Node("n1").Systole("bundle", "apply", "/tmp/cache.yaml"), "Nothing to change.")
	if left := containers(); len(left) > 0 || configured(l, "cache") {
		t.Errorf("ensure: absent left %v", left)
	}
}

func TestDeletionPoliciesDriftAndSecrets(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n := l.Followers()[0]
	stays := journalled("stays", "Delete", "setting: {get_param: key}")
	deploy(t, n, "apply", stays+journalled("disk", "Snapshot", "takes: 0.2")+journalled("app", "Delete", "takes: 0.2")+
		journalled("kept", "Retain", "")+
		"  order: {type: Systole::Order, properties: {first: disk, then: app}}\n")

	mark := len(l.Journal())
	deploy(t, n, "apply", stays)
	got := l.Journal()[mark:]
	if len(got) != 2 || got[0].Resource != "app" || got[1].Resource != "disk" || len(got.Only("stop")) != 2 {
		t.Errorf("the removal did %v; want app to stop, then disk", got)
	}
	if configured(l, "app") || configured(l, "disk") || !configured(l, "kept") || len(l.Active("kept")) != 1 {
		t.Errorf("the removal left %s", l.State().Root.XML())
	}

	n.Systole("resource", "update", "stays", "setting=by-hand")
	shown := n.Systole("stack", "show", "site") + n.Run(command(n, "plan", stays)...)
	contains(t, shown, "is drifted", "stays was changed (setting)", "disk", "****** (changed)")
	stale := n.Try(command(n, "apply", stays, "--revision", "1")...)
	if contains(t, stale.Stderr, "has changed meanwhile"); stale.Code == 0 {
		t.Error("a stale plan was applied")
	}
	shown += n.Run(command(n, "apply", stays)...)
	shown += n.Systole("config", "export") + n.Systole("config", "diff") + n.Systole("resource", "config") +
		n.Systole("resource", "delete", "stays", "--dry-run")
	n.Systole("report", "/tmp/report.tar.gz")
	shown += n.Run("tar", "-xzOf", "/tmp/report.tar.gz")
	for _, controller := range l.Controllers {
		shown += controller.Log("agent")
	}
	if strings.Contains(shown, "sesame") {
		t.Errorf("a hidden parameter shows in:\n%s", shown)
	}
	contains(t, n.Systole("stack", "output", "site", "key"), "open-sesame")
	contains(t, n.Systole("stack", "list"), "applied")

	// A deletion that does not wait is finished by the next.
	n.Systole("stack", "delete", "site", "--no-wait")
	contains(t, n.Systole("stack", "list"), "removing")
	n.Systole("stack", "delete", "site")
	contains(t, n.Systole("stack", "snapshot", "site", "disk"), `type="Journal"`)
	n.Systole("stack", "delete", "site", "--purge")
	if contains(t, n.Systole("stack", "list"), "No stacks"); configured(l, "stays") || len(l.Active("kept")) != 1 {
		t.Errorf("the deletion left %s", l.State().Root.XML())
	}
}

func TestAVersionThatDoesNotStartIsRolledBack(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	n := l.Node("n1")
	l.Hook("web", `[ $action-$OCF_RESKEY_setting != start-bad ] || { echo "ocf-exit-reason:the setting is bad" >&2; exit 1; }`)
	good := journalled("web", "Delete", "setting: good") + journalled("old", "Delete", "")
	deploy(t, n, "apply", good)
	change := journalled("web", "Delete", "setting: bad") + journalled("new", "Retain", "")
	result := n.Try(command(n, "apply", change, "--rollback")...)
	if contains(t, result.Stderr, "the setting is bad", "The version before is restored."); result.Code != exitProblems {
		t.Errorf("the exit code is %d", result.Code)
	}
	if len(l.Active("web")) != 1 || len(l.Active("old")) != 1 || len(l.Active("new")) > 0 ||
		configured(l, "new") || deploy(t, n, "plan", good).Changed {
		t.Errorf("the rollback left %s after %v", l.State().Root.XML(), l.Journal())
	}

	// Without --rollback the faulty version stands, and what it drops is removed.
	result = n.Try(command(n, "apply", journalled("web", "Delete", "setting: bad"))...)
	if result.Code != exitProblems || configured(l, "old") || len(l.Active("web")) > 0 {
		t.Errorf("%v left %s", result, l.State().Root.XML())
	}
}

func TestABundleIsTriedAgainUntilTheAgentAnswers(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	n := l.Node("n1")
	n.StopAgent()
	const bundle = "name: b\nimage: i\nmeta: {target-role: Stopped}\nupdate_settle_secs: 0\nverify_on_create: true\ntry_sleep: 0.1\n"
	n.WriteFile("/tmp/once.yaml", bundle, 0o600)
	n.WriteFile("/tmp/often.yaml", bundle+"tries: 600\n", 0o600)
	ended := make(chan lab.Result)
	go func() { ended <- n.Try("systole", "bundle", "apply", "/tmp/often.yaml") }()
	if once := n.Try("systole", "bundle", "apply", "/tmp/once.yaml"); once.Code == 0 {
		t.Errorf("one try with no agent gave %v", once)
	}
	n.StartAgent()
	if often := <-ended; often.Code != 0 || !configured(l, "b") {
		t.Errorf("many tries gave %v", often)
	}
}

func TestAnApplyThatIsOvertakenChangesNothing(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	template := filepath.Join(t.TempDir(), "site.yaml")
	text := "heat_template_version: wallaby\nresources:\n" + journalled("mine", "Delete", "")
	if err := os.WriteFile(template, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	overtaken := ops.Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if call.Method == api.Commit.Name {
			l.Create(lab.Journalled("theirs"))
		}
		return l.Node("n1").Cluster().RoundTrip(ctx, call)
	}))
	d := stacks.Template(overtaken, stacks.TemplateOptions{Options: hot.Options{Name: "site", Template: template}})
	d.Force = true // the agent is only on the node
	if _, err := d.Commit(t.Context()); !errors.Is(err, stacks.ErrChanged) || configured(l, "mine") || !configured(l, "theirs") {
		t.Errorf("the apply gave %v, and left %s", err, l.State().Root.XML())
	}
	contains(t, l.Node("n1").Systole("stack", "list"), "No stacks")
}

// The elected node loses its power at moments around the commit, and once while its effect is under way.
func TestLosingTheElectedNodeLeavesAStackWhollyOldOrNew(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 3)
	ids := []string{"a", "b", "c", "d"}
	version := func(v int) (resources string) {
		for _, id := range ids {
			resources += journalled(id, "Delete", fmt.Sprint("takes: 0.2, setting: v", v))
		}
		return resources
	}
	deploy(t, l.Node("n1"), "apply", version(0))
	began := time.Now()
	deploy(t, l.Followers()[0], "plan", version(1))
	untilCommit := time.Since(began)

	for round, share := range []float64{0.5, 1, -1} {
		leader, n, mark := l.Leader(), l.Followers()[0], len(l.Journal())
		argv, ended := command(n, "apply", version(round+1)), make(chan lab.Result)
		go func() { ended <- n.Try(argv...) }()
		if time.Sleep(time.Duration(share * float64(untilCommit))); share < 0 {
			testenv.Eventually(t, "the first stop", func() bool { return len(l.Journal()) > mark })
		}
		leader.PowerOff()
		result := <-ended

		document := string(l.State().Root.XML())
		old, updated := strings.Count(document, fmt.Sprintf(`"v%d"`, round)), strings.Count(document, fmt.Sprintf(`"v%d"`, round+1))
		t.Logf("round %d: exit code %d, %d old and %d new", round, result.Code, old, updated)
		if old != len(ids) && updated != len(ids) || (result.Code == 0 || share < 0) && updated != len(ids) {
			t.Fatalf("after %v, %d resources are old and %d new", result, old, updated)
		}
		contains(t, n.Systole("stack", "list"), "applied") // the record agrees with the configuration
		deploy(t, n, "apply", version(round+1))
		leader.Reboot()
		l.AwaitOnline(leader)
		l.Settle()
	}
}
