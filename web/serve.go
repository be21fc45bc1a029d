package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/ops/access"
)

const (
	// maxConnections keeps clients from using up the agent's descriptors.
	maxConnections = 512
	// listenRetry is the pause before a port that was taken is tried again.
	listenRetry = 5 * time.Second
)

// run serves until the context ends.
func (s *Server) run(listener net.Listener, logger *slog.Logger) error {
	server := &http.Server{
		Handler: s, BaseContext: func(net.Listener) context.Context { return s.lifetime },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		// A port scan would otherwise fill the log with failed handshakes.
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(s.lifetime, func() { _ = server.Close() })()
	if err := server.Serve(listener); s.lifetime.Err() == nil {
		return err
	}
	return nil
}

// ServeLoopback serves on a port of 127.0.0.1, or any free one for 0, until the context ends. It
// accepts only one token, which it makes. The token's role can only narrow the rights that this
// process has. Once it listens, it calls ready with an address that includes the token.
func ServeLoopback(ctx context.Context, agent api.Transport, port uint16, role access.Role, ready func(url string) error) error {
	identity, err := api.Identify.Call(ctx, agent, api.None{})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	defer listener.Close()
	secret := rand.Text()
	server := New(
		ctx,
		Config{Agent: agent, Node: identity.Node, Authenticate: func(_ context.Context, text string) (access.Token, error) {
			if subtle.ConstantTimeCompare([]byte(text), []byte(secret)) != 1 {
				return access.Token{}, api.Errorf(api.CodeDenied, "open the whole address that systole dashboard printed, with its token")
			}
			return access.Token{Name: "dashboard", Role: role, State: "valid", Personal: true}, nil
		}},
	)
	if err := ready("http://" + listener.Addr().String() + "/#" + secret); err != nil {
		return err
	}
	return server.run(netutil.LimitListener(listener, maxConnections), slog.New(slog.DiscardHandler))
}

// Host is the controller in whose agent a server runs.
type Host struct {
	Node   string
	Root   paths.Root
	Keys   *keys.Keys
	Logger *slog.Logger
	// API is the agent's API. It trusts the Caller of each call, without checking it.
	API api.Transport
	// Listen delivers the property web-listen whenever it changes.
	Listen <-chan string
}

// Serve serves over TLS whenever the property web-listen says so, until the context ends. If the port is
// taken, it logs that and tries again, since that must not keep a node out of its cluster.
func Serve(ctx context.Context, host Host) {
	for setting := ""; ctx.Err() == nil; {
		serving, stop := context.WithCancel(ctx)
		var server sync.WaitGroup
		if address := setting; address != "" {
			server.Go(func() { host.keepServing(serving, address) })
		}
		select {
		case <-ctx.Done():
		case setting = <-host.Listen:
		}
		stop()
		server.Wait()
	}
}

func (h Host) keepServing(ctx context.Context, setting string) {
	for said := ""; ctx.Err() == nil; wake.After(ctx, listenRetry) {
		if err := h.serve(ctx, setting); err != nil && err.Error() != said {
			h.Logger.Error("cannot serve the console", "error", err)
			said = err.Error()
		}
	}
}

func (h Host) serve(ctx context.Context, setting string) error {
	address, err := cib.ListenAddress(setting)
	if err != nil {
		return err
	}
	listener, err := settings.ListenConfig().Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	self := api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = api.Caller{Right: api.RightAdmin, User: "root", Node: h.Node}
		return h.API.RoundTrip(ctx, call)
	})
	certificates := &certificates{host: h, agent: self}
	config := Config{
		Agent: h.API, Node: h.Node,
		Authenticate: func(ctx context.Context, text string) (access.Token, error) { return access.Check(ctx, self, text) },
		KnowsHost: func(name string) bool {
			label, _, _ := strings.Cut(name, ".")
			return strings.EqualFold(label, h.Node) || certificates.cover(name)
		},
	}
	if bound := listener.Addr().(*net.TCPAddr); bound.IP.IsUnspecified() {
		config.SharedPort = bound.Port
	}
	h.Logger.Info("serving the console", "address", address)
	secured := tls.NewListener(netutil.LimitListener(listener, maxConnections), &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: certificates.choose,
	})
	return New(ctx, config).run(secured, h.Logger)
}
