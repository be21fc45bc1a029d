// Package web is the HTTP face on ops: a JSON API, and the console that uses it.
//
// Each operation is one [route], from which both its handler and its part of the OpenAPI document
// are made. Every request needs a token, except those for the console's static files.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"systole/internal/api"
	"systole/ops"
	"systole/ops/access"
	"systole/ops/view"
)

// Prefix is the path below which version 1 of the API lies.
const Prefix = "/api/v1"

//go:embed console
var console embed.FS

// document is made from the routes by TestOpenAPIDocumentIsCurrent, so that the library
// which builds it adds nothing to the start of each command.
//
//go:embed openapi.json
var document []byte

const securityPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'"

// Config says whom a server answers, and from which agent.
type Config struct {
	// Agent is the API of the controller Node. The Caller of each call is the request's token.
	Agent api.Transport
	Node  string
	// Authenticate looks up a token by its text, or returns an error of the kind CodeDenied.
	Authenticate func(ctx context.Context, text string) (access.Token, error)
	// KnowsHost says whether a host name, other than localhost, is this server's own. It may be nil.
	KnowsHost func(name string) bool
	// SharedPort is the port on which the other controllers serve too, or 0.
	SharedPort int
}

// Server is the API and the console. It is an [http.Handler].
type Server struct {
	config   Config
	lifetime context.Context
	mux      *http.ServeMux
	forgery  *http.CrossOriginProtection
	limits   *limits
	watchers watchers
}

// New returns a server. The end of the context ends the changes that it is making.
func New(ctx context.Context, config Config) *Server {
	s := &Server{
		config:   config,
		lifetime: ctx,
		mux:      http.NewServeMux(),
		forgery:  http.NewCrossOriginProtection(),
		limits:   newLimits(),
	}
	files, _ := fs.Sub(console, "console")
	operations := http.NewServeMux()
	for _, route := range routes() {
		operations.HandleFunc(
			route.method+" "+Prefix+route.path,
			func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, route) },
		)
	}
	operations.HandleFunc("GET "+Prefix+"/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(document) // A client that has gone needs no answer.
	})
	s.mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := operations.Handler(r); pattern == "" {
			refuse(w, unrouted(operations, w, r))
		} else {
			operations.ServeHTTP(w, r)
		}
	})
	s.mux.Handle("/", http.FileServerFS(files))
	return s
}

// unrouted is the error for a request that no route takes.
func unrouted(operations *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := operations.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return api.Errorf(api.CodeNotFound, "there is no such path; %s/openapi.json lists them", Prefix)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return failure(http.StatusMethodNotAllowed, "this path takes %s", strings.Join(allowed, " or "))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case !s.limits.allow(hostOf(r.RemoteAddr)):
		refuse(w, failure(http.StatusTooManyRequests, "a client may make %d requests a second", requestsPerSecond))
	case !s.isOwnHost(hostOf(r.Host)):
		refuse(
			w,
			failure(http.StatusMisdirectedRequest, "this server is not %.100q; use its address, or a name in its certificate", r.Host),
		)
	case s.forgery.Check(r) != nil:
		refuse(w, failure(http.StatusForbidden, "a page from another site may not change the cluster"))
	default:
		s.mux.ServeHTTP(w, r)
	}
}

func hostOf(hostAndPort string) string {
	if host, _, err := net.SplitHostPort(hostAndPort); err == nil {
		return host
	}
	return strings.Trim(hostAndPort, "[]")
}

// isOwnHost reports whether a request's Host names this server. Refusing other names prevents DNS rebinding.
func (s *Server) isOwnHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	return s.config.KnowsHost != nil && s.config.KnowsHost(host)
}

// request is a request whose token has been accepted.
type request struct {
	ctx    context.Context
	server *Server
	http   *http.Request
	body   []byte
	writer http.ResponseWriter
	token  access.Token
	// cluster is the cluster with the token's rights. What is read through it still holds secrets.
	cluster *ops.Cluster
	// options are those of a change.
	options changeOptions
}

// written is the reply of a handler that has answered by itself.
type written struct{}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, route route) {
	reply, err := s.serve(w, r, route)
	allowWriting(w)
	if err != nil {
		refuse(w, err)
	} else if _, done := reply.(written); !done {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // A client that has gone needs no answer.
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route route) (reply any, err error) {
	token, err := s.authenticate(r)
	if err != nil {
		return nil, err
	}
	if !token.Role.Meets(route.need) {
		return nil, token.Refusal(route.need)
	}
	leave, err := s.limits.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	// The body is read before the request takes its turn, so that a slow client holds up no other.
	body, err := readBody(w, r, route.bodyLimit(token.Role))
	if err != nil {
		return nil, err
	}
	endTurn, err := s.limits.awaitTurn(r.Context(), route.load)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	cluster := ops.Live(access.Guard(s.config.Agent, token, s.config.Node))
	// Texts give times in RFC 3339, since the reader's time zone is not known here.
	ctx := view.WithStamps(api.WithOrigin(r.Context(), api.Origin{Program: "http", Address: hostOf(r.RemoteAddr)}))
	return route.serve(&request{ctx: ctx, server: s, http: r, body: body, writer: w, token: token, cluster: cluster})
}

// readBody reads the body, and then clears the read deadline, which would otherwise cut a long wait or a stream short.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		return nil, badField("body", "%v", err)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // Not every connection has deadlines.
	return body, err
}

func (s *Server) authenticate(r *http.Request) (access.Token, error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Token{}, failure(http.StatusUnauthorized, "send a token in the header Authorization: Bearer TOKEN")
	}
	token, err := s.config.Authenticate(r.Context(), strings.TrimSpace(text))
	if api.CodeOf(err) == api.CodeDenied {
		err = failure(http.StatusUnauthorized, "%v", err)
	}
	return token, err
}
