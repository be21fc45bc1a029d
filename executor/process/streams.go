package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// streams are a program's standard files. They are files in memory, not pipes:
// a program that outlives this process, or a daemon that inherits them, can
// neither block on them nor die of SIGPIPE, and a full disk does not touch them.
type streams struct {
	stdin          *os.File
	stdout, stderr output
}

func openStreams(command Command) (*streams, error) {
	keep := cmp.Or(command.Keep, defaultKeep)
	stdin, errIn := input(command.Stdin)
	stdout, errOut := memoryFile("stdout", unix.O_APPEND)
	stderr, errErr := memoryFile("stderr", unix.O_APPEND)
	files := &streams{stdin, output{stdout, keep}, output{stderr, keep}}
	if err := cmp.Or(errIn, errOut, errErr); err != nil {
		files.close()
		// Not wrapped: whatever is missing, it is not the agent.
		return nil, errors.New("cannot make a program's standard files: " + err.Error())
	}
	return files, nil
}

func (s *streams) all() []*os.File { return []*os.File{s.stdin, s.stdout.file, s.stderr.file} }

func (s *streams) close() {
	s.stdin.Close()
	s.stdout.close()
	s.stderr.close()
}

func input(content []byte) (*os.File, error) {
	file, err := memoryFile("stdin", 0)
	if err == nil && len(content) > 0 {
		_, err = file.WriteAt(content, 0)
	}
	return file, err
}

func memoryFile(name string, flags int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	return os.NewFile(uintptr(fd), name), err
}

const defaultKeep = 64 << 10

// output is a stream of which only the last keep bytes are kept.
type output struct {
	file *os.File
	keep int64
}

// window returns the offsets of the part that is kept.
func (o output) window() (from, to int64) {
	info, err := o.file.Stat()
	if err != nil {
		return 0, 0
	}
	return max(0, info.Size()-o.keep), info.Size()
}

func (o output) trim() {
	if from, _ := o.window(); from > 0 {
		_ = unix.Fallocate(int(o.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, from)
	}
}

func (o output) text() string {
	from, to := o.window()
	text := make([]byte, to-from)
	n, _ := o.file.ReadAt(text, from)
	return string(text[:n])
}

// close also empties the file and keeps it empty, for whoever else still holds it.
func (o output) close() {
	if o.file == nil {
		return
	}
	if _, err := unix.FcntlInt(o.file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_GROW); err == nil {
		_ = o.file.Truncate(0)
	}
	o.file.Close()
}
