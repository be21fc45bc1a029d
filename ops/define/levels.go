package define

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"systole/cib"
	"systole/executor/agents"
	"systole/ops"
)

// levelTarget reads NODE, regexp%PATTERN or attrib%NAME=VALUE.
func levelTarget(target string) cib.Pairs {
	if pattern, ok := strings.CutPrefix(target, "regexp%"); ok {
		return cib.Pairs{{Name: "target-pattern", Value: pattern}}
	}
	if attribute, ok := strings.CutPrefix(target, "attrib%"); ok {
		name, value, _ := strings.Cut(attribute, "=")
		return cib.Pairs{{Name: "target-attribute", Value: name}, {Name: "target-value", Value: value}}
	}
	return cib.Pairs{{Name: "target", Value: strings.TrimPrefix(target, "node%")}}
}

// LevelTarget spells the nodes that a <fencing-level> applies to, in the form that [Document.AddLevel] reads.
func LevelTarget(level *cib.Element) string {
	switch {
	case level.Get("target-pattern") != "":
		return "regexp%" + level.Get("target-pattern")
	case level.Get("target-attribute") != "":
		return "attrib%" + level.Get("target-attribute") + "=" + level.Get("target-value")
	}
	return level.Get("target")
}

// AddLevel sets the devices of one fencing level, from 1 to 9, of a target: NODE,
// regexp%PATTERN or attrib%NAME=VALUE.
func (d *Document) AddLevel(index, target string, devices []string) error {
	if n, err := strconv.Atoi(index); err != nil || n < 1 || n > 9 {
		return invalid("a level is a number from 1 to 9, not %q", index)
	}
	attributes := levelTarget(target)
	if node := attributes.Get("target"); node != "" {
		if err := d.CheckNode(node); err != nil {
			return err
		}
	}
	for _, device := range devices {
		e, _, err := d.Resource(device)
		if err == nil && e.Get("class") != agents.ClassFence && e.Get("template") == "" {
			err = fmt.Errorf("%s is not a fence device", device)
		}
		if err := d.doubt(err); err != nil && device != "watchdog" {
			return err
		}
	}
	attributes = append(attributes, cib.Pair{Name: "index", Value: index})
	attributes = append(attributes, cib.Pair{Name: "devices", Value: strings.Join(devices, ",")})
	if same := d.levels(index, target); len(same) > 0 {
		setAttributes(same[0], attributes)
	} else {
		d.EnsureSection("fencing-topology").Append(d.Identified("fencing-level", attributes, "fl", attributes[0].Value, index))
	}
	return nil
}

func (d *Document) levels(index, target string) []*cib.Element {
	return slices.DeleteFunc(slices.Collect(d.Section("fencing-topology").Named("fencing-level")), func(level *cib.Element) bool {
		return index != "" && level.Get("index") != index ||
			target != "" && LevelTarget(level) != strings.TrimPrefix(target, "node%")
	})
}

// RemoveLevels removes the levels with an index and a target. An empty one matches all.
func (d *Document) RemoveLevels(index, target string) error {
	levels := d.levels(index, target)
	if len(levels) == 0 && index+target != "" {
		return ops.NotFound("fencing level", strings.TrimSpace(index+" "+target), nil)
	}
	d.drop(levels...)
	return nil
}
