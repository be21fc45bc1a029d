package hot

import (
	"maps"
	"strings"
	"sync"
)

// A version is the language of one heat_template_version.
type version struct {
	date string
	// functions may stand in values, and conditions in conditions.
	functions, conditions map[string]*function
	features              map[feature]bool
}

// A feature is a part of the language, other than a function, that came with some version.
type feature string

const (
	conditionSection  feature = "conditions, condition and external_id"
	lowerCasePolicies feature = "deletion policies in lower case"
	moduloConstraint  feature = "the modulo constraint"
	parameterTags     feature = "the tags of parameters"
)

// A change is how a version differs from the one before.
type change struct {
	date, alias           string
	functions, conditions map[string]*function // added or changed
	removed               []string
	features              []feature
}

func history() []change {
	getParam, contains, yaql := getParamFunction(), containsFunction(), yaqlFunction()
	return []change{{
		date: "2013-05-23",
		functions: map[string]*function{
			"get_param": getParam, "get_attr": getAttrFunction(selectAfter), "get_resource": getResourceFunction(),
			"get_file": getFileFunction(), "list_join": joinFunction(), "str_replace": replaceFunction(scalarsOnly),
			"resource_facade": facadeFunction("metadata", "deletion_policy", "update_policy"),
			"Ref":             refFunction(), "Fn::Base64": base64Function(),
			"Fn::GetAZs": zonesFunction(), "Fn::Join": joinFunction(),
			"Fn::MemberListToMap": memberListFunction(), "Fn::Replace": cfnReplaceFunction(), "Fn::Select": selectFunction(),
			"Fn::Split": cfnSplitFunction(), "Fn::ResourceFacade": facadeFunction("Metadata", "DeletionPolicy", "UpdatePolicy"),
		},
	}, {
		date:      "2014-10-16",
		functions: map[string]*function{"get_attr": getAttrFunction(passPath)},
		removed: []string{"Ref", "Fn::Base64", "Fn::GetAZs", "Fn::Join",
			"Fn::MemberListToMap", "Fn::Replace", "Fn::ResourceFacade", "Fn::Split"},
	}, {
		date:      "2015-04-30",
		functions: map[string]*function{"digest": digestFunction(), "repeat": repeatFunction(overLists)},
	}, {
		date: "2015-10-15",
		functions: map[string]*function{
			"get_attr": getAttrFunction(allAttributes), "list_join": joinManyFunction(),
			"str_replace": replaceFunction(anyValue), "str_split": splitFunction(),
		},
		removed: []string{"Fn::Select"},
	}, {
		date:      "2016-04-08",
		functions: map[string]*function{"map_merge": mapMergeFunction()},
	}, {
		date: "2016-10-14", alias: "newton",
		functions: map[string]*function{
			"if": ifFunction(3), "map_replace": mapReplaceFunction(), "repeat": repeatFunction(overMaps), "yaql": yaql,
		},
		conditions: map[string]*function{
			"get_param": getParam, "equals": equalsFunction(), "not": notFunction(),
			"and": junctionFunction(false), "or": junctionFunction(true),
		},
		features: []feature{conditionSection, lowerCasePolicies},
	}, {
		date: "2017-02-24", alias: "ocata",
		functions: map[string]*function{"filter": filterFunction(), "str_replace_strict": replaceFunction(allUsed)},
		features:  []feature{moduloConstraint},
	}, {
		date: "2017-09-01", alias: "pike",
		functions: map[string]*function{
			"contains": contains, "list_concat": concatFunction(false), "list_concat_unique": concatFunction(true),
			"make_url": urlFunction(), "repeat": repeatFunction(inStep), "str_replace_vstrict": replaceFunction(noneEmpty),
		},
		conditions: map[string]*function{"contains": contains, "yaql": yaql},
	}, {
		date: "2018-03-02", alias: "queens",
		features: []feature{parameterTags},
	}, {
		date: "2018-08-31", alias: "rocky",
	}, {
		date: "2021-04-16", alias: "wallaby",
		functions: map[string]*function{"if": ifFunction(2)},
	}}
}

var versions func() (byName map[string]*version, names string)

func init() { // not an initializer, because functions lead back to reading templates
	versions = sync.OnceValues(func() (map[string]*version, string) {
		byName := map[string]*version{}
		var names []string
		v := &version{functions: map[string]*function{}, conditions: map[string]*function{}, features: map[feature]bool{}}
		for _, c := range history() {
			v = &version{c.date, maps.Clone(v.functions), maps.Clone(v.conditions), maps.Clone(v.features)}
			maps.Copy(v.functions, c.functions)
			maps.Copy(v.conditions, c.conditions)
			for _, name := range c.removed {
				v.functions[name] = removedFunction(c.date)
			}
			for _, f := range c.features {
				v.features[f] = true
			}
			byName[c.date], names = v, append(names, c.date)
			if c.alias != "" {
				byName[c.alias], names = v, append(names, c.alias)
			}
		}
		return byName, strings.Join(names, ", ")
	})
}

// with adds keys to a list if the version has a feature.
func (v *version) with(keys []string, f feature, more ...string) []string {
	if v.features[f] {
		return append(keys, more...)
	}
	return keys
}
