package proxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/testenv"
	"systole/internal/wire"
)

// world is two controllers and a remote r, on loopback.
type world struct {
	t                     *testing.T
	keys                  *keys.Keys
	a, b                  *controller
	remote                *Server
	target                Target
	stopRemote            func()
	tolerance, generation atomic.Int64
	isolated              atomic.Bool
	renewed               atomic.Pointer[[]byte]
}

func (w *world) Tolerance() time.Duration { return time.Duration(w.tolerance.Load()) }
func (w *world) Controllers() []string    { return []string{"a", "b"} }
func (w *world) Boot(string) uint64       { return 1 }
func (w *world) Quorate() bool            { return !w.isolated.Load() }
func (w *world) Generation(string) uint64 { return uint64(w.generation.Load()) }

type controller struct {
	*Host
	// cut makes the controller's own connections to the remote swallow everything.
	cut          atomic.Bool
	calls, stuck atomic.Int64
	lost         chan string
}

type leaky struct {
	net.Conn
	cut *atomic.Bool
}

func (c leaky) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c leaky) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.cut.Load() {
			return n, err
		}
	}
}

func newWorld(t *testing.T, tolerance time.Duration) *world {
	t.Parallel()
	w := &world{t: t, keys: keys.New(), target: Target{"r", []string{testenv.Loopback() + ":3121"}}}
	w.tolerance.Store(int64(tolerance))
	s, err := settings.New("test", []string{"a=" + testenv.Loopback(), "b=" + testenv.Loopback()})
	if err != nil {
		t.Fatal(err)
	}
	w.a, w.b = w.controller("a", s), w.controller("b", s)
	return w
}

func (w *world) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var task sync.WaitGroup
	task.Go(func() { run(ctx) })
	stop = func() { cancel(); task.Wait() }
	w.t.Cleanup(stop)
	return stop
}

func (w *world) controller(name string, s *settings.Settings) *controller {
	log := slog.New(slog.DiscardHandler)
	mesh, err := wire.NewMesh(wire.Config{Self: name, Settings: s, Keys: w.keys, Logger: log})
	if err != nil {
		w.t.Fatal(err)
	}
	c, mux := &controller{lost: make(chan string, 8)}, api.Mux{}
	api.Identify.Handle(mux, func(_ context.Context, caller api.Caller, _ api.None) (api.Identity, error) {
		c.calls.Add(1)
		return api.Identity{Node: caller.Node, Elected: name}, nil
	})
	api.Fail.Handle(mux, func(ctx context.Context, _ api.Caller, _ api.FailRequest) (api.None, error) {
		c.stuck.Add(1)
		<-ctx.Done()
		return api.None{}, nil
	})
	api.ForgetFences.Handle(mux, func(context.Context, api.Caller, string) (api.None, error) { return api.None{}, nil })
	c.Host = NewHost(HostConfig{
		Self: name, Keys: w.keys, Mesh: mesh, Cluster: w, Logger: log, Calls: mux, Linked: func(string, uint64) {},
	})
	c.OnLost(func(remote string) { c.lost <- remote })
	dial := c.dial
	c.dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return leaky{conn, &c.cut}, nil
	}
	w.background(func(ctx context.Context) { _ = mesh.Run(ctx) })
	w.t.Cleanup(c.Close)
	return c
}

func (w *world) startRemote(credential *keys.Credential) {
	if credential == nil {
		credential = w.keys.Issue(keys.Identity{Name: "r", Role: keys.RoleRemote, Generation: w.Generation("r")})
	}
	credential, err := keys.ParseCredential(credential.Marshal())
	if err != nil {
		w.t.Fatal(err)
	}
	listener, err := net.Listen("tcp", w.target.Addresses[0])
	if err != nil {
		w.t.Fatal(err)
	}
	server := NewServer(ServerConfig{
		Credential: credential, Boot: 1, Logger: slog.New(slog.DiscardHandler),
		Session: func(_ context.Context, conn net.Conn) { _, _ = io.Copy(conn, conn) },
		Renewed: func(content []byte) { w.renewed.Store(&content) },
	})
	w.remote, w.stopRemote = server, w.background(func(ctx context.Context) { server.Serve(ctx, listener) })
}

