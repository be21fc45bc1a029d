// Package browser drives the console in headless Chromium as a person would: with real
// key presses and real clicks. The browser reaches only 127.0.0.1, and the hosts that a test maps there.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"systole/internal/testenv"
)

// axe is axe-core's script, as a package in integration finds it.
const axe = "../../web/_tools/node_modules/axe-core/axe.min.js"

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the console in")

// Setting is one way to use the console.
type Setting struct {
	Phone, Dark bool
	// Keyboard has everything reached with Tab and pressed with Enter.
	Keyboard bool
}

func (s Setting) String() string {
	either := func(first bool, words ...string) string {
		if first {
			return words[0]
		}
		return words[1]
	}
	return either(
		s.Phone,
		"phone",
		"desktop",
	) + "-" + either(
		s.Dark,
		"dark",
		"light",
	) + "-" + either(
		s.Keyboard,
		"keyboard",
		"mouse",
	)
}

// Options say what the browser may reach.
type Options struct {
	// Hosts maps each host that pages may name to an address of 127.0.0.1.
	Hosts map[string]string
	// TrustedKey is the SHA-256 of an authority's public key, in base64.
	TrustedKey string
}

// Page is one tab. An uncaught exception in it fails the test.
type Page struct {
	Setting
	// Context is the tab's, for chromedp.
	Context context.Context
	t       testing.TB
}

// Open starts a browser with one blank tab, which ends with the test.
func Open(t testing.TB, options Options) *Page {
	t.Helper()
	var rules []string
	for host, address := range options.Hosts {
		rules = append(rules, "MAP "+host+" "+address)
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.NeedProgram(t, "chromium", "chromium")),
		chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag(
			"disable-background-networking",
			true,
		),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("ignore-certificate-errors-spki-list", options.TrustedKey),
		chromedp.Flag("host-resolver-rules", strings.Join(append(rules, "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"), ", ")),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	page := &Page{Context: ctx, t: t}
	page.Use(t, Setting{})
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the page: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-ended
	})
	return page
}

// Use changes the size, the theme and the means of input, and reports to a test or subtest from now on.
func (p *Page) Use(t testing.TB, setting Setting) {
	p.t, p.Setting = t, setting
	size, theme := chromedp.EmulateViewport(1440, 860), "light"
	if setting.Phone {
		size = chromedp.EmulateViewport(390, 844)
	}
	if setting.Dark {
		theme = "dark"
	}
	p.Do(size)
	_, err := chromedp.Call(p.Context, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
	testenv.Must(t, err)
}

// Do runs steps of chromedp.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	testenv.Must(p.t, chromedp.Do(p.Context, steps...))
}

// Visit loads an address afresh.
func (p *Page) Visit(address string) {
	p.t.Helper()
	p.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

// helpers are in scope in every expression. all(SELECTOR) lists the elements that are shown, find(SELECTOR, TEXT)
// is the first of them that has the text, and text(SELECTOR) is the text of all that match, shown or not.
const helpers = `const all = (s) => [...document.querySelectorAll(s)].filter((e) => e.checkVisibility());
	const find = (s, t = "") => all(s).find((e) => !t || e.textContent.trim() === t);
	const text = (s) => [...document.querySelectorAll(s)].map((e) => e.textContent.trim()).join("\n");
	const inSight = (e) => ((r) => r.top >= 0 && r.left >= 0 && r.bottom <= innerHeight && r.right <= innerWidth &&
		e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)))(e.getBoundingClientRect());`

// Evaluate returns the value of a JavaScript expression, or of the promise that it is.
func Evaluate[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.Context, chromedp.Evaluate[T]("{"+helpers+expression+"}", chromedp.EvalAwaitPromise))
	testenv.Must(p.t, err)
	return value
}

// dialogAndPage is the page's text, with that of an open dialog first.
const dialogAndPage = `(document.querySelector("dialog")?.innerText ?? "") + " " + document.body.innerText`

// Await waits until a JavaScript expression is true. Its arguments are put in as by fmt.
func (p *Page) Await(format string, args ...any) {
	p.t.Helper()
	expression, held := fmt.Sprintf(format, args...), false
	defer func() {
		if !held {
			shown, _ := chromedp.Run(p.Context, chromedp.Evaluate[string](dialogAndPage))
			p.t.Logf("the page says: %.4000s", strings.Join(strings.Fields(shown), " "))
			p.Save("failed")
		}
	}()
	testenv.Eventually(p.t, expression, func() bool {
		// The expression fails while an element that it needs is missing, or a page is loading.
		holds, _ := chromedp.Run(p.Context, chromedp.Evaluate[bool]("{"+helpers+"Boolean("+expression+")}"))
		return holds
	})
	held = true
}

