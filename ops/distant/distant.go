// Package distant reaches a cluster from another machine, through its HTTP API.
// A [Client] carries the agent's own calls, so every operation works on it as it does on a node.
package distant

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"systole/cib"
	"systole/executor/agents"
	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/wake"
	"systole/ops/access"
)

const (
	// DefaultPort is taken where an address has none.
	DefaultPort = "5480"
	// connectTimeout is how long a controller may take to answer, before the next is tried.
	connectTimeout = 5 * time.Second
	// A request that is refused by the rate limit is sent again after busyPause, for up to busyPatience.
	busyPause    = 250 * time.Millisecond
	busyPatience = 15 * time.Second
)

// Client is an [api.Transport] and an [agents.Catalog]. It is safe for concurrent use.
type Client struct {
	servers []server
	token   string
	// current is the place of the server that last answered.
	current atomic.Int64
}

type server struct {
	url  string
	http *http.Client
}

// Open prepares to reach a cluster at any of its addresses, which are separated by commas.
func Open(addresses, token string) (*Client, error) {
	c := &Client{token: token}
	_, pin, _ := access.Split(token) // The token of systole dashboard has none.
	for address := range strings.SplitSeq(addresses, ",") {
		base, err := parseAddress(strings.TrimSpace(address))
		if err != nil {
			return nil, api.Errorf(api.CodeInvalid, "%v", err)
		}
		c.servers = append(c.servers, server{strings.TrimSuffix(base.String(), "/") + "/api/v1", newHTTPClient(base.Hostname(), pin)})
	}
	return c, nil
}

func parseAddress(text string) (*url.URL, error) {
	isBare := !strings.Contains(text, "://")
	if isBare {
		text = "https://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("a cluster's address is HOST[:PORT] or a URL such as https://n1:" + DefaultPort)
	}
	if address.User != nil || address.Fragment != "" || address.RawQuery != "" {
		return nil, errors.New("a cluster's address has no user, ? or #; give the token in SYSTOLE_TOKEN")
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	if address.Scheme == "http" && !ip.IsLoopback() && address.Hostname() != "localhost" {
		return nil, fmt.Errorf("%s would get the token unencrypted; use https", address)
	}
	if isBare && address.Port() == "" {
		address.Host = net.JoinHostPort(address.Hostname(), DefaultPort)
	}
	return address, nil
}

func newHTTPClient(host, pin string) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout, ForceAttemptHTTP2: true,
			// Pings detect a node that has lost power, since it closes no connections.
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: connectTimeout},
			TLSClientConfig: &tls.Config{
				MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, // VerifyConnection does it, in either of two ways.
				VerifyConnection: func(state tls.ConnectionState) error { return verify(state.PeerCertificates, host, pin) },
			},
		},
	}
}

// verify accepts a certificate that is signed by the authority which the token pins. That authority signs only for the
// cluster's controllers. It also accepts a certificate for the host's name from an authority that this machine trusts.
func verify(chain []*x509.Certificate, host, pin string) error {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
		if access.Pin(certificate) == pin {
			options.DNSName, options.Roots = "", x509.NewCertPool()
			options.Roots.AddCert(certificate)
		}
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("%w; the token may be another cluster's, or older than the cluster's key. "+
			"SSL_CERT_FILE can name an authority to trust", err)
	}
	return nil
}

// RoundTrip sends one call.
func (c *Client) RoundTrip(ctx context.Context, call api.Call) ([]byte, error) {
	query := url.Values{"repeatable": {strconv.FormatBool(call.Repeatable)}, "to": {call.To}, "reason": {call.Origin.Reason}}
	path := "/calls/" + url.PathEscape(call.Method) + "?" + query.Encode()
	return c.request(ctx, http.MethodPost, path, call.Body, call.Repeatable)
}

// request tries each controller in turn. After a request that may have arrived, it goes on only if the request is repeatable.
func (c *Client) request(ctx context.Context, method, path string, body []byte, repeatable bool) (reply []byte, err error) {
	var lost error
	first := int(c.current.Load())
	for i := range c.servers {
		place := (first + i) % len(c.servers)
		reply, err = c.sendPatiently(ctx, c.servers[place], method, path, body)
		switch code := api.CodeOf(err); {
		case code == api.CodeUnknown && repeatable:
			lost = err
		case code != api.CodeUnreachable:
			c.current.Store(int64(place))
			return reply, err
		}
	}
	return nil, cmp.Or(lost, err)
}

var errBusy = errors.New("the controller is busy")

// sendPatiently waits and retries when the controller's rate limit refuses a
// request, as it may for a command that asks hundreds of nodes.
func (c *Client) sendPatiently(ctx context.Context, to server, method, path string, body []byte) ([]byte, error) {
	for began := time.Now(); ; {
		reply, err := c.send(ctx, to, method, path, body)
		if !errors.Is(err, errBusy) || time.Since(began) > busyPatience || !wake.After(ctx, busyPause) {
			return reply, err
		}
	}
}

func (c *Client) send(ctx context.Context, to server, method, path string, body []byte) ([]byte, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(traced, method, to.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	var reply []byte
	response, err := to.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		reply, err = io.ReadAll(io.LimitReader(response.Body, codec.MaxFrame))
	}
	if failed, is := errors.AsType[*url.Error](err); is {
		err = failed.Err
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !connected.Load():
		return nil, api.Errorf(api.CodeUnreachable, "cannot reach %s: %v", request.Host, err)
	case err != nil:
		return nil, api.Errorf(
			api.CodeUnknown,
			"the connection to %s was lost, so the request may or may not have taken effect: %v",
			request.Host,
			err,
		)
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%w: %w", errBusy, refusal(request.Host, response.Status, reply))
	case response.StatusCode != http.StatusOK:
		return nil, refusal(request.Host, response.Status, reply)
	}
	return reply, nil
}

func refusal(host, status string, body []byte) error {
	var failure struct{ Detail, Kind string }
	if json.Unmarshal(body, &failure) != nil || failure.Kind == "" {
		return api.Errorf(api.CodeFailed, "%s answered %s; is it a controller's web-listen port?", host, status)
	}
	return &api.Error{Code: api.ParseCode(failure.Kind), Message: failure.Detail}
}

func get[Reply any](ctx context.Context, c *Client, path string) (reply Reply, err error) {
	body, err := c.request(ctx, http.MethodGet, path, nil, true)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

// List returns the agents of the controller that answers, or none if none does.
func (c *Client) List() (found []cib.Agent) {
	names, _ := get[[]string](context.Background(), c, "/agents")
	for _, name := range names {
		if agent, err := agents.Parse(name); err == nil {
			found = append(found, agent)
		}
	}
	return found
}

// Describe returns the metadata of an agent of the controller that answers.
func (c *Client) Describe(ctx context.Context, name string) (*agents.Metadata, error) {
	described, err := get[struct{ Agent, XML string }](ctx, c, "/agents/"+url.PathEscape(name))
	if err != nil {
		return nil, err
	}
	agent, err := agents.Parse(described.Agent)
	if err != nil {
		return nil, err
	}
	return agents.ParseMetadata(agent, described.XML)
}
