package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"systole/integration/browser"
	"systole/integration/lab"
	"systole/internal/testenv"
)

const (
	// The two names differ only in their last letter.
	longName = "a-resource-with-a-rather-long-name-"
	markup   = `<img src=x onerror=alert(1)><b>bold</b>`
)

// TestTheDashboardTellsTheTruthPlainly uses systole dashboard behind a tunnel, on a node in another time zone.
func TestTheDashboardTellsTheTruthPlainly(t *testing.T) {
	l := lab.Start(t, 3)
	s := &site{Lab: l, t: t, n1: l.Node("n1")}
	s.furnish()
	var many []string
	for i := range 30 {
		many = append(many, lab.Primitive(fmt.Sprint("filler", i), "ocf:lab:Journal", ""))
	}
	described := strings.Replace(lab.Journalled(longName+"1"), "<primitive ", `<primitive description="Keeps the ledger" `, 1)
	l.Create(append(many, described, lab.Journalled(longName+"2"))...)
	s.n1.Systole("node", "attribute", "n1", "rack=seven", "--wait")
	tunnel, token := dashboard(t, s.n1, "dashboard")
	page := browser.Open(t, browser.Options{})
	_, err := chromedp.Call(
		page.Context,
		emulation.SetTimezoneOverride,
		emulation.SetTimezoneOverrideParams{TimezoneID: "America/Chicago"},
	)
	testenv.Must(t, err)

	inEachSetting(s, page, browser.Setting{Phone: true, Dark: true, Keyboard: true}, func(o operator) {
		o.Visit("http://" + tunnel.address + "/#" + token)
		o.Says("#health", "Healthy")
		o.Await(`location.hash === "#/"`)
		for _, part := range []func(){o.filter, o.readNames, o.watchAStart, o.findAFailure, o.clickWhileAllChanges} {
			part()
		}
		o.goStale(tunnel)
	})
}

func (o operator) rowsAre(ids ...string) {
	o.t.Helper()
	o.Await(`all("a.row").map((row) => row.dataset.resource).join() === %q`, strings.Join(ids, ","))
}

func (o operator) filter() {
	o.Type("#filter", "POSTGRES")
	o.rowsAre("db")
	o.Type("#filter", "web")
	o.rowsAre("web", "files", "address", "nginx")
	o.Says("[data-resource=web] [data-node=n2]", "running")
	o.Type("#filter", "promoted")
	o.rowsAre("db")
	o.Type("#filter", "n2 nginx")
	o.rowsAre("web", "nginx")

	o.Await(`location.hash === "#/?filter=n2+nginx"`)
	o.Do(chromedp.Reload())
	o.rowsAre("web", "nginx")
	o.Type("#filter", "")
}

func (o operator) readNames() {
	// A name and its last node are in sight together, and the row's own text names each node.
	o.Await(
		`((row) => (row.scrollIntoView({block: "center"}),
		inSight(row.querySelector("b")) && inSight(row.querySelector("[data-node=n3]")) &&
		/n1 (un)?promoted n2 (un)?promoted n3 (un)?promoted/.test(row.textContent)))(find("[data-resource=db]"))`,
	)
	o.Type("#filter", "long-name")
	o.rowsAre(longName+"1", longName+"2")
	o.Await(`all("a.row b").every((name) => inSight(name) && name.scrollWidth <= name.clientWidth + 1)`)
	o.Says("a.row", "Keeps the ledger")
	o.Inspect("long-names")
	o.Type("#filter", "")

	o.open("resource", "db")
	o.Await(`inSight(find("#panel-title")) && document.activeElement === find("#panel-title")`)
	o.Choose("#explanation select", "postgres:1")
	o.Says("#explanation th", "Score of postgres:1")
	o.Keys(kb.Escape)
	o.Await(`!find("#panel") && document.activeElement.dataset.resource === "db"`)
	o.open("node", "n1")
	o.Says("[data-part=Attributes]", "rackseven")
	o.ClosePanel()
}

