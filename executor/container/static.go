package container

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// CheckBinary returns an error if this program cannot run inside a bundle's container, whose image need not have
// the libraries that a dynamic build was linked with.
func CheckBinary() error {
	const loaderAddress = 7 // AT_BASE, which is 0 in a process without a dynamic loader
	vector, err := unix.Auxv()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(vector, func(entry [2]uintptr) bool { return entry[0] == loaderAddress && entry[1] != 0 }) {
		return errors.New("this systole binary is dynamically linked, so it cannot run inside a bundle that holds a resource; " +
			"build it with CGO_ENABLED=0, or install the package")
	}
	return nil
}