func (w *world) connect(c *controller) {
	w.t.Helper()
	if err := c.Connect(w.t.Context(), w.target, func() bool { return true }); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) expectAnswerFrom(want string) {
	w.t.Helper()
	if id, err := api.Identify.Call(w.t.Context(), w.remote, api.None{}); err != nil || id.Elected != want || id.Node != "r" {
		w.t.Fatalf("%s answered to %q with %v, want an answer from %s", id.Elected, id.Node, err, want)
	}
}

func (w *world) echoes(c *controller, host string) bool {
	conn, err := c.Dial(w.t.Context(), host, "r")
	if err != nil {
		return false
	}
	defer abort(conn)
	_, _ = conn.Write([]byte("hello"))
	_, err = io.ReadFull(conn, make([]byte, 5))
	return err == nil
}

func (c *controller) tunnel() string {
	l, err := c.find("r").await(context.Background())
	if err != nil {
		return err.Error()
	}
	return l.through
}

func TestCallsTakeTheNewestLinkAndFallBack(t *testing.T) {
	w := newWorld(t, time.Minute)
	w.startRemote(nil)
	w.connect(w.a)
	w.expectAnswerFrom("a")
	w.a.cut.Store(true)
	w.connect(w.b)
	w.expectAnswerFrom("b")

	w.a.cut.Store(false)
	w.b.disconnect("r", false)
	w.expectAnswerFrom("a")
}

func TestOnlyRepeatableCallsAreSentAgain(t *testing.T) {
	w := newWorld(t, time.Minute)
	w.startRemote(nil)
	w.connect(w.a)
	failed, answered := make(chan error), make(chan string)
	go func() {
		_, err := api.Fail.Call(t.Context(), w.remote, api.FailRequest{})
		failed <- err
	}()
	testenv.Eventually(t, "the call arrives", func() bool { return w.a.stuck.Load() == 1 })
	w.a.cut.Store(true)
	go func() {
		id, _ := api.Identify.Call(t.Context(), w.remote, api.None{})
		answered <- id.Elected
	}()
	w.connect(w.b)
	w.a.Close()
	if err := <-failed; api.CodeOf(err) != api.CodeUnknown || w.b.stuck.Load() != 0 {
		t.Errorf("a call that may not be repeated ended with %v, and reached b %d times", err, w.b.stuck.Load())
	}
	if by := <-answered; by != "b" {
		t.Errorf("a repeatable call was answered by %q", by)
	}
}

func TestAMoveIsNoDismissal(t *testing.T) {
	w := newWorld(t, time.Minute)
	w.startRemote(nil)
	w.remote.Leave()
	w.connect(w.a)
	w.connect(w.b)
	w.a.Disconnect("r")
	w.expectAnswerFrom("b")
	if !w.echoes(w.a, "b") || !w.echoes(w.b, "b") || w.echoes(w.b, "a") {
		t.Error("sessions do not follow the connection")
	}
	w.b.Disconnect("r")
	if _, err := w.remote.Await(t.Context(), Dismissed); err != nil {
		t.Fatal(err)
	}
	if _, err := api.Identify.Call(t.Context(), w.remote, api.None{}); api.CodeOf(err) != api.CodeUnreachable {
		t.Errorf("without a link a call gives %v", err)
	}
	w.tolerance.Store(int64(300 * time.Millisecond))
	if err := w.a.Connect(t.Context(), w.target, nil); err == nil {
		t.Error("a remote that is leaving took a new link")
	}
}

func TestARemoteThatAnyControllerReachesIsNotLost(t *testing.T) {
	w := newWorld(t, 5*time.Second)
	w.startRemote(nil)
	w.connect(w.a)
	w.a.cut.Store(true)
	testenv.Eventually(t, "the link goes through b", func() bool { return w.a.tunnel() == "b" })
	w.expectAnswerFrom("a")
	if !w.echoes(w.b, "a") || w.a.Check("r") != nil {
		t.Fatal("the tunnel does not serve")
	}

	w.tolerance.Store(int64(500 * time.Millisecond))
	w.b.cut.Store(true)
	<-w.a.lost
	if err := w.a.Check("r"); err == nil || errors.Is(err, ErrNotHosted) {
		t.Fatalf("a lost remote's check gives %v", err)
	}
}

