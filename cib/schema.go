package cib

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

// grammar describes each element of a configuration by its attributes and children.
//
// An attribute is NAME or NAME:TYPE, with "!" after it if it is required. The
// type is one that [attributeShape.check] knows, or the choices joined by "|". A "~" before
// it marks free text in Pacemaker's schema, where a wrong value is one of [Findings.Ignored].
// A child is NAME (any number), NAME? (at most one), NAME! (exactly one) or
// NAME+ (one or more). What cannot be said so is in validate.go.
func grammar() map[string][2]string {
	const (
		id       = "id:id! "
		named    = id + "description "
		sets     = "meta_attributes instance_attributes "
		agent    = "class:class provider type "
		resource = sets + "utilization operations?"
		pairSet  = id + "id-ref:same score:score"
		task     = ":start|stop|promote|demote "
		units    = "years months weeks hours minutes seconds yeardays monthdays weekdays weekyears moon "
		runtime  = "image! replicas:count replicas-per-host:count masters:count promoted-max:count run-command network options"
	)
	return map[string][2]string{
		"configuration": {"",
			"crm_config! nodes! resources! constraints! rsc_defaults? op_defaults? fencing-topology? acls? tags? alerts?"},
		"crm_config":   {"", "cluster_property_set"},
		"rsc_defaults": {"", "meta_attributes"},
		"op_defaults":  {"", "meta_attributes"},
		"nodes":        {"", "node"},
		"node":         {"id! uname! type:member|ping|remote|normal description score:score", "instance_attributes utilization"},

		"cluster_property_set": {pairSet, "rule? nvpair"},
		"meta_attributes":      {pairSet, "rule? nvpair"},
		"instance_attributes":  {pairSet, "rule? nvpair"},
		"utilization":          {pairSet, "rule? nvpair"},
		"nvpair":               {id + "id-ref:same name! value", ""},

		"resources":  {"", "primitive template group clone master bundle"},
		"primitive":  {named + agent + "template:template", resource},
		"template":   {named + agent, resource},
		"group":      {named, sets + "utilization primitive+"},
		"clone":      {named, sets + "utilization primitive? group?"},
		"master":     {named, sets + "utilization primitive? group?"},
		"operations": {"id:id id-ref:same", "op"},
		"op": {named + "name! interval:~duration! timeout start-delay:~duration interval-origin:~date role:role " +
			"enabled:boolean record-pending:boolean on-fail:ignore|block|stop|restart|standby|fence|demote|restart-container",
			sets},

		"bundle": {named, sets + "utilization docker? podman? network? storage? primitive?"},
		"docker": {runtime, ""},
		"podman": {runtime, ""},
		"network": {"ip-range-start control-port:count host-interface host-netmask:count add-host:boolean",
			"port-mapping"},
		"port-mapping":    {id + "port:count internal-port:count range", ""},
		"storage":         {"", "storage-mapping"},
		"storage-mapping": {id + "source-dir source-dir-root target-dir! options", ""},

		"constraints": {"", "rsc_location rsc_colocation rsc_order rsc_ticket"},
		"rsc_location": {named + "rsc:resource rsc-pattern role:role node score:score resource-discovery:always|never|exclusive",
			"resource_set rule"},
		"rsc_colocation": {named + "rsc:resource with-rsc:resource rsc-role:role with-rsc-role:role score:score " +
			"node-attribute influence", "resource_set"},
		"rsc_order": {named + "first:resource then:resource first-action" + task + "then-action" + task +
			"kind:Optional|Mandatory|Serialize score:score symmetrical:boolean require-all:boolean", "resource_set"},
		"rsc_ticket": {named + "ticket! rsc:resource rsc-role:role loss-policy:stop|demote|fence|freeze", "resource_set"},
		"resource_set": {id + "id-ref:same sequential:boolean require-all:boolean symmetrical:boolean ordering:group|listed " +
			"action" + task + "role:role score:score kind:Optional|Mandatory|Serialize", "resource_ref+"},
		"resource_ref": {"id:resource!", ""},

		"rule": {id + "id-ref:same score:score score-attribute boolean-op:and|or role:~role",
			"rule expression date_expression rsc_expression op_expression"},
		"expression": {id + "attribute! operation:lt|gt|lte|gte|eq|ne|defined|not_defined! value " +
			"type:string|integer|number|version value-source:literal|param|meta", ""},
		"date_expression": {id + "operation:in_range|date_spec|gt|lt start end", "duration? date_spec?"},
		"date_spec":       {id + units, ""},
		"duration":        {id + units + "days", ""},
		"rsc_expression":  {id + "class provider type", ""},
		"op_expression":   {id + "name! interval", ""},

		"fencing-topology": {"", "fencing-level"},
		"fencing-level":    {id + "index:1|2|3|4|5|6|7|8|9! devices! target target-pattern target-attribute target-value", ""},
		"tags":             {"", "tag"},
		"tag":              {id, "obj_ref+"},
		"obj_ref":          {"id:member!", ""},

		"acls":           {"", "acl_role acl_target acl_group"},
		"acl_role":       {named, "acl_permission"},
		"acl_permission": {named + "kind:read|write|deny! xpath:~xpath reference:any object-type attribute", ""},
		"acl_target":     {"id! name", "role"},
		"acl_group":      {"id! name", "role"},
		"role":           {"id:acl_role!", ""},

		"alerts":            {"", "alert"},
		"alert":             {named + "path!", sets + "select? recipient"},
		"recipient":         {named + "value!", sets},
		"select":            {"", "select_nodes? select_fencing? select_resources? select_attributes?"},
		"select_nodes":      {},
		"select_fencing":    {},
		"select_resources":  {},
		"select_attributes": {"", "attribute"},
		"attribute":         {id + "name!", ""},
	}
}

