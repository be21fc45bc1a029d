package compat

import (
	"slices"

	"systole/cib"
	"systole/ops"
)

func crmDiff() tool {
	return tool{
		summary: "Make a patch from two documents (exit 0 if they say the same, 1 if not), or apply one.",
		formats: []string{"xml"},
		flags: []flag{
			{"-o --original=FILE", "The first document; - is standard input"},
			{"-O --original-string=XML", "The first document, given in place"},
			{"-n --new=FILE", "The second document"},
			{"-N --new-string=XML", "The second document, given in place"},
			{"-p --patch=FILE", "Show the first document with this patch applied"},
			{"-c --cib", "Put the result's digest into the patch"},
			{"-u --no-version", "Leave versions out, so that the patch applies after other changes"},
			{"-s --stdin", unsupported("give - as the name of one file")},
		},
		run: runDiff,
	}
}

func runDiff(c *call) error {
	if ignoresBoth := c.has("patch") && c.dialect().Pacemaker2; c.has("cib") && c.has("no-version") && !ignoresBoth {
		return usagef("give only one of --no-version and --cib")
	}
	before, err := diffOperand(c, "first", c.last("original", "original-string"))
	if err != nil {
		return err
	}
	after, err := diffOperand(c, "second", c.last("new", "new-string", "patch"))
	if err != nil {
		return err
	}
	if c.has("patch") {
		if err := applyPatch(before, after); err != nil {
			return err
		}
		c.showWrapped("updated", before)
		return nil
	}
	if before.Key() != after.Key() {
		return exitf(exitData, "the documents have different roots: <%s> and <%s>", before.Name, after.Name)
	}
	if c.has("no-version") {
		versions := cib.VersionAttributes()
		for _, name := range append(versions[:], ops.CopyAttribute) {
			if value, has := before.Lookup(name); has {
				after.Set(name, value)
			} else {
				after.Unset(name)
			}
		}
	}
	patch := cib.Diff(before, after)
	if patch == nil {
		return nil
	}
	if c.has("cib") {
		// The result may differ from the second document in the order of attributes.
		result := before.Clone()
		if err := applyPatch(result, patch); err != nil {
			return err
		}
		patch.Set("digest", cib.PatchDigest(result))
	}
	if !c.has("no-version") {
		version := cib.NewElement("version")
		cib.VersionOf(before).Write(version.Add("source"))
		cib.VersionOf(after).Write(version.Add("target"))
		patch.Children = slices.Insert(patch.Children, 0, version)
	}
	c.showWrapped("xml-patchset", patch)
	return exitError
}

func diffOperand(c *call, which string, source setting) (root *cib.Element, err error) {
	switch source.key {
	case "":
		return nil, exitf(exitData, "the %s document is missing", which)
	case "original-string", "new-string":
		root, err = cib.ParseString(source.value)
	default:
		root, err = c.readXML(source.value)
	}
	if err != nil {
		return nil, exitf(exitData, "cannot read the %s document: %w", which, err)
	}
	return root, nil
}
