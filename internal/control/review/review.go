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
	texts, err := textsOf(before, after)
	return udiff.Unified(beforeLabel, afterLabel, texts[0], texts[1]), err
}

// Merge returns mine, which is an edit of base's YAML, with the changes that led from base
// to theirs, unless both have changed the same lines.
func Merge(base, theirs *tenant.Document, mine string) (merged string, ok bool) {
	texts, err := textsOf(base, theirs)
	edits, ok := udiff.Merge(udiff.Lines(texts[0], mine), udiff.Lines(texts[0], texts[1]))
	if !ok || err != nil || base == nil || theirs == nil {
		return "", false
	}
	merged, err = udiff.Apply(texts[0], edits)
	return merged, err == nil
}

func textsOf(a, b *tenant.Document) (texts [2]string, err error) {
	for i, d := range []*tenant.Document{a, b} {
		if d != nil && err == nil {
			var text []byte
			text, err = d.YAML()
			texts[i] = string(text)
		}
	}
	return texts, err
}
