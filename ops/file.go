package ops

import (
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"systole/cib"
	"systole/internal/api"
)

// FileError is a failure to read or write a CIB file.
type FileError struct {
	Path string
	Err  error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// cibFile is a CIB on disk, or in a pipe.
//
// It is rewritten in place, under a lock that readers share, and not renamed
// over: pcs hands the tools a file that it holds open, and reads it back
// through the same descriptor.
type cibFile struct {
	path string
	// piped is the content of a pipe, which can be read only once.
	piped string
}

// standardInput is the path that stands for it.
const standardInput = "-"

func (f *cibFile) fail(err error) error {
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		err = inner.Err
	}
	return &FileError{f.path, err}
}

func (f *cibFile) read() (*cib.Element, error) {
	if f.piped != "" {
		return f.parse(f.piped)
	}
	if f.path == standardInput {
		text, err := ReadLimited(os.Stdin, f.path)
		if err != nil {
			return nil, f.fail(err)
		}
		f.piped = text
		return f.parse(text)
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, f.fail(err)
	}
	defer file.Close()
	return f.load(file, unix.LOCK_SH)
}

func (f *cibFile) load(file *os.File, lock int) (*cib.Element, error) {
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = unix.Flock(int(file.Fd()), lock)
	}
	if err != nil {
		return nil, f.fail(err)
	}
	text, err := ReadLimited(file, f.path)
	switch {
	case err != nil:
		return nil, f.fail(err)
	case !info.Mode().IsRegular():
		f.piped = text
	}
	return f.parse(text)
}

// ReadLimited reads up to one byte more than the size limit of a document. It decompresses
// files whose names end in .gz or .bz2, as the scheduler inputs of Systole and Pacemaker do.
func ReadLimited(source io.Reader, name string) (_ string, err error) {
	var text strings.Builder
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			text.Grow(int(min(info.Size(), cib.MaxDocumentSize+1)))
		}
	}
	switch filepath.Ext(name) {
	case ".gz":
		if source, err = gzip.NewReader(source); err != nil {
			return "", err
		}
	case ".bz2":
		source = bzip2.NewReader(source)
	}
	_, err = io.Copy(&text, io.LimitReader(source, cib.MaxDocumentSize+1))
	return text.String(), err
}

func (f *cibFile) parse(text string) (*cib.Element, error) {
	root, err := cib.ParseString(text)
	if err == nil && root.Name != "cib" {
		err = root.Errorf("this is not a <cib>")
	}
	if err != nil {
		return nil, f.fail(err)
	}
	root.Ensure("status")
	return root, nil
}

// update replaces the document by what change returns, unless that is nil.
func (f *cibFile) update(change func(*cib.Element) (*cib.Element, error)) error {
	if info, err := os.Stat(f.path); f.path == standardInput || err == nil && !info.Mode().IsRegular() {
		return api.Errorf(api.CodeInvalid, "%s is not a regular file, so it cannot be changed", f.path)
	}
	if kind := filepath.Ext(f.path); kind == ".gz" || kind == ".bz2" {
		return api.Errorf(api.CodeInvalid, "%s is compressed, so it cannot be changed; unpack it first", f.path)
	}
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if err != nil {
		return f.fail(err)
	}
	defer file.Close()
	root, err := f.load(file, unix.LOCK_EX)
	if err != nil {
		return err
	}
	if root, err = change(root); err != nil || root == nil {
		return err
	}
	if err := overwrite(file, root.XML()); err != nil {
		return f.fail(err)
	}
	return nil
}

// overwrite reserves the space first, so that a full disk leaves the old content whole.
func overwrite(file *os.File, data []byte) error {
	err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data)))
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}

// raiseVersion increments a changed file's version, unless the edit has done so itself. It leaves
// cib-last-written alone, since crm_diff would report that even after the change was undone.
func raiseVersion(before, after *cib.Element) {
	raise := func(name string) bool {
		was, _ := strconv.Atoi(before.Get(name))
		is, _ := strconv.Atoi(after.Get(name))
		if is <= was {
			after.Set(name, strconv.Itoa(was+1))
		}
		return is <= was
	}
	if before.Child("configuration").Equal(after.Child("configuration")) {
		if before.Get("epoch") == after.Get("epoch") && before.Get("admin_epoch") == after.Get("admin_epoch") {
			raise("num_updates")
		}
		return
	}
	if before.Get("admin_epoch") == after.Get("admin_epoch") && raise("epoch") {
		after.Set("num_updates", "0")
	}
}