// watchAStart counts: power, postgres, files, address, nginx, lock, mount, backup, 30 fillers and the two long names.
func (o operator) watchAStart() {
	o.Says("#facts", "3 of 3 nodes online · 40 of 40 resources running")
	o.n1.Sh("rm -f /mnt/go-on; systole resource disable web --wait")
	o.Hook("address", `[ $action != start ] || until [ -e /mnt/go-on ]; do sleep 0.05; done`)
	o.n1.Systole("resource", "enable", "web")
	o.Says("[data-resource=address] [data-node=n2]", "start…")
	o.Says("#facts", "38 of 40 resources running")
	o.Await(`text("#plan .running").includes("start address") && text("#plan .waiting").includes("start nginx")`)
	o.open("resource", "address")
	o.Says("#explanation", "address is starting on n2")
	o.n1.Run("touch", "/mnt/go-on")
	o.ClosePanel()
	o.Says("#health", "Healthy")
}

func (o operator) findAFailure() {
	o.Hook("odd", `[ $action != start ] || { echo 'ocf-exit-reason:`+markup+`' >&2; exit 1; }`)
	o.n1.Try("systole", "resource", "create", "odd", "ocf:lab:Journal", "--wait")
	o.Await(`all("a.row")[0].dataset.resource === "odd" && text("#health").includes("problem")`)
	o.Says("#problems code", "systole resource cleanup odd")
	o.Await(
		`all("#problems li").every((problem) => problem.querySelector(".next button, .next a") && problem.querySelector(".next code"))`,
	)

	// The failure has one time, the browser's, wherever it is shown.
	chicago, err := time.LoadLocation("America/Chicago")
	testenv.Must(o.t, err)
	at, err := time.Parse(time.RFC3339, browser.Evaluate[string](o.Page, `find("#problems time").dateTime`))
	testenv.Must(o.t, err)
	if age := time.Since(at); age < 0 || age > 10*time.Minute {
		o.t.Errorf("the failure is said to be %s old", age)
	}
	o.Says("#problems time", at.In(chicago).Format(time.TimeOnly))
	o.Says("#timeline h3", at.In(chicago).Format(time.DateOnly))
	o.Await(`all("#timeline .failed > time").some((time) => Math.abs(Date.parse(time.dateTime) - %d) < 2000 &&
		time.textContent === new Date(time.dateTime).toTimeString().slice(0, 8))`, at.UnixMilli())
	o.Inspect("failure")

	o.Press("#problems a", "Why?")
	o.Await(`["#problems", "#timeline", "#explanation"].every((part) => text(part).includes(%q))`, markup)
	o.Await(`!document.querySelector("main img") && ![...document.querySelectorAll("b")].some((b) => b.textContent === "bold")`)
	o.Inspect("failed-resource")
	o.ClosePanel()
	o.n1.Systole("resource", "delete", "odd", "--wait")
	o.Says("#health", "Healthy")
}

func (o operator) clickWhileAllChanges() {
	o.n1.Run("rm", "-f", "/mnt/enough")
	churn := o.n1.Spawn("churn", "sh", "-c", `until [ -e /mnt/enough ]; do
		systole resource disable web storage-clone --wait; sleep 0.1
		systole resource enable web storage-clone --wait; sleep 0.1; done`)
	for i := range 5 {
		id := []string{"nginx", "backup", "mount"}[i%3]
		row, seen := fmt.Sprintf("[data-resource=%s]", id), browser.Evaluate[string](o.Page, `text("#facts").split("revision")[1]`)
		if o.Keyboard {
			o.open("resource", id)
			o.Keys(kb.Escape)
			// The focus stays on the row while the cluster changes twice over.
			o.Await(`Number(text("#facts").split("revision")[1]) > %s + 1 && document.activeElement === find(%q)`, seen, row)
			continue
		}
		o.Await(`Number(text("#facts").split("revision")[1]) > %s`, seen)
		o.SlowClick(row)
		o.Await(`text("#panel-title") === %q`, id)
		o.ClosePanel()
	}
	o.n1.Run("touch", "/mnt/enough")
	churn.Wait()
}

