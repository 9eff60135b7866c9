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

// MaxListSize bounds the file of an address set instead. It leaves room in a request to the API.
const MaxListSize = 28 << 20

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
		if to.name == "code" && looksLikeCode(name.String()) {
			d.fail(at, KeyPath(path, from.name), `this is a script, where the name of its file belongs; write it under "code"`)
			continue
		}
		text, err := d.include(name.String(), to)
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
		if d.included != nil {
			d.included[KeyPath(path, to.name)] = name.String()
		}
		name.SetZero()
		if d.positions != nil {
			d.positions[KeyPath(path, to.name)] = positionOf(at)
		}
	}
}

func looksLikeCode(name string) bool {
	return strings.ContainsAny(name, "\n{") || strings.Contains(name, "=>")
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

func noFiles(string, *field) (string, error) { return "", errNoFiles }

func (r *references) include(name string, to *field) (string, error) {
	path, limit := name, Size(MaxTextSize)
	if to.large {
		limit = MaxListSize
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	found, ok := r.texts[path]
	if !ok {
		found.text, found.err = readTextFile(path, limit)
		if r.texts == nil {
			r.texts = map[string]reference{}
		}
		if r.texts[path] = found; !slices.Contains(r.paths, path) {
			r.paths = append(r.paths, path)
		}
	}
	switch {
	case found.err != nil && to.secret:
		// The name may be the secret itself, in the wrong field.
		return "", fmt.Errorf("the file %w", found.err)
	case found.err != nil:
		return "", fmt.Errorf("%s %w", printable(path), found.err)
	case to.secret:
		return strings.TrimSpace(found.text), nil
	}
	return found.text, nil
}

// ReadTextFile returns the text of a file of UTF-8, with "\n" for its line ends. Its
// errors complete a sentence that starts with the file.
func ReadTextFile(path string) (string, error) { return readTextFile(path, MaxTextSize) }

// ReadDataFile is ReadTextFile for a value of kv, which may be larger.
func ReadDataFile(path string) (string, error) { return readTextFile(path, MaxListSize) }

func readTextFile(path string, limit Size) (string, error) {
	data, err := readText(path, limit)
	switch {
	case errors.Is(err, errMissing):
		return "", errors.New("does not exist; correct the name, which in a tenant file is relative to that file")
	case err != nil:
		return "", err
	case len(bytes.TrimSpace(data)) == 0:
		return "", errors.New("is empty; put the text in it")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return "", errors.New("is compressed with gzip; unpack it first")
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("is not text; save it as UTF-8")
	}
	return string(data), nil
}
