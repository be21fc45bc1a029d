package settings

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/BurntSushi/toml"

	"systole/internal/durable"
	"systole/internal/keys"
	"systole/internal/paths"
)

// FileName is the settings' name in [paths.Root.Settings].
const FileName = "cluster.toml"

const (
	fileVersion = 1
	maxFileSize = 1 << 20
	preamble    = `# The controllers of this cluster. Each has a copy of this folder.
# Once the cluster runs, change it with "systole cluster node": the agent then rewrites this file.

`
)

type file struct {
	Version     int          `toml:"version"`
	Cluster     string       `toml:"cluster"`
	Revision    uint64       `toml:"revision,omitzero"`
	Controllers []Controller `toml:"controller"`
}

// Setup writes the settings and a new key, for nodes as [New] takes them.
func Setup(root paths.Root, cluster string, nodes []string) error {
	s, err := New(cluster, nodes)
	if err != nil {
		return err
	}
	return s.Create(root)
}

// Create writes the settings and a new key. It replaces neither.
func (s *Settings) Create(root paths.Root) error { return s.CreateWith(root, keys.New()) }

// CreateWith is Create with a given key.
func (s *Settings) CreateWith(root paths.Root, k *keys.Keys) error {
	content, err := s.Marshal()
	if err != nil {
		return err
	}
	for _, name := range []string{FileName, keys.FileName} {
		if _, err := os.Lstat(root.Settings(name)); err == nil {
			return fmt.Errorf("%s already exists: this node is set up; to start anew, remove %s and %s",
				root.Settings(name), root.Settings(), root.State())
		}
	}
	if err := os.MkdirAll(root.Settings(), 0o755); err != nil {
		return err
	}
	if err := durable.CreateFile(root.Settings(keys.FileName), k.Marshal(), 0o600); err != nil {
		return err
	}
	if err := durable.CreateFile(root.Settings(FileName), content, 0o644); err != nil {
		return err
	}
	return s.SaveNodeList(root)
}

// Save replaces the settings file.
func (s *Settings) Save(root paths.Root) error {
	content, err := s.Marshal()
	if err != nil {
		return err
	}
	if err := durable.WriteFile(root.Settings(FileName), content, 0o644); err != nil {
		return err
	}
	return s.SaveNodeList(root)
}

// Marshal returns the text of the settings file, if the settings are valid.
func (s *Settings) Marshal() ([]byte, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	out := bytes.NewBufferString(preamble)
	encoder := toml.NewEncoder(out)
	encoder.Indent = ""
	err := encoder.Encode(file{fileVersion, s.Cluster, s.Revision, s.Controllers})
	return out.Bytes(), err
}

// Load reads the settings. If the node has none, the error wraps [os.ErrNotExist].
func Load(root paths.Root) (*Settings, error) {
	path := root.Settings(FileName)
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w; run \"systole cluster init\" or \"systole cluster join\", or copy %s from a controller",
			err, root.Settings())
	}
	if err != nil {
		return nil, err
	}
	s, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Parse reads the text of a settings file.
func Parse(content []byte) (*Settings, error) {
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxFileSize>>20)
	}
	var f file
	read, err := toml.Decode(string(content), &f)
	switch {
	case f.Version > fileVersion:
		return nil, fmt.Errorf("version %d is from a newer Systole; this one reads version %d", f.Version, fileVersion)
	case err != nil:
		return nil, err
	case len(read.Undecoded()) > 0:
		return nil, fmt.Errorf("unknown setting %q", read.Undecoded()[0].String())
	case f.Version != fileVersion:
		return nil, fmt.Errorf("the line \"version = %d\" is missing", fileVersion)
	}
	for i := range f.Controllers {
		if f.Controllers[i].ID == "" {
			f.Controllers[i].ID = strconv.Itoa(i + 1)
		}
	}
	s := &Settings{f.Cluster, f.Revision, f.Controllers}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}
