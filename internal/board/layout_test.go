package board

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// growing lists the arrays that may gain items at their end.
var growing = []string{"board.Ingress[].Counters", "worker.Counters.Events"}

// describe appends a line for each field: its offset, name and type. An array shows
// its length, the size of an item, and then its first item.
func describe(lines []string, name string, t reflect.Type, offset uintptr) []string {
	switch {
	case t.Kind() == reflect.Array:
		length := fmt.Sprint(t.Len())
		if slices.Contains(growing, name) {
			length = "some"
		}
		lines = append(lines, fmt.Sprintf("%d %s %s of %d bytes", offset, name, length, t.Elem().Size()))
		return describe(lines, name+"[]", t.Elem(), offset)
	case t == reflect.TypeFor[Worker]() && name != "worker": // a cell's, which is described once
	case t.Kind() == reflect.Struct && t.PkgPath() != "sync/atomic":
		for field := range t.Fields() {
			if field.Name != "_" {
				lines = describe(lines, name+"."+field.Name, field.Type, offset+field.Offset)
			}
		}
		return lines
	}
	return append(lines, fmt.Sprintf("%d %s %s", offset, name, t))
}

// No line of the golden file may change while format stays the same: a running
// node of an earlier release has that layout. New fields add lines.
func TestNoFieldHasMoved(t *testing.T) {
	const path = "testdata/layout.txt"
	layout := []string{fmt.Sprintf("format %#x", format), fmt.Sprintf("%d workers, of %d bytes each", size(0), size(1)-size(0))}
	layout = describe(describe(layout, "board", reflect.TypeFor[shared](), 0), "worker", reflect.TypeFor[Worker](), 0)
	text, err := os.ReadFile(path)
	testkit.Check(t, err)
	golden := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range golden {
		if !slices.Contains(layout, line) {
			t.Errorf("this has moved or gone, so no running node could upgrade: %s", line)
		}
	}
	for _, line := range layout {
		if !slices.Contains(golden, line) {
			t.Errorf("this is new; add it to %s: %s", path, line)
		}
	}
}
