package console

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"systole/integration/browser"
	"systole/integration/lab"
	"systole/internal/testenv"
	"systole/ops/access"
)

const port = "5480"

// site is a cluster that serves its console, and a laptop on its network.
type site struct {
	*lab.Lab
	t         *testing.T
	n1        *lab.Node
	laptop    *lab.Node
	authority *x509.Certificate
}

func newSite(t *testing.T, options lab.Options) *site {
	options.Others = append(options.Others, "laptop")
	l := lab.New(t, options)
	l.StartCluster()
	s := &site{Lab: l, t: t, n1: l.Node("n1"), laptop: l.Node("laptop")}
	s.n1.Systole("property", "set", "web-listen="+port)
	var err error
	s.authority, err = access.Authority(t.Context(), s.n1.Cluster())
	testenv.Must(t, err)
	for _, n := range l.Controllers {
		s.awaitListening(n)
	}
	return s
}

// part runs a subtest, to which the site reports meanwhile. Later parts build on it, so its failure ends the test.
func (s *site) part(name string, test func(*testing.T)) {
	whole := s.t
	defer func() { s.t = whole }()
	if !whole.Run(name, func(t *testing.T) {
		s.t = t
		test(t)
	}) {
		whole.FailNow()
	}
}

func (s *site) awaitListening(n *lab.Node) {
	testenv.Eventually(s.t, n.Name+" serves", func() bool { return s.listens(n) })
}

func (s *site) listens(n *lab.Node) bool {
	conn, err := s.laptop.Dial(s.t.Context(), "tcp", n.Address+":"+port)
	return err == nil && conn.Close() == nil
}

// token makes a token, and waits until every controller knows it.
func (s *site) token(name, role string, flags ...string) (text string) {
	testenv.Eventually(s.t, "the controllers agree on a protocol that has tokens", func() bool {
		made := s.n1.Try(append([]string{"systole", "token", "create", name, "--role", role}, flags...)...)
		if made.Code != 0 && !strings.Contains(made.Stderr, "protocol") {
			s.t.Fatal(made)
		}
		text = strings.TrimSpace(made.Stdout)
		return made.Code == 0
	})
	for _, n := range s.Controllers {
		testenv.Eventually(s.t, n.Name+" knows the token", func() bool {
			token, _ := access.Check(s.t.Context(), n.Cluster(), text)
			return token.Name == name
		})
	}
	return text
}

func urlOf(n *lab.Node) string { return "https://" + n.Address + ":" + port }

// client connects from the laptop, and verifies the controllers by the cluster's authority.
func (s *site) client() *http.Client {
	roots := x509.NewCertPool()
	roots.AddCert(s.authority)
	transport := &http.Transport{DialContext: s.laptop.Dial, TLSClientConfig: &tls.Config{RootCAs: roots}}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// browse opens a browser whose connections to the controllers leave from the laptop.
func (s *site) browse() *browser.Page {
	key := sha256.Sum256(s.authority.RawSubjectPublicKeyInfo)
	options := browser.Options{Hosts: map[string]string{}, TrustedKey: base64.StdEncoding.EncodeToString(key[:])}
	for _, n := range s.Controllers {
		options.Hosts[n.Address] = openTunnel(s.t, s.laptop, n.Address+":"+port).address
	}
	return browser.Open(s.t, options)
}

// tunnel forwards a port of 127.0.0.1 to an address as a node sees it, as ssh -L would.
type tunnel struct {
	address string
	// silent makes it swallow what the server sends, and close nothing.
	silent atomic.Bool
}

func openTunnel(t *testing.T, from *lab.Node, to string) *tunnel {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	tunnel := &tunnel{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go tunnel.carry(t.Context(), near, from, to)
		}
	}()
	return tunnel
}

func (t *tunnel) carry(ctx context.Context, near net.Conn, from *lab.Node, to string) {
	defer near.Close()
	far, err := from.Dial(ctx, "tcp", to)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = far.Close() })()
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	buffer := make([]byte, 32<<10)
	for n, err := far.Read(buffer); err == nil; n, err = far.Read(buffer) {
		if !t.silent.Load() {
			_, _ = near.Write(buffer[:n])
		}
	}
}

// dashboard runs systole dashboard on a node, and returns a tunnel to it and its token.
func dashboard(t *testing.T, node *lab.Node, name string, flags ...string) (*tunnel, string) {
	node.Spawn(name, append([]string{"env", "TZ=Asia/Tokyo", "systole", "dashboard"}, flags...)...)
	var printed []string
	testenv.Eventually(t, "the dashboard prints its address", func() bool {
		printed = regexp.MustCompile(`http://(127\.0\.0\.1:\d+)/#(\w+)\n`).FindStringSubmatch(node.Log(name))
		return printed != nil
	})
	return openTunnel(t, node, printed[1]), printed[2]
}

// furnish gives a cluster a promotable resource, a group that follows it, a cloned group and a primitive.
func (s *site) furnish() {
	s.n1.Sh(`systole resource create postgres ocf:lab:Journal score=5 promotable db --disabled
		for id in files address nginx; do systole resource create $id ocf:lab:Journal op start timeout=5m --group web --disabled; done
		for id in lock mount; do systole resource create $id ocf:lab:Journal --group storage; done
		systole resource clone storage
		systole resource create backup ocf:lab:Journal op monitor interval=1s meta resource-stickiness=100
		systole constraint location web prefers n2=100 n3=50
		systole constraint order promote db then web
		systole resource enable db web --wait`)
}
