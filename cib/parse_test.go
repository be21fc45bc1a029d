package cib

import (
	"bytes"
	"strings"
	"testing"
)

const sampleDocument = `<cib epoch="1" unknown="kept">
  <!-- a comment -->
  <nvpair id="a" value="1 &lt; 2 &amp; &quot;3&quot;&#10;next"/>
  <longdesc>x &amp; y</longdesc>
</cib>
`

func TestParseWritesBackWhatItRead(t *testing.T) {
	for name, text := range map[string]string{
		"clean":  sampleDocument,
		"CRLF":   strings.ReplaceAll(sampleDocument, "\n", "\r\n"),
		"BOM":    "\ufeff" + sampleDocument,
		"prolog": "\n<?xml version=\"1.0\"?>\n<!DOCTYPE cib SYSTEM \"x.dtd\">\n" + sampleDocument,
		"CDATA":  strings.Replace(sampleDocument, "x &amp; y", "<![CDATA[x & y]]>", 1),
	} {
		root, err := ParseString(text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := string(root.XML()); got != sampleDocument {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestParseNamesTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "line 1: malformed XML: expected an XML element",
		"<a>\n<b>\n</a>":                         "line 3: malformed XML: </a> does not match <b>, opened on line 2",
		"<a>\n<b x=1/></a>":                      `line 2: malformed XML: the value of "x" is not in quotes`,
		"<a x='1' x='2'/>":                       `has the attribute "x" twice`,
		"<a>\n\n<b x='a&b'/></a>":                "line 3: malformed XML: & does not begin",
		"<a/><b/>":                               "after the end of <a>",
		"<a>":                                    "is never closed",
		"<a>\n\xff</a>":                          "line 2: malformed XML: the text is not UTF-8",
		"<!DOCTYPE a [<!ENTITY b 'c'>]><a/>":     "may not define entities",
		strings.Repeat("<a>", MaxDepth+1) + "</": "nest deeper",
	} {
		if _, err := ParseString(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sampleDocument))
	f.Add([]byte("<a b='&#x41;'>t<![CDATA[<]]><?pi?><c/></a>"))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := Parse(data)
		if err != nil {
			return
		}
		written := root.XML()
		var streamed bytes.Buffer
		if err := root.WriteXML(&streamed); err != nil || !bytes.Equal(streamed.Bytes(), written) {
			t.Fatalf("%q is streamed as %q: %v", written, &streamed, err)
		}
		again, err := Parse(written)
		if err != nil {
			t.Fatalf("cannot read back %q: %v", written, err)
		}
		if !bytes.Equal(again.XML(), written) {
			t.Fatalf("%q became %q", written, again.XML())
		}
	})
}
