package frontdoor

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	lineWidth = 120
	// maxAliases keeps a file within the limit on what its aliases may stand for.
	maxAliases = 15
)

// heading returns the comments above a tenant: its source, what it has lost in
// security, and its placeholders. The first also has the losses of no one tenant.
func (d *draft) heading(notes []Note, first bool) string {
	var text strings.Builder
	comment(&text, fmt.Sprintf("From Front Door's %s, in %s.", d.source, filepath.Base(d.im.file)))
	for _, n := range notes {
		if n.Level == Security && (d.parts[n.about] || first && (n.about == nil || !n.about.used)) {
			place := n.Pos.File // which is a flag
			if n.Pos.Line > 0 {
				place = "line " + strconv.Itoa(n.Pos.Line)
			}
			comment(&text, fmt.Sprintf("SECURITY (%s): %s", place, n.Text))
		}
	}
	for _, s := range d.im.placeholders(d.parts) {
		comment(&text, "PLACEHOLDER: import again with "+s.Flag())
	}
	return text.String()
}

// comment wraps text, and keeps it from ending the comment or driving a terminal.
func comment(to *strings.Builder, text string) {
	line := "#"
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if len(line)+len(word) >= lineWidth {
			to.WriteString(line + "\n")
			line = "#  "
		}
		line += " " + strings.ToValidUTF8(word, "?")
	}
	to.WriteString(line + "\n")
}

// write lays a tenant out as a person would: what is short on one line, and what is long only once.
func write(d *tenant.Document) ([]byte, error) {
	plain, err := d.YAML()
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Load(plain, &root); err != nil {
		return nil, fmt.Errorf("lay out YAML: %w", err)
	}
	top := root.Content[0]
	for i := 0; i < len(top.Content); i += 2 {
		if layOut(top.Content[i+1], 1, false); top.Content[i].Value == "routes" {
			shareRepeats(top.Content[i+1])
		}
	}
	return yaml.Dump(top, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(lineWidth))
}

// layOut chooses the style of a node. It returns its width on one line, and how deep its mappings nest.
func layOut(node *yaml.Node, depth int, inList bool) (width, nesting int) {
	if node.Kind == yaml.ScalarNode {
		if strings.Contains(node.Value, "\n") {
			return lineWidth, 0
		}
		if len(node.Value) == len("942100") && node.Value[0] != '0' && isID(node.Value) {
			node.Tag, node.Style = "!!int", 0 // a managed rule's id, which needs no quotes
		}
		return len(node.Value) + 1, 0
	}
	list, scalars := node.Kind == yaml.SequenceNode, true
	for _, child := range node.Content {
		w, n := layOut(child, depth+1, list)
		width, nesting, scalars = width+w+1, max(nesting, n), scalars && child.Kind == yaml.ScalarNode
	}
	if node.Kind == yaml.MappingNode {
		nesting++
	}
	if list && scalars || !list && depth > 1 && nesting == 1 && (len(node.Content) > 2 || !inList) && width+2*depth < lineWidth-10 {
		node.Style = yaml.FlowStyle
	}
	return width, nesting
}

// shareRepeats writes a long firewall or compression that several routes have as an alias.
func shareRepeats(routes *yaml.Node) {
	type anchor struct {
		node    *yaml.Node
		aliases int
	}
	anchors, count := map[string]*anchor{}, 0
	for _, route := range routes.Content {
		for i := 0; i < len(route.Content); i += 2 {
			key, value := route.Content[i].Value, route.Content[i+1]
			if key != "waf" && key != "compress" || value.Kind != yaml.MappingNode || value.Style == yaml.FlowStyle {
				continue
			}
			text, _ := yaml.Dump(value) // an error recurs when the whole is written
			first := anchors[string(text)]
			if first == nil || first.aliases == maxAliases {
				anchors[string(text)] = &anchor{node: value}
				continue
			}
			if first.aliases++; first.aliases == 1 {
				count++
				first.node.Anchor = key + strconv.Itoa(count)
			}
			route.Content[i+1] = &yaml.Node{Kind: yaml.AliasNode, Value: first.node.Anchor, Alias: first.node}
		}
	}
}
