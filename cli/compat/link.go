package compat

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"

	"systole/internal/api"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/ops"
)

// SetAsideSuffix ends the name under which a replaced file is kept, beside its link.
const SetAsideSuffix = ".before-systole"

// CorosyncConf is where pcs looks for the names of the nodes.
const CorosyncConf = "/etc/corosync/corosync.conf"

// nodeListTarget is where the link at [CorosyncConf] leads. It dangles until the node is a controller.
const nodeListTarget = "../systole/" + settings.NodeListName

// Links is what [Link] or [Unlink] did, by path.
type Links struct {
	// Changed were made or removed. SetAside were replaced, or put back.
	Changed  []string `json:"changed"`
	SetAside []string `json:"set_aside"`
}

// linker makes and removes the links of one machine. Its methods take paths as that machine sees them.
type linker struct {
	root    paths.Root
	program string
	done    Links
}

func (l *linker) at(path string) string { return filepath.Join(string(l.root), path) }

// Link makes each tool's path lead to program. If a path is taken, it changes nothing, unless force has it set
// that file aside. It also makes the files and folders that Pacemaker's clients count on.
func Link(root paths.Root, program string, force bool) (Links, error) {
	l := &linker{root: root, program: program}
	var taken []string
	for _, path := range Paths() {
		if l.isForeign(path) {
			taken = append(taken, l.at(path))
		}
	}
	if len(taken) > 0 && !force {
		return l.done, api.Errorf(api.CodeInvalid,
			"%d of the names are taken, such as %s; --force sets those files aside, and compat unlink puts them back",
			len(taken), taken[0])
	}
	for _, path := range Paths() {
		if err := l.link(path, program); err != nil {
			return l.done, err
		}
		if err := l.divert(path, "--add"); err != nil {
			return l.done, err
		}
	}
	if force || !l.isForeign(CorosyncConf) {
		if err := errors.Join(l.saveNodeList(), l.link(CorosyncConf, nodeListTarget)); err != nil {
			return l.done, err
		}
	}
	return l.done, errors.Join(l.makeClientFolders(), l.addStandIn())
}

// link makes a path a link to target. A file there that Systole did not make is set aside.
func (l *linker) link(path, target string) error {
	file := l.at(path)
	if present, _ := os.Readlink(file); present == target {
		return nil
	}
	l.done.Changed = append(l.done.Changed, file)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if l.isForeign(path) {
		l.done.SetAside = append(l.done.SetAside, file)
		// Any file that was set aside earlier is from an older package, and is replaced.
		if err := errors.Join(removeIfThere(file+SetAsideSuffix), os.Link(file, file+SetAsideSuffix)); err != nil {
			return err
		}
	}
	// Agents may be calling the tool, so its name is never missing.
	temporary := file + ".new-link"
	return errors.Join(removeIfThere(temporary), os.Symlink(target, temporary), os.Rename(temporary, file))
}

// divert adds or removes a dpkg diversion, so that an upgrade of
// Pacemaker replaces the tool that was set aside, and not the link.
func (l *linker) divert(path, action string) error {
	database := l.at("/var/lib/dpkg")
	if !exists(l.at(path)+SetAsideSuffix) || !exists(filepath.Join(database, "status")) {
		return nil
	}
	cmd := exec.Command("dpkg-divert", "--admindir", database, "--local", "--no-rename", "--divert", path+SetAsideSuffix,
		action, path)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("dpkg-divert %s %s: %w: %s", action, path, err, bytes.TrimSpace(output))
	}
	return nil
}

// saveNodeList writes the list for a controller whose settings were copied or written without it.
func (l *linker) saveNodeList() error {
	cluster, err := settings.Load(l.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return cluster.SaveNodeList(l.root)
}

// makeClientFolders makes the folder that "pcs config" lists, and the one in which Puppet and crmsh keep copies of the CIB.
func (l *linker) makeClientFolders() error {
	shadows := l.at(ops.ShadowFolder)
	err := errors.Join(os.MkdirAll(l.at("/etc/corosync/uidgid.d"), 0o755), os.MkdirAll(filepath.Dir(shadows), 0o755))
	if err != nil || exists(shadows) {
		return err
	}
	if err := os.Mkdir(shadows, 0o750); err != nil {
		return err
	}
	if owner, err := user.Lookup("hacluster"); err == nil && os.Geteuid() == 0 {
		uid, _ := strconv.Atoi(owner.Uid) // Both are numbers on Linux.
		gid, _ := strconv.Atoi(owner.Gid)
		return os.Chown(shadows, uid, gid)
	}
	return nil
}

// Unlink removes the links that [Link] made, and puts back what it set aside.
func Unlink(root paths.Root, program string) (Links, error) {
	l := &linker{root: root, program: program}
	for _, path := range append(Paths(), CorosyncConf) {
		if err := l.unlink(path); err != nil {
			return l.done, err
		}
	}
	return l.done, l.removeStandIn()
}

func (l *linker) unlink(path string) error {
	file := l.at(path)
	switch {
	case l.isForeign(path):
		return nil
	case exists(file + SetAsideSuffix):
		l.done.Changed, l.done.SetAside = append(l.done.Changed, file), append(l.done.SetAside, file)
		if err := l.divert(path, "--remove"); err != nil {
			return err
		}
		return os.Rename(file+SetAsideSuffix, file)
	case exists(file):
		l.done.Changed = append(l.done.Changed, file)
		return os.Remove(file)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isForeign reports whether a path holds something that Systole did not put there.
func (l *linker) isForeign(path string) bool {
	file := l.at(path)
	if target, err := os.Readlink(file); err == nil {
		return target != l.program && target != nodeListTarget && filepath.Base(target) != "systole"
	}
	if path == CorosyncConf {
		// Version 0.1 wrote a file here, in place of the link.
		content, err := os.ReadFile(file)
		return err == nil && !bytes.HasPrefix(content, []byte(ownMark))
	}
	return exists(file)
}
