package tenant

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// DecodeJSON reads one document as a file's would be read, with the same
// shorthands and messages, but opens no file. It sets d only if it finds no problem.
func DecodeJSON(data []byte, d *Document) []Problem {
	data, err := decodeText(data)
	if err != nil {
		return []Problem{{Message: fmt.Sprintf("the document is not text: %v; send UTF-8", err)}}
	}
	if problem := checkText(data); problem != nil {
		return []Problem{problem.Problem}
	}
	var syntax *json.SyntaxError
	if !json.Valid(data) && errors.As(json.Unmarshal(data, new(any)), &syntax) {
		at := positionIn(data, int(syntax.Offset)-1)
		return []Problem{{Message: fmt.Sprintf("invalid JSON at line %d, column %d: %v; send one JSON object", at.line, at.column, syntax)}}
	}
	reader := decoder{resolve: inlineOnly, include: noFiles}
	document := reader.decode(jsonTree(data), len(data))
	var problems []Problem
	for _, problem := range reader.problems {
		problems = append(problems, problem.Problem)
	}
	if problems == nil {
		*d = document
	}
	return problems
}

func inlineOnly(value string, secret bool) (string, error) {
	if !isInline(value, secret) {
		return "", errors.New("this is not PEM text, and the API opens no files; send the file's text, from its -----BEGIN line on")
	}
	return value, nil
}

// jsonTree returns the nodes of text, which must be valid JSON.
func jsonTree(text []byte) *yaml.Node {
	return (&jsonWalker{rest: text, at: position{1, 1}}).node()
}

// jsonWalker finds what encoding/json does not tell: where each value is, and
// which keys come twice.
type jsonWalker struct {
	rest []byte
	at   position
}

// take consumes count bytes of one line.
func (w *jsonWalker) take(count int) []byte {
	taken := w.rest[:count]
	w.rest = w.rest[count:]
	w.at.column += utf8.RuneCount(taken)
	return taken
}

// peek passes over spaces and separators, and returns the byte after them.
func (w *jsonWalker) peek() byte {
	for strings.IndexByte(" \t\r\n,:", w.rest[0]) >= 0 {
		if w.take(1)[0] == '\n' {
			w.at = position{w.at.line + 1, 1}
		}
	}
	return w.rest[0]
}

func (w *jsonWalker) node() *yaml.Node {
	first := w.peek()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: w.at.line, Column: w.at.column}
	switch first {
	case '{':
		node.Kind, node.Content = yaml.MappingNode, w.nodesUntil('}')
	case '[':
		node.Kind, node.Content = yaml.SequenceNode, w.nodesUntil(']')
	case '"':
		node.Value = w.text()
	default:
		end := bytes.IndexAny(w.rest, " \t\r\n,]}")
		if end < 0 {
			end = len(w.rest)
		}
		if node.Value = string(w.take(end)); first == 'n' {
			node.Tag = "!!null"
		}
	}
	return node
}

func (w *jsonWalker) nodesUntil(closing byte) []*yaml.Node {
	var nodes []*yaml.Node
	for w.take(1); w.peek() != closing; {
		nodes = append(nodes, w.node())
	}
	w.take(1)
	return nodes
}

func (w *jsonWalker) text() string {
	end, escaped := 1, false
	for ; w.rest[end] != '"'; end++ {
		if w.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := w.take(end + 1)
	if !escaped {
		return string(quoted[1:end])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // A valid JSON string always fits a Go string.
	return text
}
