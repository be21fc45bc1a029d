//go:build long

package scale

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"systole/cib"
	"systole/integration/browser"
	"systole/ops/access"
	"systole/ops/change"
	"systole/ops/define"
)

const consoleRemotes, consoleResourcesEach = 200, 10

// served is a farm with one controller that serves the console.
type served struct {
	*farm
	url, token string
	authority  *x509.Certificate
}

// BenchmarkConsole times the console on 200 remote nodes and 2,000 resources, and failovers with and without open consoles.
func BenchmarkConsole(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	f := newFarm(b, 3, site{})
	f.populate(f.startRemotes(consoleRemotes), consoleResourcesEach)
	f.settle()
	s := serve(f)
	key := sha256.Sum256(s.authority.RawSubjectPublicKeyInfo)
	page := browser.Open(b, browser.Options{TrustedKey: base64.StdEncoding.EncodeToString(key[:])})

	s.report("first-view", 5, func(int) time.Duration { return s.firstView(page) })
	page.Inspect("large")
	b.Logf("the console is %s, and %s is elected", browser.Evaluate[string](page, `text("#link")`), f.elected())
	page.Type("#filter", "app7-")
	s.report("start-to-screen", 9, func(i int) time.Duration { return s.startToScreen(page, fmt.Sprint("app7-", i)) })
	page.Type("#filter", "")
	s.report("commit-to-screen", 9, func(i int) time.Duration { return s.commitToScreen(page, i) })
	b.ReportMetric(float64(s.lostClicks(page)), "lost-clicks")

	s.failOver("r100")
	page.Inspect("large-after-failover")
	page.Use(b, browser.Setting{Phone: true, Dark: true})
	page.Inspect("large")
	page.Visit("about:blank")
	var alone, watched []failover
	for i := range 5 {
		alone = append(alone, s.failOver(remoteName(110+4*i)))
		closeAll := s.openConsoles(20)
		watched = append(watched, s.failOver(remoteName(112+4*i)))
		closeAll()
	}
	for name, runs := range map[string][]failover{"alone": alone, "20-consoles": watched} {
		s.report("failover-"+name, len(runs), func(i int) time.Duration { return runs[i].whole })
		s.report("fenced-to-started-"+name, len(runs), func(i int) time.Duration { return runs[i].afterFencing })
	}
}

// serve asks for a port of 127.0.0.1. The controllers share that address, so the first to ask gets it.
func serve(f *farm) *served {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.must(free.Close())
	f.edit(func(d *define.Document) error {
		return d.SetProperties(cib.Pairs{{Name: cib.WebListen, Value: free.Addr().String()}})
	})
	s, cluster := &served{farm: f, url: "https://" + free.Addr().String()}, f.cluster(f.elected())
	s.token, err = access.Create(f.b.Context(), cluster, "bench", access.Operator, time.Hour)
	f.must(err)
	s.authority, err = access.Authority(f.b.Context(), cluster)
	f.must(err)
	f.settle()
	return s
}

func (s *served) report(what string, runs int, measure func(run int) time.Duration) {
	var times []time.Duration
	for i := range runs {
		times = append(times, measure(i).Round(time.Millisecond))
	}
	s.b.Logf("%s: %v", what, times)
	slices.Sort(times)
	s.b.ReportMetric(float64(times[len(times)/2].Milliseconds()), what+"-ms")
}

// whenShown is a promise of the time, in Unix milliseconds, of the first frame in which a condition holds.
const whenShown = `window.shown = new Promise((resolve) => {
	const look = () => requestAnimationFrame(() => (%s) ? setTimeout(() => resolve(Date.now())) : look());
	look();
}); true`

func shownAt(page *browser.Page) time.Time {
	return time.UnixMilli(browser.Evaluate[int64](page, "window.shown"))
}

func (s *served) firstView(page *browser.Page) time.Duration {
	page.Visit("about:blank")
	time.Sleep(time.Second) // With no stream open, the server has nothing read in advance.
	page.Visit(s.url + "/#" + s.token)
	browser.Evaluate[bool](page, fmt.Sprintf(whenShown, `find("a.row")`))
	return shownAt(page).Sub(time.UnixMilli(browser.Evaluate[int64](page, "Math.round(performance.timeOrigin)")))
}

func (s *served) toggle(toggle change.Switch, ids ...string) {
	s.edit(func(d *define.Document) error {
		_, err := toggle.Resources(d, ids)
		return err
	})
}