func (o operator) goStale(tunnel *tunnel) {
	o.Says("#health", "Healthy")
	tunnel.silent.Store(true)
	began := time.Now()
	o.Await(`text("#health") === "Stale" && document.title.startsWith("Stale") && /What you see is \d+ s old/.test(text("#stale"))`)
	o.t.Logf("the page said that it was stale after %s", time.Since(began).Round(time.Millisecond))
	o.Inspect("stale")
	tunnel.silent.Store(false)
	o.Await(`text("#health") === "Healthy" && !find("#stale")`)
}

// TestTheConsoleLeadsThroughAnOutage has the serving node cut off and then die, with a fence device that does not work.
func TestTheConsoleLeadsThroughAnOutage(t *testing.T) {
	s := newSite(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	n2, r1 := s.Node("n2"), s.Node("r1")
	s.furnish()
	r1.RunInput(s.n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
	r1.StartAgent()
	s.n1.Systole("remote", "add", "r1", r1.Address)
	s.Create(lab.Location("r1", "n1", "100"))
	s.AwaitOnline(r1)
	s.Settle()
	token, page := s.token("bob", "operator"), s.browse()
	s.Hook("power", `[ $action != reboot ] && [ $action != off ] || { echo 'no route to the board' >&2; exit 1; }`)

	inEachSetting(s, page, browser.Setting{Dark: true}, func(o operator) {
		o.Visit(urlOf(n2) + "/#" + token + "/?filter=nginx")
		o.Says("#health", "Healthy")
		o.Says("a.host[data-node=r1]", "online · remote")
		o.Await(`getComputedStyle(find("#timeline .about-node span")).textAlign === "start"`)

		o.Partition([]*lab.Node{n2}, []*lab.Node{o.n1, o.Node("n3"), r1})
		o.Says("#health", "No quorum")
		o.Says("#problems", "n2 has no quorum")
		o.Await(`find("#problems .elsewhere a", "n1")`)
		o.Inspect("minority")

		n2.PowerOff()
		o.Says("#stale", "What you see is")
		o.Inspect("dead-node")
		o.Press("#stale a", "n1")
		o.Await(`text("#link") === "live from n1" && text("#who") === "bob (operator)" && location.hash === "#/?filter=nginx"`)

		o.Says("#problems code", "systole fence confirm n2")
		o.Says("[data-resource=nginx] [data-node=n2]", "unknown")
		o.Says("#facts", "3 of 4 nodes online")
		o.Await(`all("#problems li").filter((problem) => problem.textContent.includes("no route to the board")).length === 1`)
		o.Type("#filter", "")
		o.Inspect("failed-fencing")
		o.open("resource", "nginx")
		o.Await(`text("#explanation").includes("nginx was last seen on n2") && !text("#explanation").includes("nginx runs")`)
		o.ClosePanel()

		o.expectActive("nginx")
		o.Press("#problems button", "Confirm it is off")
		o.previews("start nginx n3", "its services will run twice")
		o.Type("dialog [name=confirmation]", "n2")
		o.agree("n2: off done")
		o.expectActive("nginx", "n3")
		o.Says("#fencing", "off of n2")

		o.Press("nav a", "History")
		o.Press("#history li:nth-child(2) a", "")
		o.Await(`all("#revision button").length > 0 && all("#revision button").every((button) => button.disabled)`)
		o.Heal()
		n2.Reboot()
		o.AwaitOnline(n2)
		o.awaitListening(n2)
		o.n1.Sh("systole fence history cleanup; systole resource cleanup --wait")
	})

	s.n1.Systole("token", "revoke", "bob")
	page.Use(t, browser.Setting{})
	page.Says("[role=alert]", "the token bob is revoked")
}
