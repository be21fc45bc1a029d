package hot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"systole/stack/value"
)

// files reads a template's files, and caches them.
type files struct {
	texts     map[string]string
	templates map[string]*template // nil while the template is being read
	size      int
	// lastKeyWins is as in [Options].
	lastKeyWins bool
}

const maxFilesSize = 8 << 20

func newFiles() *files { return &files{texts: map[string]string{}, templates: map[string]*template{}} }

// locate resolves a reference that a file makes.
func locate(reference string, from *place) (string, error) {
	path := strings.TrimPrefix(reference, "file://")
	if strings.Contains(path, "://") {
		return "", from.errorf("%s is not a local file", reference)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from.file), path)
	}
	// Reading a pipe or a device could block for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", from.errorf("%s is not a regular file", path)
	}
	return path, nil
}

// text reads a file. from is the reference to it, or nil if the user named it.
func (f *files) text(path string, from *place) (string, error) {
	if text, ok := f.texts[path]; ok {
		return text, nil
	}
	data, err := readLimited(path)
	f.size += len(data)
	if err == nil && f.size > maxFilesSize {
		err = fmt.Errorf("the stack's files take more than %d MiB", maxFilesSize>>20)
	}
	if err != nil {
		if from == nil {
			from = &place{}
		}
		return "", from.errorf("cannot read %s: %v", path, unwrapPath(err))
	}
	f.texts[path] = string(data)
	return f.texts[path], nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d KiB", MaxFileSize>>10)
	}
	return data, err
}

// document reads a file that holds a map, or nothing.
func (f *files) document(path string, from *place) (*value.Map, error) {
	text, err := f.text(path, from)
	if err != nil {
		return nil, err
	}
	return f.parse(path, text)
}

func (f *files) parse(path, text string) (*value.Map, error) {
	v, err := value.Parse([]byte(text))
	if err == nil && !f.lastKeyWins {
		err = value.Repeated(v)
	}
	var bad *value.SyntaxError
	if errors.As(err, &bad) {
		return nil, &Error{File: path, Line: bad.Line, Message: bad.Message}
	}
	m, ok := v.(*value.Map)
	if err == nil && !ok && v != nil {
		err = wrongKind("the file", "a map", v)
	}
	return m, (&place{file: path}).wrap(err)
}

func (f *files) template(path string, from *place) (*template, error) {
	if t, seen := f.templates[path]; t != nil {
		return t, nil
	} else if seen {
		return nil, from.errorf("%s nests itself", path)
	}
	f.templates[path] = nil
	text, err := f.text(path, from)
	if err != nil {
		return nil, err
	}
	// Heat drops the space at a template's end, so a block of text that ends it has no final newline.
	sections, err := f.parse(path, strings.TrimRight(text, " \t\r\n"))
	if err != nil {
		return nil, err
	}
	t, err := newTemplate(sections, &place{file: path})
	if err != nil {
		return nil, err
	}
	for _, e := range sections.Entries() {
		if err := f.gather(t, e.Value, t.at.entry(e), e.Name() == "resources"); err != nil {
			return nil, err
		}
	}
	f.templates[path] = t
	return t, nil
}

func isTemplateFile(typeName string) bool {
	return strings.HasSuffix(typeName, ".yaml") || strings.HasSuffix(typeName, ".template")
}

func (f *files) nestedTemplate(reference string, from *place) (*template, error) {
	path, err := locate(reference, from)
	if err != nil {
		return nil, err
	}
	return f.template(path, from)
}

// gather reads every file that a template names, even under a false condition. Only file names that are
// written literally in a template are ever read, so a parameter cannot make it read another file.
func (f *files) gather(t *template, v value.Value, at *place, inResources bool) error {
	switch v := v.(type) {
	case value.List:
		for i, item := range v {
			if _, isText := item.(value.String); isText {
				continue
			}
			if err := f.gather(t, item, at.index(i), inResources); err != nil {
				return err
			}
		}
	case *value.Map:
		for _, e := range v.Entries() {
			var err error
			switch text, isText := e.Value.(value.String); {
			case !isText:
				err = f.gather(t, e.Value, at.entry(e), inResources)
			case e.Name() == "get_file" && v.Len() == 1:
				t.files[string(text)], err = f.included(string(text), at.entry(e))
			case e.Name() == "type" && inResources && isTemplateFile(string(text)):
				t.nested[string(text)], err = f.nestedTemplate(string(text), at.entry(e))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *files) included(reference string, from *place) (string, error) {
	path, err := locate(reference, from)
	if err != nil {
		return "", err
	}
	return f.text(path, from)
}
