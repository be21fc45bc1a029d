// Package durable writes files so that a power cut leaves the old content or
// the new, and never a mixture.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteFile replaces a file, and returns once the change is on the disk.
func WriteFile(path string, content []byte, mode os.FileMode) error {
	return place(path, content, mode, os.Rename)
}

// CreateFile is like WriteFile, but fails with [os.ErrExist] if the file is there.
func CreateFile(path string, content []byte, mode os.FileMode) error {
	return place(path, content, mode, os.Link)
}

func place(path string, content []byte, mode os.FileMode, move func(from, to string) error) error {
	folder := filepath.Dir(path)
	draft, err := os.CreateTemp(folder, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := move(draft.Name(), path); err != nil {
		return err
	}
	return SyncFolder(folder)
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
