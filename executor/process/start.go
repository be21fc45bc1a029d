package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"
)

// ErrUnrunnable is wrapped in the error of a program that was not executed, and
// that will not be until somebody mends it or its arguments.
var ErrUnrunnable = errors.New("cannot run")

// lastingFaults are the errors of execve that a second attempt would meet too.
var lastingFaults = []syscall.Errno{
	syscall.ENOENT, syscall.EACCES, syscall.EPERM, syscall.ENOEXEC, syscall.ENOTDIR, syscall.EISDIR,
	syscall.ELOOP, syscall.ELIBBAD, syscall.ENAMETOOLONG, syscall.E2BIG, syscall.EINVAL,
}

// start executes a program as execvp does: a script without "#!" is given to the shell.
func start(path string, args []string, attributes *os.ProcAttr) (*os.Process, error) {
	child, err := execute(append([]string{path}, args...), attributes)
	if errors.Is(err, syscall.ENOEXEC) && isScript(path) {
		child, err = execute(append([]string{"/bin/sh", path}, args...), attributes)
	}
	if err == nil {
		return child, nil
	}
	if cause, ok := errors.AsType[syscall.Errno](err); ok && slices.Contains(lastingFaults, cause) {
		return nil, fmt.Errorf("%w %s: %w", ErrUnrunnable, path, cause)
	}
	return nil, fmt.Errorf("cannot run %s: %w", path, errors.Unwrap(err))
}

// execute waits briefly for a program that is being written, as during an upgrade.
func execute(argv []string, attributes *os.ProcAttr) (child *os.Process, err error) {
	const attempts, pause = 20, 25 * time.Millisecond
	for range attempts {
		withoutFavours(func() { child, err = os.StartProcess(argv[0], argv, attributes) })
		if !errors.Is(err, syscall.ETXTBSY) {
			break
		}
		time.Sleep(pause)
	}
	return child, err
}

// isScript tells text from a damaged binary, and from an empty file, which the
// shell would report as a success whatever the action.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 512))
	return err == nil && len(head) > 0 && !bytes.Contains(head, []byte{0})
}

// LackedProgram reports whether the exit code is a shell's for a program that it
// could not find or execute.
func (e Exit) LackedProgram() bool { return e.Code == 126 || e.Code == 127 }
