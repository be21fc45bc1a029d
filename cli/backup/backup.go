// Package backup owns the format of a cluster's backup: a gzipped tar file that
// an admin can also unpack by hand.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/keys"
	"systole/internal/settings"
)

const (
	version      = 1
	manifestName = "backup.json"
	configName   = "cib.xml"
	// maxSize bounds an unpacked backup.
	maxSize = 256 << 20
)

type manifest struct {
	Version     int               `json:"version"`
	Revision    uint64            `json:"revision"`
	Stacks      []api.Stack       `json:"stacks,omitempty"`
	Tickets     []cib.TicketState `json:"tickets,omitempty"`
	Generations map[string]uint64 `json:"credential_generations,omitempty"`
	Secrets     []api.Secret      `json:"secrets,omitempty"`
}

type member struct {
	name    string
	content *[]byte
}

func members(b *api.Backup, described *[]byte) []member {
	return []member{{manifestName, described}, {settings.FileName, &b.Settings}, {keys.FileName, &b.Key}, {configName, &b.Config}}
}

// Pack returns the archive of a backup.
func Pack(b api.Backup) ([]byte, error) {
	described, err := json.MarshalIndent(manifest{version, b.Revision, b.Stacks, b.Tickets, b.Generations, b.Secrets}, "", "  ")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, m := range members(&b, &described) {
		header := &tar.Header{Name: m.name, Mode: 0o600, Size: int64(len(*m.content)), ModTime: time.Now()}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(*m.content); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zipped.Close())
	return out.Bytes(), err
}

// Unpack reads an archive. It writes no file, whatever names the archive holds.
func Unpack(source io.Reader) (b api.Backup, err error) {
	files, err := readArchive(source)
	if err != nil {
		return b, fmt.Errorf("not a whole Systole backup: %w", err)
	}
	var described []byte
	for _, m := range members(&b, &described) {
		if *m.content = files[m.name]; len(*m.content) == 0 {
			return b, fmt.Errorf("not a whole Systole backup: it has no %s", m.name)
		}
	}
	var m manifest
	if err := json.Unmarshal(described, &m); err != nil {
		return b, fmt.Errorf("%s: %w", manifestName, err)
	}
	if m.Version != version {
		return b, fmt.Errorf("the backup has version %d, and this Systole reads version %d", m.Version, version)
	}
	b.Revision, b.Stacks, b.Tickets, b.Generations = m.Revision, m.Stacks, m.Tickets, m.Generations
	b.Secrets = m.Secrets
	return b, nil
}

func readArchive(source io.Reader) (map[string][]byte, error) {
	zipped, err := gzip.NewReader(source)
	if err != nil {
		return nil, err
	}
	// Reading to the end has the checksum checked.
	plain, err := io.ReadAll(io.LimitReader(zipped, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(plain) > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)
	}
	files, archive := map[string][]byte{}, tar.NewReader(bytes.NewReader(plain))
	for room := int64(maxSize); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if room -= header.Size; room < 0 { // a sparse file claims more than it takes
			return nil, fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)
		}
		if files[path.Base(header.Name)], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
}
