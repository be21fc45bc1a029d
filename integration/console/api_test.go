package console

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"systole/integration/lab"
	"systole/internal/testenv"
)

const secret = "never-to-be-seen"

// reply is what the server said. Of a stream it has the data of the first message that holds a state.
type reply struct {
	status      int
	contentType string
	body        []byte
}

type caller struct {
	t      *testing.T
	client *http.Client
	base   string
}

func (c caller) send(token, method, path, body string, headers ...string) reply {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	testenv.Must(c.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := c.client.Do(request)
	testenv.Must(c.t, err)
	defer response.Body.Close()
	got := reply{status: response.StatusCode, contentType: response.Header.Get("Content-Type")}
	if got.contentType == "text/event-stream" {
		for lines := bufio.NewReader(response.Body); err == nil && !bytes.Contains(got.body, []byte(`"state"`)); {
			got.body, err = lines.ReadBytes('\n')
		}
		got.body = bytes.TrimPrefix(got.body, []byte("data: "))
	} else {
		got.body, err = io.ReadAll(response.Body)
	}
	testenv.Must(c.t, err)
	if got.status == http.StatusTooManyRequests {
		time.Sleep(100 * time.Millisecond)
		return c.send(token, method, path, body, headers...)
	}
	return got
}

// documented is an operation of the OpenAPI document.
type documented struct {
	method, path string
	ID           string `json:"operationId"`
	Role         string `json:"x-role"`
	Parameters   []struct{ Name string }
	RequestBody  struct{ Content map[string]media }
	Responses    map[string]struct{ Content map[string]media }
}

type media struct{ Schema *jsonschema.Schema }

// openAPI is the document as it is served, read with a library that had no part in making it.
type openAPI struct {
	Paths      map[string]map[string]documented
	Components struct {
		Schemas   map[string]*jsonschema.Schema
		Responses map[string]struct{ Content map[string]media }
	}
	resolved map[*jsonschema.Schema]*jsonschema.Resolved
}

func (d *openAPI) operations() map[string]documented {
	byID := map[string]documented{}
	for path, methods := range d.Paths {
		for method, op := range methods {
			op.method, op.path = strings.ToUpper(method), path
			byID[op.ID] = op
		}
	}
	return byID
}

func (d *openAPI) validate(t *testing.T, schema *jsonschema.Schema, data []byte) error {
	if d.resolved[schema] == nil {
		root := *schema
		root.Defs = d.Components.Schemas
		resolved, err := root.Resolve(nil)
		testenv.Must(t, err)
		d.resolved[schema] = resolved
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return d.resolved[schema].Validate(value)
}

func (d *openAPI) check(t *testing.T, op documented, got reply) {
	t.Helper()
	content := d.Components.Responses["Failure"].Content
	if got.status == http.StatusOK {
		content = op.Responses["200"].Content
	}
	described, known := content[got.contentType]
	if !known {
		t.Errorf("%s: the document has no %d reply of the type %q", op.ID, got.status, got.contentType)
	} else if described.Schema != nil {
		if err := d.validate(t, described.Schema, got.body); err != nil {
			t.Errorf("%s: %.400v\n%.600s", op.ID, err, got.body)
		}
	}
}

// step is one use of an operation. The steps are in an order in which each can succeed.
type step struct {
	id string
	// names fill the path's parameters in turn, and may be followed by a query.
	names, body string
	// says is a part of the reply.
	says string
	// status is that of the permitted roles, if not 200. A step that is only rehearsed is never made for real.
	status    int
	rehearsed bool
	before    func(*site)
}

func (s step) pathIn(op documented, query string) string {
	names, own, _ := strings.Cut(s.names, "?")
	segments, words := strings.Split(op.path, "/"), strings.Fields(names)
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i], words = words[0], words[1:]
		}
	}
	return strings.Join(segments, "/") + "?" + strings.Trim(own+"&"+query, "&")
}

