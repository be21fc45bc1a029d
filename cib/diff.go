package cib

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Diff returns the patch, in Pacemaker's format 2, that turns one document into
// another with the same root, or nil if they say the same. It has no <version>.
func Diff(before, after *Element) *Element {
	var d differ
	d.compare(pathStep(before), before, after)
	if len(d.deletions)+len(d.changes) == 0 {
		return nil
	}
	return NewElement("diff", "format", "2").Append(d.deletions...).Append(d.changes...)
}

type differ struct{ deletions, changes []*Element }

func change(operation, path string) *Element {
	return NewElement("change", "operation", operation, "path", path)
}

func (d *differ) compare(path string, before, after *Element) {
	if list := attributeChanges(before, after); len(list) > 0 {
		modify := change("modify", path)
		modify.Add("change-list").Append(list...)
		modify.Add("change-result").Append(&Element{Name: after.Name, Attrs: slices.Clone(after.Attrs)})
		d.changes = append(d.changes, modify)
	}
	fates := alignChildren(before, after)
	position := 0 // Each deletion sees the document as the ones before have left it.
	for i, child := range before.Children {
		if fates.kept[i] {
			position++
			continue
		}
		deletion := change("delete", path+strings.Replace(pathStep(child), "/"+CommentName, "/comment", 1))
		if !fates.nameable[i] {
			deletion.Set("position", strconv.Itoa(position))
		}
		d.deletions = append(d.deletions, deletion)
	}
	for i, child := range after.Children {
		origin := fates.origins[i]
		if origin < 0 {
			d.changes = append(d.changes, change("create", path).Set("position", strconv.Itoa(i)).Append(child.Clone()))
			continue
		}
		if !before.Children[origin].Equal(child) {
			d.compare(path+pathStep(child), before.Children[origin], child)
		}
		if fates.moved[i] {
			d.changes = append(d.changes, change("move", path+pathStep(child)).Set("position", strconv.Itoa(i)))
		}
	}
}

func attributeChanges(before, after *Element) (list []*Element) {
	for _, attr := range after.Attrs {
		if value, had := before.Lookup(attr.Name); !had || value != attr.Value {
			list = append(list, NewElement("change-attr", "name", attr.Name, "operation", "set", "value", attr.Value))
		}
	}
	for _, attr := range before.Attrs {
		if _, has := after.Lookup(attr.Name); !has {
			list = append(list, NewElement("change-attr", "name", attr.Name, "operation", "unset"))
		}
	}
	return list
}

// alignment says what became of an element's children.
type alignment struct {
	// For each old child: whether it is still there, and whether a path can identify it.
	kept, nameable []bool
	// For each new child: its old index or -1, and whether it has moved relative to the others.
	origins []int
	moved   []bool
}

// alignChildren pairs old and new children by name and id. A child that no path can
// identify, such as a comment, is kept only if it has neither changed nor moved.
func alignChildren(before, after *Element) alignment {
	old, now := len(before.Children), len(after.Children)
	a := alignment{make([]bool, old), make([]bool, old), make([]int, now), make([]bool, now)}
	indexes := map[Pair][]int{}
	for i, child := range before.Children {
		indexes[child.Key()] = append(indexes[child.Key()], i)
	}
	for i, child := range before.Children {
		a.nameable[i] = len(indexes[child.Key()]) == 1 && !child.IsComment()
	}
	for i, child := range after.Children {
		a.origins[i] = -1
		for _, j := range indexes[child.Key()] {
			if was := before.Children[j]; !a.kept[j] && was.Text == child.Text && (a.nameable[j] || was.Equal(child)) {
				a.origins[i], a.kept[j], a.moved[i] = j, true, true
				break
			}
		}
	}
	for _, i := range longestRise(a.origins) {
		a.moved[i] = false
	}
	for i, origin := range a.origins {
		if a.moved[i] && !a.nameable[origin] {
			a.origins[i], a.kept[origin], a.moved[i] = -1, false, false
		}
	}
	return a
}

// longestRise returns the indexes of a longest rising subsequence, passing over negative values.
func longestRise(values []int) []int {
	var tails []int // tails[n] is where the best rise of n+1 values ends.
	previous := make([]int, len(values))
	for i, value := range values {
		if value < 0 {
			continue
		}
		n, _ := slices.BinarySearchFunc(tails, value, func(tail, value int) int { return cmp.Compare(values[tail], value) })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	for n := len(tails) - 1; n > 0; n-- {
		tails[n-1] = previous[tails[n]]
	}
	return tails
}

// Version orders the states of a CIB: admin_epoch, epoch and num_updates.
type Version [3]int64

// VersionAttributes are the attributes that hold a [Version].
func VersionAttributes() [3]string { return [...]string{"admin_epoch", "epoch", "num_updates"} }

// VersionOf reads a version. A missing part is 0.
func VersionOf(e *Element) (v Version) {
	for i, name := range VersionAttributes() {
		v[i] = integerOr(e.Get(name), 0)
	}
	return v
}

// Compare orders two versions.
func (v Version) Compare(other Version) int { return slices.Compare(v[:], other[:]) }

func (v Version) String() string { return decimal(v[0]) + "." + decimal(v[1]) + "." + decimal(v[2]) }

// Write gives e the version, and returns e.
func (v Version) Write(e *Element) *Element {
	for i, name := range VersionAttributes() {
		e.Set(name, decimal(v[i]))
	}
	return e
}

// FileDigest is the fingerprint that Pacemaker keeps beside a CIB on disk.
func FileDigest(root *Element) string {
	sum := md5.Sum(slices.Concat([]byte(" "), root.CompactXML(), []byte("\n")))
	return hex.EncodeToString(sum[:])
}

// PatchDigest is the fingerprint by which a patch names its result. It leaves
// out who wrote the document, and when.
func PatchDigest(root *Element) string {
	top := NewElement("").Append(root.Clone())
	provenance := [...]string{"crm-debug-origin", "cib-last-written", "update-origin", "update-client", "update-user"}
	for e := range top.Walk() {
		for _, name := range provenance {
			e.Unset(name)
		}
	}
	sum := md5.Sum(top.Children[0].CompactXML())
	return hex.EncodeToString(sum[:])
}
