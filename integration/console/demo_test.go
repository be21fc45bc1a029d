package console

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"systole/integration/browser"
	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestAKeptDemoOpensItsConsole(t *testing.T) {
	page, binary := browser.Open(t, browser.Options{}), lab.Binary(t)
	output, err := exec.Command(binary, "demo", "--keep", "--output", "json").Output()
	testenv.Must(t, err)
	var kept struct{ Folder, Console string }
	testenv.Must(t, json.Unmarshal(output, &kept))
	t.Cleanup(func() { testenv.Must(t, exec.Command(binary, "demo", "stop", kept.Folder).Run()) })

	page.Visit(kept.Console)
	page.Await(`all("a.row").map((row) => row.dataset.resource).sort().join() === "cart,db-clone,files,power,shop,web"`)
	page.Says("[data-resource=db-clone]", " promoted")

	// The toy agent's crash is recovered from, and the console outlives the fencing of the node that it asks.
	states, _ := filepath.Glob(filepath.Join(kept.Folder, "n?/run/toy.cart"))
	if len(states) != 1 {
		t.Fatalf("cart runs in %v", states)
	}
	testenv.Must(t, os.Remove(states[0]))
	page.Says("#problems", "The monitor of cart failed")
	page.Press("a[data-node=n1]", "")
	page.Press("#panel button", "Fence")
	page.Type("dialog [name=confirmation]", "n1")
	page.Press("dialog [type=submit]", "")
	page.Await(`find("dialog[data-phase=done], dialog[data-phase=failed]")`)
	page.Keys(kb.Escape)
	page.Says("#fencing", "done reboot of n1")
	page.Says("#facts", "3 of 3 nodes online · 5 of 5 resources running")
}
