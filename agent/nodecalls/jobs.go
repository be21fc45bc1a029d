package nodecalls

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"systole/executor/process"
	"systole/internal/api"
	"systole/internal/host"
)

// jobScript runs a job's command, whose first argument is the job's folder. The files outlive
// the agent, which an upgrade restarts while the job runs.
const jobScript = `folder=$1; shift
"$@" >"$folder/output" 2>&1
echo $? >"$folder/exit.new" && mv "$folder/exit.new" "$folder/exit"`

// keptJobOutput is how much of the end of a job's output is returned.
const keptJobOutput = 16 << 10

func (n Node) jobFolder(id string) (string, error) {
	if id == "" || id != filepath.Base(id) || !filepath.IsLocal(id) {
		return "", api.Errorf(api.CodeInvalid, "%q cannot name a job", id)
	}
	return n.Root.Run("jobs", id), nil
}

func (n Node) startJob(ctx context.Context, caller api.Caller, job api.Job) (api.None, error) {
	if caller.User != "root" || api.OriginOf(ctx).Token != "" {
		return api.None{}, api.Errorf(api.CodeDenied, "only root, on a controller, may run a command on the nodes")
	}
	if job.Reboot && n.Root != "/" {
		return api.None{}, api.Errorf(api.CodeInvalid, "%s shares its machine with other programs, so it reboots nothing", n.Name)
	}
	if job.Reboot {
		job.Command = []string{"systemctl", "reboot"}
	}
	folder, err := n.jobFolder(job.ID)
	if err != nil {
		return api.None{}, err
	}
	if before, _ := n.readJob(ctx, caller, job.ID); before.Ended && before.Code != 0 {
		_ = os.RemoveAll(folder) // If this fails, the job stays failed.
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o700); err != nil {
		return api.None{}, err
	}
	if err := os.Mkdir(folder, 0o700); errors.Is(err, os.ErrExist) {
		return api.None{}, nil
	} else if err != nil {
		return api.None{}, err
	}
	go func() {
		command := process.Command{
			Path: "/bin/sh", Args: append([]string{"-c", jobScript, "job", folder}, job.Command...),
			Env: process.Environment("SYSTOLE_NODE=" + n.Name),
		}
		if _, err := process.Run(context.Background(), command); err != nil {
			const couldNotRun = "126"
			_ = os.WriteFile(filepath.Join(folder, "output"), []byte(err.Error()), 0o600)
			_ = os.WriteFile(filepath.Join(folder, "exit"), []byte(couldNotRun), 0o600)
		}
	}()
	return api.None{}, nil
}

func (n Node) readJob(ctx context.Context, _ api.Caller, id string) (api.JobState, error) {
	folder, err := n.jobFolder(id)
	if err != nil {
		return api.JobState{}, err
	}
	state := api.JobState{Boot: n.Boot}
	_, err = os.Stat(folder)
	state.Begun = err == nil
	code, err := os.ReadFile(filepath.Join(folder, "exit"))
	if err != nil {
		return state, nil
	}
	state.Ended, state.ShuttingDown = true, host.ShuttingDown(ctx, n.Root)
	if state.Code, err = strconv.Atoi(strings.TrimSpace(string(code))); err != nil {
		return state, err
	}
	output, err := os.Open(filepath.Join(folder, "output"))
	if err != nil {
		return state, err
	}
	defer output.Close()
	_, _ = output.Seek(-keptJobOutput, io.SeekEnd) // A shorter output is read from its start.
	end, err := io.ReadAll(io.LimitReader(output, keptJobOutput))
	state.Output = string(end)
	return state, err
}
