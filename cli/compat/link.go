package compat

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"systole/internal/api"
	"systole/internal/durable"
	"systole/internal/paths"
	"systole/internal/settings"
)

// SetAsideSuffix ends the name under which a replaced file is kept, beside its link.
const SetAsideSuffix = ".before-systole"

// CorosyncConf is where pcs looks for the names of the nodes.
const CorosyncConf = "/etc/corosync/corosync.conf"

// Links is what [Link] or [Unlink] did, by path.
type Links struct {
	// Changed were made or removed. SetAside were replaced, or put back.
	Changed  []string `json:"changed"`
	SetAside []string `json:"set_aside"`
}

// Link makes each tool's path lead to program. If a path is taken, it changes
// nothing, unless force has it set that file aside. On a controller it also lists
// the nodes in corosync.conf.
func Link(root paths.Root, program string, force bool) (done Links, err error) {
	var taken []string
	for _, path := range Paths() {
		if path = filepath.Join(string(root), path); exists(path) && !isOurLink(path, program) {
			taken = append(taken, path)
		}
	}
	if len(taken) > 0 && !force {
		return done, api.Errorf(api.CodeInvalid, "%d of the names are taken, such as %s; --force sets those files aside, and compat unlink puts them back", len(taken), taken[0])
	}
	for _, path := range Paths() {
		path = filepath.Join(string(root), path)
		if target, _ := os.Readlink(path); target == program {
			continue
		}
		if err := done.makeWay(path, exists(path) && !isOurLink(path, program)); err != nil {
			return done, err
		}
		// Agents may be calling the tool, so its name is never missing.
		temporary := path + ".new-link"
		if err := errors.Join(removeIfThere(temporary), os.Symlink(program, temporary), os.Rename(temporary, path)); err != nil {
			return done, err
		}
	}
	return done, done.writeCorosyncConf(root, force)
}

// makeWay prepares a path for being replaced, and keeps what is there if that is another's.
func (l *Links) makeWay(path string, foreign bool) error {
	l.Changed = append(l.Changed, path)
	if !foreign {
		return os.MkdirAll(filepath.Dir(path), 0o755)
	}
	l.SetAside = append(l.SetAside, path)
	// A file that was set aside before is from an older package than this one.
	return errors.Join(removeIfThere(path+SetAsideSuffix), os.Link(path, path+SetAsideSuffix))
}

func (l *Links) writeCorosyncConf(root paths.Root, force bool) error {
	cluster, err := settings.Load(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	path := filepath.Join(string(root), CorosyncConf)
	foreign := exists(path) && !isOurCorosyncConf(path)
	if foreign && !force {
		return nil
	}
	if err := l.makeWay(path, foreign); err != nil {
		return err
	}
	return durable.WriteFile(path, corosyncConf(cluster), 0o644)
}

// Unlink removes what [Link] made, and puts back what it set aside.
func Unlink(root paths.Root, program string) (done Links, err error) {
	for _, path := range append(Paths(), CorosyncConf) {
		path = filepath.Join(string(root), path)
		ours := isOurLink(path, program) || strings.HasSuffix(path, CorosyncConf) && isOurCorosyncConf(path)
		switch kept := exists(path + SetAsideSuffix); {
		case kept && (ours || !exists(path)):
			err = os.Rename(path+SetAsideSuffix, path)
			done.Changed, done.SetAside = append(done.Changed, path), append(done.SetAside, path)
		case ours:
			err = os.Remove(path)
			done.Changed = append(done.Changed, path)
		}
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isOurLink(path, program string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == program || filepath.Base(target) == "systole")
}

const corosyncConfMark = "# Written by systole compat link"

func isOurCorosyncConf(path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && bytes.HasPrefix(content, []byte(corosyncConfMark))
}

// corosyncConf names the cluster and its nodes. It has no totem version, so that
// Corosync refuses to form a second cluster from it.
func corosyncConf(cluster *settings.Settings) []byte {
	text := fmt.Appendf(nil, "%s, for pcs to read. Systole does not read it.\ntotem {\n    cluster_name: %s\n}\n\nnodelist {\n", corosyncConfMark, cluster.Cluster)
	for _, node := range settings.Workers(cluster.Controllers) {
		text = fmt.Appendf(text, "    node {\n        name: %s\n        nodeid: %s\n", node.Name, node.ID)
		for link, address := range node.Addresses {
			text = fmt.Appendf(text, "        ring%d_addr: %s\n", link, hostOf(address))
		}
		text = append(text, "    }\n"...)
	}
	return append(text, "}\n"...)
}