// startToScreen is the time from a resource's start on its remote node until its row says that it runs.
func (s *served) startToScreen(page *browser.Page, id string) time.Duration {
	s.toggle(change.Disable, id)
	page.Says("[data-resource="+id+"]", "disabled")
	s.settle()
	browser.Evaluate[bool](page, fmt.Sprintf(whenShown, `find("[data-resource=`+id+`] .cell.started")`))
	s.toggle(change.Enable, id)
	shown := shownAt(page)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return shown.Sub(s.started[id])
}

// commitToScreen is the time from a change's acknowledgement until the page shows it.
func (s *served) commitToScreen(page *browser.Page, run int) time.Duration {
	s.settle()
	time.Sleep(time.Second)
	node := remoteName(50 + run)
	browser.Evaluate[bool](page, fmt.Sprintf(whenShown, `find(".host.maintenance[data-node=`+node+`]")`))
	switchNode := func(toggle change.Switch) {
		s.edit(func(d *define.Document) error {
			_, err := toggle.Nodes(d, []string{node})
			return err
		})
	}
	switchNode(change.Maintenance)
	committed := time.Now()
	defer switchNode(change.Unmaintenance)
	return shownAt(page).Sub(committed)
}

// lostClicks clicks rows while they, and those around them, stop and start.
func (s *served) lostClicks(page *browser.Page) (lost int) {
	var ids []string
	for i := range 15 {
		ids = append(ids, fmt.Sprintf("app%d-%d", i/consoleResourcesEach, i%consoleResourcesEach))
	}
	changing, stop := context.WithCancel(s.b.Context())
	var churn sync.WaitGroup
	churn.Go(func() {
		for changing.Err() == nil {
			for _, toggle := range []change.Switch{change.Disable, change.Enable} {
				s.toggle(toggle, ids...)
				s.settle()
			}
		}
	})
	for _, id := range ids {
		page.SlowClick("[data-resource=" + id + "]")
		if browser.Evaluate[string](
			page,
			"new Promise((resolve) => setTimeout(() => resolve(location.hash), 100))",
		) != "#/resources/"+id {
			lost++
		}
		page.ClosePanel()
	}
	stop()
	churn.Wait()
	return lost
}

// failover is the time until all of a node's resources ran elsewhere, from its loss and from its fencing.
type failover struct{ whole, afterFencing time.Duration }

// failOver cuts a remote node's power.
func (s *served) failOver(node string) failover {
	began := time.Now()
	s.powerOff(node)
	var last time.Time
	s.await("the remote's resources run elsewhere", func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, at := range s.started {
			if at.After(last) {
				last = at
			}
		}
		return len(s.owners) == consoleRemotes*consoleResourcesEach
	})
	s.settle()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return failover{last.Sub(began), last.Sub(s.fenced[node])}
}

// openConsoles makes the requests of that many consoles, each with a resource's panel open. They have no
// browsers, which on one machine would take the processors from the cluster. It returns once each has the state.
func (s *served) openConsoles(n int) (closeAll func()) {
	ctx, cancel := context.WithCancel(s.b.Context())
	var open, ready sync.WaitGroup
	ready.Add(n)
	for i := range n {
		open.Go(func() { s.actAsConsole(ctx, fmt.Sprint("app9-", i%consoleResourcesEach), sync.OnceFunc(ready.Done)) })
	}
	ready.Wait()
	return func() {
		cancel()
		open.Wait()
	}
}

func (s *served) actAsConsole(ctx context.Context, resource string, ready func()) {
	defer ready()
	roots := x509.NewCertPool()
	roots.AddCert(s.authority)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	get := func(path string, read func(io.Reader)) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/api/v1"+path, nil)
		request.Header.Set("Authorization", "Bearer "+s.token)
		response, err := client.Do(request)
		if err == nil {
			defer response.Body.Close()
			read(response.Body)
		}
		if ctx.Err() == nil && (err != nil || response.StatusCode != http.StatusOK) {
			s.b.Errorf("%s: %v %v", path, err, response)
		}
	}
	get("/stream", func(stream io.Reader) {
		for lines := bufio.NewReader(stream); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			if bytes.Contains(line, []byte(`"state"`)) {
				for _, part := range []string{"", "/explanation"} {
					get("/resources/"+resource+part, func(body io.Reader) { _, _ = io.Copy(io.Discard, body) })
				}
				ready()
			}
		}
	})
}
