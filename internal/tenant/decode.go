package tenant

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Aliases may make a document maxExpansion values for each byte of its source.
const (
	maxExpansion  = 16
	maxMergeDepth = 32
)

// position is a place in a document's source, counted from 1.
type position struct{ line, column int }

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

type located struct {
	Problem
	position
}

// decoder fills a Document from a tree of nodes. It recurses along the types,
// so no input can take it deeper than they go.
type decoder struct {
	// resolve returns the PEM text that a field's value stands for.
	resolve func(value string, secret bool) (string, error)
	// include returns the text of the file that a field names.
	include func(name string, to *field) (string, error)
	// included, unless nil, gets the name of the file that each path's text is from.
	included map[string]string
	// positions, unless nil, receives the position of each path.
	positions map[string]position

	problems []located
	// values and text count down what the document may still grow by.
	values, text int
}

// decode reads the tree of a source that was size bytes long.
func (d *decoder) decode(root *yaml.Node, size int) Document {
	var document Document
	d.values, d.text = min(size*maxExpansion, maxValues), MaxDocumentSize
	d.value(root, reflect.ValueOf(&document).Elem(), "", &field{name: "the document"})
	if d.values < 0 {
		d.problems = nil
		d.fail(root, "", "the aliases of this document expand to too many values; use fewer aliases, or a template")
	} else if d.text < 0 {
		d.problems = nil
		d.fail(root, "", "the document is over %s with its files and aliases written out; split it into several tenants", Size(MaxDocumentSize))
	}
	return *document.withPairs(separateKey)
}

func (d *decoder) fail(node *yaml.Node, path, format string, args ...any) {
	if len(d.problems) < MaxProblems {
		d.problems = append(d.problems, located{Problem{path, fmt.Sprintf(format, args...)}, positionOf(node)})
	}
}

// follow charges for a node and returns it, or what it is an alias of. It
// returns nil for a node that is not to be read.
func (d *decoder) follow(node *yaml.Node, path string) *yaml.Node {
	if d.values--; d.values < 0 || d.text < 0 || len(d.problems) >= MaxProblems {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Style&yaml.TaggedStyle != 0 {
		switch node.Tag {
		case "!!str", "!!int", "!!bool", "!!null", "!!seq", "!!map", "!!merge":
		default:
			tag := Quote(node.Tag)
			if strings.HasSuffix(path, ".secret") || strings.HasPrefix(path, "secrets") {
				tag = "here" // it may be the secret
			}
			d.fail(node, path, "the YAML tag %s is not supported; write the value itself, in quotes if it starts with !", tag)
			return nil
		}
	}
	return node
}

func isNull(node *yaml.Node) bool {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// value sets into, which is the field f or an item of it, from node.
func (d *decoder) value(node *yaml.Node, into reflect.Value, path string, f *field) {
	if node = d.follow(node, path); node == nil {
		return
	}
	if d.positions != nil {
		d.positions[path] = positionOf(node)
	}
	if isNull(node) {
		d.fail(node, path, "%s has an entry with no value; fill it in or remove it", f.name)
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch into.Kind() {
	case reflect.Struct:
		d.object(node, into, path, f)
	case reflect.Slice:
		d.list(node, into, path, f)
	case reflect.Map:
		d.table(node, into, path, f)
	default:
		d.scalar(node, into, path, f)
	}
}

func (d *decoder) object(node *yaml.Node, into reflect.Value, path string, f *field) {
	s := shapes()[into.Type()]
	switch short := s.shorthand(); {
	case s.isEntry() && isStructured(node, s):
		d.fail(node, path, `%s is text, and this is %s; write it as JSON in single quotes, as in '{"a": 1}', or give {file: NAME}`, s.noun, describe(node))
	case node.Kind == yaml.MappingNode:
		d.entries(node, path, func(key, value *yaml.Node) { d.member(key, value, into, path) })
		d.includeFiles(node, into, path)
	case node.Kind == yaml.ScalarNode && short != nil && short.name == "enabled":
		// The user wrote the outer name, and has never seen this one.
		d.value(node, into.Field(short.index), path, &field{name: f.name})
	case short != nil && (node.Kind == yaml.ScalarNode || into.Field(short.index).Kind() == reflect.Slice):
		if into.Field(short.index).Kind() == reflect.Slice {
			path = KeyPath(path, short.name) // where problems with its items are
		}
		d.value(node, into.Field(short.index), path, short)
		d.includeFiles(node, into, path)
	case node.Kind == yaml.SequenceNode && path == "":
		d.fail(node, path, "the document is a list; give each tenant a document of its own, with a line of --- between them in a file")
	default:
		d.fail(node, path, "%s has %s where %s belongs; write \"field: value\" pairs, using %s", f.name, describe(node), s.noun, strings.Join(s.names(), ", "))
	}
}

// isStructured reports whether node is a list, or a mapping with a key that is like no field of s.
func isStructured(node *yaml.Node, s *shape) bool {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if key := node.Content[i]; key.Tag != "!!merge" && s.guess(key.Value) == "" {
			return true
		}
	}
	return node.Kind == yaml.SequenceNode
}

// member sets one field of the struct into. A null leaves it unset.
func (d *decoder) member(key, value *yaml.Node, into reflect.Value, parent string) {
	s, path := shapes()[into.Type()], KeyPath(parent, key.Value)
	f := s.named(key.Value)
	switch {
	case path == schemaField:
	case f == nil && s.holdsSecret() && s.guess(key.Value) == "":
		// The name may be a secret, or the part of one after a comma.
		d.fail(key, parent, "unknown field in %s; use %s, and put quotes around the secret", s.noun, strings.Join(s.names(), ", "))
	case f == nil:
		d.fail(key, path, "%s", s.unknown(key.Value))
	case !isNull(value):
		d.value(value, into.Field(f.index), path, f)
		d.pointAtKey(key, value, path)
	}
}

// pointAtKey places a list or mapping at its key, since it may itself start
// some lines further down.
func (d *decoder) pointAtKey(key, value *yaml.Node, path string) {
	if d.positions != nil && value.Kind != yaml.ScalarNode {
		d.positions[path] = positionOf(key)
	}
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, path string, f *field) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(item, into.Index(i), IndexPath(path, i), f)
	}
}

