// Package manual reads the README and the pages under docs/, for the tests that hold
// them to the product.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// Page is one Markdown file. Its Path is from the module's root.
type Page struct {
	Path string
	// Prose is its text without the Blocks.
	Prose  string
	Blocks []Block
}

// Block is fenced code. Language is all that follows its opening fence.
type Block struct {
	Place, Language, Text string
}

var fenced = regexp.MustCompile("(?ms)^( *)```([^\n]*)\n(.*?)^ *```$")

// Read returns every page of the module at root.
func Read(t testing.TB, root string) (pages []Page) {
	t.Helper()
	module := os.DirFS(root)
	paths, err := fs.Glob(module, "docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there is no manual in %s: %v", root, err)
	}
	for _, path := range append(paths, "README.md") {
		content, err := fs.ReadFile(module, path)
		if err != nil {
			t.Fatal(err)
		}
		text := string(content)
		page := Page{Path: path, Prose: fenced.ReplaceAllString(text, "")}
		for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
			indent := text[at[2]:at[3]]
			page.Blocks = append(page.Blocks, Block{
				Place:    fmt.Sprintf("%s:%d", path, 1+strings.Count(text[:at[0]], "\n")),
				Language: text[at[4]:at[5]],
				Text:     strings.ReplaceAll("\n"+text[at[6]:at[7]], "\n"+indent, "\n")[1:],
			})
		}
		pages = append(pages, page)
	}
	return pages
}
