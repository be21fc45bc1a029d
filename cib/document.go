package cib

// Schema is the validate-with of new documents: the newest that the clients of
// Pacemaker 2.1 know. Systole itself checks every document by the same rules.
const Schema = "pacemaker-3.9"

// NewDocument returns an empty CIB with the given cluster options.
func NewDocument(options ...Pair) *Element {
	root := NewElement("cib", "crm_feature_set", FeatureSet, "validate-with",
		Schema, "epoch", "1", "num_updates", "0", "admin_epoch", "0")
	config := root.Add("configuration")
	for _, section := range [...]string{"crm_config", "nodes", "resources", "constraints"} {
		config.Add(section)
	}
	root.Add("status")
	NewBuilder(root).SetPairs(config.Child("crm_config"), PropertySet, options)
	return root
}

// SurvivesAbridging reports whether [Abridge] keeps a section of the configuration.
func SurvivesAbridging(section string) bool {
	switch section {
	case "crm_config", "nodes", "rsc_defaults", "op_defaults", "alerts", "acls", "fencing-topology":
		return true
	}
	return false
}

// Abridge returns a document without the sections that grow with the number of
// resources. It shares the other sections with the original.
func Abridge(root *Element) *Element {
	abridged := &Element{Name: root.Name, Attrs: root.Attrs}
	kept := abridged.Add("configuration")
	for section := range root.Child("configuration").Elements() {
		if SurvivesAbridging(section.Name) {
			kept.Append(section)
		}
	}
	return abridged
}
