package lab

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// startStrip serves the power strip, which fence_lab calls. It uses no network, so a node
// that is cut off can fence and be fenced. A request is a line in the pipe strip/requests:
// the name of the caller's own pipe in that folder, a verb, and perhaps a plug.
func (l *Lab) startStrip() {
	path := l.path("strip", "requests")
	l.must(os.Mkdir(l.path("strip"), 0o755))
	l.must(syscall.Mkfifo(path, 0o600))
	requests, err := os.OpenFile(path, os.O_RDWR, 0)
	l.must(err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			words := append(strings.Fields(lines.Text()), "", "")
			serving.Go(func() { reply(l.path("strip", words[0]), l.work(words[1], words[2])) })
		}
	})
	l.t.Cleanup(func() {
		_ = requests.Close()
		serving.Wait()
	})
}

// work lists the plugs, or gives the state of one, after cutting its power if that is asked.
func (l *Lab) work(verb, plug string) (answer string) {
	var plugs []string
	for _, n := range l.Nodes {
		plugs = append(plugs, n.Name)
	}
	i := slices.Index(plugs, plug)
	switch {
	case verb == "plugs":
		return strings.Join(plugs, " ")
	case i < 0:
		return "unknown"
	}
	b := l.Nodes[i].boot.Load()
	if b != nil && verb == "cut" {
		b.cut()
		<-b.dead
	}
	if b == nil || closed(b.dead) {
		return "off"
	}
	return "on"
}

// reply does not wait for a caller that has been killed meanwhile.
func reply(path, answer string) {
	pipe, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	_ = os.Remove(path)
	if err == nil {
		fmt.Fprintln(pipe, answer)
		_ = pipe.Close()
	}
}