func TestEveryOperationAnswersEachRoleAsItsDocumentSays(t *testing.T) {
	s := newSite(t, lab.Options{Controllers: 3, Others: []string{"r1"}})
	s.n1.Systole("acl", "role", "add", "watcher", "read", "xpath", "/cib")
	tokens := map[string]string{
		"none":    "",
		"expired": s.token("old", "admin", "--expires", "1s"),
		"revoked": s.token("gone", "admin"),
	}
	s.n1.Systole("token", "revoke", "gone")
	for _, role := range []string{"viewer", "operator", "admin", "acl:watcher"} {
		tokens[role] = s.token(strings.TrimPrefix(role, "acl:"), role)
	}
	c := caller{t, s.client(), urlOf(s.n1) + "/api/v1"}
	for _, ended := range []string{"expired", "revoked"} {
		testenv.Eventually(t, "a token has "+ended, func() bool {
			return strings.Contains(string(c.send(tokens[ended], http.MethodGet, "/session", "").body), "is "+ended)
		})
	}
	document := &openAPI{resolved: map[*jsonschema.Schema]*jsonschema.Resolved{}}
	served := c.send("", http.MethodGet, "/openapi.json", "").body
	testenv.Must(t, json.Unmarshal(bytes.ReplaceAll(served, []byte("#/components/schemas/"), []byte("#/$defs/")), document))
	operations := document.operations()
	unwalked := maps.Clone(operations)

	for _, step := range steps(s) {
		op, known := operations[step.id]
		if !known {
			t.Fatalf("the document has no operation %s", step.id)
		}
		if step.before != nil {
			step.before(s)
		}
		delete(unwalked, step.id)
		walk(c, document, op, step, tokens)
	}
	if len(unwalked) > 0 {
		t.Errorf("no step uses %v", slices.Sorted(maps.Keys(unwalked)))
	}
	t.Logf("walked %d operations with %d kinds of token", len(operations), len(tokens))
}

// walk sends a step for real with each token that must be refused, as a dry run with each other,
// and at last for real with the least role that may.
func walk(c caller, document *openAPI, op documented, step step, tokens map[string]string) {
	t := c.t
	if schema := op.RequestBody.Content["application/json"].Schema; schema != nil && step.body != "" {
		testenv.Must(t, document.validate(t, schema, []byte(step.body)))
	}
	send := func(who, query string, statuses ...int) reply {
		got := c.send(tokens[who], op.method, step.pathIn(op, query), step.body)
		if document.check(t, op, got); !slices.Contains(statuses, got.status) {
			t.Fatalf("%s as %s with %q: %d, not %v: %.600s", op.ID, who, query, got.status, statuses, got.body)
		}
		if who != "acl:watcher" && !strings.Contains(step.names, "with_secrets") && bytes.Contains(got.body, []byte(secret)) {
			t.Errorf("%s shows %s a secret", op.ID, who)
		}
		return got
	}
	changes := slices.ContainsFunc(op.Parameters, func(p struct{ Name string }) bool { return p.Name == "dry_run" })
	began, want, roles := time.Now(), cmp.Or(step.status, http.StatusOK), []string{"viewer", "operator", "admin"}
	for _, who := range []string{"none", "expired", "revoked"} {
		send(who, "", http.StatusUnauthorized)
	}
	least := slices.Index(roles, op.Role)
	for _, who := range roles[:least] {
		send(who, "", http.StatusForbidden)
	}
	var got reply
	if !changes {
		send("acl:watcher", "", want, http.StatusForbidden)
		for _, who := range roles[least:] {
			got = send(who, "", want)
		}
	} else {
		// An edit that makes no difference needs no right to write.
		if got := send(
			"acl:watcher",
			"",
			want,
			http.StatusForbidden,
		); got.status == http.StatusOK &&
			!bytes.Contains(got.body, []byte("Nothing to change")) {
			t.Errorf("%s: an ACL role that may only read got %s", op.ID, got.body)
		}
		for _, who := range roles[least:] {
			got = send(who, "dry_run=true", want)
		}
		if acts := actsSince(c, tokens["admin"], began); len(acts) > 0 {
			t.Errorf("%s: a refusal or a dry run is followed by %v", op.ID, acts)
		}
		if !step.rehearsed {
			got = send(op.Role, "wait=80s", want)
		}
	}
	if !bytes.Contains(got.body, []byte(step.says)) {
		t.Errorf("%s: no %q in %.800s", op.ID, step.says, got.body)
	}
}