// shape is one element's entry in the grammar.
type shape struct {
	attributes []attributeShape
	children   []childShape
}

type attributeShape struct {
	name, kind string
	required   bool
	freeText   bool
}

type childShape struct {
	name             string
	required, single bool
}

var shapes = sync.OnceValue(func() map[string]*shape {
	all := map[string]*shape{}
	for element, entry := range grammar() {
		s := &shape{}
		for word := range strings.FieldsSeq(entry[0]) {
			word, required := strings.CutSuffix(word, "!")
			name, kind, _ := strings.Cut(word, ":")
			kind, freeText := strings.CutPrefix(kind, "~")
			s.attributes = append(s.attributes, attributeShape{name, kind, required, freeText})
		}
		for word := range strings.FieldsSeq(entry[1]) {
			s.children = append(s.children,
				childShape{strings.TrimRight(word, "?!+"), strings.ContainsAny(word, "!+"), strings.ContainsAny(word, "?!")})
		}
		all[element] = s
	}
	return all
})

// check says what a value must be, or returns "" if it is that. References are checked elsewhere.
func (a attributeShape) check(value string) (wanted string) {
	var err error
	switch a.kind {
	case "id":
		if !isID(value) {
			return "a name of letters, digits, '-', '_' and '.' that begins with a letter"
		}
	case "score":
		_, err = ParseScore(value)
		wanted = "an integer, INFINITY or -INFINITY"
	case "boolean":
		_, err = ParseBool(value)
		wanted = "true or false"
	case "duration":
		_, err = ParseDuration(value)
		wanted = "a duration such as 30s or 5min"
	case "date":
		_, err = ParseTime(value)
		wanted = "an ISO 8601 date such as 2030-01-31 18:00"
	case "count":
		_, err = strconv.ParseUint(strings.TrimSpace(value), 10, 31)
		wanted = "a whole number that is not negative"
	case "role":
		_, err = ParseRole(value)
		wanted = "Started, Stopped, Promoted or Unpromoted"
	case "xpath":
		_, err = CompileXPath(value)
		wanted = "an XPath expression"
	case "class":
		return attributeShape{kind: "ocf|systemd|lsb|service|stonith"}.check(value)
	default:
		if strings.Contains(a.kind, "|") && !slices.Contains(strings.Split(a.kind, "|"), value) {
			return "one of " + strings.ReplaceAll(a.kind, "|", ", ")
		}
	}
	if err == nil {
		return ""
	}
	return wanted
}

func isID(text string) bool {
	for i, c := range text {
		if !idCharacter(c, i == 0) && (c <= unicode.MaxASCII || !unicode.IsLetter(c)) {
			return false
		}
	}
	return text != ""
}

// The range of the option tolerance. With less, ordinary scheduling delays would
// look like failures. With more, a mistaken unit could delay failover for hours.
const (
	MinTolerance = 100 * time.Millisecond
	MaxTolerance = 10 * time.Minute
)
