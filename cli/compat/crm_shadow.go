package compat

import (
	"cmp"
	"errors"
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
			{"-a --all", unsupported("a cluster's status cannot be replaced")},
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
		return exitf(exitNoSuch, "No active shadow configuration defined")
	case strings.Contains(label, "/"):
		return usagef("the name %q may not contain /", label)
	case !c.has("force") && (command.key == "commit" || command.key == "delete"):
		return dangerous(exitUsage)
	}
	s := shadow{c, label, ops.ShadowPath(label), ops.Local()}
	if path := os.Getenv("CIB_file"); path != "" {
		s.origin = ops.File(path)
	}
	switch command.key {
	case "which":
		c.printf("%s\n", label)
		return nil
	case "file":
		c.printf("%s\n", s.path)
		return nil
	case "create", "create-empty", "reset":
		return s.create(command.key)
	case "delete":
		return s.leave(errors.Join(removeIfThere(s.path), removeIfThere(s.basePath())))
	}
	root, err := ops.File(s.path).Document(c.ctx)
	if err != nil {
		return exitf(exitCodeOf(err), "Could not access shadow instance '%s': %w", label, err)
	}
	switch command.key {
	case "display":
		c.printXML(root)
		return nil
	case "diff":
		return s.diff(root)
	case "edit":
		return s.interact("sh", "-c", cmp.Or(os.Getenv("EDITOR"), "vi")+` "$0"`, s.path) // which may have arguments
	case "switch":
		return s.enter("To switch to the named shadow instance, paste the following into your shell:")
	}
	return s.leave(s.commit(root))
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
		return exitf(exitCannotCreate, "A shadow instance '%s' already exists; use --force to replace it", s.label)
	}
	root := cib.NewDocument().Set("epoch", "0").SetNonEmpty("validate-with", s.value("validate-with"))
	if command == "create-empty" {
		s.printf("Created new %s configuration\n", root.Get("validate-with"))
	} else if root, err = s.origin.CIB(s.ctx); err != nil {
		return err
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
	return s.enter("A new shadow instance was created.  To begin using it paste the following into your shell:")
}

// commit carries over what was changed in the copy, so that it undoes nothing
// that was changed in the cluster meanwhile. A copy with no base replaces all.
func (s shadow) commit(copied *cib.Element) error {
	base, err := s.readXML(s.basePath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	wanted := copied.Ensure("configuration")
	err = s.origin.Edit(s.ctx, "crm_shadow --commit "+s.label, func(root *cib.Element) error {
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
	current.Remove(current.Child("status"))
	copied.Remove(copied.Child("status"))
	if current.Child("configuration").Equal(copied.Child("configuration")) {
		return nil
	}
	s.printf("Diff: --- %v 2\nDiff: +++ %v (null)\n", cib.VersionOf(current), cib.VersionOf(copied))
	copied.Attrs = current.Attrs
	for change := range cib.Diff(current, copied).Elements() {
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

func (s shadow) enter(advice string) error {
	s.printf("Setting up shadow instance\n")
	if shell := os.Getenv("SHELL"); shell != "" && !s.has("batch") {
		s.printf("Type Ctrl-D to exit the crm_shadow shell\n")
		return s.interact(shell)
	}
	s.printf("%s\n  CIB_shadow=%s ; export CIB_shadow\n", advice, s.label)
	return nil
}

func (s shadow) leave(err error) error {
	if err == nil {
		s.printf("Please remember to unset the CIB_shadow variable by pasting the following into your shell:\n  unset CIB_shadow\n")
	}
	return err
}

// interact runs a program on the user's terminal, with the copy in use.
func (s shadow) interact(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "CIB_shadow="+s.label, "PS1=shadow["+s.label+"] # ")
	return errors.Join(s.stdout.Flush(), cmd.Run())
}
