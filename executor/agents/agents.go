// Package agents knows the resource and fence agents that this machine has:
// where they are, what their metadata says, and whether parameters suit them.
package agents

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"systole/cib"
	"systole/internal/paths"
)

// The classes of agent.
const (
	ClassOCF     = "ocf"
	ClassLSB     = "lsb"
	ClassSystemd = "systemd"
	// ClassService is an LSB script if there is one, and otherwise a systemd unit.
	ClassService = "service"
	ClassFence   = "stonith"
)

// Classes lists the classes of agent.
func Classes() []string { return []string{ClassOCF, ClassLSB, ClassService, ClassSystemd, ClassFence} }

// OCFRoot is the folder whose resource.d holds the OCF agents.
func OCFRoot() string { return cmp.Or(os.Getenv("OCF_ROOT"), "/usr/lib/ocf") }

// HostOCFRoot is where a bundle's container has its host's OCFRoot, for each agent that the image lacks.
const HostOCFRoot = "/usr/lib/systole/ocf"

// OCFRootOf returns the root that an OCF agent's program lies in, which has the libraries that belong to it.
func OCFRootOf(path string) string {
	if strings.HasPrefix(path, HostOCFRoot+"/") {
		return HostOCFRoot
	}
	return OCFRoot()
}

// UnknownError says that an agent is not installed. It matches fs.ErrNotExist.
type UnknownError struct {
	Name string
	// Similar is an installed agent with a name much like it, or "".
	Similar string
}

func (e *UnknownError) Error() string {
	return "agent " + e.Name + " is not installed" + didYouMean(e.Similar)
}

// Is makes the error match fs.ErrNotExist.
func (e *UnknownError) Is(target error) bool { return target == fs.ErrNotExist }

// folders lists where the agents of a class, and for OCF of a provider, are.
func folders(class, provider string) []string {
	root := string(paths.FromEnvironment())
	switch class {
	case ClassOCF:
		return []string{filepath.Join(OCFRoot(), "resource.d", provider), filepath.Join(HostOCFRoot, "resource.d", provider)}
	case ClassLSB:
		return []string{filepath.Join(root, "etc/init.d")}
	case ClassSystemd:
		return []string{
			"/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator", "/usr/local/lib/systemd/system",
			"/usr/lib/systemd/system", "/lib/systemd/system", "/run/systemd/generator.late",
		}
	case ClassFence:
		return slices.Concat([]string{filepath.Join(root, "usr/sbin"), "/usr/sbin"}, filepath.SplitList(os.Getenv("PATH")))
	}
	return nil
}

// Path returns the file that is an agent: its program, or for systemd its unit.
func Path(agent cib.Agent) (string, error) {
	agent = Concrete(agent)
	names := []string{agent.Type}
	if agent.Class == ClassSystemd {
		names = unitFiles(UnitName(agent.Type))
	}
	for _, name := range names {
		for _, folder := range folders(agent.Class, agent.Provider) {
			if path := filepath.Join(folder, name); wellNamed(agent) && filepath.IsAbs(path) && isFile(path) {
				return path, nil
			}
		}
	}
	return "", &UnknownError{Name: agent.String()}
}

