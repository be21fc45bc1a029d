package compat

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"systole/cib"
	"systole/ops"
)

func crmShadow() tool {
	return tool{
		summary: "Try changes on a copy of the configuration. While CIB_shadow names one, the other tools work on it.",
		formats: []string{"xml"},
		flags: []flag{
			{"-w --which", "Show the name of the copy in use"},
			{"-F --file", "Show its file"},
			{"-p --display", "Show its content"},
			{"-d --diff", "Show how it differs from the cluster's configuration"},
			{"-E --edit", "Edit it with $EDITOR"},
			{"-c --create=NAME", "Make a copy of the cluster's configuration"},
			{"-e --create-empty=NAME", "Make an empty one"},
			{"-r --reset=NAME", "Make a copy anew"},
			{"-s --switch=NAME", "Use another copy"},
			{"-C --commit=NAME", "Give the cluster a copy's configuration; needs --force"},
			{"-D --delete=NAME", "Delete a copy; needs --force"},
			{"-f --force", "Go ahead"},
			{"-b --batch", "Start no shell"},
			{"-v --validate-with=SCHEMA", "The schema that an empty copy names"},
			{"-a --all", "With --commit: replace the status too, if the cluster is the file in CIB_file"},
		},
		run: runShadow,
	}
}

// shadow is a copy of the configuration.
type shadow struct {
	*call
	label, path string
	// origin is the cluster that it is a copy of.
	origin *ops.Cluster
}

func runShadow(c *call) error {
	command := c.last("which", "file", "display", "diff", "edit", "create", "create-empty", "reset", "switch", "commit", "delete")
	label := cmp.Or(command.value, os.Getenv("CIB_shadow"))
	switch {
	case command.key == "":
		return usagef("give a command, such as --create NAME; see --help")
	case label == "":
		return exitf(exitNoSuch, "no copy is in use: CIB_shadow is not set")
	case strings.Contains(label, "/"):
		return usagef("the name %q may not contain /", label)
	case !c.has("force") && c.destroys(command.key):
		return dangerous(exitUsage)
	}
	s := shadow{c, label, ops.ShadowPath(label), c.use(ops.Original())}
	switch command.key {
	case "which":
		c.printf("%s\n", label)
		s.element()
		return nil
	case "file":
		c.printf("%s\n", s.path)
		s.element().Set("file", s.path)
		return nil
	case "create", "create-empty", "reset":
		return s.create(command.key)
	case "delete":
		return s.leave(errors.Join(removeIfThere(s.path), removeIfThere(s.basePath())))
	}
	root, err := ops.File(s.path).Document(c.ctx)
	if err != nil {
		return exitf(exitCodeOf(err), "cannot read the copy %s: %w", label, err)
	}
	switch command.key {
	case "display":
		c.printXML(root)
		s.element().Add("content").Text = string(root.XML())
		return nil
	case "diff":
		return s.diff(root)
	case "edit":
		return s.interact("sh", "-c", cmp.Or(os.Getenv("EDITOR"), "vi")+` "$0"`, s.path) // which may have arguments
	case "switch":
		return s.enter()
	}
	return s.commit(root)
}

// destroys reports whether a command overwrites or deletes a configuration, and so needs --force.
func (c *call) destroys(command string) bool {
	return command == "commit" || command == "delete" || command == "reset" && !c.dialect().Pacemaker2
}

// element adds the copy to XML output.
func (s shadow) element() *cib.Element {
	e := cib.NewElement("shadow", "instance", s.label)
	s.emit(e)
	return e
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// basePath holds the configuration as it was when the copy was made.
func (s shadow) basePath() string { return filepath.Join(filepath.Dir(s.path), "base."+s.label) }

func (s shadow) create(command string) (err error) {
	if _, err := os.Stat(s.path); err == nil && command != "reset" && !s.has("force") {
		return exitf(exitCannotCreate, "there is a copy named %s already; --force replaces it", s.label)
	}
	root := cib.NewDocument().Set("epoch", "0").SetNonEmpty("validate-with", s.value("validate-with"))
	if command != "create-empty" {
		if root, err = s.origin.CIB(s.ctx); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if command == "create-empty" {
		err = removeIfThere(s.basePath())
	} else {
		err = os.WriteFile(s.basePath(), root.XML(), 0o600)
	}
	if err = errors.Join(err, os.WriteFile(s.path, root.XML(), 0o600)); err != nil {
		return err
	}
	return s.enter()
}

// commit applies only the changes that were made in the copy, so that it undoes nothing that has
// changed in the cluster meanwhile. A copy without a base replaces the whole configuration.
func (s shadow) commit(copied *cib.Element) error {
	base, err := s.readXML(s.basePath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	wanted := copied.Ensure("configuration")
	err = s.origin.Edit(s.ctx, "crm_shadow --commit "+s.label, func(root *cib.Element) error {
		if s.has("all") && !s.origin.IsLive() {
			*root.Ensure("status") = *copied.Ensure("status").Clone()
		}
		if base.Child("configuration") == nil {
			*root.Ensure("configuration") = *wanted.Clone()
		} else if patch := cib.Diff(base.Child("configuration"), wanted); patch != nil {
			return applyPatch(root.Ensure("configuration"), patch)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return os.WriteFile(s.basePath(), copied.XML(), 0o600)
}

func (s shadow) diff(copied *cib.Element) error {
	current, err := s.origin.Document(s.ctx)
	if err != nil {
		return err
	}
	heading := fmt.Sprintf("Diff: --- %v 2\nDiff: +++ %v (null)\n", cib.VersionOf(current), cib.VersionOf(copied))
	if s.origin.IsLive() {
		// A running cluster's status and version change by themselves, and no commit carries them over.
		copied.Remove(copied.Child("status"))
		copied.Attrs = current.Attrs
	}
	result, patch := s.element(), cib.Diff(current, copied)
	if patch == nil {
		return nil
	}
	result.Add("xml-patchset").Text = string(patch.XML())
	s.printf("%s", heading)
	for change := range patch.Elements() {
		switch path := change.Get("path"); change.Get("operation") {
		case "delete":
			s.printf("-- %s\n", path)
		case "move":
			s.printf("+~ %s moved to offset %s\n", path, change.Get("position"))
		case "create":
			s.printf("++ %s:  %s", path, change.Children[0].XML())
		default:
			var edits []string
			for e := range change.Child("change-list").Elements() {
				if value, set := e.Lookup("value"); set {
					edits = append(edits, "@"+e.Get("name")+"="+value)
				} else {
					edits = append(edits, "-@"+e.Get("name"))
				}
			}
			s.printf("+  %s:  %s\n", path, strings.Join(edits, ", "))
		}
	}
	return exitError
}

// enter starts a shell that uses the copy, or else says how to use it.
func (s shadow) enter() error {
	if shell := os.Getenv("SHELL"); shell != "" && !s.has("batch") {
		s.printf("This shell works on the copy %s; Ctrl-D ends it.\n", s.label)
		return s.interact(shell)
	}
	s.instruct("To work on the copy, run:\n\texport CIB_shadow=" + s.label)
	return nil
}

func (s shadow) leave(err error) error {
	if err == nil {
		s.instruct("To work on the cluster again, run:\n\tunset CIB_shadow")
	}
	return err
}

func (s shadow) instruct(text string) {
	s.printf("%s\n", text)
	s.emit(&cib.Element{Name: "instruction", Text: text})
}

// interact runs a program on the user's terminal, with the copy in use.
func (s shadow) interact(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "CIB_shadow="+s.label, "PS1=shadow["+s.label+"] # ")
	return errors.Join(s.stdout.Flush(), cmd.Run())
}
