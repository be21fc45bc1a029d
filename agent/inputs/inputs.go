// Package inputs keeps the elected node's recent scheduler inputs on disk, so
// that a decision can be replayed with systole simulate or crm_simulate.
//
// Each is a whole CIB, gzipped, readable only by its owner since it holds
// secrets. Its name sorts by time.
package inputs

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"systole/agent/core/controller"
	"systole/cib"
	"systole/internal/wake"
)

// Limits on what is kept.
const (
	MaxFiles = 200
	MaxBytes = 64 << 20
)

// backlog is how many inputs may wait to be written. If there are more, the oldest are dropped.
const backlog = 8

// pause is how old an input must be to be written, so that the write does not compete with the input's own plan.
const pause = time.Second

// lastWrites is how long an agent that ends goes on writing the inputs that wait.
const lastWrites = 200 * time.Millisecond

// Keeper writes inputs in the background.
type Keeper struct {
	folder string
	log    *slog.Logger
	queue  chan controller.Input
}

// NewKeeper returns a keeper of the given folder.
func NewKeeper(folder string, log *slog.Logger) *Keeper {
	return &Keeper{folder, log, make(chan controller.Input, backlog)}
}

// Keep queues an input, if its plan had any action. It never blocks.
func (k *Keeper) Keep(input controller.Input) {
	for input.Actions > 0 {
		select {
		case k.queue <- input:
			return
		default:
		}
		select {
		case <-k.queue:
		default:
		}
	}
}

// Run writes until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	_ = os.Remove(k.draft()) // Only a crash leaves one.
	for rest := time.Duration(0); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case input := <-k.queue:
			wake.After(ctx, max(rest, min(pause, pause-time.Since(input.At))))
			began := time.Now()
			k.store(input)
			// Writing a large cluster's input takes long, so rest afterwards and leave the processor to the planning.
			rest = 10 * time.Since(began)
		}
	}
	for ended := time.Now(); time.Since(ended) < lastWrites; {
		select {
		case input := <-k.queue:
			k.store(input)
		default:
			return nil
		}
	}
	return nil
}

func (k *Keeper) store(input controller.Input) {
	if err := errors.Join(k.write(input), k.prune()); err != nil {
		k.log.Warn("cannot keep a scheduler input", "error", err)
	}
}

// draft is where an input is written before it is moved into the folder, so that no reader finds half of one.
// It is not synced, since that would hold up the store's own syncs.
func (k *Keeper) draft() string { return k.folder + ".draft" }

func (k *Keeper) write(input controller.Input) error {
	root, err := cib.Parse(input.Revision.Config)
	if err != nil {
		return err
	}
	cib.WriteStatus(root, input.Status)
	root.Set("execution-date", strconv.FormatInt(input.At.Unix(), 10))
	content, err := zip(root)
	if err := errors.Join(err, os.MkdirAll(k.folder, 0o700)); err != nil {
		return err
	}
	name := input.At.UTC().Format("20060102T150405.000000Z") + ".xml.gz"
	if err := os.WriteFile(k.draft(), content, 0o600); err != nil {
		return errors.Join(err, os.Remove(k.draft()))
	}
	return os.Rename(k.draft(), filepath.Join(k.folder, name))
}

func (k *Keeper) prune() error {
	entries, err := os.ReadDir(k.folder)
	slices.Reverse(entries)
	var size int64
	for i, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		if i >= MaxFiles || i > 0 && size > MaxBytes {
			err = errors.Join(err, os.Remove(filepath.Join(k.folder, entry.Name())))
		}
	}
	return err
}
