package compat

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"systole/cib"
)

func cibadmin() tool {
	return tool{
		summary:  "Query and edit the configuration as XML.",
		operands: "[SCHEMA]",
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
			{"-N --node --host=NODE", unsupported("every node has the same configuration")},
			{"-S --show-access[=HOW]", unsupported("use --query --user NAME to see what that user sees")},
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
	return exitf(code, "The supplied command is considered dangerous. To prevent accidental destruction of the cluster, the --force flag is required in order to proceed.")
}

func runCibadmin(c *call) error {
	verb := c.last("query", "create", "modify", "replace", "delete", "delete-all", "patch", "erase", "bump", "upgrade",
		"empty", "md5-sum", "md5-sum-versioned").key
	scope := c.value("scope")
	switch {
	case verb == "":
		return usagef("give a command, such as --query; see --help")
	case verb == "empty":
		return printEmptyCIB(c)
	case len(c.args) > 0:
		return usagef("non-option ARGV-elements: %q", c.args)
	case !slices.Contains(append(scopes(), "", "cib", "all"), scope):
		return usagef("there is no section %q; use one of %s", scope, strings.Join(scopes(), ", "))
	case !c.has("force") && (verb == "erase" || verb == "upgrade" || verb == "delete-all"):
		return dangerous(exitUnsafe)
	}
	if c.has("timeout") {
		stop, err := c.limit(30 * time.Second)
		if err != nil {
			return err
		}
		defer stop()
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
	c.printXML(root)
	return nil
}

func printDigest(c *call, input *cib.Element, verb string) error {
	switch {
	case input == nil:
		return usagef("Please supply XML to process with -X, -x or -p")
	case verb == "md5-sum":
		fmt.Fprint(c.stderr, "Digest: ")
		c.printf("%s\n", cib.FileDigest(input))
	default:
		fmt.Fprintf(c.stderr, "Versioned (%s) digest: ", input.Get("crm_feature_set"))
		c.printf("%s\n", cib.PatchDigest(input))
	}
	return nil
}

func queryCIB(c *call) error {
	read := c.cluster().Document
	if c.mayTouchStatus() {
		read = c.cluster().CIB
	} else if cib.SurvivesAbridging(c.section()) && c.assumedUser() == "" {
		read = c.cluster().Abridged
	}
	root, err := read(c.ctx)
	if err != nil {
		return err
	}
	if acl := c.assumedACL(root); acl != nil {
		if root, err = acl.Visible(root); err != nil {
			return err
		}
	}
	places, err := c.selection(root)
	if err != nil {
		return err
	}
	result := cib.NewElement("xpath-query")
	for _, place := range places {
		switch {
		case c.has("node-path") && c.has("xpath"):
			c.printf("%s\n", place.Path())
		case c.has("no-children"):
			result.Append(&cib.Element{Name: place.Name, Attrs: place.Attrs})
		default:
			result.Append(place.Element)
		}
	}
	if len(result.Children) == 1 {
		c.printXML(result.Children[0])
	} else if len(result.Children) > 1 {
		c.printXML(result)
	}
	return nil
}

// section is the value of --scope, or "" for the whole CIB.
func (c *call) section() string {
	if scope := c.value("scope"); scope != "cib" && scope != "all" && !c.has("xpath") {
		return scope
	}
	return ""
}

func (c *call) mayTouchStatus() bool {
	if c.has("xpath") && c.assumedUser() == "" {
		return !cib.StaysInConfiguration(c.value("xpath"))
	}
	return c.section() == "" || c.section() == "status"
}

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

// assumedACL returns the limits that --user asks for, or nil. They come on top
// of those that the agent puts on the real user.
func (c *call) assumedACL(root *cib.Element) *cib.ACL {
	name := c.assumedUser()
	if name == "" {
		return nil
	}
	var groups []string
	if account, err := user.Lookup(name); err == nil {
		ids, err := account.GroupIds()
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			c.warnf("%s: cannot tell the groups of %s: %v", c.name, name, err)
		}
		for _, id := range ids {
			if group, err := user.LookupGroupId(id); err == nil {
				groups = append(groups, group.Name)
			}
		}
	}
	return cib.ReadACL(root, name, groups)
}

func (c *call) assumedUser() string { return cmp.Or(c.value("user"), os.Getenv("CIB_user")) }
