package console

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"systole/integration/lab"
	"systole/internal/testenv"
)

// command runs systole on the laptop, which has neither settings nor agents, and checks its exit code and a part of its output.
func (s *site) command(token string, code int, says, line string) string {
	s.t.Helper()
	cluster := s.Node("n1").Address + "," + s.Node("n2").Address
	result := s.laptop.Try(
		"env",
		"SYSTOLE_TOKEN="+token,
		"SYSTOLE_CLUSTER="+cluster,
		"OCF_ROOT=/nowhere",
		"sh",
		"-c",
		"systole "+line,
	)
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, says) {
		s.t.Fatalf("systole %s: want %d and %q, but: %s", line, code, says, result)
	}
	return result.Stdout
}

func TestCommandsAndRequestsFromALaptop(t *testing.T) {
	s := newSite(t, lab.Options{Controllers: 3})
	admin, operator, viewer := s.token("ada", "admin"), s.token("otto", "operator"), s.token("vera", "viewer")
	const usage, invalid, denied, unreachable = 2, 3, 5, 6

	s.part("an admin's commands check against the cluster's agents", func(t *testing.T) {
		s.command(admin, invalid, "did you mean setting", "resource create web Journal seting=1")
		s.command(
			admin,
			0,
			"web runs on",
			"resource create web Journal setting='x password="+secret+"' meta resource-stickiness=9 --wait",
		)
		s.command(admin, 0, "ocf:lab:Journal", "agents list lab")
		s.command(admin, 0, secret, "config export --with-secrets")
		s.command(admin, 0, "start", "logs web")
		s.command(admin, usage, "acts on the machine that it runs on", "fence disk")
		s.command(admin, usage, "name the node", "node standby")
		s.command(admin, usage, "acts on the machine that it runs on", "cluster setup other laptop=127.0.0.1")
	})

	s.part("an operator steers, but defines nothing and sees no secret", func(t *testing.T) {
		s.command(operator, 0, "Nothing would stop or start", "simulate")
		to := map[bool]string{true: "n3", false: "n2"}[s.AwaitOwner("web").Name == "n2"]
		s.command(operator, 0, "web is on "+to, "resource move web "+to+" --reason 'disk swap'")
		s.command(operator, 0, "Restarted", "resource restart web")
		s.command(operator, 0, "In standby", "node standby n1 --wait")
		s.command(operator, 0, "Out of standby", "node unstandby n1")
		for _, line := range []string{
			"resource create more Journal", "resource update web tuning=1", "resource meta web remote-node=g --force",
			"resource delete web --force",
			"property set stonith-enabled=false", "alert create path=/bin/true", "token create mine --role admin", "cluster backup /tmp/b",
			"attribute set ready=1 --transient --node n1", "remote credential r1", "acl enable", "constraint location web avoids n1",
		} {
			s.command(operator, denied, "the token otto has the role operator", line)
		}
		for _, line := range []string{
			"config export --with-secrets --with-status", "config export --with-secrets 4", "resource config", "status -o json",
		} {
			if strings.Contains(s.command(operator, 0, "", line), secret) {
				t.Errorf("systole %s shows an operator a secret", line)
			}
		}
		s.command(viewer, denied, "this needs operator", "resource disable web")
		s.command(viewer, 0, "stop", "resource disable web --dry-run")
		s.command(admin, 0, secret, "config export --with-secrets")
		trail := s.command(viewer, 0, "create the token otto with the role operator", "audit -o json")
		for _, part := range []string{`"token": "otto"`, "disk swap", s.laptop.Address} {
			if !strings.Contains(trail, part) {
				t.Errorf("the audit trail lacks %s: %s", part, trail)
			}
		}
	})

	s.part("an ACL role holds although ACLs are not enabled", func(t *testing.T) {
		s.n1.Sh("systole resource create other ocf:lab:Journal; systole acl role add webmaster read xpath /cib write id web")
		token := s.token("wim", "acl:webmaster")
		s.command(token, 0, "Disabled web", "resource disable web")
		s.command(token, denied, "no ACL lets token wim", "resource disable other")
		s.command(token, denied, "", "fence node n3 --yes")
		s.n1.Systole("acl", "role", "delete", "webmaster")
		testenv.Eventually(t, "the role is gone", func() bool {
			return strings.Contains(
				s.laptop.Try("env", "SYSTOLE_TOKEN="+token, "systole", "--cluster", s.n1.Address, "status").Stderr,
				"no ACL",
			)
		})
	})

	s.part("a bad request names its field, and changes nothing", func(t *testing.T) { badRequests(t, s, admin) })

	s.part("no file holds a token", func(t *testing.T) {
		found := s.n1.Try(
			"grep",
			"-rlF",
			strings.Split(admin, "_")[1],
			"/var/lib/systole",
			"/etc/systole",
			"/run/systole",
			"--devices=skip",
		)
		if found.Stdout != "" || strings.Contains(s.n1.Log("agent"), strings.Split(admin, "_")[1]) {
			t.Errorf("the token is in the log, or in %s", found.Stdout)
		}
	})

	s.part("the admin's certificate takes the place of the cluster's", func(t *testing.T) {
		s.command(admin[:len(admin)-4]+"AAAA", unreachable, "another cluster's", "status")
		certificate, key := selfSigned(t, s.Node("n3").Address)
		s.Node("n3").WriteFile("/etc/systole/web.key", key, 0o600)
		s.Node("n3").WriteFile("/etc/systole/web.crt", certificate, 0o644)
		s.laptop.WriteFile("/tmp/ca.pem", certificate, 0o644)
		s.laptop.WriteFile("/tmp/token", "\ufeff"+viewer+"\r\n", 0o600)
		status := []string{"systole", "--cluster", urlOf(s.Node("n3")), "--token-file", "/tmp/token", "status"}
		testenv.Eventually(t, "the certificate is shown", func() bool { return s.laptop.Try(status...).Code == unreachable })
		s.laptop.Run(append([]string{"env", "SSL_CERT_FILE=/tmp/ca.pem"}, status...)...)
	})

	s.part("the next controller answers for one that has stopped, until nothing listens", func(t *testing.T) {
		s.n1.StopAgent()
		s.command(admin, 0, "Revoked", "token revoke vera")
		s.command(admin, 0, "revoked", "token list")
		s.Node("n2").Systole("property", "unset", "web-listen")
		testenv.Eventually(t, "nothing listens", func() bool { return !s.listens(s.Node("n2")) && !s.listens(s.Node("n3")) })
		s.command(admin, unreachable, "cannot reach", "status")
	})
}

