package cli

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// printDifference writes what a dry run would change, as a unified diff of YAML.
// origin says where the new content is from.
func printDifference(con *console, result wire.Result, origin string) error {
	if result.After == nil {
		return nil
	}
	var texts [2][]byte
	for i, d := range []*tenant.Document{result.Before, result.After} {
		var err error
		if d != nil {
			if texts[i], err = d.YAML(); err != nil {
				return err
			}
		}
	}
	label := fmt.Sprintf("%s %s", result.Kind, result.Name)
	before := label + " (stored)"
	if result.Before == nil {
		before = label + " (none)"
	}
	for line := range strings.Lines(udiff.Unified(before, label+" ("+origin+")", string(texts[0]), string(texts[1]))) {
		con.printf("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}
