package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const greeting = "Hello from "

// Serve is the demo's web service. It writes its process id once it listens.
// Every node uses the same port, so two could not run at once unnoticed.
func Serve(ctx context.Context, node, port, pidFile string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	if err := os.WriteFile(pidFile, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600); err != nil {
		return err
	}
	server := &http.Server{
		ReadHeaderTimeout: 5 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, greeting+node)
		}),
	}
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// askInterval is the pause between two of the client's requests.
const askInterval = 5 * time.Millisecond

// ask makes one request on a new connection, and returns the node that answered.
func ask(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 256))
	node, greeted := strings.CutPrefix(strings.TrimSpace(string(body)), greeting)
	if err == nil && !greeted {
		err = fmt.Errorf("%s is not the demo's service", url)
	}
	return node, err
}

// Outage is a failover as a client saw it.
type Outage struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Seconds passed between the last answer before the failure and the first after it.
	Seconds float64 `json:"outage_seconds"`
	Failed  int     `json:"failed_requests"`
}

// measure calls fail with the node that serves, and asks until the service answers again.
func measure(ctx context.Context, url string, fail func(node string) error) (Outage, error) {
	owner, err := ask(ctx, url)
	if err != nil {
		return Outage{}, err
	}
	answered := time.Now()
	outage := Outage{From: owner}
	if err := fail(owner); err != nil {
		return outage, err
	}
	for ; ctx.Err() == nil; time.Sleep(askInterval) {
		if outage.To, err = ask(ctx, url); err == nil {
			outage.Seconds = time.Since(answered).Seconds()
			return outage, nil
		}
		outage.Failed++
	}
	return outage, fmt.Errorf("the service did not come back: %w", context.Cause(ctx))
}
