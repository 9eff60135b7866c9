package cli

import (
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/control/review"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// printDifference writes what a dry run would change, as a unified diff of YAML.
// origin says where the new content is from.
func printDifference(con *console, result wire.Result, origin string) error {
	if result.After == nil {
		return nil
	}
	label := fmt.Sprintf("%s %s", result.Kind, result.Name)
	before := label + " (stored)"
	if result.Before == nil {
		before = label + " (none)"
	}
	difference, err := review.Difference(before, result.Before, label+" ("+origin+")", result.After)
	for line := range strings.Lines(difference) {
		con.printf("%s", strings.TrimSuffix(line, "\n"))
	}
	return err
}