// Says waits until the elements that match a selector have a text.
func (p *Page) Says(selector, text string) {
	p.t.Helper()
	p.Await("text(%q).includes(%q)", selector, text)
}

// maxTabs bounds the presses of Tab that may lie between any two controls.
const maxTabs = 150

// reach brings the focus or the pointer to a control, and returns its centre.
func (p *Page) reach(selector, label string) (x, y float64) {
	p.t.Helper()
	target := fmt.Sprintf("find(%q, %q)", selector, label)
	p.Await("%s && !%[1]s.disabled", target)
	if !p.Keyboard {
		p.Await(`(%s.scrollIntoView({block: "center"}), inSight(%[1]s))`, target)
		centre := Evaluate[[2]float64](p, "((r) => [r.x + r.width / 2, r.y + r.height / 2])("+target+".getBoundingClientRect())")
		return centre[0], centre[1]
	}
	for range maxTabs {
		switch Evaluate[int](
			p,
			"((e) => e === document.activeElement ? 0 : e?.compareDocumentPosition(document.activeElement) & 4 ? -1 : 1)("+target+")",
		) {
		case 0:
			return 0, 0
		case -1:
			const shift = 8
			p.Do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(shift)))
		default:
			p.Do(chromedp.KeyEvent(kb.Tab))
		}
	}
	p.t.Fatalf("%d presses of Tab did not reach %s", maxTabs, target)
	return 0, 0
}

// Press clicks the control that matches a selector and, unless that is empty, has a label.
func (p *Page) Press(selector, label string) {
	p.t.Helper()
	x, y := p.reach(selector, label)
	switch {
	case !p.Keyboard:
		p.Do(chromedp.MouseClickXY(x, y))
	case Evaluate[bool](p, `document.activeElement.type === "checkbox"`):
		p.Keys(" ")
	default:
		p.Keys(kb.Enter)
	}
}

// Type replaces the text of a field.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	if x, y := p.reach(selector, ""); !p.Keyboard {
		p.Do(chromedp.MouseClickXY(x, y))
	}
	p.Keys(kb.End + strings.Repeat(kb.Backspace, Evaluate[int](p, "document.activeElement.value.length")) + text)
}

// Choose picks an option of a list with the arrow keys, since a headless browser draws no list to click in.
func (p *Page) Choose(selector, value string) {
	p.t.Helper()
	if p.reach(selector, ""); !p.Keyboard {
		Evaluate[bool](p, fmt.Sprintf("find(%q).focus(); true", selector))
	}
	place := Evaluate[int](p, fmt.Sprintf("[...document.activeElement.options].findIndex((o) => o.value === %q)", value))
	p.Keys(kb.Home + strings.Repeat(kb.ArrowDown, max(0, place)))
	p.Await("find(%q).value === %q", selector, value)
}

// Keys presses keys, wherever the focus is.
func (p *Page) Keys(keys string) {
	p.t.Helper()
	p.Do(chromedp.KeyEvent(keys))
}

// ClosePanel returns once the panel is gone, because what lay beside it moves then.
func (p *Page) ClosePanel() {
	p.t.Helper()
	p.Keys(kb.Escape)
	p.Await(`!find("#panel")`)
}

// Inspect has axe-core judge the page as it stands, checks that it is no wider than the screen, and saves a picture.
func (p *Page) Inspect(name string) {
	p.t.Helper()
	p.Await(`!find(".loading")`)
	if !Evaluate[bool](p, `"axe" in window`) {
		script, err := os.ReadFile(axe)
		if err != nil {
			testenv.Lacks(p.t, "axe-core, which make console-tools installs")
		}
		_, err = chromedp.Run(p.Context, chromedp.Evaluate[bool](string(script)+"\n;true"))
		testenv.Must(p.t, err)
	}
	findings := Evaluate[[]string](p, `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
		.filter((v) => v.impact === "serious" || v.impact === "critical")
		.flatMap((v) => v.nodes.map((n) => v.id + ": " + n.html + ": " + n.failureSummary)))`)
	for _, finding := range findings {
		p.t.Errorf("axe-core, on %s: %.600s", name, finding)
	}
	if Evaluate[bool](p, `[document.documentElement, ...all("dialog, #matrix")].some((e) => e.scrollWidth > e.clientWidth)`) {
		p.t.Errorf("%s scrolls sideways", name)
	}
	p.Save(name)
}

// Save keeps a picture of the page, if -screenshots names a folder.
func (p *Page) Save(name string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(p.Context, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+"-"+p.String()+".png"), picture, 0o644)
	}
	if err != nil {
		p.t.Error(err)
	}
}
