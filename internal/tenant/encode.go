package tenant

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// YAML returns the document as a tenant file that reads back the same, using
// the shorthands where they apply. Keys are written as they are: redact first.
func (d *Document) YAML() ([]byte, error) {
	text, err := yaml.Dump(encode(reflect.ValueOf(d)), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return nil, fmt.Errorf("write YAML: %w", err)
	}
	return text, nil
}

func encode(value reflect.Value) *yaml.Node {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Struct:
		return encodeStruct(value)
	case reflect.Slice:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for i := range value.Len() {
			node.Content = append(node.Content, encode(value.Index(i)))
		}
		return node
	case reflect.Map:
		node, keys := &yaml.Node{Kind: yaml.MappingNode}, value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			node.Content = append(node.Content, encode(key), encode(value.MapIndex(key)))
		}
		return node
	case reflect.String:
		return encodeText(value.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value.Interface())}
	}
}

func encodeStruct(value reflect.Value) *yaml.Node {
	s, node := shapes()[value.Type()], &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range s.fields {
		if member := value.Field(f.index); !member.IsZero() {
			node.Content = append(node.Content, encodeText(f.name), encode(member))
		}
	}
	if short := s.shorthand(); short != nil && len(node.Content) == 2 && node.Content[0].Value == short.name && node.Content[1].Kind == yaml.ScalarNode {
		return node.Content[1]
	}
	return node
}

// encodeText writes several lines as a block, unless that would hide some of
// the text or let it act on a terminal.
func encodeText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	hidden := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) })
	switch {
	case hidden || text == "<<" || strings.TrimLeft(text, " \t\n") != text || strings.HasSuffix(text, "\n\n"):
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}
