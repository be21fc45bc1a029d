package compat

import (
	"os"

	"systole/cib"
	"systole/ops"
)

// readXML parses a file, or standard input for "-".
func (c *call) readXML(path string) (*cib.Element, error) {
	source := c.stdin
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	text, err := ops.ReadLimited(source, path)
	if err != nil {
		return nil, err
	}
	root, err := cib.ParseString(text)
	if err != nil {
		return nil, exitf(exitConfig, "%s: %w", path, err)
	}
	return root, nil
}

// inputXML parses what the last of --xml-file, --xml-text and --xml-pipe gives.
// It returns nil if none of them was used.
func (c *call) inputXML() (*cib.Element, error) {
	switch source := c.last("xml-file", "xml-text", "xml-pipe"); {
	case source.key == "":
		return nil, nil
	case source.key == "xml-pipe" || source.value == "-":
		return c.readXML("-")
	case source.key == "xml-file":
		return c.readXML(source.value)
	default:
		return cib.ParseString(source.value)
	}
}