func badRequests(t *testing.T, s *site, token string) {
	c, revision := caller{t, s.client(), urlOf(s.n1) + "/api/v1"}, s.State().Revision
	for _, bad := range []struct {
		request, body string
		headers       []string
		status        int
		says          string
	}{
		{request: "POST /resources/web/enable?dryrun=true", status: 400, says: `"field":"query.dryrun"`},
		{request: "POST /resources/web/enable?dry_run=maybe", status: 400, says: `"field":"query.dry_run"`},
		{request: "POST /resources/web/enable", body: `{"dry_run": true}`, status: 400, says: `"field":"body.dry_run"`},
		{request: "POST /resources/web/enable?wait=soon", status: 400, says: `"field":"query.wait"`},
		{request: fmt.Sprint("POST /resources/web/enable?revision=", revision-1), status: 409, says: `"field":"query.revision"`},
		{request: "POST /resources/wep/enable", status: 404, says: "web"},
		{request: "POST /resources/web/ban", body: `{}`, status: 400, says: `"field":"body.node"`},
		{request: "POST /resources/web/ban", body: `{"node": 2}`, status: 400, says: `"field":"body.node"`},
		{request: "POST /resources/web/ban", body: `{"node": "n1", "for": "ever"}`, status: 400, says: `"field":"body.for"`},
		{request: "POST /resources/web/ban", body: `{"node": "n1"} {}`, status: 400, says: `"field":"body"`},
		{request: "POST /resources", body: `{"id": "a", "agent": "Journal", "operations": [{}]}`,
			status: 400, says: "body.operations[0].action"},
		{request: "POST /resources", body: `{"id": "1 <a>", "agent": "Journal"}`, status: 422, says: `"kind":"invalid"`},
		{request: "POST /resources", body: `{"id": "a", "agent": "Jornal"}`, status: 422, says: "Journal"},
		{request: "POST /resources", body: `{"id": "a", "agent": "ocf:lab:Jornal"}`, status: 422, says: "not installed"},
		{request: "POST /resources", body: `{"id": "a", "agent": "Journal", "parameters": {"seting": "1"}}`,
			status: 422, says: "setting"},
		{request: "POST /nodes/n2/fence", body: `{"action": "melt"}`, status: 400, says: `"field":"body.action"`},
		{request: "PATCH /properties", body: `{"values": {"web-listen": "everywhere"}}`, status: 422, says: "ADDRESS:PORT"},
		{request: "PUT /configuration", body: `{"xml": "<cib"}`, status: 400, says: `"field":"body.xml"`},
		{request: "PUT /stacks/s", body: `{"template": "../t", "files": {"../t": ""}}`, status: 400, says: `"field":"body.files"`},
		{request: "PUT /stacks/s", body: `{"template": "t", "files": {"t": "a: ["}}`, status: 422, says: `"detail":"t:`},
		{request: "POST /tokens", body: `{"name": "ada", "role": "viewer"}`, status: 422, says: "already"},
		{request: "POST /tokens", body: `{"name": "x", "role": "king"}`, status: 400, says: `"field":"body.role"`},
		{request: "GET /revisions/x/diff", status: 400, says: `"field":"path.number"`},
		{request: "GET /nowhere", status: 404, says: "openapi.json"},
		{request: "GET /resources/web/enable", status: 405, says: "POST"},
		{request: "POST /resources", body: strings.Repeat(" ", 1<<20+1), status: 413, says: "1024 KiB"},
		{request: "POST /resources/web/enable", headers: []string{"Origin", "https://example.com"}, status: 403, says: "another site"},
		{request: "GET /status", headers: []string{"Host", "example.com"}, status: 421, says: "example.com"},
	} {
		method, path, _ := strings.Cut(bad.request, " ")
		if got := c.send(
			token,
			method,
			path,
			bad.body,
			bad.headers...); got.status != bad.status ||
			!strings.Contains(string(got.body), bad.says) {
			t.Errorf("%s %.80s: want %d and %s, but: %d %s", bad.request, bad.body, bad.status, bad.says, got.status, got.body)
		}
	}
	if now := s.State().Revision; now != revision {
		t.Errorf("the revision went from %d to %d", revision, now)
	}
	if got := c.send(
		token,
		http.MethodPost,
		fmt.Sprint("/resources/web/enable?revision=", revision),
		"",
	); got.status != http.StatusOK {
		t.Errorf("a change from the present revision: %s", got.body)
	}
}

