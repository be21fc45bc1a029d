package operator

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"systole/cib"
	"systole/cli/dashboard"
	"systole/integration/lab"
	"systole/internal/api"
	"systole/internal/testenv"
	"systole/ops"
	"systole/scheduler"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the dashboard in")

// browser is a page in headless Chromium, which can reach only 127.0.0.1.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, address string) browser {
	t.Helper()
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.NeedProgram(t, "chromium", "chromium")), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	testenv.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1440, 860), chromedp.Navigate(address)))
	return browser{t, ctx}
}

// await waits until a JavaScript expression is true. In it, text(SELECTOR) gives an element's text.
func (b browser) await(expression string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Logf("the page says: %.3000s", strings.Join(strings.Fields(shown), " "))
		}
	}()
	testenv.Eventually(b.t, expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`(text => Boolean(`+expression+`))(s => document.querySelector(s)?.textContent ?? "")`))
		testenv.Must(b.t, err)
		return holds
	})
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q)?.dispatchEvent(new MouseEvent("click"))`, selector))
}

func (b browser) save(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		testenv.Must(b.t, err)
		testenv.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

// serveFrom runs systole dashboard on a node, and forwards a local port to it, as ssh -L would.
func serveFrom(t *testing.T, node *lab.Node) (process *lab.Process, address, token string) {
	process = node.Spawn("dashboard", "systole", "dashboard")
	var printed []string
	testenv.Eventually(t, "the dashboard prints its address", func() bool {
		printed = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/#(\w+)\n`).FindStringSubmatch(node.Log("dashboard"))
		return printed != nil
	})
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: printed[1]})
	forward.Transport = &http.Transport{DialContext: node.Dial}
	server := httptest.NewServer(forward)
	t.Cleanup(server.Close)
	return process, server.URL, printed[2]
}

func TestDashboardFollowsAFailover(t *testing.T) {
	l := lab.Start(t, 3)
	n1, n2 := l.Node("n1"), l.Node("n2")
	n1.Sh(`systole resource create postgres ocf:lab:Journal score=5 promotable db --disabled
		for id in files address nginx; do systole resource create $id ocf:lab:Journal op start timeout=5m --group web --disabled; done
		systole resource create cache ocf:lab:Journal clone
		systole resource create backup ocf:lab:Journal
		systole constraint location web prefers n2=100 n3=50
		systole constraint location db rule role=Promoted score=100 '#uname' eq n2
		systole constraint order promote db then web
		systole resource enable db web --wait`)
	process, address, token := serveFrom(t, n1)

	for _, request := range []struct {
		method, token string
		status        int
	}{{http.MethodGet, "", http.StatusUnauthorized}, {http.MethodGet, token[1:], http.StatusUnauthorized}, {http.MethodPost, token, http.StatusMethodNotAllowed}} {
		sent, err := http.NewRequest(request.method, address+"/api/state", nil)
		testenv.Must(t, err)
		sent.Header.Set("Authorization", "Bearer "+request.token)
		response, err := http.DefaultClient.Do(sent)
		testenv.Must(t, err)
		if testenv.Must(t, response.Body.Close()); response.StatusCode != request.status {
			t.Errorf("%s with the token %q: %s", request.method, request.token, response.Status)
		}
	}

	page := open(t, address+"/#"+token)
	page.await(`text("#health") == "Healthy" && text("[data-resource=nginx] [data-node=n2]") == "running"`)
	page.await(`window.neverReloaded = true`)
	page.save("healthy")

	// The address's start is held, so that the plan is seen while it runs.
	l.Hook("address", `[ $action != start ] || until [ -e /mnt/go-on ]; do sleep 0.05; done`)
	n2.PowerOff()
	page.click("[data-resource=files]")
	page.await(`text("#timeline").includes("n2 is fenced") && text(".head [data-node=n2]").includes("offline")`)
	page.await(`text("#plan .running").includes("start address") && text("#plan .waiting") && text("#explanation").includes("location-web-n3")`)
	page.save("failover")
	n1.Run("touch", "/mnt/go-on")
	page.await(`text("[data-resource=nginx] [data-node=n3]") == "running" && !text("[data-resource=nginx] [data-node=n2]")`)

	const markup = `<img src=x onerror=alert(1)><b>bold</b>`
	l.Hook("odd", `[ $action != start ] || { echo 'ocf-exit-reason:`+markup+`' >&2; exit 1; }`)
	n1.Systole("resource", "create", "odd", "ocf:lab:Journal")
	page.click("[data-resource=odd]")
	page.await(fmt.Sprintf(`["#problems", "#timeline", "#explanation"].every(part => text(part).includes(%q))`, markup))
	page.await(`!document.querySelector("main img, #problems img, #problems b, #timeline b, #explanation b") && window.neverReloaded`)
	page.save("failure")

	process.Signal(syscall.SIGTERM)
	page.await(`text("#link").startsWith("not live") && document.body.classList.contains("stale")`)
}

