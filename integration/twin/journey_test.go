package twin

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"systole/cib"
	"systole/integration/lab"
)

var kinds = []string{"primitive", "older", "group", "clone", "promotable", "migratable", "remote", "unique", "promotable"}

// journey is a sequence of steps on one resource of some kind.
type journey struct {
	*rand.Rand
	// name begins the id of all that the journey creates.
	name, kind string
	nodes      []string
	// roles tells what runs where on Systole's side.
	roles func() map[string]string

	// top is the resource that constraints name, and members are its primitives. Both are empty once it is removed.
	top     string
	members []string
	// created lists every primitive so far, and serial numbers ids and values.
	created []string
	serial  int
	// undo has the step that takes back each setting that is in force.
	undo []step
	// own has the value of "mode" that is set on an operation, by its id.
	own map[string]string
	memory
	// changedUnmanaged is true once a definition has changed while the cluster might not act on that.
	changedUnmanaged bool
	// forgot is true once a step may have erased the history of a running resource.
	forgot bool
	// parted is true once a difference that is meant has left the sides in different states.
	parted bool
}

// step is one thing that an admin does, or that goes wrong.
type step struct {
	verb string
	// command is in Pacemaker's tools. Systole's side runs native in its place, if that is set.
	command, native string
	// files are written for the agent, before the command.
	files map[string]string
	// noticedAt is the NODE.RESOURCE whose monitor should notice that.
	noticedAt string
	// removes is true if the step takes a resource out of the configuration.
	removes bool
	// refusedAsBlocked is true once Systole has refused the command because an instance is blocked.
	refusedAsBlocked bool
}

func (s step) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s: %.400s %s %s", s.verb, s.command, s.native, spell(s.files)))
}

func (s step) redefines() bool {
	return slices.Contains([]string{"parameter", "reloadable", "unset", "agent", "failed-reload", "operation-parameter"}, s.verb)
}

// fileOrder puts the file that a monitor notices last, so that the others are there for the recovery.
func (s step) fileOrder() []string {
	names := slices.Sorted(maps.Keys(s.files))
	if i := slices.Index(names, s.noticedAt+".fail-monitor"); i >= 0 {
		names = append(slices.Delete(names, i, i+1), s.noticedAt+".fail-monitor")
	}
	return names
}

func pick[T any](j *journey, among ...T) T { return among[j.IntN(len(among))] }

func (j *journey) fresh(prefix string) string {
	j.serial++
	return fmt.Sprint(prefix, j.serial)
}

func create(section, xml string) string {
	return fmt.Sprintf("cibadmin --create --scope %s --xml-text '%s'", section, xml)
}

func (j *journey) isClone() bool {
	return j.kind == "clone" || j.kind == "promotable" || j.kind == "unique"
}

func (j *journey) primitive(id string, params ...string) string {
	agent := "ocf:lab:Recorder"
	if j.kind == "older" {
		agent = "ocf:lab:Older"
	}
	e, _ := cib.ParseString(lab.Primitive(id, agent, "400ms", params...))
	operations := e.Child("operations")
	if j.kind == "promotable" {
		operations.Add("op", "id", id+"-primary", "name", "monitor", "interval", "500ms", "timeout", "60s", "role", "Promoted")
	}
	for _, task := range []string{"start", "stop"} {
		operations.Add("op", "id", id+"-"+task, "name", task, "interval", "0", "timeout", "60s")
	}
	if j.kind == "migratable" {
		e.Add("meta_attributes", "id", id+"-meta").Add("nvpair", "id", id+"-live", "name", "allow-migrate", "value", "true")
	}
	j.created = append(j.created, id)
	return string(e.CompactXML())
}

// homes gives every node another score, so that no tie decides where a resource goes. A clone gets
// equal scores: with others Pacemaker 2.1 swaps healthy instances, which Pacemaker 3 and Systole do not.
func (j *journey) homes() (xml string) {
	for i, node := range j.nodes {
		if j.isClone() {
			i = 0
		}
		xml += lab.Location(j.top, node, fmt.Sprint(100-10*i))
	}
	if *remoted != "" && j.kind != "remote" {
		xml += strings.Replace(lab.Location(j.top, remoteNode, "-INFINITY"), "/>", ` resource-discovery="never"/>`, 1)
	}
	return xml
}

