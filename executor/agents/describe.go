package agents

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"systole/cib"
	"systole/executor/process"
)

const (
	metadataTimeout = 30 * time.Second
	metadataLimit   = 4 << 20
)

// Describe returns an agent's metadata. An agent that is not installed gives an
// *UnknownError.
func Describe(ctx context.Context, agent cib.Agent) (*Metadata, error) {
	if elsewhere != nil {
		return elsewhere.Describe(ctx, agent.String())
	}
	path, err := Path(agent)
	if err != nil {
		if text, ok := builtInMetadata(agent); ok {
			return ParseMetadata(agent, text)
		}
		return nil, err
	}
	command := process.Command{Path: path, Keep: metadataLimit, Tied: true}
	switch agent.Class {
	case ClassOCF:
		command.Args = []string{"meta-data"}
		command.Env = process.Environment("OCF_ROOT="+OCFRootOf(path), "OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1",
			"OCF_RESOURCE_INSTANCE="+agent.Type, "OCF_RESOURCE_TYPE="+agent.Type, "OCF_RESOURCE_PROVIDER="+agent.Provider,
			"OCF_RESKEY_crm_feature_set="+cib.FeatureSet)
	case ClassFence:
		command.Env, command.Stdin = process.Environment(), []byte("action=metadata\n")
	default:
		metadata, err := ParseMetadata(agent, serviceMetadata(agent, path))
		if err == nil {
			suggestUnitTimeouts(ctx, metadata)
		}
		return metadata, err
	}
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	exit, err := process.Run(ctx, command)
	if err != nil {
		return nil, fmt.Errorf("reading the metadata of %s: %w", agent, err)
	}
	if strings.TrimSpace(exit.Stdout) == "" {
		return nil, fmt.Errorf("%s printed no metadata, and exited with %d: %s", agent, exit.Code, process.LastLine(exit.Stderr))
	}
	return ParseMetadata(agent, exit.Stdout)
}

// Cache remembers each agent's metadata for as long as its file stays the same.
// The zero Cache is ready for use.
type Cache struct {
	mu      sync.Mutex
	lookups map[cib.Agent]*Lookup
}

// Lookup is a request for metadata that may still be under way.
type Lookup struct {
	file     os.FileInfo
	done     chan struct{}
	metadata *Metadata
	err      error
	ended    time.Time
}

// Start begins to read an agent's metadata, unless that is known or being read.
func (c *Cache) Start(agent cib.Agent) *Lookup {
	path, _ := Path(agent)
	file, _ := os.Stat(path)
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.lookups[agent]; known != nil && known.holdsFor(file) {
		return known
	}
	lookup := &Lookup{file: file, done: make(chan struct{})}
	if c.lookups == nil {
		c.lookups = map[cib.Agent]*Lookup{}
	}
	c.lookups[agent] = lookup
	go func() {
		lookup.metadata, lookup.err = Describe(context.Background(), agent)
		lookup.ended = time.Now()
		close(lookup.done)
	}()
	return lookup
}

func (l *Lookup) holdsFor(file os.FileInfo) bool {
	const retryAfter = 5 * time.Second
	select {
	case <-l.done:
		if l.err != nil && time.Since(l.ended) > retryAfter {
			return false
		}
	default:
	}
	if file == nil || l.file == nil {
		return file == nil && l.file == nil
	}
	return os.SameFile(file, l.file) && file.ModTime().Equal(l.file.ModTime()) && file.Size() == l.file.Size()
}

// Wait returns the metadata, which the caller must not change.
func (l *Lookup) Wait(ctx context.Context) (*Metadata, error) {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	select {
	case <-l.done:
		return l.metadata, l.err
	default:
		return nil, fmt.Errorf("waiting for an agent's metadata: %w", ctx.Err())
	}
}