func TestAHostWithoutQuorumAccusesNobody(t *testing.T) {
	w := newWorld(t, time.Second)
	w.isolated.Store(true)
	w.startRemote(nil)
	w.connect(w.a)
	w.stopRemote()
	select {
	case <-w.a.lost:
		t.Fatal("it reported a loss")
	case <-time.After(2 * w.Tolerance()):
	}
	w.isolated.Store(false)
	<-w.a.lost
}

func TestAPausedHostListensBeforeItAccuses(t *testing.T) {
	w := newWorld(t, time.Second)
	s := &supervisor{connection: &connection{host: w.a.Host}, silent: beatsPerTolerance - 1}
	if err := s.tick(t.Context(), true); err != nil || s.silent > suspectBeats {
		t.Fatalf("after a pause it has counted %d beats, and says %v", s.silent, err)
	}
}

func TestARestartOfTheRemoteIsNoLoss(t *testing.T) {
	w := newWorld(t, 10*time.Second)
	w.startRemote(nil)
	w.connect(w.a)
	w.stopRemote()
	w.startRemote(nil)
	w.expectAnswerFrom("a")
	if len(w.a.lost) > 0 {
		t.Error("the remote was reported lost")
	}
}

func TestOnlyTheRightCredentialIsAccepted(t *testing.T) {
	w := newWorld(t, 500*time.Millisecond)
	w.generation.Store(1)
	for want, credential := range map[string]*keys.Credential{
		"not from this cluster": keys.New().Issue(keys.Identity{Name: "r", Role: keys.RoleRemote, Generation: 1}),
		"it is other, not r":    w.keys.Issue(keys.Identity{Name: "other", Role: keys.RoleRemote, Generation: 1}),
		"revoked":               w.keys.Issue(keys.Identity{Name: "r", Role: keys.RoleRemote}),
	} {
		w.startRemote(credential)
		if err := w.a.Connect(t.Context(), w.target, func() bool { return true }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		w.stopRemote()
	}
}

func TestARemoteCannotPoseAndCanBeRevoked(t *testing.T) {
	w := newWorld(t, 3*time.Second)
	w.startRemote(nil)
	garbage, err := net.Dial("tcp", w.target.Addresses[0])
	if err != nil {
		t.Fatal(err)
	}
	defer garbage.Close()
	_, _ = garbage.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	w.connect(w.a)
	posing := api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = api.Caller{Right: api.RightAdmin, Node: "a"}
		return w.remote.RoundTrip(ctx, call)
	})
	if _, err := api.ForgetFences.Call(t.Context(), posing, ""); api.CodeOf(err) != api.CodeDenied {
		t.Errorf("an admin's call gives %v", err)
	}
	w.generation.Add(1)
	if _, err := api.Identify.Call(t.Context(), w.remote, api.None{}); err == nil || w.a.calls.Load() != 0 {
		t.Errorf("a call after the revocation gives %v", err)
	}
	w.tolerance.Store(int64(500 * time.Millisecond))
	<-w.a.lost
}

func TestARemoteFollowsARotationOfTheKey(t *testing.T) {
	w := newWorld(t, 10*time.Second)
	w.startRemote(nil)
	w.connect(w.a)
	root, old, next := paths.Root(t.TempDir()), w.keys.Secrets()[0], keys.NewSecret()
	if err := errors.Join(os.MkdirAll(root.Settings(), 0o700), w.keys.Replace(root, []keys.Secret{next, old})); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the credential is renewed", func() bool { return w.renewed.Load() != nil })
	if err := w.keys.Replace(root, []keys.Secret{next}); err != nil {
		t.Fatal(err)
	}
	w.connect(w.b)
	w.expectAnswerFrom("b")
}