// TestDashboardDrawsTwoHundredNodes serves a simulated cluster, just after it has lost two nodes.
func TestDashboardDrawsTwoHundredNodes(t *testing.T) {
	root := cib.NewDocument()
	b, section := cib.NewBuilder(root), root.Child("configuration")
	add := func(id, agent string, meta ...cib.Pair) *cib.Element {
		parts := strings.Split(agent, ":")
		return b.Primitive(cib.PrimitiveSpec{ID: id, Agent: cib.Agent{Class: parts[0], Provider: parts[1], Type: parts[2]}, Meta: meta})
	}
	status := &cib.Status{Quorate: true, ElectedID: "1"}
	for _, id := range []string{"1", "2", "3"} {
		section.Child("nodes").Add("node", "id", id, "uname", "ctl"+id)
		status.Nodes = append(status.Nodes, cib.NodeState{ID: id, Name: "ctl" + id, InCluster: true, Online: true, Join: cib.JoinMember, Expected: cib.JoinMember})
	}
	resources := section.Child("resources").Append(add("power", "stonith::fence_ipmilan"),
		b.Clone("compute", nil, add("nova", "systemd::nova-compute")), b.Clone("storage", nil, add("mount", "ocf:heartbeat:Filesystem")))
	for i := range 197 {
		resources.Append(add(fmt.Sprint("host", i+1), "ocf:pacemaker:remote", cib.Pair{Name: "resource-stickiness", Value: "1"}))
	}
	for i := range 60 {
		resources.Append(add(fmt.Sprint("vm", i+1), "ocf:heartbeat:VirtualDomain", cib.Pair{Name: "resource-stickiness", Value: "1"}))
	}
	config, err := cib.ReadConfig(root)
	testenv.Must(t, err)
	simulation := scheduler.Simulate(config, status, time.Now())
	for range 5 {
		simulation.Run(simulation.Plan(), nil)
	}
	lost := simulation.Inspect().Resource("vm9").Nodes[0]
	testenv.Must(t, simulation.NodeFail(lost))
	testenv.Must(t, simulation.NodeFail("host42"))
	var steps []api.Step
	for _, action := range simulation.Plan().Actions {
		steps = append(steps, api.Step{Action: action, State: api.StepWaiting})
	}
	mux := api.Mux{}
	api.Read.Handle(mux, func(context.Context, api.Caller, api.ReadRequest) (api.Snapshot, error) {
		return api.Snapshot{Revision: 1, Config: root.XML(), Status: *simulation.Status}, nil
	})
	api.CurrentPlan.Handle(mux, func(context.Context, api.Caller, api.None) ([]api.Step, error) { return steps, nil })
	api.Events.Handle(mux, func(_ context.Context, _ api.Caller, request api.EventsRequest) ([]api.Event, error) {
		time.Sleep(request.Patience)
		return nil, nil
	})
	server := httptest.NewServer(dashboard.Handler(ops.Live(api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller.Right = api.RightAdmin
		return mux.RoundTrip(ctx, call)
	})), "token"))
	t.Cleanup(server.Close)

	page := open(t, server.URL+"/#token")
	page.await(`document.querySelectorAll(".head .node").length == 200 && text("#absent").includes("host42 unclean") && text("#plan").includes("fence")`)
	page.await(`(m => m.scrollWidth <= m.clientWidth)(document.querySelector("#matrix"))`)
	page.click("[data-resource=vm9]")
	page.await(`text("#explanation").includes("vm9")`)
	page.save("large")
	page.await(`(f => (f.value = "host42", f.dispatchEvent(new Event("input"))))(document.querySelector("#filter"))`)
	page.await(`document.querySelectorAll(".head .node").length == 1 && text("[data-resource=compute] [data-node=host42]") == "failed"`)
}