// wellNamed keeps a configuration from naming a program that is no agent.
func wellNamed(agent cib.Agent) bool {
	plain := func(name string) bool { return name != "" && name[0] != '.' && !strings.Contains(name, "/") }
	return plain(agent.Type) && (agent.Class != ClassOCF || plain(agent.Provider)) &&
		(agent.Class != ClassFence || strings.HasPrefix(agent.Type, "fence_"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// Concrete turns the class "service" into the class that it stands for here.
func Concrete(agent cib.Agent) cib.Agent {
	if agent.Class != ClassService {
		return agent
	}
	agent.Class = ClassLSB
	// Where systemd runs it owns the init scripts too, and they hand over to it.
	if _, err := Path(agent); err != nil || hasUnit(agent.Type) {
		agent.Class = ClassSystemd
	}
	return agent
}

func hasUnit(name string) bool {
	_, missing := Path(cib.Agent{Class: ClassSystemd, Type: name})
	return missing == nil && SystemdRuns()
}

// SystemdRuns reports whether systemd is this machine's service manager.
func SystemdRuns() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// UnitName returns the full name of the unit that a systemd agent stands for.
func UnitName(agentType string) string {
	switch filepath.Ext(agentType) {
	case ".service", ".socket", ".mount", ".timer", ".path", ".target", ".automount", ".swap":
		return agentType
	}
	return agentType + ".service"
}

// unitFiles lists the files that may define a unit: its own, then its template's.
func unitFiles(unit string) []string {
	if template, _, isInstance := strings.Cut(unit, "@"); isInstance {
		return []string{unit, template + "@" + filepath.Ext(unit)}
	}
	return []string{unit}
}

// List returns the installed agents of a class in order. For "" it returns those
// of every class but "service", which only repeats others.
func List(class string) []cib.Agent {
	if elsewhere != nil {
		return listElsewhere(class)
	}
	var found []cib.Agent
	switch class {
	case "":
		found = slices.Concat(List(ClassOCF), List(ClassLSB), List(ClassSystemd), List(ClassFence))
	case ClassService:
		for _, agent := range slices.Concat(List(ClassLSB), List(ClassSystemd)) {
			found = append(found, cib.Agent{Class: class, Type: agent.Type})
		}
	case ClassOCF:
		found = builtInAgents()
		providers, _ := os.ReadDir(folders(class, "")[0])
		for _, provider := range providers {
			found = append(found, listFolders(class, provider.Name())...)
		}
	default:
		found = listFolders(class, "")
	}
	slices.SortFunc(found, func(a, b cib.Agent) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(found)
}

func listFolders(class, provider string) []cib.Agent {
	var found []cib.Agent
	listed := map[string]bool{}
	for _, folder := range folders(class, provider) {
		// Most systems have several names for /usr/sbin and /usr/lib.
		folder, err := filepath.EvalSymlinks(folder)
		if err != nil || listed[folder] {
			continue
		}
		listed[folder] = true
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			agent := cib.Agent{Class: class, Provider: provider, Type: entry.Name()}
			if !wellNamed(agent) {
				continue
			}
			info, err := os.Stat(filepath.Join(folder, agent.Type))
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			if class == ClassSystemd && UnitName(agent.Type) == agent.Type || class != ClassSystemd && info.Mode()&0o111 != 0 {
				if class == ClassSystemd {
					agent.Type = strings.TrimSuffix(agent.Type, ".service")
				}
				found = append(found, agent)
			}
		}
	}
	return found
}

// Parse reads an agent's full name: ocf:PROVIDER:TYPE, or CLASS:TYPE.
func Parse(name string) (cib.Agent, error) {
	class, rest, _ := strings.Cut(name, ":")
	agent := cib.Agent{Class: strings.ToLower(class), Type: rest}
	if agent.Class == ClassOCF {
		agent.Provider, agent.Type, _ = strings.Cut(strings.TrimPrefix(rest, ":"), ":")
	}
	if !slices.Contains(Classes(), agent.Class) || !wellNamed(agent) {
		return cib.Agent{}, fmt.Errorf("%q is not the name of an agent: write ocf:PROVIDER:TYPE, systemd:UNIT, "+
			"service:NAME, lsb:SCRIPT or stonith:fence_TYPE", name)
	}
	return agent, nil
}

// Resolve finds the installed agent that a user means by a full name, by
// PROVIDER:TYPE or by its type alone, in which letter case does not matter. An
// OCF agent comes before a unit or script of the same name, and of two OCF agents
// the provider "heartbeat" comes first.
func Resolve(name string) (cib.Agent, error) {
	if elsewhere != nil {
		return resolveElsewhere(name)
	}
	if agent, err := Parse(name); err == nil {
		if _, err := Path(agent); err == nil || slices.Contains(builtInAgents(), agent) {
			return agent, nil
		}
	}
	var all []cib.Agent
	for _, class := range []string{ClassOCF, ClassFence, ClassSystemd, ClassLSB} {
		installed := List(class)
		all = append(all, installed...)
		matches := slices.DeleteFunc(installed, func(a cib.Agent) bool {
			return !strings.EqualFold(a.Type, name) && !strings.EqualFold(a.Provider+":"+a.Type, name)
		})
		if i := slices.IndexFunc(matches, func(a cib.Agent) bool { return a.Provider == "heartbeat" }); i >= 0 {
			return matches[i], nil
		} else if len(matches) == 1 {
			return matches[0], nil
		} else if len(matches) > 1 {
			return cib.Agent{}, fmt.Errorf("%s could be %s or %s: give the full name", name, matches[0], matches[1])
		}
	}
	return cib.Agent{}, &UnknownError{Name: name, Similar: similarAgent(name, all)}
}

func similarAgent(name string, all []cib.Agent) string {
	types := make([]string, len(all))
	for i, agent := range all {
		types[i] = agent.Type
	}
	if i := slices.Index(types, Closest(name[strings.LastIndexByte(name, ':')+1:], types)); i >= 0 {
		return all[i].String()
	}
	return ""
}
