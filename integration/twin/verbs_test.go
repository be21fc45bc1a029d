package twin

import (
	"fmt"
	"slices"
	"strings"
)

// verbs has a way to make each kind of step.
var verbs = map[string]func(*journey) step{
	"parameter":  func(j *journey) step { return j.setParameter(pick(j, "thing", "size")) },
	"reloadable": func(j *journey) step { return j.setParameter(pick(j, "colour", "mode")) },
	"unset": func(j *journey) step {
		return step{command: fmt.Sprintf("crm_resource -r %s --delete-parameter %s", j.member(), pick(j, "size", "colour", "mode"))}
	},
	"operation-parameter": func(j *journey) step {
		op := j.member() + pick(j, "-start", "-stop", "-monitor")
		j.own[op] = j.fresh("m")
		return step{command: fmt.Sprintf(`cibadmin --modify --allow-create --scope resources --xml-text '<op id="%s">`+
			`<instance_attributes id="%[1]s-own"><nvpair id="%[1]s-own-mode" name="mode" value="%s"/></instance_attributes></op>'`,
			op, j.own[op])}
	},
	"timeout": func(j *journey) step {
		op := j.member() + pick(j, "-start", "-stop", "-monitor")
		return step{command: fmt.Sprintf(`cibadmin --modify --scope resources --xml-text '<op id="%s" timeout="%ds"/>'`,
			op, 61+j.IntN(30))}
	},
	"on-fail": func(j *journey) step {
		return step{command: fmt.Sprintf(`cibadmin --modify --scope resources --xml-text '<op id="%s-monitor" on-fail="%s"/>'`,
			j.member(), pick(j, "restart", "ignore", "stop", "block"))}
	},
	"agent": func(j *journey) step {
		return step{command: fmt.Sprintf(`cibadmin --modify --scope resources --xml-text '<primitive id="%s" type="%s"/>'`,
			j.member(), pick(j, "Other", "Older"))}
	},
	"threshold":            func(j *journey) step { return j.setMeta("migration-threshold", pick(j, "1", "2"), "", "") },
	"sticky":               func(j *journey) step { return j.setMeta("resource-stickiness", "1000", "", "") },
	"disable":              func(j *journey) step { return j.setMeta("target-role", "Stopped", "disable", "enable") },
	"unmanage":             func(j *journey) step { return j.setMeta("is-managed", "false", "unmanage", "manage") },
	"resource-maintenance": func(j *journey) step { return j.setMeta("maintenance", "true", "", "") },
	"unpromote":            only("promotable", func(j *journey) step { return j.setMeta("target-role", "Unpromoted", "", "") }),
	"shrink": only("clone promotable", func(j *journey) step {
		set := "crm_resource -r " + j.top + " --meta --set-parameter clone-max --parameter-value "
		return j.lasting(step{command: set + "2"}, step{verb: "grow", command: set + "3"})
	}),
	"scores": only("promotable", func(j *journey) step {
		return step{command: j.score(pick(j, controllers[1:]...), 1000*(j.serial+len(j.fresh(""))))}
	}),
	"standby":          func(j *journey) step { return j.setNode("standby") },
	"node-maintenance": func(j *journey) step { return j.setNode("maintenance") },
	"maintenance": func(j *journey) step {
		const set = "crm_attribute --name maintenance-mode --update "
		return j.lasting(step{command: set + "true", native: j.maybe("systole property set maintenance-mode=true")},
			step{verb: "end maintenance", command: set + "false"})
	},
	"ban": func(j *journey) step {
		node := j.host()
		return j.steer(fmt.Sprintf("crm_resource -r %s --ban --node %s", j.top, node),
			j.maybe("systole resource ban --force "+j.top+" "+node))
	},
	"move": only("primitive older group migratable remote", func(j *journey) step {
		return j.steer(fmt.Sprintf("crm_resource -r %s --move --node %s", j.top, pick(j, j.nodes...)), "")
	}),
	"ticket": func(j *journey) step {
		ticket := j.fresh("ticket")
		constraint := fmt.Sprintf(`<rsc_ticket id="%s-%s" rsc="%[1]s" ticket="%[2]s" loss-policy="stop"/>`, j.top, ticket)
		return j.lasting(step{command: create("constraints", constraint)},
			step{verb: "grant", command: "crm_ticket --force --grant -t " + ticket})
	},
	"attribute": func(j *journey) step {
		name, node := j.fresh("sick"), j.host()
		constraint := fmt.Sprintf(`<rsc_location id="%s-%s" rsc="%[1]s"><rule id="%[1]s-%[2]s-rule" score="-INFINITY">`+
			`<expression id="%[1]s-%[2]s-if" attribute="%[2]s" operation="defined"/></rule></rsc_location>`, j.top, name)
		update := fmt.Sprintf("attrd_updater --node %s --name %s ", node, name)
		return j.lasting(step{command: update + "--update yes;" + create("constraints", constraint)},
			step{verb: "delete attribute", command: update + "--delete"})
	},
	"restart": func(j *journey) step {
		if len(j.undo) > 0 || j.somewhere("") == "" {
			return step{}
		}
		return step{command: "crm_resource --restart --timeout 60 -r " + j.top}
	},
	"cleanup": func(j *journey) step {
		return step{command: "crm_resource --cleanup -r " + j.top, native: j.maybe("systole resource cleanup " + j.top)}
	},
	"refresh": func(j *journey) step {
		return step{command: "crm_resource --refresh -r " + j.top, native: j.maybe("systole resource refresh " + j.top)}
	},
	"remove": func(j *journey) step {
		if len(j.undo) > 0 {
			return step{}
		}
		j.top, j.members = "", nil
		return step{command: j.removeAll(), removes: true}
	},
	"rename": only("primitive older migratable remote", func(j *journey) step {
		if len(j.undo) > 0 {
			return step{}
		}
		old := j.top
		j.top = j.fresh(j.name + "renamed")
		for _, op := range []string{"-start", "-stop", "-monitor"} {
			j.own[j.top+op] = j.own[old+op]
		}
		j.members, j.created = []string{j.top}, append(j.created, j.top)
		return step{command: replace(fmt.Sprintf(`s/%s\b/%s/g`, old, j.top)), removes: true}
	}),
	"add-member": only("group", func(j *journey) step {
		id := j.fresh(j.name)
		j.members = append(j.members, id)
		return step{command: fmt.Sprintf(`cibadmin --modify --allow-create --scope resources --xml-text '<group id="%s">%s</group>'`,
			j.top, j.primitive(id, "thing", j.fresh("t")))}
	}),
	"remove-member": only("group", func(j *journey) step {
		if len(j.members) < 2 {
			return step{}
		}
		id := j.member()
		j.members = slices.DeleteFunc(j.members, func(member string) bool { return member == id })
		return step{command: fmt.Sprintf(`cibadmin --delete --xml-text '<primitive id="%s"/>'`, id), removes: true}
	}),
	"reported-failure": only("primitive older group migratable", func(j *journey) step {
		node, id, running := strings.Cut(j.somewhere(""), ".")
		if !running {
			return step{}
		}
		return step{command: fmt.Sprintf("crm_resource --fail -r %s --node %s", id, node)}
	}),
	"death":          func(j *journey) step { return j.fail("", ".role", "stopped") },
	"failed-monitor": func(j *journey) step { return j.fail("", ".fail-monitor", pick(j, "1", "1", "5")) },
	"failed-start":   func(j *journey) step { return j.fail("", ".role", "stopped", ".fail-start", pick(j, "1", "5", "6")) },
	"failed-stop":    func(j *journey) step { return j.fail("", ".fail-monitor", "1", ".fail-stop", "1") },
	"failed-primary": func(j *journey) step { return j.fail("promoted", ".fail-monitor", "9") },
	"failed-demote":  func(j *journey) step { return j.fail("promoted", ".fail-monitor", "9", ".fail-demote", "1") },
	"failed-promote": func(j *journey) step { return j.fail("promoted", ".role", "stopped", ".fail-promote", "1") },
	"failed-reload": func(j *journey) step {
		place := j.somewhere("")
		if place == "" {
			return step{}
		}
		s := j.setParameter("colour")
		s.files = map[string]string{place + ".fail-reload": "1", place + ".fail-reload-agent": "1"}
		return s
	},
	"failed-migration": only("migratable", func(j *journey) step {
		s := j.steer(fmt.Sprintf("crm_resource -r %s --ban --node %s", j.top, j.host()), "")
		task := pick(j, "migrate_to", "migrate_from")
		s.files = map[string]string{}
		for _, node := range j.nodes {
			s.files[node+"."+j.top+".fail-"+task] = "1"
		}
		return s
	}),
}

