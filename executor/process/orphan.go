package process

import (
	"bytes"
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const tokenVariable = "SYSTOLE_ACTION"

// Tracker lets the executor follow the programs that a driver runs for it.
type Tracker struct {
	// Token goes into each program's environment, where Find looks for it.
	Token string
	// Started is called once a program runs.
	Started func(Identity)
	// Tied is as in Command.
	Tied bool
}

type trackerKey struct{}

// Track applies a tracker to every Run under the context that it returns.
func Track(ctx context.Context, tracker Tracker) context.Context {
	return context.WithValue(ctx, trackerKey{}, tracker)
}

// Uptime reads a clock that never steps, and that goes on when the daemon restarts.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

// Identity names one process, even after its id is used again.
type Identity struct {
	PID int
	// StartedBy is an Uptime at which the process had started.
	StartedBy time.Duration
}

// Find looks for a program that was started under a token, by a daemon that
// ended before it could note the program's identity.
func Find(token string) (Identity, bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The program leads a group and no session. What it forks does neither, or both.
		if s, ok := readStat(pid); !ok || s.group != pid || s.session == pid {
			continue
		}
		if Variable(pid, tokenVariable) == token {
			return Identity{PID: pid, StartedBy: Uptime()}, true
		}
	}
	return Identity{}, false
}

// Adopt waits for a program that an earlier life of the daemon started, and kills
// its group if ctx ends first. The exit code is known only to a daemon that
// restarted in place, and so is still the program's parent.
func Adopt(ctx context.Context, id Identity) (exit Exit, known bool) {
	if !id.exists() {
		return Exit{}, false
	}
	stdout, stderr := id.reopen("1", "stdout"), id.reopen("2", "stderr")
	defer stdout.close()
	defer stderr.close()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	var giveUp <-chan time.Time
	for done := ctx.Done(); ; {
		if s, ok := readStat(id.PID); !ok || s.started > id.StartedBy {
			return Exit{}, false
		} else if s.zombie {
			var status unix.WaitStatus
			pid, _ := unix.Wait4(id.PID, &status, unix.WNOHANG, nil)
			return Exit{status.ExitStatus(), stdout.text(), stderr.text()}, pid == id.PID && status.Exited()
		}
		select {
		case <-poll.C:
			stdout.trim()
			stderr.trim()
		case <-done:
			_ = unix.Kill(-id.PID, unix.SIGKILL)
			done, giveUp = nil, time.After(deathGrace)
		case <-giveUp:
			return Exit{}, false
		}
	}
}

func (id Identity) exists() bool {
	s, ok := readStat(id.PID)
	return ok && s.started <= id.StartedBy
}

// reopen opens one of the program's outputs, unless it has sent that elsewhere.
func (id Identity) reopen(fd, name string) output {
	path := procPath(id.PID, "fd/"+fd)
	if target, _ := os.Readlink(path); !strings.HasPrefix(target, "/memfd:"+name+" ") {
		return output{}
	}
	file, _ := os.OpenFile(path, os.O_RDWR, 0)
	return output{file, defaultKeep}
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

type stat struct {
	zombie                 bool
	parent, group, session int
	started                time.Duration
}

// readStat reads the fields of proc_pid_stat(5) that follow the command's name.
func readStat(pid int) (stat, bool) {
	line, _ := os.ReadFile(procPath(pid, "stat"))
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 20 {
		return stat{}, false
	}
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	return stat{fields[0] == "Z", number(1), number(2), number(3), time.Duration(number(19)) * Tick}, true
}
