package demo

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Fence is the demo's fence agent. It reads its request as any fence agent does,
// and works the power switches in the folder. A status of "off" is exit code 2.
func Fence(folder string, in io.Reader, out io.Writer) (off bool, err error) {
	request := map[string]string{}
	for lines := bufio.NewScanner(in); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), "=")
		request[name] = value
	}
	s, action, node := site(folder), request["action"], cmp.Or(request["plug"], request["nodename"])
	switch action {
	case "metadata":
		metadata, _ := agents.ReadFile("agents/fence_demo.xml")
		_, err = out.Write(metadata)
		return false, err
	case "validate-all":
		return false, nil
	case "monitor", "list":
		for _, node := range nodes() {
			if _, err := s.power(node, powerStatus); err != nil {
				return false, err
			}
			fmt.Fprintf(out, "%s,\n", node)
		}
		return false, nil
	}
	if !slices.Contains(nodes(), node) {
		return false, fmt.Errorf("%q is no node of this demo", node)
	}
	switch action {
	case powerStatus:
		on, err := s.power(node, powerStatus)
		return !on, err
	case powerOn, powerOff:
		_, err = s.power(node, action)
	case "reboot":
		if _, err = s.power(node, powerOff); err == nil {
			_, err = s.power(node, powerOn)
		}
	default:
		err = fmt.Errorf("there is no action %q", action)
	}
	return false, err
}
