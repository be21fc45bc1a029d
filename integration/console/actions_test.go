package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"systole/integration/browser"
	"systole/integration/lab"
	"systole/internal/testenv"
)

// operator works the console, and checks on the machines what came of it.
type operator struct {
	*browser.Page
	*site
}

// inEachSetting runs a subtest for each way to use the console, all in one browser.
func inEachSetting(s *site, page *browser.Page, usual browser.Setting, test func(o operator)) {
	for _, setting := range settingsFor(usual) {
		s.part(setting.String(), func(t *testing.T) {
			page.Use(t, setting)
			test(operator{page, s})
		})
	}
}

// open shows a resource's or a node's panel, from the overview.
func (o operator) open(kind, name string) {
	o.t.Helper()
	o.ClosePanel()
	o.Press(fmt.Sprintf("a[data-%s=%s]", kind, name), "")
	o.Await(`text("#panel-title") === %q`, name)
}

// ask presses a button of the panel, and waits for a preview that has all the given texts.
func (o operator) ask(label string, preview ...string) {
	o.t.Helper()
	o.Press("#panel .buttons button", label)
	o.previews(preview...)
}

func (o operator) previews(texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		o.Await(`[...document.querySelectorAll("dialog tr, dialog p, dialog code")].some((e) =>
			[...(e.cells ?? [e])].map((cell) => cell.textContent).join(" ").includes(%q))`, text)
	}
}

// agree makes the change that the dialog offers, and closes the dialog once it says a text.
func (o operator) agree(result string) {
	o.t.Helper()
	o.Press("dialog [type=submit]", "")
	o.finish(result)
}

func (o operator) finish(result string) {
	o.t.Helper()
	o.Says("dialog[data-phase=done] [role=status]", result)
	o.Press("dialog button", "Close")
	o.Await(`!find("dialog")`)
}

func (o operator) expectActive(resource string, nodes ...string) {
	o.t.Helper()
	if active := o.Active(resource); !slices.Equal(active, nodes) {
		o.t.Fatalf("%s is active on %v, not on %v", resource, active, nodes)
	}
}

func TestEachActionShowsItsEffectFirstAndThenHasIt(t *testing.T) {
	s := newSite(t, lab.Options{Controllers: 3})
	s.furnish()
	token := s.token("alice", "admin")
	inEachSetting(s, s.browse(), browser.Setting{}, func(o operator) {
		o.Visit(urlOf(o.n1))
		if browser.Evaluate[bool](o.Page, `Boolean(sessionStorage.token)`) {
			o.Press("nav button", "Log out")
		}
		o.Type("#token", "wrong"+kb.Enter)
		o.Says("[role=alert]", "that is no token")
		o.Inspect("login")
		o.Type("#token", token+kb.Enter)
		o.Says("#health", "Healthy")
		o.Inspect("overview")
		for _, part := range []func(){o.steerResources, o.steerNodes, o.rollBack, o.fence, o.lookAround} {
			part()
		}
	})
}

func (o operator) steerResources() {
	o.open("resource", "web")
	o.Inspect("resource")
	before := len(o.Journal())
	o.ask("Disable", "stop nginx n2", "systole resource disable web")
	o.Inspect("preview")
	o.Keys(kb.Escape)
	o.Await(`!find("dialog") && find("#panel") && document.activeElement.textContent === "Disable"`)
	if happened := o.Journal()[before:]; len(happened) > 0 {
		o.t.Fatalf("a preview led to %s", happened)
	}
	o.ask("Disable", "stop files n2")
	o.Type("dialog [name=reason]", "a <b>test</b>")
	o.agree("Disabled web")
	o.expectActive("files")

	// The address's start is held, so that the progress is seen.
	o.Hook("address", `[ $action != start ] || until [ -e /mnt/go-on ]; do sleep 0.05; done`)
	o.n1.Run("rm", "-f", "/mnt/go-on")
	o.ask("Enable", "start nginx n2")
	o.Press("dialog [type=submit]", "")
	o.Await(`text("dialog[data-phase=running]").includes("start of address on n2") && find("dialog progress").max > 1`)
	o.Inspect("progress")
	o.n1.Run("touch", "/mnt/go-on")
	o.finish("Enabled web")
	o.expectActive("nginx", "n2")

	o.Says("#panel", "On n2 (running)") // A ban is from where the page last saw it run.
	o.ask("Ban", "move nginx n2 → n3", "systole resource ban web n2")
	o.agree("Banned web from n2")
	o.expectActive("nginx", "n3")
	o.ask("Clear bans", "move nginx n3 → n2")
	o.agree("Removed cli-ban-web-on-n2")
	o.expectActive("nginx", "n2")
	o.ask("Move", "would move back")
	o.Await(`find("dialog [type=submit]").disabled`)
	o.Keys(kb.Escape)

	o.open("resource", "backup")
	from := o.AwaitOwner("backup").Name
	to := map[bool]string{true: "n3", false: "n1"}[from == "n1"]
	o.ask("Move")
	o.Choose("dialog select", to)
	o.previews("move backup "+from+" → "+to, "systole resource move backup "+to)
	o.agree("backup is on " + to)
	o.expectActive("backup", to)
	before = len(o.Journal())
	o.ask("Restart", "restart backup "+to)
	o.agree("Restarted backup")
	if got := o.Journal()[before:].String(); got != "stop backup "+to+", start backup "+to {
		o.t.Errorf("the restart was: %s", got)
	}

	o.Node(to).Crash("backup")
	o.Says("[data-part=Failures]", to)
	o.Press("#panel .problems button", "Clean up")
	o.previews("systole resource cleanup backup")
	o.agree("Forgot the history of: backup on " + to)
	o.Says("[data-part=Failures]", "Nothing has failed")
}