type act struct {
	At   time.Time
	What string
}

// actsSince goes by the acts' times, since one on an attribute may enter the trail a second after it was done.
func actsSince(c caller, token string, since time.Time) (acts []act) {
	testenv.Must(c.t, json.Unmarshal(c.send(token, http.MethodGet, "/audit?last=5", "").body, &acts))
	return slices.DeleteFunc(acts, func(a act) bool { return a.At.Before(since) })
}

const stackFiles = `{"template": "a/t.yaml", "files": {"a/t.yaml": "heat_template_version: 2021-04-16\nresources:\n  racks:\n` +
	`    type: Systole::Primitive\n    properties: {agent: 'ocf:lab:Journal'}\noutputs:\n  one: {value: 1}\n"}}`

func steps(s *site) []step {
	runs := func(resource string, nodes ...string) func(*site) {
		return func(s *site) { s.AwaitActive(resource, nodes...) }
	}
	exported, _ := json.Marshal(map[string]string{"xml": s.n1.Systole("config", "export")})
	return []step{
		{id: "import-configuration", body: string(exported), says: "Nothing to change"},
		{
			id:   "create-resource",
			body: `{"id": "web", "agent": "Journal", "meta": {"resource-stickiness": "100"}}`,
			says: "ocf:lab:Journal",
		},
		{id: "create-resource", body: `{"id": "db", "agent": "Journal", "parameters": {"setting": "x password=` + secret + `"}}`},
		{id: "update-resource", names: "web", body: `{"parameters": {"tuning": "1"}}`, says: "Updated web"},
		{id: "set-meta-of-resource", names: "web", body: `{"values": {"migration-threshold": "3"}}`},
		{id: "set-utilization-of-resource", names: "web", body: `{"values": {"cpu": "1"}}`},
		{id: "add-operation-to", names: "web", body: `{"action": "monitor", "options": {"interval": "7s"}}`},
		{id: "remove-operation-from", names: "web", body: `{"action": "monitor", "options": {"interval": "7s"}}`},
		{id: "add-to-group", names: "pair", body: `{"resources": ["db"]}`},
		{id: "remove-from-group", names: "pair", body: `{"resources": ["db"]}`},
		{id: "clone-resource", names: "db", body: `{"id": "dbs"}`, says: "Created dbs"},
		{id: "unclone-resource", names: "dbs", before: runs("db", "n1", "n2", "n3")},
		{
			id:   "create-constraint",
			body: `{"kind": "location", "subject": {"rsc": "web", "node": "n1"}, "options": {"id": "c", "score": "5"}}`,
		},
		{id: "create-constraint", body: `{"kind": "ticket", "subject": {"rsc": "db", "ticket": "site"}}`},
		{id: "list-constraints", says: "location web"},
		{id: "delete-constraint", names: "c", says: "Removed c"},
		{id: "grant-ticket", names: "site", before: runs("db")},
		{id: "standby-ticket", names: "site", before: func(s *site) { s.AwaitOwner("db") }},
		{id: "unstandby-ticket", names: "site", before: runs("db")},
		{id: "revoke-ticket", names: "site"},
		{id: "list-tickets", says: `"granted":false`},
		{id: "grant-ticket", names: "site"},

		{id: "move-resource", names: "web", body: `{"node": "n2"}`, says: "web is on n2", before: func(s *site) {
			s.n1.Systole("resource", "move", "web", "n1")
		}},
		{id: "ban-resource", names: "web", body: `{"node": "n2", "for": "2h"}`, before: runs("web", "n2")},
		{id: "clear-resource", names: "web", says: "cli-ban-web-on-n2", before: func(s *site) { s.AwaitOwner("web", s.Node("n2")) }},
		{id: "restart-resource", names: "web", says: "Restarted web"},
		{id: "disable-resource", names: "web"},
		{id: "enable-resource", names: "web", before: runs("web")},
		{id: "unmanage-resource", names: "web"},
		{id: "manage-resource", names: "web"},
		{id: "cleanup-resource", names: "web"},
		{id: "refresh-resource", names: "web", says: "web on n1"},
		{id: "cleanup-all"},
		{id: "cleanup-node", names: "n1"},
		{id: "standby-node", names: "n2", says: "In standby: n2"},
		{id: "unstandby-node", names: "n2"},
		{id: "drain-node", names: "n2", says: "n2 is drained"},
		{id: "undrain-node", names: "n2"},
		{id: "invite-node", body: `{"as": "remote"}`, says: "systole cluster join"},
		{id: "test-fencing", names: "n3", rehearsed: true},
		{id: "stop-cluster"},
		{id: "start-cluster", before: runs("web")},
		{id: "debug-resource", names: "web", body: `{"action": "monitor"}`, says: `"succeeded":true`},
		{id: "trace-resource", names: "web", body: `{"actions": ["start"]}`},
		{id: "untrace-resource", names: "web"},
		{id: "maintenance-node", names: "n2"},
		{id: "unmaintenance-node", names: "n2"},
		{id: "maintenance-cluster"},
		{id: "unmaintenance-cluster"},
		{id: "set-attributes-of-node", names: "n2", body: `{"values": {"rack": "2", "password": "` + secret + `"}}`},
		{id: "set-transient-attributes-of-node", names: "n1", body: `{"values": {"ready": "1", "token": "` + secret + `"}}`},
		{id: "set-utilization-of-node", names: "n2", body: `{"values": {"cpu": "8"}}`},
		{id: "set-properties", body: `{"values": {"batch-limit": "20"}}`},
		{id: "show-properties", says: `"batch-limit":"20"`},
		{id: "set-defaults", names: "op_defaults", body: `{"values": {"timeout": "70s"}, "rule": "op monitor"}`},
		{id: "delete-defaults", names: "op_defaults op_defaults-ruled"},

		{
			id:   "create-bundle",
			body: `{"id": "box", "container": {"image": "none"}, "meta": {"target-role": "Stopped"}}`,
			before: func(s *site) {
				s.n1.Systole("property", "set", "enable-startup-probes=false") // These nodes have no container engine.
			},
		},
		{id: "update-bundle", names: "box", body: `{"container": {"replicas": "2"}, "ports": [{"port": "80"}]}`},
		{id: "reset-bundle", names: "box", body: `{"container": {"image": "other"}, "meta": {"target-role": "Stopped"}}`},
		{id: "delete-resource", names: "box", says: "Deleted box"},
		{id: "add-to-tag", names: "all", body: `{"resources": ["web", "db"]}`, before: func(s *site) {
			s.n1.Systole("property", "unset", "enable-startup-probes")
		}},
		{id: "remove-from-tag", names: "all", body: `{"resources": ["db"]}`},
		{id: "delete-tag", names: "all"},
		{id: "create-alert", body: `{"attributes": {"id": "mail", "path": "/bin/true"}}`, says: "Created mail"},
		{id: "add-recipient-to", names: "mail", body: `{"attributes": {"value": "https://example.com/` + secret + `"}}`},
		{id: "update-alert", names: "mail", body: `{"meta": {"timeout": "9s"}}`},
		{id: "show-section", names: "alerts", says: "/bin/true"},
		{id: "delete-alert-or-recipient", names: "mail"},
		{id: "add-to-acl-role", names: "reader", body: `{"permissions": [{"kind": "read", "scope": "xpath", "object": "/cib"}]}`},
		{id: "give-roles-to-user", names: "carol", body: `{"roles": ["reader"]}`},
		{id: "take-roles-from-user", names: "carol", body: `{"roles": ["reader"]}`},
		{id: "give-roles-to-group", names: "staff", body: `{"roles": ["reader"]}`},
		{id: "take-roles-from-group", names: "staff", body: `{"roles": ["reader"]}`},
		{id: "delete-role-or-permission", names: "reader"},
		{id: "set-fencing-level", names: "n1 1", body: `{"devices": ["power"]}`},
		{id: "delete-fencing-level", names: "n1 1"},

		{id: "apply-stack", names: "racks", body: stackFiles, says: "Applied the stack racks"},
		{id: "list-stacks", says: `"state":"applied"`, before: func(s *site) { s.AwaitOwner("racks") }},
		{id: "show-stack", names: "racks", says: `"one":1`},
		{id: "apply-stack", names: "racks", body: strings.Replace(stackFiles, "value: 1", "value: 2", 1)},
		{id: "rollback-stack", names: "racks"},
		{id: "export-template", says: "Systole::Primitive"},
		{id: "delete-stack", names: "racks"},
		{id: "show-credential", names: "r1", says: "PRIVATE KEY", before: runs("racks")},
		{id: "add-remote", body: `{"name": "r1", "address": "` + s.Node("r1").Address + `"}`, before: func(s *site) {
			s.Node("r1").RunInput(s.n1.Systole("remote", "credential", "r1"), "systole", "remote", "join", "-")
			s.Node("r1").StartAgent()
		}},
		{id: "list-remotes", says: `"online":true`},
		{id: "remove-remote", names: "r1"},
		{id: "revoke-credential", names: "r1"},

		{id: "show-session", says: `"role":"admin"`},
		{id: "show-status", says: `"quorate":true`},
		{id: "follow-cluster", says: `"complete":true`},
		{id: "list-events", names: "?resource=web&node=n2", says: "start of web on n2"},
		{id: "show-plan"},
		{id: "examine-cluster", says: "survival"},
		{id: "simulate", body: `{"fail": ["n3"], "faults": [{"resource": "web", "action": "start"}]}`, says: `"verb":"Fence"`},
		{id: "list-nodes", says: "n3"},
		{id: "show-node", names: "n2", says: `"name":"rack"`},
		{id: "list-attributes", says: `"name":"ready"`},
		{id: "list-resources", says: "power"},
		{id: "show-resource", names: "db", says: `"setting":"******"`},
		{id: "explain-resource", names: "db", says: "db runs on"},
		{id: "list-fail-counts", says: "[]"},
		{id: "list-agents", says: "ocf:lab:Journal"},
		{id: "describe-agent", names: "Journal", says: "tuning"},
		{id: "export-configuration", says: "******"},
		{id: "show-section", names: "resources", says: "******"},
		{id: "list-revisions", says: "token operator"},
		{id: "compare-revisions", names: "8?from=2", says: "primitive"},
		{id: "rollback-to", names: "6", rehearsed: true, says: `"diff":"---`},
		{id: "show-usage", says: `"missing":[]`},
		{id: "read-logs", names: "?resource=web&last=5", says: `"resource":"web"`},
		{id: "read-audit-trail", says: "revoke the token gone"},
		{id: "call", names: "identify", body: "\x80", says: "n3"},
		{id: "create-token", body: `{"name": "new", "role": "viewer", "lifetime": "1h"}`, says: `"token":"systole1_`},
		{id: "revoke-token", names: "new"},
		{id: "list-tokens", says: `"state":"revoked"`},

		{id: "list-fence-devices", says: "power"},
		{id: "check-fencing", says: `"power":"on"`},
		{id: "fence-node", names: "n3", body: `{"action": "off"}`, says: "n3: off done"},
		{id: "confirm-node", names: "n3", says: "n3: off done", before: func(s *site) {
			testenv.Eventually(
				s.t,
				"n3 is no longer heard",
				func() bool { return s.n1.Try("systole", "fence", "confirm", "n3", "--yes").Code == 0 },
			)
		}},
		{id: "list-fencings", says: "token operator"},
		{id: "forget-fencings"},
		{id: "list-controllers", says: `"votes":true`},
		{id: "readdress-controller", names: "n3", body: `{"addresses": ["192.0.2.77"]}`, rehearsed: true},
		{id: "add-controller", body: `{"name": "n4", "addresses": ["192.0.2.78"], "replaces": "n3"}`, rehearsed: true},
		{id: "remove-controller", names: "n3", says: "Removed n3"},
		{id: "retire-keys"},
		{id: "rotate-key", says: "Rotated"},
	}
}
