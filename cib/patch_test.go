package cib

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// tree draws from few names and ids, so that two trees have much in common, and
// siblings that no path tells apart.
func tree(t *rapid.T, name string, depth int) *Element {
	e := NewElement(name)
	for _, attribute := range []string{"x", "y"} {
		e.SetNonEmpty(attribute, rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, attribute))
	}
	for range rapid.IntRange(0, []int{0, 2, 4, 3 * fewChildren}[depth]).Draw(t, "children") {
		if name := rapid.SampledFrom([]string{"a", "a", "b", CommentName}).Draw(t, "name"); name == CommentName {
			e.Append(&Element{Name: name, Text: rapid.SampledFrom([]string{"p", "q"}).Draw(t, "text")})
		} else {
			e.Append(tree(t, name, depth-1).SetNonEmpty("id", rapid.SampledFrom([]string{"", "1", "2", "3/4"}).Draw(t, "id")))
		}
	}
	return e
}

func TestAPatchTurnsOneTreeIntoTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := tree(t, "cib", 3), tree(t, "cib", 3)
		if Diff(before, before.Clone()) != nil {
			t.Fatal("a tree differs from its copy")
		}
		if patch := Diff(before, after); patch != nil {
			if err := Patch(before, parsed(t, string(patch.XML()))); err != nil {
				t.Fatal(err)
			}
		}
		if !before.Equal(after) {
			t.Fatalf("got\n%swant\n%s", before.XML(), after.XML())
		}
	})
}

func TestMergingAddsEachChildOnce(t *testing.T) {
	numbered := func(from, to int, value string) *Element {
		e := NewElement("resources")
		for i := from; i < to; i++ {
			e.Add("primitive", "id", decimal(i), "x", value)
		}
		return e
	}
	merged := numbered(0, 2*fewChildren, "old")
	merged.Merge(numbered(fewChildren, 3*fewChildren, "first").Append(numbered(fewChildren, 3*fewChildren, "last").Children...))
	want := numbered(0, fewChildren, "old").Append(numbered(fewChildren, 3*fewChildren, "last").Children...)
	if !merged.Equal(want) {
		t.Errorf("got\n%s", merged.XML())
	}
}

func TestAPatchKeepsWhatHappenedSince(t *testing.T) {
	base := `<cib><op id="a" interval="1" timeout="1"/><op id="b"/></cib>`
	patch := Diff(parsed(t, base), parsed(t, `<cib><op id="a" interval="2" timeout="1"/></cib>`))
	now := parsed(t, `<cib><op id="a" interval="1" timeout="9"/><op id="c"/></cib>`)
	err := Patch(now, patch)
	if err != nil || !now.Equal(parsed(t, `<cib><op id="a" interval="2" timeout="9"/><op id="c"/></cib>`)) {
		t.Fatalf("%v\n%s", err, now.XML())
	}
	err = Patch(parsed(t, `<cib/>`), patch)
	if err == nil || !strings.Contains(err.Error(), "/cib/op[@id='a'], which is not there") {
		t.Fatal(err)
	}
}

func aclOf(permissions ...[2]string) *ACL {
	acl := &ACL{user: "alice"}
	for _, p := range permissions {
		acl.permissions = append(acl.permissions, NewElement("acl_permission", "kind", p[0], "xpath", p[1]))
	}
	return acl
}

func TestACLsJudgeEdits(t *testing.T) {
	root := parsed(t, sound)
	acl := aclOf([2]string{"read", "/cib"}, [2]string{"deny", "//nvpair[@name='password']"},
		[2]string{"write", "//nvpair[@name='target-role']"}, [2]string{"write", "//instance_attributes"})
	seen, err := acl.Visible(root)
	if err != nil || strings.Contains(string(seen.XML()), "hush") {
		t.Fatal("the password is visible: ", err)
	}
	const stop = `<meta_attributes id="m"><nvpair id="n" name="target-role" value="Stopped"/></meta_attributes>`
	for edit, allowed := range map[[2]string]bool{
		{`"Started"`, `"Stopped"`}:                                                                                   true,
		{`type="worker"/>`, `type="worker">` + stop + `</primitive>`}:                                                true,
		{`id="params"/>`, `id="params"><nvpair id="p" name="port"/></instance_attributes>`}:                          true,
		{`name="target-role"`, `name="is-managed"`}:                                                                  false,
		{`name="tolerance"`, `name="target-role"`}:                                                                   false,
		{`type="worker"/>`, `type="worker"><meta_attributes id="m"/></primitive>`}:                                   false,
		{`<resources>`, `<resources><primitive id="new" class="lsb" type="x">` + stop + `</primitive>`}:              false,
		{`<instance_attributes id="params"/>`, ``}:                                                                   false,
		{`id="params"/>`, `id="params"><nvpair id="secret" name="password" value="mine"/></instance_attributes>`}:    false,
		{`<node id="1" uname="n1"/><node id="2" uname="n2"/>`, `<node id="2" uname="n2"/><node id="1" uname="n1"/>`}: false,
		{`admin_epoch="0"`, `admin_epoch="1"`}:                                                                       false,
	} {
		next, err := acl.Permit(root, parsed(t, strings.Replace(string(seen.CompactXML()), edit[0], edit[1], 1)))
		if allowed && (err != nil || next.Equal(root) || !strings.Contains(string(next.XML()), "hush")) ||
			!allowed && !errors.Is(err, ErrDenied) {
			t.Errorf("%s -> %s: %v", edit[0], edit[1], err)
		}
	}
}

func TestWhatAUserCannotSeeStaysAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := tree(t, "cib", 3)
		acl := aclOf([2]string{"write", "/cib"}, [2]string{"deny", "//b"}, [2]string{"read", "//b/a[@x='1']"})
		seen, _ := acl.Visible(root)
		if next, err := acl.Permit(root, seen); err != nil || !next.Equal(root) {
			t.Fatalf("no edit changes the document: %v", err)
		}
		if next, err := acl.Permit(root, tree(t, "cib", 2)); err == nil {
			was, _ := Select(root, "//b")
			is, _ := Select(next, "//b")
			if len(is) < len(was) {
				t.Fatalf("%d hidden elements became %d", len(was), len(is))
			}
		}
	})
}
