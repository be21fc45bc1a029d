package value

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestYAMLIsVersion11(t *testing.T) {
	for text, want := range map[string]string{
		"[on, Off, y, ~, '', 'no']":                    `[true, false, "y", null, "", "no"]`,
		"[0755, 09, 0xff, 0b11, 2_0, 2:00, -1:30.5]":   `[493, "09", 255, 3, 20, 120, -90.5]`,
		"[1.50, 2e2, 2.0e+2, .25, -.25, 2021-04-16]":   `[1.5, "2e2", 200.0, 0.25, "-.25", "2021-04-16"]`,
		"[99999999999999999999, !!str 1, !!float 2]":   `[99999999999999999999, "1", 2.0]`,
		"z: 1\n3: 2\nyes: 3\nz: 4":                     `{"z": 4, "3": 2, "true": 3}`,
		"a: &x {p: 1, q: 1}\nb: {q: 2, <<: [*x]}":      `{"a": {"p": 1, "q": 1}, "b": {"p": 1, "q": 2}}`,
		"\ufeff {\"b\": 1E2, \"a\": [1, \"\\u00e9\"]}": `{"b": 100.0, "a": [1, "\u00e9"]}`,
		"a: |\r\n  one\r\n  two\r\nb: \"\\U0001F600\"": `{"a": "one\ntwo\n", "b": "\ud83d\ude00"}`,
	} {
		v, err := Parse([]byte(text))
		if got := JSON(v); err != nil || got != want {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestFaultyDocumentsAreRefusedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: !Sub x":      "line 2: unknown tag !Sub",
		"a: 1\nb: &r [*r]":     "line 2: alias *r is inside its own anchor",
		"a: 1\n---\nb: 2":      "line 2: a second document",
		"a: 1\n[b]: 2":         "line 2: a key cannot be a list",
		"{\"a\": 1,\n\"b\": }": "line 2: not valid JSON",
		"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200): "nest more than 100 deep",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v; want %s", text, err, want)
		}
	}
}

func TestText(t *testing.T) {
	v := List{nil, Bool(true), Float(3), Float(1e21), Float(2.5e-7), String("it's\n"), NewMap(1).Put("k", List{Int(1)})}
	if got, want := Repr(v), `[None, True, 3.0, 1e+21, 2.5e-07, "it's\n", {'k': [1]}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func anyValue(depth int) *rapid.Generator[Value] {
	return rapid.Custom(func(t *rapid.T) Value {
		kind := rapid.IntRange(0, min(2, depth)).Draw(t, "kind")
		if kind == 0 {
			return rapid.SampledFrom([]Value{nil, Bool(true), Bool(false), Int(0), Int(1),
				Float(1), Float(0.5), String("1"), String(""), String("\x001")}).Draw(t, "scalar")
		}
		items := List(rapid.SliceOfN(anyValue(depth-1), 0, 2).Draw(t, "items"))
		if kind == 1 {
			return items
		}
		m := &Map{}
		for _, item := range items {
			m.Put(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"), item)
		}
		return m
	})
}

func TestIdentityAgreesWithEqualAndSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyValue(2).Draw(t, "a"), anyValue(2).Draw(t, "b")
		if Equal(a, b) != (Identity(a) == Identity(b)) {
			t.Fatalf("Equal and Identity disagree on %s and %s", Repr(a), Repr(b))
		}
		if back, err := ParseJSON([]byte(JSON(a))); err != nil || Repr(back) != Repr(a) {
			t.Fatalf("%s came back as %s, %v", Repr(a), Repr(back), err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &x [1, 0x2, 3:00]\nb: {<<: {c: *x}}", `{"a": [1.0, null]}`, "- !!int '1'\n- |\n  x"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if v, err := Parse(text); err == nil && JSON(v) == "" {
			t.Error("a value has no text")
		}
	})
}

func TestWhatOnlyLooksLikeASpaceIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":            "line 2 is indented with a tab",
		"a:\u00a01\nb: 2\n":       "line 1 has a no-break space",
		"a: 1\nb:\u00a02\nc: 3\n": "line 2 has a no-break space",
		"```yaml\na: 1\n":         "line 1: not valid YAML",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