func (o operator) steerNodes() {
	o.open("node", "n2")
	o.Inspect("node")
	for verb, undo := range map[string]string{"Standby": "End standby", "Drain": "Undrain"} {
		o.ask(verb, "move nginx n2 → n3", "systole node "+strings.ToLower(verb)+" n2")
		o.agree("n2")
		o.expectActive("mount", "n1", "n3")
		o.ask(undo, "move nginx n3 → n2")
		o.agree("n2")
		o.expectActive("nginx", "n2")
	}
	o.ask("Maintenance", "Nothing would stop, start or move")
	o.agree("In maintenance: n2")
	o.ClosePanel()
	o.Says("#problems code", "systole node unmaintenance n2")
	o.Press("#problems button", "End maintenance")
	o.agree("Out of maintenance: n2")

	o.Press("nav a", "Nodes")
	o.Press("#nodes button", "Cluster maintenance")
	o.agree("The cluster is in maintenance")
	o.Inspect("nodes")
	if !o.State().Inspect().Options.Maintenance {
		o.t.Error("the cluster is not in maintenance")
	}
	o.Press("#nodes button", "End cluster maintenance")
	o.agree("out of maintenance")
}

func (o operator) rollBack() {
	o.n1.Systole("resource", "delete", "backup", "--force", "--wait")
	revision := o.State().Revision
	o.Press("nav a", "History")
	o.Press(fmt.Sprintf(`#history a[href$="/%d"]`, revision), "")
	o.Says("#revision .removed", `<primitive id="backup"`)
	o.Inspect("history")
	o.Press("#revision button", fmt.Sprint("Go back to revision ", revision-1))
	o.previews("start backup")
	o.agree(fmt.Sprint("Went back to revision ", revision-1))
	o.AwaitOwner("backup")
}

func (o operator) fence() {
	n3, fenced := o.Node("n3"), len(o.Fenced())
	o.Press("nav a", "Overview")
	o.open("node", "n3")
	o.ask("Fence", "fence n3", "This cuts the power of n3")
	o.Await(`find("dialog [type=submit]").disabled`)
	o.Type("dialog [name=confirmation]", "n3")
	o.Inspect("fence")
	o.agree("n3: reboot done")
	if got := o.Fenced()[fenced:]; !slices.Equal(got, []string{"n3"}) {
		o.t.Fatalf("fenced: %v", got)
	}
	n3.Reboot()
	o.AwaitOnline(n3)
	o.Settle()
	o.ClosePanel()
}

func (o operator) lookAround() {
	o.Press("nav a", "What if")
	o.Press("#what-if label:nth-of-type(2) input", "")
	o.Says("#what-if .changes", "n2 → n3")
	o.Await(`location.hash === "#/what-if?fail=n2"`)
	o.Inspect("what-if")
	o.Press("nav a", "Doctor")
	o.Says("#doctor", "survival")
	o.Inspect("doctor")
	o.Press("nav a", "Logs")
	o.Choose("#logs select", "backup")
	o.Await(`text("#logs li").includes("backup") && !text("#logs li").includes("nginx")`)
	o.Inspect("logs")
	o.Press("nav a", "Audit")
	o.Await(
		`all("#audit tr").some((row) =>
			["token alice", "disable resource web", "a <b>test</b>", %q].every((t) => row.textContent.includes(t)))`,
		o.laptop.Address,
	)
	o.Inspect("audit")
	testenv.Eventually(o.t, "the fencing is in the audit trail", func() bool {
		return strings.Contains(o.n1.Systole("audit"), "fence n3")
	})
}
