package view

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/version"
	"systole/ops"
	"systole/ops/define"
)

// report gathers the files of a support archive, and the secrets to keep out of them.
type report struct {
	names    []string
	contents [][]byte
	secrets  []string
	// hidden are the places where stacks have put secrets. While they are unknown, no document is safe to add.
	hidden  []string
	unknown error
	// missing lists what could not be collected. The report goes on without
	// it, since reports are needed most when a cluster is broken.
	missing bytes.Buffer
}

// Report writes a support archive, as a gzipped tar, and returns what could not be collected.
// The archive holds no keys, and no secret of any kept configuration, not even in the logs.
func Report(ctx context.Context, c *ops.Cluster, root paths.Root, w io.Writer, doing func(string)) (missing string, err error) {
	r := &report{}
	r.hidden, r.unknown = c.HiddenPlaces(ctx)
	r.add("version.txt", []byte("systole "+version.Number+"\nreport format 2\n"), nil)
	doing("reading the cluster")
	document, err := c.CIB(ctx)
	r.addDocument(ctx, "cib.xml", document, err)
	cluster, err := Read(ctx, c)
	if r.note("status.json", err) {
		r.addJSON("status.json", cluster.Overview(), nil)
		r.addJSON("fencing.json", Fences(cluster.Cluster.Fences), nil)
	}
	events, err := Follow(c).Next(ctx, 0)
	r.addJSON("events.json", events, err)
	acts, err := Audit(ctx, c, api.AuditRequest{Routine: true})
	r.addJSON("audit.json", acts, err)
	checks, err := Doctor(ctx, c, doing)
	r.addJSON("doctor.json", checks, err)
	doing("reading the history")
	r.addHistory(ctx, c)
	doing("reading each node's log and files")
	r.addNodes(ctx, c, root)
	r.add("missing.txt", r.missing.Bytes(), nil)
	return r.missing.String(), errors.Join(ctx.Err(), r.write(w))
}

func (r *report) note(name string, err error) bool {
	if err != nil {
		fmt.Fprintf(&r.missing, "%s: %v\n", name, err)
	}
	return err == nil
}

func (r *report) add(name string, content []byte, err error) {
	if r.note(name, err) {
		r.names, r.contents = append(r.names, name), append(r.contents, content)
	}
}

func (r *report) addJSON(name string, value any, err error) {
	content, failed := json.MarshalIndent(value, "", "  ")
	r.add(name, content, errors.Join(err, failed))
}

func (r *report) addDocument(ctx context.Context, name string, document *cib.Element, err error) {
	if !r.note(name, cmp.Or(err, r.unknown)) {
		return
	}
	masked, secrets := define.MaskAllButHarmless(ctx, document, r.hidden)
	// A digest of the parameters would let a weak password be guessed.
	for e := range masked.Child("status").Walk() {
		e.Unset("op-digest")
		e.Unset("op-restart-digest")
		if e.Get("name") == "#digests-all" {
			e.Set("value", cib.Redacted)
		}
	}
	r.secrets = append(r.secrets, secrets...)
	r.add(name, masked.XML(), nil)
}

func (r *report) addHistory(ctx context.Context, c *ops.Cluster) {
	revisions, err := api.Revisions.Call(ctx, c, api.RevisionsRequest{})
	r.addJSON("history.json", Revisions(revisions), err)
	for _, revision := range revisions {
		document, err := Configuration(ctx, c, revision.Number)
		r.addDocument(ctx, fmt.Sprintf("history/%d.xml", revision.Number), document, err)
	}
}

func (r *report) write(w io.Writer) error {
	scrub := scrubber(r.secrets)
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for i, name := range r.names {
		content := scrub.Replace(string(r.contents[i]))
		header := &tar.Header{Name: "systole-report/" + name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// Revision is one version of the configuration.
type Revision struct {
	Number uint64    `json:"revision"`
	At     time.Time `json:"at"`
	User   string    `json:"user"`
	Node   string    `json:"node"`
	Note   string    `json:"note"`
}

// Revisions gives revisions their stable form.
func Revisions(revisions []api.Revision) []Revision {
	shown := make([]Revision, len(revisions))
	for i, r := range revisions {
		shown[i] = Revision{r.Number, r.At, r.User, r.Node, r.Note}
	}
	return shown
}

// Configuration returns the document of a kept revision.
func Configuration(ctx context.Context, c api.Transport, number uint64) (*cib.Element, error) {
	revisions, err := api.Revisions.Call(ctx, c, api.RevisionsRequest{WithConfig: []uint64{number}})
	if err != nil {
		return nil, err
	}
	for _, revision := range revisions {
		if revision.Number == number {
			return cib.Parse(revision.Config)
		}
	}
	return nil, api.Errorf(api.CodeNotFound, "the revision %d is not kept; see systole config history", number)
}
