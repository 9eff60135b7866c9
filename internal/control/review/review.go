// Package review is what its author is shown of a valid document before it is applied,
// alike by the commands and the console: warnings, and the difference that it makes.
package review

import (
	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Difference returns a unified diff of two documents' YAML, under two labels. It is empty
// where they are the same. A nil document has no text. Redact them first.
func Difference(beforeLabel string, before *tenant.Document, afterLabel string, after *tenant.Document) (string, error) {
	var texts [2][]byte
	for i, d := range []*tenant.Document{before, after} {
		var err error
		if d != nil {
			if texts[i], err = d.YAML(); err != nil {
				return "", err
			}
		}
	}
	return udiff.Unified(beforeLabel, afterLabel, string(texts[0]), string(texts[1])), nil
}
