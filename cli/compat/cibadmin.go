package compat

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"systole/cib"
)

func cibadmin() tool {
	return tool{
		summary:  "Query and edit the configuration as XML.",
		operands: "[SCHEMA]",
		formats:  []string{"xml"},
		flags: []flag{
			{"-Q --query", "Show the CIB, or the part that --scope or --xpath names"},
			{"-C --create", "Add the given element"},
			{"-M --modify", "Merge the given element into the one with its name and id"},
			{"-R --replace", "Replace the element with the same name and id, or the whole CIB"},
			{"-D --delete", "Delete the first element that has the given name and attributes"},
			{"-d --delete-all", "Delete all that --xpath matches; needs --force"},
			{"-P --patch", "Apply a patch that crm_diff made"},
			{"-E --erase", "Empty the configuration; needs --force"},
			{"-B --bump", "Raise the epoch"},
			{"-u --upgrade", "Convert an older configuration; needs --force"},
			{"-a --empty", "Show an empty CIB"},
			{"-5 --md5-sum", "Show the digest that the given XML has on disk"},
			{"-6 --md5-sum-versioned", "Show the digest that it has in a patch"},
			{"-X --xml-text=XML", "Take the XML from this argument"},
			{"-x --xml-file=FILE", "Take it from a file"},
			{"-p --xml-pipe", "Take it from standard input"},
			{"-o --scope --obj_type=SECTION", "Work within one of: " + strings.Join(scopes(), ", ")},
			{"-A --xpath=XPATH", "Work on what the expression matches"},
			{"-e --node-path", "Show the path of each match, not its XML"},
			{"-n --no-children", "Show no element's children"},
			{"-c --allow-create", "Let --modify add what is not there"},
			{"-f --force", "Go ahead with a dangerous command, or replace a newer configuration"},
			{"-t --timeout=SECONDS", "Give up after this long"},
			{"-U --user=NAME", "Act with no more than this user's ACLs allow"},
			{"-l --local", "Accepted: every node gives the same answer"},
			{"-s --sync-call", "Accepted: every call waits for its result"},
			{"-S --show-access[=STYLE]", "With --query and --user: mark that user's access, by color, text or namespace"},
			{"--score", "Accepted: --modify always takes NAME++ and NAME+=N as additions"},
			{"-N --node --host=NODE", "Accepted: every node has the same configuration"},
			{"-b --no-bcast", ""},
		},
		run: runCibadmin,
	}
}

func scopes() []string {
	return []string{
		"configuration", "crm_config", "nodes", "resources", "constraints", "rsc_defaults", "op_defaults",
		"fencing-topology", "tags", "acls", "alerts", "status",
	}
}

// dangerous is the error of a command that needs --force.
func dangerous(code exitCode) error {
	return exitf(code, "this command can destroy the configuration, so it needs --force")
}

func runCibadmin(c *call) error {
	verb := c.last("query", "create", "modify", "replace", "delete", "delete-all", "patch", "erase", "bump", "upgrade",
		"empty", "md5-sum", "md5-sum-versioned").key
	unknownScope := c.hasUnknownScope()
	switch {
	case verb == "":
		return usagef("give a command, such as --query; see --help")
	case verb == "empty":
		return printEmptyCIB(c)
	case len(c.args) > 0:
		return c.strayWords()
	case unknownScope && verb == "erase":
		return c.noSuchScope()
	case !c.has("force") && (verb == "erase" || verb == "upgrade" || verb == "delete-all"):
		return dangerous(exitUnsafe)
	}
	if unknownScope {
		c.warnf("warning: there is no section %q, so the command applies to the whole CIB", c.value("scope"))
	}
	if c.has("user") {
		c.cluster().User = c.value("user")
	}
	if c.has("timeout") {
		stop, err := c.limit(30 * time.Second)
		if err != nil {
			return err
		}
		defer stop()
	}
	if verb == "query" && c.has("show-access") {
		return c.showAccess()
	}
	if verb == "query" {
		return queryCIB(c)
	}
	input, err := c.inputXML()
	switch {
	case err != nil:
		return &failure{exitConfig, err}
	case strings.HasPrefix(verb, "md5-sum"):
		return printDigest(c, input, verb)
	}
	return (&cibEdit{call: c, verb: verb, input: input}).commit()
}

func printEmptyCIB(c *call) error {
	root := cib.NewDocument()
	if len(c.args) > 0 {
		root.Set("validate-with", c.args[0])
	}
	c.showDocument(root)
	return nil
}

func printDigest(c *call, input *cib.Element, verb string) error {
	switch {
	case input == nil:
		return usagef("give the XML with --xml-text, --xml-file or --xml-pipe")
	case verb == "md5-sum":
		c.printf("%s\n", cib.FileDigest(input))
		c.emit(cib.NewElement("md5-sum", "digest", cib.FileDigest(input)))
	default:
		c.printf("%s\n", cib.PatchDigest(input))
		c.emit(cib.NewElement("md5-sum-versioned", "feature-set", input.Get("crm_feature_set"), "digest", cib.PatchDigest(input)))
	}
	return nil
}

func queryCIB(c *call) error {
	read := c.cluster().Document
	if c.mayTouchStatus() {
		read = c.cluster().CIB
	} else if cib.SurvivesAbridging(c.section()) {
		read = c.cluster().Abridged
	}
	root, err := read(c.ctx)
	if err != nil {
		return err
	}
	places, err := c.selection(root)
	if err != nil {
		return err
	}
	result := cib.NewElement("xpath-query")
	for _, place := range places {
		switch {
		case c.has("node-path") && c.has("xpath"):
			c.showOutput(place.Path() + "\n")
		case c.has("no-children"):
			result.Append(&cib.Element{Name: place.Name, Attrs: place.Attrs})
		default:
			result.Append(place.Element)
		}
	}
	if len(result.Children) == 1 {
		c.showDocument(result.Children[0])
	} else if len(result.Children) > 1 {
		c.showDocument(result)
	}
	return nil
}

// section is the value of --scope, or "" for the whole CIB.
func (c *call) section() string {
	if scope := c.value("scope"); slices.Contains(scopes(), scope) && !c.has("xpath") {
		return scope
	}
	return ""
}

func (c *call) mayTouchStatus() bool {
	if c.has("xpath") && c.cluster().User == "" {
		return !cib.StaysInConfiguration(c.value("xpath"))
	}
	return c.section() == "" || c.section() == "status"
}

// errNoMatch keeps Pacemaker's words, which pcs and agents look for.
var errNoMatch = exitf(exitNoSuch, "Call failed: No such device or address")

// selection returns what --xpath or --scope names, which is at least one element.
func (c *call) selection(root *cib.Element) ([]*cib.Place, error) {
	expression := "/cib/configuration/" + c.section()
	switch c.section() {
	case "":
		expression = cmp.Or(c.value("xpath"), "/cib")
	case "configuration", "status":
		expression = "/cib/" + c.section()
	}
	places, err := cib.Select(root, expression)
	switch {
	case err != nil:
		return nil, &failure{exitNoSuch, err}
	case len(places) == 0:
		return nil, errNoMatch
	}
	return places, nil
}

func (c *call) hasUnknownScope() bool {
	return !slices.Contains(append(scopes(), "", "cib", "all"), c.value("scope"))
}

// noSuchScope refuses a command that would wipe the whole configuration only because --scope is mistyped.
func (c *call) noSuchScope() error {
	return usagef("there is no section %q; use one of %s", c.value("scope"), strings.Join(scopes(), ", "))
}
