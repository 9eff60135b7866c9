package tenant

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxTextSize bounds a file that a field with an into tag names.
const MaxTextSize = 1 << 20

// includeFiles replaces each file name in the struct that node has filled by the file's text.
func (d *decoder) includeFiles(node *yaml.Node, filled reflect.Value, path string) {
	s := shapes()[filled.Type()]
	for i := range s.fields {
		from := &s.fields[i]
		name := filled.Field(from.index)
		if from.into == "" || name.IsZero() {
			continue
		}
		to, at := s.named(from.into), valueOf(node, from.name)
		text, err := d.include(name.String(), to.secret)
		switch {
		case !filled.Field(to.index).IsZero():
			d.fail(at, KeyPath(path, from.name), "%s has both %q and %q; remove one", s.noun, to.name, from.name)
		case errors.Is(err, errNoFiles):
			d.fail(at, KeyPath(path, from.name), "the API opens no files; send the file's text as %q", to.name)
		case err != nil:
			d.fail(at, KeyPath(path, from.name), "%s: %v", from.name, err)
		}
		d.text -= len(text)
		filled.Field(to.index).SetString(text)
		name.SetZero()
		if d.positions != nil {
			d.positions[KeyPath(path, to.name)] = positionOf(at)
		}
	}
}

// valueOf returns the value of a mapping's own key, or else the node itself.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return node
}

var errNoFiles = errors.New("no files are opened")

func noFiles(string, bool) (string, error) { return "", errNoFiles }

func (r *references) include(name string, secret bool) (string, error) {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	found, ok := r.texts[path]
	if !ok {
		found.text, found.err = ReadTextFile(path)
		if r.texts == nil {
			r.texts = map[string]reference{}
		}
		if r.texts[path] = found; !slices.Contains(r.paths, path) {
			r.paths = append(r.paths, path)
		}
	}
	switch {
	case found.err != nil && secret:
		// The name may be the secret itself, in the wrong field.
		return "", fmt.Errorf("the file %w", found.err)
	case found.err != nil:
		return "", fmt.Errorf("%s %w", printable(path), found.err)
	case secret:
		return strings.TrimSpace(found.text), nil
	}
	return found.text, nil
}

// ReadTextFile returns the text of a file of UTF-8, with "\n" for its line ends. Its
// errors complete a sentence that starts with the file.
func ReadTextFile(path string) (string, error) {
	data, err := readText(path, MaxTextSize)
	switch {
	case errors.Is(err, errMissing):
		return "", errors.New("does not exist; correct the name, which in a tenant file is relative to that file")
	case err != nil:
		return "", err
	case len(bytes.TrimSpace(data)) == 0:
		return "", errors.New("is empty; put the text in it")
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("is not text; save it as UTF-8")
	}
	return string(data), nil
}
