package cib

import (
	"cmp"
	"slices"
	"strings"
)

// NewestSchema is the version of the newest schema whose documents Systole reads.
const NewestSchema = "4.0"

// SchemaVersion returns the version in a document's validate-with, such as "3.9".
// It is empty for a document that names none.
func SchemaVersion(root *Element) (string, error) {
	name := root.Get("validate-with")
	if name == "" || name == "none" || name == "pacemaker-next" {
		return "", nil
	}
	version, ours := strings.CutPrefix(name, "pacemaker-")
	isVersion := ours && strings.Trim(version, digits+".") == ""
	if !isVersion || CompareVersions(version, "1.0") < 0 || CompareVersions(version, NewestSchema) > 0 {
		return "", root.Errorf("validate-with is %q, but Systole reads pacemaker-1.0 to pacemaker-%s", name, NewestSchema)
	}
	return version, nil
}

// Upgrade rewrites what Pacemaker 1 and its schemas before 3.0 said in other ways,
// and raises validate-with to [Schema] if it is below. It returns an [*Error] for
// each thing that it had to drop. Validate the document afterwards.
func Upgrade(root *Element) (dropped []error, err error) {
	version, err := SchemaVersion(root)
	if err != nil || version == "" {
		return nil, err
	}
	u := upgrader{config: root.Child("configuration"), ids: NewBuilder(root)}
	if CompareVersions(version, "3.0") < 0 && u.config != nil {
		u.unwrapPairs()
		u.clusterOptions()
		u.elements()
		u.acls()
	}
	if CompareVersions(version, strings.TrimPrefix(Schema, "pacemaker-")) < 0 {
		root.Set("validate-with", Schema)
	}
	return u.dropped, nil
}

type upgrader struct {
	config  *Element
	ids     *Builder
	dropped []error
}

func (u *upgrader) drop(e *Element, format string, args ...any) {
	u.dropped = append(u.dropped, e.Errorf(format, args...))
}

// unwrapPairs takes away the <attributes> that the earliest sets had around their pairs.
func (u *upgrader) unwrapPairs() {
	for e := range u.config.Walk() {
		if wrapper := e.Child("attributes"); wrapper != nil {
			e.Remove(wrapper)
			e.Append(wrapper.Children...)
		}
	}
}

// clusterOptions moves the cluster options that later became resource or operation
// defaults, with any rule. They get a lower precedence than the existing defaults.
func (u *upgrader) clusterOptions() {
	moves := map[string]Pair{
		"default-action-timeout":      {"op_defaults", "timeout"},
		"default-resource-stickiness": {"rsc_defaults", "resource-stickiness"},
		"default-migration-threshold": {"rsc_defaults", "migration-threshold"},
		"is-managed-default":          {"rsc_defaults", "is-managed"},
	}
	for set := range u.config.Child("crm_config").Sets(PropertySet) {
		for _, pair := range slices.Collect(set.Named("nvpair")) {
			name := strings.ReplaceAll(pair.Get("name"), "_", "-")
			isOldSpelling := name != pair.Get("name") || strings.HasPrefix(name, "crmd-")
			if option, known := ClusterOptions.Find(name); known && isOldSpelling {
				pair.Set("name", option.Name)
			}
			if move, moved := moves[name]; moved {
				defaults := u.config.Ensure(move.Name).Add(string(MetaAttributes), "id", u.ids.NewID(move.Name, move.Value))
				if rule := set.Child("rule"); rule != nil {
					defaults.Add("rule", "id-ref", cmp.Or(rule.ID(), rule.Get("id-ref")))
				}
				set.Remove(pair)
				defaults.Append(pair.Set("name", move.Value))
			}
			switch name {
			case "expected-quorum-votes":
				set.Remove(pair)
			case "notification-agent", "notification-recipient", "default-resource-failure-stickiness":
				set.Remove(pair)
				u.drop(pair, "%s is gone; use alerts for notifications, and migration-threshold for failures", name)
			}
		}
	}
}

func (u *upgrader) elements() {
	for e := range u.config.Walk() {
		switch e.Name {
		case "node":
			if e.Get("type") == "normal" {
				e.Set("type", "member")
			}
		case "primitive", "template":
			u.requires(e)
			u.fenceOptions(e)
		case "rsc_colocation":
			for _, name := range [...]string{"score-attribute", "score-attribute-mangle"} {
				if e.Get(name) != "" {
					u.drop(e, "%s never had an effect on a colocation", name)
					e.Unset(name)
				}
			}
		}
	}
}

// requires moves that setting from a resource's start operation to its meta attributes.
func (u *upgrader) requires(resource *Element) {
	for op := range resource.Child("operations").Named("op") {
		if value := op.Get("requires"); value != "" && op.Get("name") == "start" {
			u.ids.AddSet(resource, MetaAttributes, Pairs{{"requires", value}})
		}
		op.Unset("requires")
	}
}

func (u *upgrader) fenceOptions(resource *Element) {
	for set := range resource.Sets(InstanceAttributes) {
		for _, pair := range slices.Collect(set.Named("nvpair")) {
			name := pair.Get("name")
			if action, old := strings.CutSuffix(name, "_cmd"); old && strings.HasPrefix(name, "pcmk_") {
				pair.Set("name", strings.Replace(action, "poweroff", "off", 1)+"_action")
			} else if name == "pcmk_arg_map" {
				set.Remove(pair)
				u.drop(pair, "pcmk_arg_map is gone; use pcmk_host_argument")
			}
		}
	}
}

// acls turns the users of schema 1.2 into targets, and gives their own permissions a role.
func (u *upgrader) acls() {
	section := u.config.Child("acls")
	for _, owner := range slices.Collect(section.Elements()) {
		role := owner
		for _, e := range slices.Collect(owner.Elements()) {
			switch e.Name {
			case "role_ref":
				e.Name = "role"
			case "read", "write", "deny":
				if role.Name == "acl_user" {
					role = section.Add("acl_role", "id", u.ids.NewID("auto", owner.ID()))
					owner.Add("role", "id", role.ID())
				}
				owner.Remove(e)
				permission := role.Add("acl_permission", "id", e.ID(), "kind", e.Name).SetNonEmpty("xpath", e.Get("xpath"))
				if permission.SetNonEmpty("reference", e.Get("ref")); e.Get("ref") == "" {
					permission.SetNonEmpty("object-type", e.Get("tag"))
				}
				permission.SetNonEmpty("attribute", e.Get("attribute"))
			}
		}
		if owner.Name == "acl_user" {
			owner.Name = "acl_target"
		}
	}
}