func selfSigned(t *testing.T, address string) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(address)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	testenv.Must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	testenv.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestTheDashboardNeedsItsTokenAndMayBeReadOnly(t *testing.T) {
	l := lab.Start(t, 1)
	n1 := l.Node("n1")
	if listening := n1.Sh("ss -Hltn"); strings.Count(listening, "\n") != strings.Count(listening, ":541") {
		t.Errorf("more than the cluster's own ports are open by default:\n%s", listening)
	}
	tunnel, token := dashboard(t, n1, "dashboard", "--read-only")
	c := caller{t, http.DefaultClient, "http://" + tunnel.address + "/api/v1"}
	for _, request := range []struct {
		token, method, path string
		headers             []string
		status              int
	}{
		{"", http.MethodGet, "/status", nil, http.StatusUnauthorized},
		{token[1:], http.MethodGet, "/status", nil, http.StatusUnauthorized},
		{token, http.MethodGet, "/status", nil, http.StatusOK},
		{token, http.MethodGet, "/status", []string{"Host", "localhost:5480"}, http.StatusOK},
		{token, http.MethodGet, "/status", []string{"Host", "n1.example.com"}, http.StatusMisdirectedRequest},
		{token, http.MethodGet, "/configuration?with_secrets=true", nil, http.StatusForbidden},
		{token, http.MethodPost, "/nodes/n1/standby", nil, http.StatusForbidden},
	} {
		if got := c.send(request.token, request.method, request.path, "", request.headers...); got.status != request.status {
			t.Errorf("%+v: %d %s", request, got.status, got.body)
		}
	}
}
