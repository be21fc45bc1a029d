package inputs

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/durable"
)

// Scrubber takes the values of parameters that have been moved to the nodes out of the kept inputs.
type Scrubber struct {
	Folder string
	// stashed are the parameters whose values have been removed from the files in done.
	stashed []cib.ParameterKey
	done    map[string]bool
}

// Scrub rewrites the inputs that it has not yet seen with these parameters stashed. It deletes those that it
// cannot rewrite, and tries again at the next call what it could not delete.
func (s *Scrubber) Scrub(stashed []cib.ParameterKey) (err error) {
	if slices.ContainsFunc(stashed, func(key cib.ParameterKey) bool { return !slices.Contains(s.stashed, key) }) {
		s.done = nil
	}
	s.stashed = stashed
	if len(stashed) == 0 {
		return nil
	}
	entries, _ := os.ReadDir(s.Folder) // Only a node that has been the elected one has any.
	done := map[string]bool{}
	for _, entry := range entries {
		name := entry.Name()
		if s.done[name] || !strings.HasSuffix(name, ".xml.gz") {
			done[name] = true
			continue
		}
		path := filepath.Join(s.Folder, name)
		if scrub(path, stashed) != nil {
			// An input that was torn by a power cut, or that a full disk has no room to rewrite, may still hold the values.
			if failure := os.RemoveAll(path); failure != nil {
				err = errors.Join(err, failure)
				continue
			}
		}
		done[name] = true
	}
	s.done = done
	return err
}

func read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

func scrub(path string, stashed []cib.ParameterKey) error {
	text, err := read(path)
	if err != nil {
		return err
	}
	root, err := cib.Parse(text)
	if err != nil || !cib.Stash(root, stashed) {
		return err
	}
	content, err := zip(root)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, content, 0o600)
}

func zip(root *cib.Element) ([]byte, error) {
	var file bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&file, gzip.BestSpeed)
	err := errors.Join(root.WriteXML(zipped), zipped.Close())
	return file.Bytes(), err
}
