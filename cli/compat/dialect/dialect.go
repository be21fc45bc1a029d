// Package dialect decides how the tools answer where Pacemaker's releases differ.
//
// pcs checks a tool's XML against the schema that Pacemaker's packages have installed, and fails on any
// attribute that this schema lacks. A tool that is called through its link therefore keeps to that schema.
package dialect

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"systole/cib"
)

// SchemaFolder is where Pacemaker's packages put the schemas of the tools' XML.
const SchemaFolder = "/usr/share/pacemaker/api"

// Versions of the tools' XML: that of Pacemaker 3.0.0, and that of 3.0.2.
const (
	firstOfPacemaker3 = "2.38"
	newest            = "2.42"
)

// Dialect is a way to answer. Its zero value is Pacemaker 3.0.2's, whose XML has the older attribute names too.
type Dialect struct {
	// Pacemaker2 selects the wording and behaviour of Pacemaker 2.1 wherever Pacemaker 3 conflicts with it.
	Pacemaker2 bool

	// These leave attributes out of the status, for a schema that lacks them.
	NoMaintenance  bool // "maintenance" on a resource
	NoDescription  bool // "description" on a resource
	NoRemoved      bool // "removed", the newer name of "orphaned"
	NoFencingNames bool // "fencing-enabled" and "fencing-timeout-ms"

	version string
}

// Installed returns the dialect that suits the schemas in a folder. Without schemas, nothing checks the XML, so all
// attributes are written, and the wording is that of Pacemaker 2.1, for which most scripts were written.
func Installed(folder string) Dialect {
	entries, _ := os.ReadDir(folder) // A folder that cannot be read has no schema for a client either.
	versions := map[string]string{}
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".rng")
		if dash := strings.LastIndexByte(name, '-'); dash > 0 && name != "api-result" {
			part, version := name[:dash], name[dash+1:]
			if versions[part] == "" || cib.CompareVersions(version, versions[part]) > 0 {
				versions[part] = version
			}
		}
	}
	version := versions["api-result"]
	if version == "" {
		return Dialect{Pacemaker2: true}
	}
	read := func(part string) []byte {
		schema, _ := os.ReadFile(filepath.Join(folder, part+"-"+versions[part]+".rng")) // A missing part allows nothing new.
		return schema
	}
	lacks := func(schema []byte, attribute string) bool {
		return !bytes.Contains(schema, []byte(`name="`+attribute+`"`))
	}
	resources := read("resources")
	return Dialect{
		Pacemaker2:     cib.CompareVersions(version, firstOfPacemaker3) < 0,
		NoMaintenance:  lacks(resources, "maintenance"),
		NoDescription:  lacks(resources, "description"),
		NoRemoved:      lacks(resources, "removed"),
		NoFencingNames: lacks(read("crm_mon"), "fencing-enabled"),
		version:        version,
	}
}

// APIVersion is the version that XML output claims.
func (d Dialect) APIVersion() string {
	if d.version == "" {
		return newest
	}
	return d.version
}

// Outcome words how an operation ended.
func (d Dialect) Outcome(outcome cib.Outcome) string {
	if d.Pacemaker2 {
		return outcome.String()
	}
	switch outcome {
	case cib.OutcomePending:
		return "Pending"
	case cib.OutcomeDone:
		return "Done"
	case cib.OutcomeTimeout:
		return "Timed out"
	case cib.OutcomeNotSupported:
		return "Unsupported"
	default:
		return outcome.String()
	}
}

// Code words an agent's exit code.
func (d Dialect) Code(code cib.ExitCode) string {
	if d.Pacemaker2 {
		return code.String()
	}
	return ExitStatus(int(code)).Text
}