// add returns the command that creates the top resource and its constraints in one edit.
func (j *journey) add(xml string) string {
	return fmt.Sprintf("cibadmin --modify --allow-create --scope configuration --xml-text '<configuration>"+
		"<resources>%s</resources><constraints>%s</constraints></configuration>'", xml, j.homes())
}

func (j *journey) creation() step {
	j.members = []string{j.fresh(j.name)}
	if j.kind == "group" {
		j.members = append(j.members, j.fresh(j.name), j.fresh(j.name))
	}
	var xml, before string
	for _, id := range j.members {
		xml += j.primitive(id, "thing", j.fresh("t"), "colour", j.fresh("c"))
	}
	j.top = j.members[0] + "top"
	switch j.kind {
	case "group":
		xml = lab.Wrap("group", j.top, xml)
	case "clone":
		xml = lab.Wrap("clone", j.top, xml, "notify", "true", "clone-max", "3")
	case "unique":
		xml = lab.Wrap("clone", j.top, xml, "globally-unique", "true", "clone-max", "2", "clone-node-max", "1")
	case "promotable":
		xml = lab.Wrap("clone", j.top, xml, "notify", "true", "promotable", "true", "clone-max", "3")
		for i, node := range controllers {
			before += j.score(node, 300-100*i) + ";"
		}
	default:
		j.top = j.members[0]
	}
	return step{verb: "create", command: before + j.add(xml)}
}

func (j *journey) score(node string, score int) string {
	return fmt.Sprintf("crm_attribute --node %s --name master-%s --update %d", node, j.members[0], score)
}

// replace returns the command that edits the configuration with sed, and pushes it back whole.
func replace(script string) string {
	return "cibadmin -Q --scope configuration | sed -E '" + script + "' | cibadmin --replace --scope configuration --xml-pipe"
}

// removal returns the commands that leave the configuration as the journey found it.
func (j *journey) removal() string {
	commands := []string{j.removeAll()}
	for _, s := range j.undo {
		commands = append(commands, s.command)
	}
	return strings.Join(commands, ";")
}

func (j *journey) removeAll() string {
	return fmt.Sprintf(`cibadmin --delete-all --force --xpath "//constraints/*[contains(@rsc,'%s')]`+
		` | //resources/*[contains(@id,'%[1]s')] | //nodes//nvpair[contains(@name,'%[1]s')]"`, j.name)
}

func (j *journey) forgetting() string {
	commands := []string{"crm_resource --cleanup"}
	for _, id := range j.created {
		commands = append(commands, "crm_resource --refresh --force --resource "+id)
	}
	return strings.Join(commands, ";")
}

// somewhere picks a running instance, as NODE.RESOURCE, of a role or of any. It is "" if there is none.
func (j *journey) somewhere(role string) string {
	roles := j.roles()
	maps.DeleteFunc(roles, func(_, has string) bool { return role != "" && has != role })
	if len(roles) == 0 {
		return ""
	}
	return pick(j, slices.Sorted(maps.Keys(roles))...)
}

// host picks a node on which something runs, or else any.
func (j *journey) host() string {
	if node, _, found := strings.Cut(j.somewhere(""), "."); found {
		return node
	}
	return pick(j, j.nodes...)
}

// inForce reports whether a setting with this word in its name has yet to be taken back.
func (j *journey) inForce(setting string) bool {
	return slices.ContainsFunc(j.undo, func(s step) bool { return strings.Contains(s.verb, setting) })
}

// randomStep tends to take settings back, so that a journey does not spend its steps on a stopped resource.
func (j *journey) randomStep() step {
	if j.top == "" {
		return j.creation()
	}
	if len(j.undo) > 0 && j.IntN(5) < 1+len(j.undo) {
		return j.step("undo")
	}
	for {
		if s := j.step(pick(j, slices.Sorted(maps.Keys(verbs))...)); s.command != "" || s.files != nil {
			return s
		}
	}
}

// step makes a step of a verb. It is empty if the verb does not apply now.
func (j *journey) step(verb string) step {
	if slices.Contains([]string{"undo", "enable", "clear"}, verb) {
		last := j.undo[len(j.undo)-1]
		j.undo = j.undo[:len(j.undo)-1]
		return last
	}
	s := verbs[verb](j)
	s.verb = verb
	j.forgot = j.forgot || verb == "refresh" || verb == "cleanup" || verb == "agent"
	if s.redefines() {
		j.changedUnmanaged = j.changedUnmanaged || j.inForce("maintenance") || j.inForce("is-managed")
	}
	return s
}