func (d *decoder) table(node *yaml.Node, into reflect.Value, path string, f *field) {
	if node.Kind != yaml.MappingNode {
		d.fail(node, path, "%s is %s; write it as \"name: value\" pairs, with no dashes", f.name, describe(node))
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	d.entries(node, path, func(key, value *yaml.Node) {
		item, at := reflect.New(into.Type().Elem()).Elem(), KeyPath(path, key.Value)
		d.text -= len(key.Value)
		d.value(value, item, at, f)
		d.pointAtKey(key, value, at)
		into.SetMapIndex(reflect.ValueOf(key.Value), item)
	})
}

// entries visits each key of a mapping once: its own, then those that "<<" adds.
func (d *decoder) entries(node *yaml.Node, path string, visit func(key, value *yaml.Node)) {
	taken := map[string]bool{}
	d.merge(node, path, 0, func(key, value *yaml.Node) {
		if !taken[key.Value] {
			taken[key.Value] = true
			visit(key, value)
		}
	})
}

func (d *decoder) merge(node *yaml.Node, path string, depth int, visit func(key, value *yaml.Node)) {
	var sources []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i+1 < len(node.Content) && d.values >= 0; i += 2 {
		key, value := d.follow(node.Content[i], path), node.Content[i+1]
		switch {
		case key == nil:
			continue
		case key.Kind != yaml.ScalarNode:
			d.fail(key, path, "a key is %s; write a plain name, and put quotes around text that starts with { or [", describe(key))
		case seen[key.Value]:
			d.fail(key, KeyPath(path, key.Value), "%s appears twice; remove one, or put a line of --- before a new tenant", Quote(key.Value))
		case key.Tag != "!!merge":
			visit(key, value)
		case value.Kind == yaml.SequenceNode:
			sources = value.Content
		default:
			sources = []*yaml.Node{value}
		}
		seen[key.Value] = true
	}
	for _, alias := range sources {
		switch source := d.follow(alias, path); {
		case source == nil:
			return
		case source.Kind != yaml.MappingNode:
			d.fail(alias, path, "<< merges %s; give it the alias of a mapping", describe(source))
		case depth == maxMergeDepth:
			d.fail(alias, path, "<< merges a mapping into itself, or over %d levels deep; write the fields out", maxMergeDepth)
		default:
			d.merge(source, path, depth+1, visit)
		}
	}
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}
