package process

import (
	"context"
	"os"
)

type cgroupKey struct{}

// InCgroup has every Run under the context that it returns start its program in the cgroup with this folder.
func InCgroup(ctx context.Context, folder string) context.Context {
	return context.WithValue(ctx, cgroupKey{}, folder)
}

// startInCgroup starts a program in the context's cgroup, so that even its first child is born there.
// If that fails, nothing has been executed, and the program is started beside this process: a
// kernel before 5.7, or a sandbox that forbids clone3, must not keep a service from starting.
func startInCgroup(ctx context.Context, command Command, attributes *os.ProcAttr) (*os.Process, error) {
	folder, _ := ctx.Value(cgroupKey{}).(string)
	if cgroup := openCgroup(folder); cgroup != nil {
		defer cgroup.Close()
		attributes.Sys.UseCgroupFD, attributes.Sys.CgroupFD = true, int(cgroup.Fd())
		if child, err := start(command.Path, command.Args, attributes); err == nil {
			return child, nil
		}
		attributes.Sys.UseCgroupFD = false
	}
	return start(command.Path, command.Args, attributes)
}

func openCgroup(folder string) *os.File {
	if folder == "" {
		return nil
	}
	cgroup, _ := os.Open(folder) // The caller does without.
	return cgroup
}