// only limits a verb to some kinds of journey.
func only(kinds string, verb func(*journey) step) func(*journey) step {
	return func(j *journey) step {
		if !slices.Contains(strings.Fields(kinds), j.kind) {
			return step{}
		}
		return verb(j)
	}
}

func (j *journey) member() string { return pick(j, j.members...) }

// maybe has Systole's side use its own command half of the time.
func (j *journey) maybe(native string) string { return pick(j, "", native) }

// lasting notes how to take a step back, and returns it. It returns no step if that one is in force.
func (j *journey) lasting(do, undo step) step {
	if slices.ContainsFunc(j.undo, func(s step) bool { return s.command == undo.command }) {
		return step{}
	}
	j.undo = append(j.undo, undo)
	return do
}

func (j *journey) setParameter(name string) step {
	id, value := j.member(), j.fresh(name[:1])
	return step{
		command: fmt.Sprintf("crm_resource -r %s --set-parameter %s --parameter-value %s", id, name, value),
		native:  j.maybe(fmt.Sprintf("systole resource update %s %s=%s", id, name, value)),
	}
}

// setMeta sets a meta attribute, for which Systole may have a verb, and one that takes it back.
func (j *journey) setMeta(name, value, verb, undoVerb string) step {
	meta := "crm_resource --force --meta -r " + j.top
	do := step{command: meta + " --set-parameter " + name + " --parameter-value " + value}
	undo := step{verb: "unset " + name, command: meta + " --delete-parameter " + name}
	if verb != "" && j.IntN(2) == 0 {
		do.native, undo.native = "systole resource "+verb+" "+j.top, "systole resource "+undoVerb+" "+j.top
	}
	return j.lasting(do, undo)
}

func (j *journey) setNode(attribute string) step {
	node := j.host()
	set := fmt.Sprintf("crm_attribute --node %s --name %s --update ", node, attribute)
	return j.lasting(step{command: set + "on"}, step{verb: "end " + attribute + " of a node", command: set + "off"})
}

func (j *journey) steer(command, native string) step {
	clearing := step{verb: "clear", command: "crm_resource --clear -r " + j.top, native: j.maybe("systole resource clear " + j.top)}
	return j.lasting(step{command: command, native: native}, clearing)
}

// fail writes files for the agent of a running instance, given as suffixes and contents.
// Where monitors are off it makes no step, since the failure would come to light in a later one.
func (j *journey) fail(role string, files ...string) step {
	place := j.somewhere(role)
	if place == "" || j.inForce("maintenance") {
		return step{}
	}
	s := step{files: map[string]string{}, noticedAt: place}
	for file := range slices.Chunk(files, 2) {
		s.files[place+file[0]] = file[1]
	}
	return s
}
